"""`map`, `reduce` and `coarsen` when their arrays spill, and when their results are made again."""

import naive_map
import numpy as np
import pytest
from harness import STATS, Halod
from naive import assert_same, sample
from programs import HEAT, mapped
from stored import records

SHAPE = [4200, 4100]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A server with the least memory that it accepts, and one with plenty. Both have the same arrays."""
    with (
        Halod(tmp_path_factory.mktemp("tight"), 2, "--memory-limit=1", "--threads=1") as tight,
        Halod(tmp_path_factory.mktemp("roomy"), 1, "--block-dir=none") as roomy,
    ):
        for halod in (tight, roomy):
            for seed, (name, shape) in enumerate({"row": SHAPE[1:], "x": SHAPE, "columns": SHAPE}.items()):
                split_axis = int(name == "columns")
                halod.run(
                    {"op": "random", "shape": shape, "seed": seed}, output=name, split_axis=split_axis, durable=False
                )
        yield tight, roomy


@pytest.mark.large
@pytest.mark.parametrize(
    "step",
    [
        mapped(HEAT, params={"k": 0.2}, boundary="keep", repeat=12),
        mapped("x[1, 0] - g[-2, 3] * r[0, 1] + index(0)", arrays={"g": "columns", "r": "row"}, boundary="wrap"),
        {"op": "reduce", "how": "stddev", "axes": [0]},
        {"op": "coarsen", "size": [2, 3]},
    ],
    ids=["repeat", "arrays", "reduce", "coarsen"],
)
def test_the_bits_are_the_same_under_any_limit(pair, step):
    tight, roomy = pair
    assert "disk" in {shard["residence"] for shard in tight.get("/v1/arrays/x")["shards"]}
    tight.run(step, input="x", output="y", overwrite=True, durable=False)
    assert tight.checksum(input="y") == roomy.checksum(step, input="x")
    assert all(w["memory"]["host"]["used"] <= w["memory"]["host"]["limit"] for w in tight.workers())


def test_a_replay_and_a_queued_job_use_the_arrays_that_they_were_bound_to(tmp_path):
    given = {"x": sample((30, 40)), "z": sample((30, 40), "u1", seed=1), "a": sample(40, seed=2)}
    # The names are not in the alphabet's order, which a catalog might put them in.
    step = mapped("x[0, 1] * k + z[1, 0] / a", arrays={"z": "z", "a": "a"}, params={"k": 0.1}, repeat=2)
    want = naive_map.apply(step, **given)
    with Halod(tmp_path, 2) as halod:
        for name, cells in given.items():
            halod.upload(cells, name)
        first, busy = halod.submit(step, input="x", output="replayed", priority=2), halod.occupy()
        queued = halod.submit(step, {"op": "reduce", "how": "max", "axes": [0]}, input="x", output="queued")
        assert halod.job(first)["state"] == "succeeded"
        halod.upload(np.zeros(40), "a", overwrite="true")
        halod.delete("z")
        halod.kill()
    assert not dict(records(tmp_path))["replayed"]["copy"]
    with Halod(tmp_path, 3) as halod:
        halod.cancel(busy)
        assert halod.ended(queued)["state"] == "succeeded"
        assert_same(halod.download("replayed"), want)
        assert_same(halod.download("queued"), want.max(0))
        assert halod.run(STATS, input="a")["result"]["max"] == 0
