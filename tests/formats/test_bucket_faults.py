"""Exports to a bucket that refuses, throttles and loses answers, by processes that are killed meanwhile."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import threading
import time

import numpy as np
import pytest
import requests
import xarray
import zarr
from harness import MEAN, PROGRAM, STATS, Halod, as_npy, command, environment, eventually
from memory_bucket import MemoryBucket, error
from naive import assert_same, sample
from test_zarr import failure, load, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
URI, ONE = "s3://data/a.zarr", {"op": "add", "value": 1}
IN_PLACE = load(URI), ONE, save(URI, overwrite=True, chunks=[2, 4])
CELLS = np.arange(1.0, 17).reshape(4, 4)


@pytest.fixture
def bucket(tmp_path):
    zarr.create_array(tmp_path / "old", data=CELLS, chunks=(4, 2))
    with MemoryBucket() as bucket:
        bucket.put_tree("a.zarr", tmp_path / "old")
        yield bucket


def serve(home, bucket):
    return Halod(home, 1, "--allow-bucket=s3://data", env=bucket.env)


def watch_for_whole_copies(bucket):
    """Gives a list that gets the keys at each moment when the store was wrong, or there was no whole one anywhere."""
    faults = []

    def watch():
        stores = [key.removesuffix("/zarr.json") for key in bucket.objects if key.endswith("/zarr.json")]
        if not stores or not all(np.unique(bucket.cells(store) - CELLS).tolist() in ([0], [1]) for store in stores):
            faults.append(sorted(bucket.objects))

    bucket.watch = watch
    return faults


def at_request(number, act):
    """A meddler that acts on one request. Its `reached` says whether that came."""
    count = itertools.count(1)

    def meddle(request):
        mine = next(count) == number
        meddle.reached |= mine
        return mine and act(request)

    meddle.reached = False
    return meddle


def refuse(request):
    return request.answer(403, error("AccessDenied"))


def lose_answer(request):
    request.carry_out()
    return request.answer(500, error("InternalError"))


@pytest.mark.parametrize("act", [refuse, lose_answer])
def test_a_store_is_replaced_or_left_whichever_request_fails(tmp_path, bucket, act):
    old, faults, outcomes = dict(bucket.objects), watch_for_whole_copies(bucket), set()
    with serve(tmp_path, bucket) as halod:
        for number in itertools.count(1):
            bucket.objects, bucket.meddle = dict(old), at_request(number, act)
            job = halod.request("POST", "/v1/jobs?wait=60s", json={"steps": IN_PLACE}).json()
            outcomes.add(succeeded := not job["error"])
            assert job.get("done", True) and not faults, number
            assert_same(bucket.cells("a.zarr"), CELLS + succeeded)
            if not bucket.meddle.reached:
                break
    assert outcomes == {True, act is lose_answer} and number > 20
    assert sorted(bucket.under("a.zarr")) == ["c/0/0", "c/1/0", "zarr.json"]
    assert not list(tmp_path.rglob(".halod-draft-*"))


@pytest.mark.release_only
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_finishes_the_job_once_whichever_request_the_server_ends_at(tmp_path, bucket, blow):
    old, faults = dict(bucket.objects), watch_for_whole_copies(bucket)
    halod = serve(tmp_path, bucket)

    def strike(request):
        request.carry_out()
        os.kill(halod.process.pid, blow)
        return request.answer(503)

    try:
        for number in itertools.count(1):
            bucket.objects, bucket.meddle = dict(old), lambda _: False
            busy = halod.occupy()
            job_id = halod.submit(*IN_PLACE, output="y", overwrite=True)
            later = halod.submit(STATS, input="y")
            meddle = bucket.meddle = at_request(number, strike)
            cancel_quietly(halod, busy)
            if not eventually(lambda m=meddle, s=halod, j=later: [m.reached] if m.reached or is_done(s, j) else None)[
                0
            ]:
                break
            halod.process.wait(60)
            halod.kill()
            halod = serve(tmp_path, bucket)
            assert halod.ended(job_id)["state"] == "succeeded" and not faults, (number, halod.job(job_id)["error"])
            assert halod.ended(later)["result"]["sum"] == (CELLS + 1).sum()
            assert_same(bucket.cells("a.zarr"), CELLS + 1)
            assert_same(halod.download("y"), CELLS + 1)
            assert sorted(bucket.under("a.zarr")) == ["c/0/0", "c/1/0", "zarr.json"], number
    finally:
        halod.__exit__()
    assert number > 15 and not list(tmp_path.rglob(".halod-draft-*"))


def cancel_quietly(halod, job_id):
    with contextlib.suppress(requests.ConnectionError):
        halod.request("POST", f"/v1/jobs/{job_id}:cancel")


def is_done(halod, job_id):
    with contextlib.suppress(requests.ConnectionError):
        return halod.request("GET", f"/v1/jobs/{job_id}").json().get("done")


def is_copy_in_place(request):
    return "x-amz-copy-source" in request.headers and ".halod" not in request.key


def test_a_swap_that_is_held_up_lets_other_jobs_by_and_ends_when_it_can(tmp_path, bucket):
    bucket.meddle = lambda request: is_copy_in_place(request) and refuse(request)
    with serve(tmp_path, bucket) as halod:
        busy = halod.occupy()
        job_id, reader = halod.submit(*IN_PLACE), halod.submit(load(URI), STATS)
        halod.cancel(busy)
        eventually(lambda: "tries again" in halod.log.read_text())
        halod.run({"op": "random", "shape": [9]}, STATS)
        assert [halod.job(each)["state"] for each in (job_id, reader)] == ["running", "queued"]
        bucket.meddle = lambda _: False
        assert halod.ended(reader)["result"]["sum"] == (CELLS + 1).sum()


@pytest.mark.parametrize("killed", [False, True])
def test_the_next_command_finishes_a_swap(tmp_path, bucket, killed):
    (tmp_path / "tmp").mkdir()
    env, reached = bucket.env | {"TMPDIR": str(tmp_path / "tmp")}, threading.Event()
    (tmp_path / "job").write_text(json.dumps({"steps": IN_PLACE}))

    def meddle(request):
        if is_copy_in_place(request):
            reached.set()
            return (killed and request.rfile.read(1) == b"") or refuse(request)

    bucket.meddle = meddle
    words = [PROGRAM, "run", tmp_path / "job"]
    first = subprocess.Popen(words, env=environment(1, env), stderr=subprocess.PIPE, text=True, start_new_session=True)
    assert reached.wait(60)
    if killed:
        os.killpg(first.pid, signal.SIGKILL)
    message = first.communicate()[1]
    assert killed or f'All of it is in "{URI}/.halod-draft-' in message
    bucket.meddle = lambda _: False
    assert command("smooth", URI, tmp_path / "out.npy", "--size=1", env=env).returncode == 0
    assert_same(np.load(tmp_path / "out.npy"), CELLS + 1)
    assert len(bucket.objects) == 3 and not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("version", [2, 3])
def test_a_member_is_swapped_while_its_group_does_not_list_it(tmp_path, bucket, version):
    data = xarray.Dataset({"sst": (("y", "x"), CELLS), "ice": (("y", "x"), -CELLS)}, {"x": np.arange(4)})
    data.to_zarr(tmp_path / "g", zarr_format=version)
    bucket.put_tree("g.zarr", tmp_path / "g")
    seen = set()

    def watch():
        group = xarray.open_zarr(bucket.store("g.zarr"), chunks=None, consolidated=True)
        seen.add((float(group.sst.sum()) if "sst" in group else None, float(group.ice.sum())))

    bucket.watch = watch
    with serve(tmp_path, bucket) as halod:
        halod.run(load("s3://data/g.zarr", variable="sst"), ONE, save("s3://data/g.zarr", overwrite=True, chunks=2))
    assert seen == {(total, -CELLS.sum()) for total in (CELLS.sum(), None, (CELLS + 1).sum())}


def test_a_store_that_changes_while_it_is_read_fails_the_job(tmp_path, bucket):
    def meddle(request):
        if request.key == "a.zarr/c/0/1":
            bucket.objects.pop("a.zarr/c/0/0", None)

    bucket.meddle = meddle
    with serve(tmp_path, bucket) as halod:
        assert "changed while it was read" in failure(halod, load(URI), STATS)["message"]


def export(tmp_path, bucket, key, cells=CELLS, *flags, **env):
    np.save(tmp_path / "in.npy", cells)
    return command("smooth", tmp_path / "in.npy", f"s3://data/{key}", "--size=1", *flags, env=bucket.env | env)


@pytest.mark.parametrize(
    "code, name", [(400, "RequestTimeout"), (409, "ConditionalRequestConflict"), (503, "SlowDown"), (429, "")]
)
def test_a_passing_refusal_is_tried_again(tmp_path, bucket, code, name):
    tries = itertools.count()
    most = 7 if code == 503 else 1
    bucket.meddle = lambda request: (
        request.command == "PUT" and next(tries) < most and request.answer(code, error(name))
    )
    assert export(tmp_path, bucket, "out.npy").returncode == 0
    assert_same(bucket.cells("out.npy"), CELLS)


LARGE = sample((1500, 1450))


def completes(request):
    return request.command == "POST" and "uploadId" in request.query


@pytest.mark.release_only
def test_parts_may_take_long_to_join_and_fail_inside_a_200(tmp_path, bucket):
    tries = itertools.count()

    def meddle(request):
        if not completes(request) or (number := next(tries)) > 1:
            return False
        spaces = 3 * number
        body = request.carry_out()[1] if number else error("InternalError")
        request.answer(200, b"", {"Content-Length": spaces + len(body)})
        for _ in range(spaces):
            time.sleep(8)
            request.wfile.write(b" ")
        return request.wfile.write(body)

    bucket.meddle = meddle
    assert export(tmp_path, bucket, "out.npy", LARGE).returncode == 0 and next(tries) == 2
    assert_same(bucket.cells("out.npy"), LARGE)


@pytest.mark.parametrize("cells", [CELLS, LARGE], ids=["whole", "parts"])
@pytest.mark.parametrize("ours", [True, False])
def test_after_a_lost_answer_only_anothers_object_is_in_the_way(tmp_path, bucket, cells, ours):
    def meddle(request):
        if completes(request) or (request.command == "PUT" and not request.query):
            bucket.meddle = lambda _: False
            if ours:
                return lose_answer(request)
            bucket.objects[request.key] = as_npy(cells + 1)
            return request.answer(500)

    bucket.meddle = meddle
    ran = export(tmp_path, bucket, "out.npy", cells)
    assert ran.returncode == 0 if ours else "exists" in ran.stderr
    assert_same(bucket.cells("out.npy"), cells + (not ours))


@pytest.mark.parametrize("key", ["out.npy", "out.zarr"])
def test_a_bucket_that_may_not_be_listed_takes_a_new_export_and_keeps_an_old_one(tmp_path, bucket, key):
    bucket.listable = False
    assert export(tmp_path, bucket, key).returncode == 0
    assert "exists" in export(tmp_path, bucket, key, CELLS + 1).stderr
    assert_same(bucket.cells(key), CELLS)
    assert not [key for key in bucket.objects if ".halod" in key]


def test_who_may_only_write_cannot_spoil_a_store(tmp_path, bucket):
    old = dict(bucket.objects)
    bucket.meddle = lambda request: request.command == "GET" and refuse(request)
    assert "refuses" in export(tmp_path, bucket, "a.zarr").stderr and bucket.objects == old


def test_overwrite_removes_stale_sidecars_in_a_bucket(tmp_path, bucket):
    bucket.objects = dict.fromkeys(["out.tif", "out.tif.ovr", "out.tif.aux.xml", "out.tif.txt"], b"old")
    assert export(tmp_path, bucket, "out.tif", CELLS, "--overwrite").returncode == 0
    assert sorted(bucket.objects) == ["out.tif", "out.tif.txt"]


def test_a_token_that_is_still_good_outlasts_a_failed_renewal(tmp_path, bucket):
    grants, tokens = itertools.count(), set()

    def meddle(request):
        if request.key != "token":
            return tokens.add(request.headers["Authorization"])
        granted = request.answer(200, b'{"access_token": "good", "expires_in": 12}') if next(grants) == 0 else None
        return granted or request.answer(400)

    bucket.meddle = meddle
    (tmp_path / "account").write_text(json.dumps({"type": "authorized_user", "token_uri": bucket.url + "/token"}))
    unset = ["CLOUDSDK_AUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "GOOGLE_OAUTH_ACCESS_TOKEN"]
    env = {"STORAGE_EMULATOR_HOST": bucket.url, "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account")}
    with Halod(tmp_path, 1, "--allow-bucket=gs://data", env=bucket.env | dict.fromkeys(unset, "") | env) as halod:
        while "not renewed yet" not in halod.log.read_text():
            halod.run({"op": "random", "shape": [2]}, MEAN, save("gs://data/out.npy", overwrite=True))
            time.sleep(0.5)
    assert tokens == {"Bearer good"}
