"""Packed values and holes, in every format that has them."""

import netCDF4
import numpy as np
import pytest
import rasterio
import tifffile
import xarray
from file_types import assert_same, convert, importing, load, new_path, sample
from harness import MEAN
from rasters import dataset, raster, values

pytestmark = pytest.mark.filterwarnings("ignore")
STORED = np.arange(60, dtype="i2").reshape(6, 10) - 5


def scaled(halod, stored, scales, offsets, **options):
    def change(file):
        file.scales, file.offsets = scales, offsets

    return raster(halod, stored, change=change, **options)


def cf(halod, extension, cells, **attrs):
    """Stores the cells as they are, with no _FillValue."""
    data, path = xarray.Dataset({"v": (("y", "x"), cells, attrs)}), new_path(halod, extension)
    if extension == "zarr":
        data.to_zarr(path, encoding={"v": {"_FillValue": None}})
        return path
    with netCDF4.Dataset(path, "w") as file:
        dims = [file.createDimension(name, size).name for name, size in data.sizes.items()]
        variable = file.createVariable("v", cells.dtype, dims)
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs)
        variable[:] = cells
    return path


@pytest.mark.parametrize(
    "layout", [{"interleave": "band"}, {"interleave": "pixel"}, {"tiled": True, "compress": "lzw"}]
)
def test_each_band_has_its_own_scale(halod, layout):
    stored = sample((3, 300, 530), "i2")
    stored[1, 280, 520] = -9
    path = scaled(halod, stored, [1, 0.5, 0.25], [0, 10, -10], nodata=-9, **layout)
    np.testing.assert_array_equal(values(convert(halod, path, "tif")), values(path))
    kept = convert(halod, halod.upload(path.read_bytes(), values="stored"), "tif", {"op": "median", "size": 1})
    with rasterio.open(kept) as file:
        assert_same(file.read(), stored)
        assert (file.scales, file.offsets, file.nodata) == ((1, 0.5, 0.25), (0, 10, -10), -9)


@pytest.mark.parametrize("source", ["tif", "nc", "zarr"])
@pytest.mark.parametrize("target", ["tif", "nc", "zarr", "fits"])
def test_stored_values_keep_their_scale_until_a_step_makes_it_untrue(single, source, target):
    packing = {"scale_factor": 0.5, "add_offset": 1000.0}
    path = scaled(single, STORED, [0.5], [1000]) if source == "tif" else cf(single, source, STORED, **packing)
    assert_same(load(single, path, values="stored")[0], STORED)
    for step, want in ({"op": "mean", "size": 1}, STORED * 0.5 + 1000), ({"op": "sum", "size": 1}, STORED):
        copy = new_path(single, target)
        single.run(importing(path, values="stored"), step, {"op": "export", "uri": copy.name})
        np.testing.assert_array_equal(values(copy), want)


def test_a_given_marker_is_a_stored_value(halod):
    path, want = scaled(halod, STORED, [2], [1]), np.where(STORED == -5, np.nan, STORED * 2 + 1)
    np.testing.assert_array_equal(load(halod, path, nodata=-5)[0], want)
    np.testing.assert_array_equal(halod.download(halod.upload(path.read_bytes(), nodata=-5)), want)


def test_small_steps_far_from_zero_are_kept(halod):
    assert_same(load(halod, scaled(halod, STORED, [1e-6], [5000]))[0], STORED * 1e-6 + 5000)


@pytest.mark.parametrize("extension", ["nc", "zarr"])
@pytest.mark.parametrize(
    "attrs, want",
    [
        ({"valid_range": [0, 50]}, np.where((STORED < 0) | (STORED > 50), np.nan, STORED)),
        ({"valid_max": 50, "scale_factor": 2.0}, np.where(STORED > 50, np.nan, STORED * 2)),
        ({"valid_min": 20.0, "scale_factor": 2.0}, np.where(STORED < 10, np.nan, STORED * 2)),
        ({"valid_range": [50, 0]}, STORED),
        ({"missing_value": [3, 4]}, np.where(np.isin(STORED, [3, 4]), np.nan, STORED)),
        ({"_Unsigned": "true"}, STORED.view("u2")),
        (
            {"_Unsigned": "true", "valid_range": [1, -3]},
            np.where(np.isin(STORED, [-2, -1, 0]), np.nan, STORED.view("u2")),
        ),
    ],
)
def test_what_cf_calls_missing(single, extension, attrs, want):
    got, array = load(single, cf(single, extension, STORED, **attrs))
    np.testing.assert_array_equal(got, want)
    assert not set(attrs) & set(array["attributes"].get("attrs", {}))


