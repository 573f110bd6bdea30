"""Fails each allocation, write and sync in turn (inject.c). A request may fail, but none may lie, hang or do harm."""

import contextlib
import itertools

import numpy as np
import pytest
import requests
from harness import MEAN, PROGRAM, STATS, Halod, as_npy, eventually, from_npy
from naive import assert_same, sample
from stored import records, slabs

LIBRARY = PROGRAM.parent / "tests/libinject.so"
pytestmark = [pytest.mark.release_only, pytest.mark.skipif(not LIBRARY.exists(), reason="built with a sanitizer")]
OWN_ALLOCATION, LIBRARY_ALLOCATION, WRITE, SYNC, CRASH, SLOW_WRITE = range(6)
CELLS = sample((6, 5))


class Faulty(Halod):
    def __init__(self, home, *flags, workers=2):
        counters = np.memmap(home / "counters", "i8", "w+", shape=(2, 6))
        self.synced = home / "synced"
        self.synced.mkdir(exist_ok=True)
        self.left, self.stuck = counters
        env = {"LD_PRELOAD": str(LIBRARY), "HALOD_FAULT_COUNTERS": str(home / "counters")}
        super().__init__(home, workers, *flags, env=env | {"HALOD_SYNCED_COPIES": str(self.synced)})

    def attempt(self, method, path, **options):
        """The answer, or None if the request failed."""
        with contextlib.suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            answer = self.request(method, path, **options)
            assert answer.ok or answer.status_code in (404, 429, 500, 503), answer.text
            return answer if answer.ok else None


def play(halod, tag, want):
    """Returns the arrays that were acknowledged."""
    acknowledged = {}
    if halod.attempt("PUT", f"/v1/arrays/x{tag}/data", data=as_npy(CELLS)):
        acknowledged[f"x{tag}"] = CELLS
    steps = [MEAN, {"op": "transpose"}, {"op": "export", "uri": f"{tag}.npy"}]
    answer = halod.attempt("POST", "/v1/jobs?wait=60s", json={"input": f"x{tag}", "output": f"y{tag}", "steps": steps})
    if answer and answer.json()["state"] == "succeeded":
        acknowledged[f"y{tag}"] = want
        assert_same(np.load(halod.files / f"{tag}.npy"), want)
    elif answer:
        assert answer.json()["error"]["status"] in ("RESOURCE_EXHAUSTED", "INTERNAL")
        assert not halod.attempt("GET", f"/v1/arrays/y{tag}") and not (halod.files / f"{tag}.npy").exists()
    if answer := halod.attempt("GET", f"/v1/arrays/y{tag}/data"):
        assert_same(from_npy(answer.content), want)
    return acknowledged


@pytest.mark.parametrize("kind", [OWN_ALLOCATION, LIBRARY_ALLOCATION, WRITE, SYNC])
def test_each_failure_in_turn(tmp_path, single, kind):
    want, acknowledged, spoilt = single.filter(CELLS, MEAN, {"op": "transpose"}), {}, 0
    with Faulty(tmp_path) as halod:
        # Libraries allocate thousands of times, and most of those in a row fail the same call.
        for turn in itertools.count(1, 3 if kind == LIBRARY_ALLOCATION else 1):
            halod.left[kind] = turn
            made = play(halod, turn, want)
            reached, halod.left[kind] = halod.left[kind] <= 0, 0
            spoilt += len(made) < 2
            # Most results go again, or writing them behind would use up the count.
            for name in [name for name in acknowledged if name.startswith("y") and turn % 5]:
                assert_same(halod.download(name), acknowledged.pop(name))
                halod.delete(name)
            acknowledged |= made
            if not reached:
                break
        assert spoilt >= 3 and len(play(halod, "last", want)) == 2
        eventually(lambda: all(job["done"] for job in halod.get("/v1/jobs")["jobs"]))
        halod.kill()
    with Halod(tmp_path, 1) as halod:
        for name, cells in acknowledged.items():
            assert_same(halod.download(name), cells)
        assert not list(halod.files.glob(".*"))


def test_a_full_disk_fails_what_needs_it_and_loses_nothing(tmp_path):
    large = {"op": "fill", "shape": [4000, 5000], "value": 1}
    with Faulty(tmp_path, "--memory-limit=1") as halod:
        halod.upload(CELLS, "x")
        busy = halod.occupy()
        spilling = halod.submit(large, output="large", durable=False)
        halod.stuck[WRITE] = 1
        assert halod.refusal("PUT", "/v1/arrays/x/data?overwrite=true", data=as_npy(np.ones(9)))["code"] == 429
        assert halod.refuse(STATS, input="x")["code"] == 429
        assert halod.refusal("DELETE", "/v1/arrays/x")["code"] == 429
        assert halod.cancel(busy)["state"] == "cancelled"
        assert "No space left" in halod.ended(spilling)["error"]["message"]
        assert_same(halod.download("x"), CELLS)
        halod.stuck[WRITE] = 0
        assert halod.run(STATS, input="x")["result"]["count"] == CELLS.size
        eventually(lambda: len(slabs(tmp_path)) == 2 and len(records(tmp_path)) == 1)
    with Halod(tmp_path, 1) as halod:
        assert [halod.job(job_id)["state"] for job_id in (busy, spilling)] == ["cancelled", "failed"]


@pytest.mark.parametrize("wait", ["storing", "resharding"])
@pytest.mark.parametrize("stop", ["timeout", "cancel"])
def test_a_job_stops_while_it_waits_for_a_slow_disk(tmp_path, wait, stop):
    size = 8 * 6000**2
    with Faulty(tmp_path, "--memory-limit=128MB" if wait == "resharding" else "--memory-limit=1GB", workers=1) as halod:
        halod.run({"op": "random", "shape": [6000, 6000]}, output="x", durable=False)
        halod.left[SLOW_WRITE], halod.stuck[SLOW_WRITE] = size, size // 20
        fields = {"timeout": "2s"} if stop == "timeout" else {}
        if wait == "resharding":
            job_id = halod.occupy(**fields)
            halod.expect("POST", "/v1/cluster:scale", json={"workers": 2})
        else:
            job_id = halod.submit(MEAN, input="x", output="y", **fields)
        if stop == "cancel":
            eventually(lambda: halod.left[SLOW_WRITE] < size * 0.95)
            halod.cancel(job_id)
        error = halod.ended(job_id)["error"]
        unwritten, halod.stuck[SLOW_WRITE] = int(halod.left[SLOW_WRITE]), 0
        assert error["status"] == {"timeout": "DEADLINE_EXCEEDED", "cancel": "CANCELLED"}[stop] and unwritten > size / 2
        assert halod.run(STATS, input="x")["result"]["count"] == size // 8
