"""An export's work on files and buckets holds up neither other jobs nor its own cancel."""

import threading

import pytest
from harness import Halod, drafts, eventually
from memory_bucket import MemoryBucket
from naive import assert_same
from turns import SMALL

SOURCE = {"op": "random", "shape": [8, 8]}


class Stall:
    """A meddler that holds back the requests that `picks` does, until it is `over`."""

    def __init__(self, picks):
        self.picks, self.reached, self.over = picks, threading.Event(), threading.Event()

    def __call__(self, request):
        if self.picks(request):
            self.reached.set()
            self.over.wait(300)


def serve(home, bucket):
    return Halod(home, 1, "--allow-bucket=s3://data", env=bucket.env)


def test_other_jobs_run_while_an_upload_stalls(tmp_path):
    with MemoryBucket() as bucket, serve(tmp_path, bucket) as halod:
        stall = bucket.meddle = Stall(lambda request: request.command == "PUT")
        job_id = halod.submit(SOURCE, {"op": "export", "uri": "s3://data/a.npy"})
        assert stall.reached.wait(60)
        assert halod.run(*SMALL)["result"]["sum"] == 192
        halod.run(SOURCE, {"op": "export", "uri": "other.csv"})
        assert not halod.job(job_id)["done"]
        stall.over.set()
        assert halod.ended(job_id)["state"] == "succeeded"
        assert_same(bucket.cells("a.npy"), halod.make(SOURCE))


@pytest.mark.parametrize("killed", [False, True])
def test_a_cancel_does_not_wait_for_the_draft_to_be_removed(tmp_path, killed):
    with MemoryBucket() as bucket, serve(tmp_path, bucket) as halod:
        stall = bucket.meddle = Stall(lambda request: request.command == "DELETE" or request.key.endswith("c/1/1"))
        job_id = halod.submit(SOURCE, {"op": "export", "uri": "s3://data/a.zarr", "chunks": 4})
        eventually(lambda: stall.reached.is_set() and bucket.objects)
        assert halod.cancel(job_id)["state"] == "cancelled"
        assert halod.run(*SMALL)["result"]["sum"] == 192
        assert bucket.objects and drafts(tmp_path)
        if killed:
            halod.kill()
        stall.over.set()
        if killed:
            serve(tmp_path, bucket).__exit__()
        eventually(lambda: not drafts(tmp_path))
        assert not any(key.endswith("zarr.json") for key in bucket.objects)
        assert set(bucket.objects) <= {"a.zarr/c/1/1"}  # The store may still take the request that was given up.
