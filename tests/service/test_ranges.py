"""Range requests on downloads, by RFC 9110."""

import random
import subprocess

import numpy as np
import pytest
from harness import Halod, as_npy
from naive import sample
from stored import files_of, flip_bit

CELLS = sample((5, 7, 9), "f8")
ON_CPUS = "--backend=cpu", "--transport=auto"


def get(halod, path, ranges=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Range": ranges}
    return halod.request("GET", path, headers=headers)


def assert_part(answer, whole, start, stop):
    assert answer.status_code == 206
    assert answer.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{len(whole)}"
    assert answer.content == whole[start:stop]


@pytest.fixture(scope="module")
def array(halod):
    return f"/v1/arrays/{halod.upload(CELLS, split_axis=1)}"


@pytest.mark.parametrize(
    "target",
    [
        "data",
        "data?format=raw",
        "data?region=::-2,1:6,8:0:-3",
        "data?format=raw&region=2,3,4",
        "data?format=json",
        "data?format=csv&region=1",
        "shards/0/data?halo=3&boundary=reflect",
        "shards/2/data?halo=2&cval=5",
    ],
)
def test_any_range_is_that_part_of_the_whole(halod, array, target):
    path, dice = f"{array}/{target}", random.Random(target)
    whole = get(halod, path)
    size, tag = len(whole.content), whole.headers["ETag"]
    assert (whole.status_code, whole.headers["Accept-Ranges"]) == (200, "bytes")
    for start, stop in [(0, 1), (0, size), *(sorted(dice.sample(range(size + 1), 2)) for _ in range(12))]:
        assert_part(get(halod, path, f"bytes={start}-{stop - 1}", If_Range=tag), whole.content, start, stop)


def test_a_range_of_many_chunks_and_curl_resuming(halod, tmp_path):
    cells = sample((3, 2, 150_001), "f8")
    path, whole = f"/v1/arrays/{halod.upload(cells, split_axis=2)}/data", as_npy(cells)
    assert_part(get(halod, path, "bytes=1300003-6000004"), whole, 1_300_003, 6_000_005)
    (tmp_path / "x.npy").write_bytes(whole[:2_000_001])
    # The second time there is nothing left, and the refusal must not end up in the file.
    for _ in range(2):
        subprocess.run(
            ["curl", "-sS", "--noproxy", "*", "-C", "-", "-o", tmp_path / "x.npy", halod.url + path], check=True
        )
        assert (tmp_path / "x.npy").read_bytes() == whole


def test_each_form_of_the_header(halod, array):
    path, whole, huge = f"{array}/data?format=raw", CELLS.tobytes(), "9" * 30
    size = len(whole)
    parts = {"5-": 5, "-5": size - 5, f"-{huge}": 0, f"7-{huge}": 7, f"0-{size}": 0, f", {size}-, 9- ,": 9}
    for ranges, start in parts.items():
        assert_part(get(halod, path, f"Bytes={ranges}"), whole, start, size)
    for ranges in ("bytes=0-1,5-6", "rows=0-1"):
        answer = get(halod, path, ranges)
        assert (answer.status_code, answer.content) == (200, whole)
    for ranges in (f"{size}-", "-0", f"{huge}-", f"{size}-{size},-0"):
        answer = get(halod, path, f"bytes={ranges}")
        assert (answer.status_code, answer.headers["Content-Range"]) == (416, f"bytes */{size}")
        assert (answer.json()["error"]["code"], answer.json()["error"]["field"]) == (416, "Range")
    assert get(halod, f"{array}/data?format=json", f"bytes={huge}-").status_code == 416
    for ranges in ("", "-", "5", "5-4", "1-2-3", "a-b", "--1", "0-1,x"):
        error = halod.refusal("GET", path, headers={"Range": f"bytes={ranges}"})
        assert (error["code"], error["field"]) == (400, "Range")


def test_head_gives_the_length_and_what_has_no_fixed_bytes_is_sent_whole(halod, array):
    head = halod.expect("HEAD", f"{array}/data", headers={"Range": "bytes=5-9"})
    assert (head.headers["Accept-Ranges"], int(head.headers["Content-Length"])) == ("bytes", len(as_npy(CELLS)))
    fits = get(halod, f"{array}/data?format=fits", "bytes=5-9")
    assert (fits.status_code, fits.headers["Accept-Ranges"], fits.content[:6]) == (200, "none", b"SIMPLE")
    empty = get(halod, f"{array}/data?format=raw&region=0:0", "bytes=-5")
    assert (empty.status_code, empty.content) == (200, b"")


def test_if_range_never_mixes_two_versions(halod):
    name = halod.upload(np.zeros(50))
    path = f"/v1/arrays/{name}/data"
    old = get(halod, path).headers["ETag"]
    halod.upload(np.ones(50), name, overwrite="true")
    new = get(halod, path).headers["ETag"]
    for stale in (old, f"W/{new}", new[:-2] + '"', f"{new}, {old}", "*", "Fri, 01 Jan 2100 00:00:00 GMT"):
        answer = get(halod, path, "bytes=9999-", If_Range=stale)
        assert (answer.status_code, answer.content) == (200, as_npy(np.ones(50)))


def test_cells_outside_the_range_are_not_read_and_a_new_cut_changes_a_shards_tag(tmp_path):
    cells, shard = sample((6, 50)), "/v1/arrays/x/shards/1/data"
    with Halod(tmp_path, 3, *ON_CPUS) as halod:
        halod.upload(cells, "x")
        halod.upload(cells, "damaged")
        old = get(halod, shard).headers["ETag"]
        assert get(halod, shard, If_Match=old).ok
    for rank in (0, 2):
        flip_bit(files_of(tmp_path, "damaged")[rank], 0)
    with Halod(tmp_path, 2, *ON_CPUS) as halod:
        answer = get(halod, shard, "bytes=200-", If_Range=old)
        assert (answer.status_code, answer.content) == (200, as_npy(cells[3:]))
        assert halod.refusal("GET", shard, headers={"If-Match": old})["field"] == "If-Match"
        assert get(halod, shard, If_Match=halod.get("/v1/arrays/x")["etag"]).ok
    with Halod(tmp_path, 3, *ON_CPUS) as halod:
        path = "/v1/arrays/damaged/data?format=raw"
        assert_part(get(halod, path, "bytes=800-1599"), cells.tobytes(), 800, 1600)
        assert halod.refusal("GET", path)["status"] == "DATA_LOSS"
