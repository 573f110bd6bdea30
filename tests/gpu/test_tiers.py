"""Spill from a simulated GPU, to the host and on to the disk."""

import pytest
from harness import eventually
from naive import assert_same, sample
from simulated import Simulated, needs_simulator

pytestmark = [needs_simulator, pytest.mark.release_only]


def residence(halod, name):
    return halod.get(f"/v1/arrays/{name}")["shards"][0]["residence"]


def test_blocks_go_down_the_tiers_and_come_back(tmp_path, single):
    arrays = {name: sample((2000, 2500), seed=seed) for seed, name in enumerate("abcd")}
    with Simulated(tmp_path, 1, "--device-memory-limit=60MB", "--memory-limit=60MB") as halod:
        for name, cells in arrays.items():
            halod.upload(cells, name, durable=str(name == "b").lower())
        eventually(lambda: [residence(halod, name) for name in "acd"] == ["disk", "host", "device"])
        memory = halod.workers()[0]["memory"]
        assert all(0 < memory[tier]["used"] <= 60_000_000 for tier in ("device", "host")) and memory["disk"]["used"] > 0
        for name, cells in arrays.items():
            assert_same(halod.download(name, region="::-41,::7"), cells[::-41, ::7])
        steps = ({"op": "slice", "region": "::13,::5"}, {"op": "transpose"}, {"op": "mean"})
        for name in "abc":
            assert_same(halod.make(*steps, input=name), single.filter(arrays[name], *steps))
        for name in "ca":
            assert_same(halod.make(input=name, durable=False), arrays[name])


def test_another_back_end_opens_the_same_data(tmp_path, single):
    cells, step = sample((50, 40)), {"op": "gaussian", "sigma": 1}
    with Simulated(tmp_path, 2) as halod:
        halod.run(step, input=halod.upload(cells, "x"), output="stored")
    with Simulated(tmp_path, 1, "--backend=cpu") as halod:
        halod.run(step, input="stored", output="recipe")
        halod.kill()
    with Simulated(tmp_path, 3) as halod:
        assert_same(halod.download("recipe"), single.filter(cells, step, step))
        halod.expect("POST", "/v1/cluster:scale", json={"workers": 4})
        halod.expect("POST", "/v1/cluster:waitForWorkers", json={"count": 4})
        assert_same(halod.make(step, input="stored"), single.filter(cells, step, step))
        assert halod.refusal("POST", "/v1/cluster:scale", json={"workers": 5})["status"] == "FAILED_PRECONDITION"


@pytest.mark.parametrize("flags, settings", [([], {}), ([], {"maps_memory": 0}), (["--managed-memory"], {})])
def test_a_slab_of_many_blocks_is_one_launch_again_after_it_has_spilled(tmp_path, single, flags, settings):
    source, step = {"op": "random", "shape": [900, 2503]}, {"op": "slice", "region": "::-1"}
    traffic = tmp_path / "launches"
    with Simulated(tmp_path, 1, "--device-memory-limit=110MB", *flags, launches=traffic, **settings) as halod:

        def launches():
            traffic.write_text("")
            halod.run(step, input="x", output="y", overwrite=True, durable=False)
            return traffic.read_text().split()

        halod.upload(single.make(source), "x", durable="false")
        assert launches() == ["cellwise"]
        for filler in ("a", "b"):
            halod.run({"op": "fill", "shape": [2000, 3000], "value": 1}, output=filler, durable=False)
        eventually(lambda: residence(halod, "x") != "device")
        halod.delete("a", "b", "y")
        assert "copy_words" in launches() and launches() == ["cellwise"]
        assert halod.checksum(input="y") == single.checksum(source, step)


@pytest.mark.parametrize("pins, host_limit", [(1, "50MB"), (0, "1GB")])
def test_a_pass_streams_what_does_not_fit_on_the_device(tmp_path, single, pins, host_limit):
    source = {"op": "random", "shape": [2100, 3003]}
    steps = [{"op": "slice", "region": "::-1"}, {"op": "map", "code": "x[1, 0] - x[0, -1]"}]
    flags = ["--device-memory-limit=70MB", f"--memory-limit={host_limit}"]
    with Simulated(tmp_path, 1, *flags, pins_memory=pins) as halod:
        halod.upload(single.make(source), "x", durable="false")
        halod.run(*steps, input="x", output="y", durable=False)
        assert residence(halod, "y") != "device" and halod.workers()[0]["memory"]["device"]["used"] <= 70_000_000
        assert_same(halod.download("y"), single.make(source, *steps))
