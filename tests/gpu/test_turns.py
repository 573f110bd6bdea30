"""Passes that pause on simulated GPUs."""

import os
import signal

import pytest
from harness import MEAN
from simulated import Simulated, needs_simulator
from turns import ENDLESS_PASS, SMALL, await_progress, await_start, hold_midway, run_interrupted

pytestmark = needs_simulator

CHECKSUM = {"op": "checksum"}


@pytest.mark.parametrize("path", ["nccl", "ucx-pinned"])
def test_turns_between_exchanges_change_no_bit(tmp_path, single, path):
    steps = {"op": "random", "shape": [120, 90]}, {**MEAN, "boundary": "wrap", "repeat": 40}
    with Simulated(tmp_path, 3, path=path) as halod:
        job, results = run_interrupted(halod, *steps, CHECKSUM)
    assert job["result"]["checksum"] == single.checksum(*steps)
    assert {result["sum"] for result in results} == {192}


@pytest.mark.release_only
def test_a_small_job_overtakes_a_long_pass_which_outlives_a_worker(tmp_path):
    with Simulated(tmp_path, 2, "--device-memory-limit=60MB") as halod:
        long = await_start(halod, halod.submit(*ENDLESS_PASS))
        await_progress(halod, long)
        assert halod.run(*SMALL)["result"]["sum"] == 192
        busy = halod.occupy()
        os.kill(halod.workers()[0]["pid"], signal.SIGKILL)
        halod.cancel(busy)
        assert halod.run(*SMALL)["result"]["sum"] == 192
        assert halod.cancel(long)["state"] == "cancelled"


@pytest.mark.release_only
def test_a_paused_pass_gives_up_its_slabs_and_goes_on(tmp_path, single):
    source, step = {"op": "random", "shape": [900, 2503]}, {"op": "slice", "region": "::-1"}
    filler = {"op": "fill", "shape": [4000, 3000], "value": 1}
    with Simulated(tmp_path, 1, "--device-memory-limit=110MB") as halod:
        halod.upload(single.make(source), "x", durable="false")
        job_id, busy = hold_midway(halod, step, input="x", output="y", overwrite=True, durable=False)
        assert halod.run(filler, output="filler", durable=False, priority=2)["metrics"]["spilled_bytes"] > 0
        halod.cancel(busy)
        assert halod.ended(job_id)["state"] == "succeeded"
        assert halod.checksum(input="y") == single.checksum(source, step)
