"""Brings jobs to pause in the middle of a pass."""

import itertools
import time

from harness import STATS, eventually

SMALL = ({"op": "fill", "shape": [8, 8], "value": 3}, {"op": "mean"}, STATS)
ENDLESS_PASS = ({"op": "random", "shape": [4_000_000, 4_000_000]}, STATS)


def await_start(halod, job_id):
    eventually(lambda: halod.job(job_id)["state"] != "queued")
    return job_id


def await_progress(halod, job_id):
    before = halod.job(job_id)["progress"]
    eventually(lambda: halod.job(job_id)["progress"] > before)


def hold_midway(halod, *steps, **fields):
    """Gives a job that has done a part of its work, and the job of a higher priority that keeps it from the rest.
    If it ends too soon for that, it is submitted again."""
    job_id = halod.submit(*steps, **fields)
    for attempt in range(200):
        await_start(halod, job_id)
        time.sleep(0.001 * (attempt % 20))
        busy = halod.occupy()
        job = halod.job(job_id)
        if 0 < job["progress"] < 1 and not job["done"]:
            return job_id, busy
        halod.cancel(busy)
        if job["progress"] > 0 or job["done"]:
            assert halod.ended(job_id)["state"] == "succeeded", halod.job(job_id)["error"]
            job_id = halod.submit(*steps, **fields)
    raise AssertionError("the job never paused")


def run_interrupted(halod, *steps, intruders=(SMALL,), **fields):
    """Runs a job while urgent ones keep coming. Gives it, and the result of each of those."""
    job_id, results = halod.submit(*steps, **fields), []
    for intruder in itertools.cycle(intruders):
        results.append(halod.run(*intruder, priority=1)["result"])
        if (job := halod.job(job_id))["done"]:
            assert job["state"] == "succeeded", job["error"]
            return job, results
