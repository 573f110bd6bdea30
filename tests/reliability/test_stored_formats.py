"""What earlier formats stored must open in every later release. A fixture never changes: a new format adds one.

format-2 was left by a kill of two workers' server: it has stored arrays, arrays that only recipes keep (one from an
input that has lost its name), and a queued job.
format-2-files and format-3 have the same arrays, imported from files, and the first a store that was exported.
format-4 was left by a kill: it has labels and a ttl on a stored array, on an ended job and on a queued one."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import rasterio
import zarr
from file_types import convert
from harness import Halod, command
from PIL import Image
from rasters import LOCAL_CRS, assert_place, values

FIXTURES = Path(__file__).parent / "fixtures"
# The fixtures' jobs ended on the day they were made, and by default a server forgets jobs after a week.
KEEP_JOBS = "--job-retention=1000000h"


def unpack(name, home):
    """A catalog is kept as SQL text, so that it can be read in review."""
    shutil.copytree(FIXTURES / name, home / "data")
    with closing(sqlite3.connect(home / "data/catalog.db")) as catalog:
        catalog.executescript((FIXTURES / name / "catalog.sql").read_text())


def test_format_2_opens_whole(tmp_path):
    unpack("format-2", tmp_path)
    expected = json.loads((FIXTURES / "format-2/expected.json").read_text())
    with Halod(tmp_path, 3, KEEP_JOBS) as halod:
        assert halod.job("job-000001")["state"] == "succeeded"
        assert halod.ended(expected["queued"])["state"] == "succeeded"
        cells = np.arange(24 * 30 * 3, dtype="i2").reshape(24, 30, 3) % 251 - 7
        np.testing.assert_array_equal(halod.download("uploaded"), cells)
        for name, (checksum, described) in expected["arrays"].items():
            assert halod.checksum(input=name) == checksum, name
            if place := described.get("attributes", {}).get("geotiff"):
                place["dims"] = ["Y", "X"]
            assert halod.get(f"/v1/arrays/{name}").items() >= described.items()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("fixture", ["format-2-files", "format-3"])
def test_what_was_imported_exports_rightly(tmp_path, fixture):
    unpack(fixture, tmp_path)
    cells = np.arange(24.0).reshape(2, 3, 4)
    physical = np.where(cells == 5, np.nan, cells) * [[[0.5]], [[2]]] + [[[100]], [[0]]]
    Halod(tmp_path, 0, KEEP_JOBS).__exit__()  # The next start finds the migration done.
    with Halod(tmp_path, 2, KEEP_JOBS) as halod:
        stores = [Path(shutil.move(store, halod.files)) for store in tmp_path.glob("data/*.zarr")]
        for source in "scaled", *stores:
            copy = convert(halod, source, "tif")
            np.testing.assert_array_equal(values(copy), physical)
            assert_place(copy, LOCAL_CRS, rasterio.Affine(30, 0, 500, 0, -30, 900))
            with rasterio.open(copy) as file:
                assert (file.descriptions, file.tags()["WHO"]) == (("red edge", "infrared"), "us")
        with rasterio.open(convert(halod, "points", "tif")) as file:
            assert ([point.x for point in file.gcps[0]], file.gcps[1].to_epsg()) == ([10, 11, 12], 4326)
        for extension in "tif", "nc", "zarr":
            np.testing.assert_array_equal(values(convert(halod, "packed", extension)), cells[0] * 0.5 + 100)
        ome = zarr.open_group(convert(halod, "image", "zarr")).attrs["ome"]
        assert ome["multiscales"][0]["datasets"][0]["coordinateTransformations"][0]["scale"] == [1, 0.25, 0.5]
        assert [channel["label"] for channel in ome["omero"]["channels"]] == ["DAPI", "GFP"]
        np.testing.assert_array_equal(Image.open(convert(halod, "picture", "png")), cells[0])


def test_format_4_keeps_labels_and_ttl(tmp_path):
    unpack("format-4", tmp_path)
    with Halod(tmp_path, 1, KEEP_JOBS) as halod:
        assert halod.ended("job-000002")["state"] == "succeeded"
        assert [job["id"] for job in halod.get("/v1/jobs", label="run=7")["jobs"]] == ["job-000002", "job-000001"]
        arrays = halod.get("/v1/arrays", label="run=7")["arrays"]
        assert [(array["id"], array["ttl"]) for array in arrays] == [("queued", 60), ("uploaded", 7200)]
        np.testing.assert_array_equal(halod.download("queued"), np.arange(6).reshape(2, 3).T)


@pytest.mark.parametrize("number, advice", [(1, "use another --data-dir"), (1000, "upgrade halod")])
def test_an_unknown_format_is_refused_untouched(tmp_path, number, advice):
    unpack("format-2", tmp_path)
    with closing(sqlite3.connect(tmp_path / "data/catalog.db")) as catalog:
        catalog.execute(f"PRAGMA user_version = {number}")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.name != "lock"}

    before = contents()
    ran = command("serve", "--listen=127.0.0.1:0", f"--data-dir={tmp_path}/data")
    assert ran.returncode == 1 and f"format {number}" in ran.stderr and advice in ran.stderr
    assert contents() == before
