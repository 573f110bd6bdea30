"""Random requests while processes are killed and frozen, against a server that is left in peace.
HALOD_CHAOS_KILLS and HALOD_CHAOS_SEED choose another run."""

import collections
import contextlib
import os
import random
import signal
import threading
import time
import uuid

import numpy as np
import pytest
import requests
import xarray
import zarr
from harness import MEAN, Halod, as_npy, eventually, from_npy
from memory_bucket import MemoryBucket
from naive import assert_same, sample
from stored import records, slabs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KILLS, SEED = int(os.environ.get("HALOD_CHAOS_KILLS", 14)), int(os.environ.get("HALOD_CHAOS_SEED", 1))
NAMES, SIDE = "abcdef", 400
STEPS = [[MEAN], [{**MEAN, "repeat": 300}], [{"op": "transpose"}, MEAN], [{"op": "median"}, {"op": "transpose"}]]
# Each starts as PATTERN, and its jobs add to it.
FILES, PATTERN = (
    ["a.npy", "b.zarr", "c.zarr", "d.nc", "s3://data/e.zarr", "s3://data/f.npy"],
    np.arange(24.0).reshape(4, 6),
)


class Storm:
    def __init__(self, home, calm, bucket):
        self.home, self.calm, self.bucket, self.dice = home, calm, bucket, random.Random(SEED)
        self.arrays, self.added, self.tally = {}, dict.fromkeys(FILES, 0), collections.Counter()
        self.halod = self.start(2)
        files, pair = self.halod.files, xarray.Dataset({name: (("y", "x"), PATTERN) for name in ("v", "other")})
        np.save(files / "a.npy", PATTERN)
        zarr.create_array(files / "b.zarr", data=PATTERN)
        pair.to_zarr(files / "c.zarr")
        pair.to_netcdf(files / "d.nc")
        bucket.put_tree("e.zarr", files / "b.zarr")
        bucket.objects["f.npy"] = as_npy(PATTERN)

    def start(self, workers):
        return Halod(self.home, workers, "--allow-bucket=s3://data", env=self.bucket.env)

    def revive(self):
        if self.halod.process.poll() is not None:
            # Its workers may outlive it by a moment.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.halod.process.pid, signal.SIGKILL)
            self.halod.__exit__()
            self.halod = self.start(self.dice.randint(1, 3))

    def insist(self, method, path, **options):
        """Repeats a request until it is answered."""

        def answered():
            self.revive()
            with contextlib.suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                answer = self.halod.request(method, path, **options)
                return answer.status_code != 503 and [answer]

        return eventually(answered, 180)[0]

    def aim(self):
        """Chooses a blow, and gives the function that strikes it."""
        server = self.halod.process.pid
        worker = self.dice.choice(eventually(lambda: self.insist("GET", "/v1/cluster").json()["workers"]))["pid"]

        def pause(pid):
            os.kill(pid, signal.SIGSTOP)
            time.sleep(0.2)
            os.kill(pid, signal.SIGCONT)

        blows = {
            "worker killed": lambda: os.kill(worker, signal.SIGKILL),
            "server killed": lambda: os.kill(server, signal.SIGKILL),
            "all killed": lambda: os.killpg(server, signal.SIGKILL),
            "server told to stop": lambda: os.kill(server, signal.SIGTERM),
            "worker paused": lambda: pause(worker),
            "server paused": lambda: pause(server),
            "worker frozen": lambda: os.kill(worker, signal.SIGSTOP),
        }
        name = self.dice.choices(list(blows), [6, 3, 3, 1, 1, 1, 0.2 if KILLS > 100 else 0])[0]
        self.tally[name] += 1

        def strike():
            with contextlib.suppress(ProcessLookupError):
                # Only what is still in the server's own group.
                if os.getpgid(worker) == server:
                    blows[name]()

        return strike

    def upload(self, name):
        cells = sample((SIDE, SIDE), seed=self.dice.randrange(1 << 30))
        query = {"overwrite": "true", "request_id": str(uuid.uuid4()), "split_axis": self.dice.randrange(2)}
        answer = self.insist("PUT", f"/v1/arrays/{name}/data", params=query, data=as_npy(cells))
        assert answer.ok, answer.text
        self.arrays[name] = cells

    def submit(self, name, source):
        steps = self.dice.choice(STEPS)
        want = self.calm.filter(self.arrays[source], *steps, durable="false")
        request = {"input": source, "output": name, "overwrite": True, "steps": steps, "request_id": str(uuid.uuid4())}
        return self.enqueue(request, lambda: self.arrays.update({name: want}))

    def change_file(self, uri):
        """Adds 1 in place, or overwrites the file with another's cells."""
        source = uri if uri[0] in "cd" or self.dice.random() < 0.7 else self.dice.choice(["a.npy", "s3://data/e.zarr"])
        steps = [
            {"op": "import", "uri": source} | ({"variable": "v"} if uri[0] in "cd" else {}),
            {"op": "add", "value": 1},
        ]
        chunks = {"chunks": [self.dice.choice([2, 4]), 3]} if uri.endswith("zarr") else {}
        request = {
            "steps": [*steps, {"op": "export", "uri": uri, "overwrite": True} | chunks],
            "request_id": str(uuid.uuid4()),
        }
        self.tally["files in place" if source == uri else "files overwritten"] += 1
        return self.enqueue(request, lambda: self.added.update({uri: self.added[source] + 1}))

    def enqueue(self, request, on_success):
        answer = self.insist("POST", "/v1/jobs", json=request)
        assert answer.ok, answer.text
        cancels = self.dice.random() < 0.15
        if cancels:
            self.insist("POST", f"/v1/jobs/{answer.json()['id']}:cancel")
        return answer.json()["id"], on_success, cancels

    def read_file(self, uri):
        path = self.halod.files / uri
        if uri.startswith("s3:"):
            return self.bucket.cells(uri.removeprefix("s3://data/"))
        if uri[0] in "ab":
            return np.load(path) if uri == "a.npy" else zarr.open_array(path)[...]
        pair = xarray.load_dataset(path, **({"engine": "zarr", "consolidated": True} if uri == "c.zarr" else {}))
        assert_same(pair.other.values, PATTERN)
        return pair.v.values

    def round(self):
        blow = threading.Timer(self.dice.random() * 0.08, self.aim())
        blow.start()
        # A job is refused while its input is being swapped, so a round has one job with a file.
        jobs, busy = [self.change_file(self.dice.choice(FILES))], set()
        for name in self.dice.sample(NAMES, 4):
            sources, roll = sorted(set(self.arrays) - busy), self.dice.random()
            if roll < 0.2 or not sources:
                self.upload(name)
            elif roll < 0.3:
                assert self.insist("DELETE", f"/v1/arrays/{name}").status_code in (200, 404)
                self.arrays.pop(name, None)
            else:
                jobs.append(self.submit(name, self.dice.choice(sources)))
                busy.add(name)
        for job_id, on_success, cancels in jobs:
            job = eventually(lambda i=job_id: (j := self.insist("GET", f"/v1/jobs/{i}?wait=60s").json())["done"] and j)
            assert job["state"] == "succeeded" or (cancels and job["state"] == "cancelled"), job
            self.tally[f"job {job['state']}"] += 1
            if job["state"] == "succeeded":
                on_success()
        blow.join()
        self.check()

    def check(self):
        assert [array["id"] for array in self.insist("GET", "/v1/arrays").json()["arrays"]] == sorted(self.arrays)
        for name, cells in self.arrays.items():
            answer = self.insist("GET", f"/v1/arrays/{name}/data")
            assert answer.ok, answer.text
            assert_same(from_npy(answer.content), cells)
        for uri, added in self.added.items():
            assert_same(self.read_file(uri), PATTERN + added)


@pytest.fixture
def bucket():
    with MemoryBucket() as bucket:
        yield bucket


def test_nothing_acknowledged_is_lost_or_doubled_and_every_job_ends(tmp_path, single, bucket):
    storm = Storm(tmp_path, single, bucket)
    try:
        while sum(count for blow, count in storm.tally.items() if blow.endswith("killed")) < KILLS:
            storm.round()
        storm.halod.kill()
        storm.check()
        for name in storm.arrays:
            storm.insist("DELETE", f"/v1/arrays/{name}")
        eventually(lambda: not slabs(tmp_path) and not records(tmp_path))
    finally:
        storm.halod.__exit__()
    assert not [*tmp_path.rglob(".halod-draft-*"), *(key for key in bucket.objects if ".halod" in key)]
    print(dict(storm.tally))
    assert storm.tally["job succeeded"] > KILLS
