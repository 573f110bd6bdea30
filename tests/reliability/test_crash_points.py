"""Ends a server at each of its syncs and renames in turn, and takes away what it had not synced (inject.c)."""

import contextlib
import itertools
import os
import subprocess

import numpy as np
import pytest
import requests
import xarray
from harness import MEAN, STATS, Halod, eventually
from naive import assert_same, sample
from stored import slabs
from test_injected_faults import CRASH, LIBRARY, SYNC, Faulty

pytestmark = [
    pytest.mark.release_only,
    pytest.mark.skipif(not LIBRARY.exists(), reason="built with a sanitizer"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
CELLS = np.arange(12.0).reshape(3, 4)


def lose_power(halod):
    """Each of the catalog's and the arrays' files goes back to its last sync."""
    halod.kill()
    for path in [*(halod.home / "data").glob("catalog.db*"), *slabs(halod.home)]:
        synced = halod.synced / str(path.stat().st_ino)
        path.write_bytes(synced.read_bytes() if synced.exists() else b"")


@pytest.mark.parametrize("kind", ["computed", "exported", "replaced by one that is not durable"])
def test_a_job_that_was_answered_as_succeeded_survives_a_loss_of_power(tmp_path, single, kind):
    with Faulty(tmp_path) as halod:
        halod.upload(CELLS, "x")
        steps = [MEAN, {"op": "export", "uri": "y.npy"}] if kind == "exported" else [MEAN]
        fields = {"computed": {"output": "y"}, "exported": {}}.get(
            kind, {"output": "x", "overwrite": True, "durable": False}
        )
        job = halod.run(*steps, input="x", **fields)
        lose_power(halod)
    with Halod(tmp_path, 1) as halod:
        assert halod.job(job["id"]) == job
        assert [array["id"] for array in halod.get("/v1/arrays")["arrays"]] == {
            "computed": ["x", "y"],
            "exported": ["x"],
        }.get(kind, [])
        if kind == "computed":
            assert_same(halod.download("y"), single.filter(CELLS, MEAN))


def test_a_job_with_nothing_durable_waits_for_no_sync(tmp_path):
    with Faulty(tmp_path) as halod:
        halod.run({"op": "random", "shape": [9]}, STATS)
        halod.stuck[SYNC] = 1
        halod.run({"op": "random", "shape": [9]}, output="x", durable=False)
        halod.run(STATS, input="x")
        halod.stuck[SYNC] = 0


@pytest.mark.parametrize("name, power", [("a.npy", False), ("a.zarr", True)])
def test_a_job_in_place_is_applied_once_wherever_the_server_ends(tmp_path, name, power):
    path, resumed = tmp_path / "files" / name, 0
    path.parent.mkdir()
    if name == "a.npy":
        np.save(path, CELLS)
    else:
        xarray.Dataset({"v": (("y", "x"), CELLS), "other": (("y", "x"), CELLS)}).to_zarr(path, zarr_format=2)
    source = {"op": "import", "uri": name} | ({"variable": "v"} if name == "a.zarr" else {})
    halod = Faulty(tmp_path, workers=1)
    try:
        for turn in itertools.count(1):
            export = {"op": "export", "uri": name, "overwrite": True} | (
                {"chunks": [3, 2 + turn % 2 * 2]} if power else {}
            )
            request = {"steps": [source, {"op": "add", "value": 1}, export], "output": "y", "overwrite": True}
            request["request_id"] = str(turn)
            halod.left[CRASH] = turn
            with contextlib.suppress(requests.ConnectionError):
                halod.expect("POST", "/v1/jobs?wait=60s", json=request)
            reached, halod.left[CRASH] = halod.left[CRASH] <= 0, 0
            if reached:
                lose_power(halod) if power else halod.kill()
                halod = Faulty(tmp_path, workers=1)
                resumed += 1
            job = halod.expect("POST", "/v1/jobs?wait=60s", json=request).json()
            assert job["state"] == "succeeded", (turn, job)
            cells = xarray.open_zarr(path, chunks=None, consolidated=True).v.values if power else np.load(path)
            assert_same(cells, CELLS + turn)
            assert_same(halod.download("y"), CELLS + turn)
            assert list(path.parent.iterdir()) == [path], turn
            if not reached:
                break
    finally:
        halod.__exit__()
    assert resumed > 12


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount a small disk")
def test_arrays_can_be_deleted_on_a_full_disk_also_after_a_restart(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "none", data]).returncode:
        pytest.skip("it needs the right to mount")

    def fill():
        with contextlib.suppress(OSError), (data / "ballast").open("ab", 0) as ballast:
            while True:
                ballast.write(bytes(4096))

    try:
        for names in ("ab", "c"):
            with Halod(tmp_path, 1, f"--block-dir={tmp_path}/blocks") as halod:
                for name in "abc" if names == "ab" else "":
                    halod.upload(sample(9), name)
                for name in names:
                    fill()
                    halod.delete(name)
                eventually(lambda deleted=names: len(list(tmp_path.glob("blocks/*/*"))) == len(deleted) - 1)
                fill()
    finally:
        subprocess.run(["umount", "--lazy", data], check=True)
