"""xarray's labels go up and come back, and so does a place on the map."""

import json

import numpy as np
import pytest
import rasterio
import xarray
from file_types import sample
from harness import as_npy, fresh_name
from PIL import Image
from rasters import PLACE, assert_place, raster, values

ROWS, COLUMNS = np.mgrid[:200, :300]
SST = xarray.DataArray(
    sample((3, 200, 300)),
    {
        "time": np.array(["2020-01-01", "2020-01-01T06:30", "2021-05-05"], "M8[ns]"),
        "season": ("time", ["winter", "winter", "<spring>"]),
        "x": ("x", np.arange(300, dtype="i2"), {"units": "km"}),
        "lat": (("y", "x"), ROWS + COLUMNS / 7, {"units": "degrees_north"}),
        "depth": 2.5,
    },
    ("time", "y", "x"),
    "sst",
    {"units": "\u00b0C", "levels": [1, 2], "limit": np.inf},
)


def test_labels_come_back_and_follow_the_steps(client):
    x = client.upload(SST)
    xarray.testing.assert_identical(x.to_xarray(), SST)
    xarray.testing.assert_identical(x[1:, ::-2, 5].T.to_xarray(), SST[1:, ::-2, 5].T)
    flat = client.upload(SST.where(SST.x > 0) * 0 + SST.time.dt.year)
    xarray.testing.assert_allclose(flat.mean(size=3).to_xarray(), flat.to_xarray())


def test_labels_reach_a_file(client, tmp_path):
    client.upload(SST).save(tmp_path / "sst.nc")
    xarray.testing.assert_equal(xarray.load_dataset(tmp_path / "sst.nc").sst, SST)


def test_an_array_without_labels(client):
    xarray.testing.assert_identical(client.upload(ROWS).to_xarray(), xarray.DataArray(ROWS))


@pytest.mark.parametrize("work", [lambda a, b: a - b, lambda a, b: np.where(a > 99, a, b)])
def test_arithmetic_keeps_the_place_from_either_side(client, halod, tmp_path, work):
    plain, heights = sample((20, 30)), sample((20, 30)) * 3
    result = work(client.upload(plain), client.upload(raster(halod, heights)))
    result.save(tmp_path / "out.tif")
    assert_place(tmp_path / "out.tif", "EPSG:32633", PLACE)
    np.testing.assert_array_equal(values(tmp_path / "out.tif"), work(plain, heights))


def test_a_map_goes_through_rioxarray(client, halod, tmp_path):
    grid = client.upload(raster(halod, sample((20, 30)))).to_xarray()
    assert (grid.rio.crs, grid.rio.transform()) == ("EPSG:32633", PLACE)
    client.upload(grid[2:]).save(tmp_path / "out.cog.tif")
    assert_place(tmp_path / "out.cog.tif", "EPSG:32633", PLACE * rasterio.Affine.translation(0, 2))


def test_save_writes_every_format_that_is_one_file(client, tmp_path):
    cells = (ROWS[:40, :50] + COLUMNS[:40, :50]).astype("u1")
    x = client.upload(cells)
    for extension in "nc", "fits", "png", "jp2", "img":
        x[3:].save(path := tmp_path / f"out.{extension}")
        np.testing.assert_array_equal(values(path), cells[3:])
    x.save(tmp_path / "out.jpg")
    assert Image.open(tmp_path / "out.jpg").size == (50, 40) and len(list(tmp_path.iterdir())) == 6


@pytest.mark.parametrize(
    "labels, told",
    [
        (b"[1", "no JSON object"),
        (b'{"name": "a"}', 'unknown field "name"'),
        (b'{"coordinates": {"x": {"dims": ["x"], "dtype": "int8", "values": [1]}}}', 'coordinate "x" does not fit'),
        (json.dumps({"attrs": {"a": [0] * 250_001}}).encode(), "more than 250000 values"),
    ],
    ids=["syntax", "field", "length", "size"],
)
def test_labels_that_do_not_fit_are_refused(halod, labels, told):
    query = {"labels": len(labels), "dims": "x"}
    error = halod.refusal("PUT", f"/v1/arrays/{fresh_name()}/data", params=query, data=labels + as_npy(np.arange(3)))
    assert error["field"].startswith("labels") and told in error["message"]
