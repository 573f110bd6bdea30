"""Jobs that take turns in too little memory."""

import pytest
from harness import MEAN, STATS, Halod
from turns import SMALL, await_progress, await_start, hold_midway


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    """Each worker has 60 MB."""
    with Halod(tmp_path_factory.mktemp("tight"), 2, "--memory-limit=1", "--threads=1") as halod:
        yield halod


def endless(side):
    return {"op": "random", "shape": [side, side]}, {**MEAN, "repeat": 1_000_000}, STATS


def test_a_job_starts_only_if_it_fits_beside_those_in_progress(tight):
    first = await_start(tight, tight.submit(*endless(2200)))
    second, narrow = tight.submit(*endless(2200)), tight.submit(*endless(300))
    await_progress(tight, narrow)
    assert tight.run(*SMALL)["result"]["sum"] == 192
    assert [tight.job(job_id)["state"] for job_id in (first, second)] == ["running", "queued"]
    tight.cancel(first)
    await_progress(tight, second)
    assert [tight.cancel(job_id)["metrics"]["spilled_bytes"] for job_id in (first, second, narrow)] == [0, 0, 0]


@pytest.mark.large
def test_an_urgent_job_spills_what_a_paused_one_has_made(tight, single):
    source, step = {"op": "random", "shape": [3000, 3100], "seed": 5}, {"op": "gaussian", "sigma": 4}
    urgent = {**source, "seed": 6}, {"op": "transpose"}, MEAN, {"op": "transpose"}
    tight.run(source, output="x", durable=False)
    job_id, busy = hold_midway(tight, step, input="x", output="y", overwrite=True, durable=False)
    assert tight.run(*urgent, output="z", durable=False, priority=2)["metrics"]["spilled_bytes"] > 0
    tight.cancel(busy)
    assert tight.ended(job_id)["state"] == "succeeded"
    assert [tight.checksum(input=name) for name in "yz"] == [single.checksum(source, step), single.checksum(*urgent)]
    assert all(worker["memory"]["host"]["used"] <= 60_000_000 for worker in tight.workers())
    tight.delete("x", "y", "z")
