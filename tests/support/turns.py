"""Brings jobs to pause in the middle of a pass."""

import os
import signal
import time
from contextlib import contextmanager

from harness import ENDLESS, STATS, eventually

SMALL = ({"op": "fill", "shape": [8, 8], "value": 3}, {"op": "mean"}, STATS)
ENDLESS_PASS = ({"op": "random", "shape": [4_000_000, 4_000_000]}, STATS)


def await_start(halod, job_id):
    eventually(lambda: halod.job(job_id)["state"] != "queued")
    return job_id


def await_progress(halod, job_id):
    before = halod.job(job_id)["progress"]
    eventually(lambda: halod.job(job_id)["progress"] > before)


@contextmanager
def workers_stopped(halod):
    pids = [worker["pid"] for worker in halod.workers()]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def hold_midway(halod, *steps, **fields):
    """Gives a job of one pass that has paused in it, and the job of a higher priority that keeps it from going on.
    The workers find the pass and the request to pause together, so their speed hardly matters."""
    for attempt in range(1, 50):
        with workers_stopped(halod):
            job_id = halod.submit(*steps, **fields)
            time.sleep(0.01 * attempt)  # Its start cannot be awaited, since the server may need the workers first.
            busy = halod.submit(*ENDLESS, STATS, priority=1)
        await_start(halod, busy)
        job = halod.job(job_id)
        if job["metrics"]["compute_seconds"] > 0 and job["progress"] < 1:
            return job_id, busy
        assert halod.cancel(job_id)["state"] != "failed", halod.job(job_id)["error"]
        halod.cancel(busy)
    raise AssertionError("the job never paused")


def run_interrupted(halod, *steps, **fields):
    """Runs a job while urgent ones keep coming. Gives it, and the result of each of those."""
    job_id, results = halod.submit(*steps, **fields), []
    while True:
        results.append(halod.run(*SMALL, priority=1)["result"])
        if (job := halod.job(job_id))["done"]:
            assert job["state"] == "succeeded", job["error"]
            return job, results
