"""The commands that run one job take a GPU only if the job repays its start."""

import json

import numpy as np
import pytest
from harness import STATS, command
from naive import assert_same, sample
from simulated import needs_simulator, variables

pytestmark = needs_simulator
MEDIAN = "--op=median", "--size=9"


def blank(path, shape):
    """A sparse file."""
    np.lib.format.open_memmap(path, "w+", "f4", shape)


def starts_the_driver(folder, *words, **options):
    """The driver fails to start, and the job then ends at once, so that no case has to do its work."""
    (folder / "cuInit").write_text("100")
    env = variables(1, faults=folder) | {"HALOD_TRANSPORT": "auto"}
    ran = command(*words, "--workers=1", "--threads=1", cwd=folder, env=env, **options)
    assert ran.returncode == 0 or "timeout" in ran.stderr, ran.stderr
    return not (folder / "cuInit").exists()


@pytest.mark.parametrize(
    "words, repays",
    [
        (["smooth", "2gb.npy", "out.npy"], False),
        (["smooth", "2gb.npy", "out.npy", *MEDIAN], True),
        (["smooth", "slice-0.npy", "out.npy", *MEDIAN], False),
        (["smooth", "slice-0.npy", "out.npy", *MEDIAN, "--repeat=1000000"], True),
        (["smooth", "slice-*.npy", "out.npy", "--op=median", "--size=1,9,9", "--axes=0,1,2"], True),
        (["map", "2gb.npy", "out.npy", "x - g", "--array=g=slice-0.npy"], False),
        (["map", "2gb.npy", "out.npy", "x ** g", "--array=g=slice-0.npy"], True),
    ],
)
def test_the_driver_starts_only_for_a_job_that_repays_it(tmp_path, words, repays):
    blank(tmp_path / "2gb.npy", (50, 3200, 3200) if words[0] == "map" else (22_400, 22_400))
    for n in range(20):
        blank(tmp_path / f"slice-{n}.npy", (3200, 3200))
    assert starts_the_driver(tmp_path, *words, "--timeout=1ms") == repays


@pytest.mark.parametrize(
    "steps, repays",
    [
        ([{"op": "random", "shape": [900, 900]}, STATS], False),
        ([{"op": "random", "shape": [80_000, 80_000]}, STATS], True),
        ([{"op": "benchmark", "kind": "copy", "max_bytes": 8}], True),
    ],
)
def test_run_follows_the_same_rule_and_measures_the_gpu(tmp_path, steps, repays):
    assert starts_the_driver(tmp_path, "run", "-", input=json.dumps({"steps": steps, "timeout": "1ms"})) == repays


def test_asking_for_nccl_asks_for_gpus(tmp_path):
    """Several workers on the CPU would refuse it."""
    job = json.dumps({"steps": [{"op": "random", "shape": [9, 9]}, STATS]})
    assert starts_the_driver(tmp_path, "run", "-", "--transport=nccl", input=job)


@pytest.mark.release_only
def test_a_named_back_end_or_device_is_obeyed_and_the_bits_are_the_same(tmp_path):
    np.save(tmp_path / "in.npy", sample((20, 30), "f4"))
    for name, flags, place in [("a", [], "CPU"), ("b", ["--backend=cuda"], "GPU"), ("c", ["--devices=0"], "GPU")]:
        env = variables(1) | {"HALOD_KERNEL_CACHE": str(tmp_path / "kernels"), "HALOD_TRANSPORT": "auto"}
        ran = command("smooth", "in.npy", f"{name}.npy", *flags, cwd=tmp_path, env=env)
        assert ran.stdout.endswith(f"on the {place}\n"), ran.stderr
        assert_same(np.load(tmp_path / f"{name}.npy"), np.load(tmp_path / "a.npy"))