@pytest.mark.parametrize("dtype", ["i2", "u4", "f4", "f8"])
def test_cells_that_netcdf_never_got_are_holes(single, dtype):
    cells = np.abs(STORED).astype(dtype)
    cells[2, 3] = netCDF4.default_fillvals[dtype]
    path = cf(single, "nc", cells)
    copy = convert(single, path, "nc", {"op": "median", "size": 1})
    np.testing.assert_array_equal(values(copy), values(path))
    assert np.isnan(values(path)[2, 3]) and dataset(copy).v.dtype == dtype


@pytest.mark.parametrize("dtype, text", [("f4", "-3.40282e+38"), ("f4", "-3.403e+38"), ("f8", "-1.79769e+308")])
def test_a_marker_that_was_printed_short(halod, dtype, text):
    cells, path = sample((5, 6), dtype), new_path(halod, "tif")
    cells[1, 2] = np.finfo(dtype).min
    tifffile.imwrite(path, cells, extratags=[(42113, "s", 0, text)])
    assert np.argwhere(np.isnan(values(convert(halod, path, "tif", MEAN)))).tolist() == [[1, 2]]


@pytest.mark.parametrize("layout", [{}, {"interleave": "band", "compress": "deflate"}, {"tiled": True}])
@pytest.mark.parametrize("kind", ["internal", "sidecar", "alpha"])
def test_masks_and_alpha_are_holes(halod, kind, layout):
    bands, valid = sample((4, 270, 300), "u1"), sample((270, 300), "?")
    bands[3] = valid * 200
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=kind == "internal"):
        if kind == "alpha":
            path = raster(halod, bands, photometric="RGB", alpha="YES", **layout)
        else:
            path = raster(halod, bands[:3], change=lambda file: file.write_mask(valid), **layout)
    np.testing.assert_array_equal(values(convert(halod, path, "tif"))[:3], np.where(valid, bands[:3], np.nan))
    assert load(halod, path, values="stored")[0].dtype == "u1"


@pytest.mark.parametrize("target", ["tif", "nc", "zarr", "img"])
@pytest.mark.parametrize("marker", [0, -1, 255, -9999])
def test_a_valid_result_is_never_taken_for_the_marker(single, marker, target):
    cells = np.full((4, 5), marker + 1, "i2")
    cells[0, 0] = marker
    got = values(convert(single, raster(single, cells, nodata=marker), target, {"op": "subtract", "value": 1}))
    np.testing.assert_allclose(got, np.where(cells == marker, np.nan, marker), rtol=1e-6)


@pytest.mark.parametrize(
    "step, kept",
    [
        ({"op": "median"}, "flag_values standard_name units"),
        ({"op": "gaussian", "sigma": 1}, "standard_name units"),
        ({"op": "correlate", "weights": [[0.25, 0.75]]}, "standard_name units"),
        ({"op": "gaussian", "sigma": 1, "order": [0, 1]}, "units"),
        ({"op": "stddev"}, "units"),
        ({"op": "multiply", "value": 2}, ""),
    ],
)
def test_attributes_that_a_step_makes_untrue_are_dropped(single, step, kept):
    attrs = {"units": "K", "standard_name": "air_temperature", "actual_range": [-5, 54], "flag_values": [1, 2]}
    copy = convert(single, cf(single, "nc", STORED, **attrs), "nc", step)
    assert sorted(dataset(copy).v.attrs) == kept.split()
