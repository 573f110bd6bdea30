"""A marker never passes for a value, on its way to the server or back."""

import numpy as np
import pytest
import xarray

pytestmark = pytest.mark.release_only

HEIGHTS = np.array([[120, -9999, 140], [150, 160, -9999]])
HOLES = HEIGHTS == -9999
WITH_NAN = np.where(HOLES, np.nan, HEIGHTS)
equal = np.testing.assert_array_equal


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_come_back_with_nan(client, dtype):
    dem, out = client.upload(HEIGHTS.astype(dtype), nodata=-9999), np.empty(HEIGHTS.shape, dtype)
    equal(dem.compute(), WITH_NAN.astype(dtype), strict=True)
    assert dem.compute(out) is out
    equal(out, WITH_NAN)


@pytest.mark.parametrize("dtype, marker", [("i2", -9999), ("u1", 0), ("u8", 2**64 - 1)])
def test_integers_come_back_masked(client, dtype, marker):
    stored = HEIGHTS.astype(dtype)
    stored[HOLES] = marker
    dem = client.upload(stored, nodata=marker)
    cells = dem.compute()
    equal(cells.mask, HOLES)
    equal(cells.filled(), stored, strict=True)
    assert type(dem[:, 0].compute()) is np.ndarray


@pytest.mark.parametrize("dtype, plain", [("i2", "f4"), ("i4", "f8"), ("f4", "f4")])
def test_numpy_takes_no_marker_for_a_height(client, dtype, plain):
    dem = client.upload(HEIGHTS.astype(dtype), nodata=-9999)
    equal(np.asarray(dem), WITH_NAN.astype(plain), strict=True)
    assert np.nanmean(dem.compute()) == np.nanmean(dem) == 142.5


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize(
    "attrs, missing",
    [
        ({}, []),
        ({"_FillValue": -9999}, [-9999]),
        ({"_FillValue": -9999, "missing_value": [120, 160]}, [-9999, 120, 160]),
        ({"valid_range": [0, 150]}, [-9999, 160]),
        ({"_FillValue": -9999, "valid_min": 130}, [-9999, 120]),
    ],
)
def test_an_xarray_array_has_the_holes_that_its_file_would(client, dtype, attrs, missing):
    x = client.upload(xarray.DataArray(HEIGHTS.astype(dtype), dims=["y", "x"], attrs=attrs))
    equal(np.asarray(x), np.where(np.isin(HEIGHTS, missing), np.nan, HEIGHTS))
    assert x.stats()["missing"] == np.isin(HEIGHTS, missing).sum()


def test_a_range_stays_in_stored_units_after_xarray_has_unpacked_the_cells(client):
    attrs = {"scale_factor": 0.1, "add_offset": 200.0, "_FillValue": -9999, "valid_range": [130, 150]}
    unpacked = xarray.decode_cf(xarray.Dataset({"v": (("y", "x"), HEIGHTS.astype("i2"), attrs)})).v
    equal(client.upload(unpacked).compute(), np.where(np.isin(HEIGHTS, [140, 150]), unpacked, np.nan))


def test_an_xarray_arrays_nan_stays_a_hole_of_its_own_size(client):
    smooth = client.upload(xarray.DataArray(WITH_NAN, dims=["y", "x"])).mean(size=3)
    equal(np.isnan(smooth.compute()), HOLES)
