"""Jobs take turns on the workers, also in the middle of a pass."""

import os
import signal

import numpy as np
import pytest
from harness import ENDLESS, MEAN, STATS, Halod, eventually, fresh_name
from turns import ENDLESS_PASS, SMALL, await_progress, await_start, hold_midway, run_interrupted

pytestmark = pytest.mark.slow_to_simulate  # tests/gpu/test_turns.py has smaller jobs.

CHECKSUM = {"op": "checksum"}
SOURCE = {"op": "random", "shape": [900, 800], "seed": 3}
MEDIAN = {"op": "median", "size": 13, "boundary": "wrap"}


@pytest.fixture(scope="module")
def medians(single):
    return single.make(SOURCE, MEDIAN)


def test_a_small_job_overtakes_a_long_pass_of_its_own_priority(halod):
    long = await_start(halod, halod.submit(*ENDLESS_PASS))
    for _ in range(3):
        await_progress(halod, long)
        assert halod.run(*SMALL)["result"]["sum"] == 192
    assert halod.cancel(long)["state"] == "cancelled"


@pytest.mark.release_only
def test_equals_share_the_time_and_a_lower_priority_gets_none(halod):
    low = await_start(halod, halod.submit(*ENDLESS_PASS, priority=-1))
    equals = [await_start(halod, halod.submit(*ENDLESS_PASS)) for _ in range(2)]
    progress = halod.job(low)["progress"]
    for job_id in equals * 2:
        await_progress(halod, job_id)
    assert halod.job(low)["progress"] == progress
    assert 'halod_jobs{state="queued"} 2\nhalod_jobs{state="running"} 1\n' in halod.expect("GET", "/metrics").text
    for job_id in equals:
        halod.cancel(job_id)
    await_progress(halod, low)
    halod.cancel(low)


@pytest.mark.release_only
def test_a_long_job_does_not_starve_while_new_ones_keep_coming(halod):
    long = await_start(halod, halod.submit(*ENDLESS_PASS))
    eventually(lambda: halod.job(long)["metrics"]["run_seconds"] > 0.3)
    busy = halod.occupy()
    progress, rivals = halod.job(long)["progress"], [halod.submit(*ENDLESS, STATS) for _ in range(8)]
    halod.cancel(busy)

    def renew_a_rival():
        """So each has always had less time than the long job."""
        rivals.append(halod.submit(*ENDLESS, STATS))
        halod.cancel(rivals.pop(0))
        return halod.job(long)["progress"] > progress

    eventually(renew_a_rival)
    for job_id in [*rivals, long]:
        halod.cancel(job_id)


@pytest.mark.large
@pytest.mark.parametrize(
    "steps",
    [
        [MEDIAN],
        [{**MEAN, "size": 41, "repeat": 12}],
        [{"op": "transpose"}, {"op": "gaussian", "sigma": 30}, {"op": "transpose"}],
        [{"op": "map", "code": "x[-1, 0] * 0.5 + b[1, 1] * 0.5", "arrays": {"b": "columns"}, "repeat": 30}],
        [{"op": "minimum", "size": [801, 1]}, {"op": "reduce", "how": "sum", "axes": [0]}],
    ],
    ids=["halo", "repeat", "transpose", "operand", "deep"],
)
def test_turns_change_no_bit(halod, single, steps):
    for server in (halod, single):
        server.run({**SOURCE, "seed": 4}, output="columns", split_axis=1, durable=False)
    job, results = run_interrupted(halod, SOURCE, *steps, CHECKSUM)
    assert job["result"]["checksum"] == single.checksum(SOURCE, *steps)
    assert {result["sum"] for result in results} == {192}
    for server in (halod, single):
        server.delete("columns")


def test_a_paused_pass_outlasts_its_input_and_another_jobs_cancel(halod, medians):
    name, output = fresh_name(), fresh_name()
    halod.run(SOURCE, output=name, durable=False)
    job_id, busy = hold_midway(halod, MEDIAN, input=name, output=output, overwrite=True)
    halod.delete(name)
    halod.cancel(busy)
    assert halod.ended(job_id)["state"] == "succeeded"
    np.testing.assert_array_equal(halod.download(output), medians)
    halod.delete(output)


def test_a_paused_job_ends_on_a_cancel_or_its_timeout_and_leaves_nothing(tmp_path):
    with Halod(tmp_path, 2) as halod:
        source = {**SOURCE, "shape": [6000, 6000]}
        export = {"op": "export", "uri": "out.npy", "overwrite": True}
        job_id, busy = hold_midway(halod, source, MEDIAN, export, output="y", overwrite=True)
        late = await_start(halod, halod.submit(*ENDLESS_PASS, priority=2, timeout="300ms"))
        urgent = halod.occupy(priority=3)
        assert halod.cancel(job_id)["state"] == "cancelled"
        assert halod.ended(late)["error"]["status"] == "DEADLINE_EXCEEDED"
        assert [halod.cancel(each)["state"] for each in (busy, urgent)] == ["cancelled"] * 2
        eventually(lambda: not list(halod.files.iterdir()))
        tiers = ("device", "host")
        eventually(lambda: not any(w["memory"].get(tier, {}).get("used") for w in halod.workers() for tier in tiers))


@pytest.mark.large
@pytest.mark.parametrize("blow", ["kill", "scale", "restart"])
def test_paused_jobs_end_rightly_after_the_workers_change(tmp_path, medians, blow):
    with Halod(tmp_path, 2) as halod:
        halod.run(SOURCE, output="x")
        keeps, busy = hold_midway(halod, MEDIAN, input="x", output="y", overwrite=True, priority=-1)
        export = {"op": "export", "uri": "out.npy", "overwrite": True}
        exports = await_start(halod, halod.submit(MEDIAN, export, input="x", priority=2))
        urgent = halod.occupy(priority=3)
        if blow == "kill":
            os.kill(halod.workers()[1]["pid"], signal.SIGKILL)
        elif blow == "scale":
            halod.expect("POST", "/v1/cluster:scale", json={"workers": 3})
            halod.expect("POST", "/v1/cluster:waitForWorkers", json={"count": 3})
        else:
            halod.__exit__()
        with Halod(tmp_path, 1) if blow == "restart" else halod as server:
            for job_id in (busy, urgent):
                server.cancel(job_id)
            assert [server.ended(job_id)["error"] for job_id in (keeps, exports)] == [None, None]
            np.testing.assert_array_equal(server.download("y"), medians)
    np.testing.assert_array_equal(np.load(halod.files / "out.npy"), medians)
    assert [path.name for path in halod.files.iterdir()] == ["out.npy"]


def test_jobs_on_one_file_keep_their_order(halod, medians):
    uri = f"{fresh_name()}.npy"
    load, save = {"op": "import", "uri": uri}, {"op": "export", "uri": uri, "overwrite": True}
    np.save(halod.files / uri, np.zeros(medians.shape))
    busy = halod.occupy()
    jobs = [halod.submit(*steps) for steps in ([SOURCE, MEDIAN, save], [load, STATS], [SMALL[0], save])]
    halod.cancel(busy)
    assert halod.ended(jobs[1])["result"]["max"] == medians.max()
    assert halod.ended(jobs[2])["state"] == "succeeded"
    np.testing.assert_array_equal(np.load(halod.files / uri), np.full((8, 8), 3.0))
