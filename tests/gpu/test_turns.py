"""Passes that pause on simulated GPUs."""

import pytest
from harness import MEAN
from simulated import Simulated, needs_simulator
from turns import hold_midway, run_interrupted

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
def test_a_costly_pass_is_cut_finer_after_a_pause(tmp_path, single):
    """Alone it takes four launches, of which two are in flight at a time."""
    source, step = {"op": "random", "shape": [190, 230], "dtype": "uint8", "high": 255}, {"op": "median", "size": 101}
    listing = tmp_path / "launches"
    with Simulated(tmp_path, 1, launches=listing) as halod:
        halod.upload(single.make(source), "x", durable="false")
        checksum = halod.checksum(step, input="x")
        assert listing.read_text().count("ranks") == 4
        job_id, busy = hold_midway(halod, step, CHECKSUM, input="x")
        halod.cancel(busy)
        assert halod.ended(job_id)["result"]["checksum"] == checksum == single.checksum(source, step)
        assert listing.read_text().count("ranks") > 4 + 4


@pytest.mark.release_only
def test_a_paused_pass_gives_up_its_slabs_and_goes_on(tmp_path, single):
    source, step = {"op": "random", "shape": [900, 2503]}, {"op": "slice", "region": "::-1"}
    filler = {"op": "fill", "shape": [4000, 3000], "value": 1}
    with Simulated(tmp_path, 1, "--device-memory-limit=110MB") as halod:
        halod.upload(single.make(source), "x", durable="false")
        halod.run(step, input="x", output="y", durable=False)  # Else it would pause while its kernel compiles.
        halod.delete("y")
        job_id, busy = hold_midway(halod, step, input="x", output="y", overwrite=True, durable=False)
        assert halod.run(filler, output="filler", durable=False, priority=2)["metrics"]["spilled_bytes"] > 0
        halod.cancel(busy)
        assert halod.ended(job_id)["state"] == "succeeded"
        assert halod.checksum(input="y") == single.checksum(source, step)
