"""Where the cells lie after `coarsen` and `reduce`, and what `map` leaves of their meaning."""

import numpy as np
import pytest
import rasterio
import tifffile
import xarray
import zarr
from astropy.io import fits
from file_types import convert, new_path, sample
from rasters import PLACE, assert_place, dataset, raster

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("target", ["tif", "nc", "zarr"])
@pytest.mark.parametrize("transform", [PLACE, PLACE @ rasterio.Affine.rotation(20)], ids=["upright", "rotated"])
def test_the_corner_stays_and_the_cells_grow(halod, transform, target):
    path = convert(
        halod, raster(halod, sample((13, 14)), transform=transform), target, {"op": "coarsen", "size": [2, 3]}
    )
    assert_place(path, "EPSG:32633", transform @ rasterio.Affine.scale(3, 2))


def test_a_raster_keeps_its_place_and_its_holes_through_reduce_and_map(halod):
    bands = sample((3, 6, 7), "i2")
    bands[:, 2, 3] = bands[0, 0, 0] = -9999
    steps = {"op": "reduce", "how": "max", "axes": ["S"]}, {"op": "map", "code": "x > 0", "dtype": "int16"}
    with rasterio.open(convert(halod, raster(halod, bands, nodata=-9999), "tif", *steps)) as file:
        assert (file.count, file.transform, file.nodata) == (1, PLACE, -9999)
        want = np.ma.masked_equal(bands, -9999).max(0) > 0
        np.testing.assert_array_equal(file.read(1), want.astype("i2").filled(-9999))


def weather(halod):
    edges = np.array([0.0, 1, 3, 7, 8, 12, 20])
    coords = {
        "time": ("time", [0, 6, 12, 18], {"units": "hours since 2020-01-01"}),
        "lat": ("lat", (edges[1:] + edges[:-1]) / 2, {"units": "degrees_north", "bounds": "lat_bnds"}),
        "lon": ("lon", np.arange(7) * 2.0, {"units": "degrees_east"}),
    }
    variables = {
        "v": (list(coords), sample((4, 6, 7), "f8"), {"units": "K"}),
        "lat_bnds": (("lat", "nv"), np.stack([edges[:-1], edges[1:]], 1)),
    }
    data, path = xarray.Dataset(variables, coords), new_path(halod, "nc")
    data.to_netcdf(path)
    return data, path


@pytest.mark.parametrize("target", ["nc", "zarr"])
def test_coordinates_become_the_means_of_blocks_and_bounds_span_them(halod, target):
    data, path = weather(halod)
    got = dataset(convert(halod, path, target, {"op": "coarsen", "size": [2, 3]}), decode_times=False)
    want = data.v.coarsen(lat=2, lon=3, boundary="pad").mean()
    np.testing.assert_allclose(got.v, want, rtol=1e-14)
    assert (got.lat.values.tolist(), got.time.values.tolist()) == (want.lat.values.tolist(), [0, 6, 12, 18])
    assert got.lon.values.tolist() == [2, 8, 14] and got.lat_bnds.values.tolist() == [[0, 3], [3, 8], [8, 20]]
    assert got.v.units == "K"


def test_whole_coordinates_get_fractions(halod):
    _, path = weather(halod)
    got = dataset(convert(halod, convert(halod, path, "nc"), "nc", {"op": "coarsen", "size": 4, "axes": ["time"]}))
    assert got.time.values.tolist() == np.array(["2020-01-01T09"], got.time.dtype).tolist()
    data, path = xarray.Dataset({"v": ("x", np.ones(4))}, {"x": np.arange(4, dtype="i4")}), new_path(halod, "nc")
    data.to_netcdf(path)
    assert dataset(convert(halod, path, "nc", {"op": "coarsen", "size": 2})).x.values.tolist() == [0.5, 2.5]


def test_coordinates_of_two_axes_become_means_too(halod):
    y, x = np.mgrid[:6, :8]
    coords = {
        "lat": (("j", "i"), y + x / 8, {"units": "degrees_north"}),
        "lon": (("j", "i"), x - y / 8, {"units": "degrees_east"}),
    }
    data, path = xarray.Dataset({"v": (("j", "i"), sample((6, 8), "f8"))}, coords), new_path(halod, "nc")
    data.to_netcdf(path)
    got = dataset(convert(halod, path, "nc", {"op": "coarsen", "size": [3, 2]}))
    xarray.testing.assert_allclose(got.v, data.v.coarsen(j=3, i=2).mean())


@pytest.mark.parametrize("axis, left", [("time", {"lat", "lat_bnds", "lon"}), ("lat", {"time", "lon"})])
def test_a_reduced_axis_takes_its_coordinates_with_it(halod, axis, left):
    data, path = weather(halod)
    got = dataset(convert(halod, path, "nc", {"op": "reduce", "axes": [axis]}), decode_times=False)
    xarray.testing.assert_allclose(got.v, data.v.mean(axis))
    assert set(got.variables) == {"v", *left}


def test_code_may_change_what_the_values_mean(halod):
    data, path = weather(halod)
    got = dataset(convert(halod, path, "nc", {"op": "map", "code": "x > 100"}), decode_times=False)
    xarray.testing.assert_equal(got.v, (data.v > 100).astype(float))
    assert "units" not in got.v.attrs and got.lat.units == "degrees_north"


def test_voxels_grow(halod):
    path, step = new_path(halod, "ome.tif"), {"op": "coarsen", "how": "max", "size": [1, 2, 4]}
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2}
    tifffile.imwrite(path, sample((5, 20, 30), "u2"), photometric="minisblack", metadata={"axes": "ZYX"} | sizes)
    with tifffile.TiffFile(convert(halod, path, "ome.tif", step)) as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "ZYX"] == [2, 0.5, 1]
    (image,) = zarr.open_group(convert(halod, convert(halod, path, "ome.zarr"), "zarr", step)).attrs["ome"][
        "multiscales"
    ]
    scale, translation = image["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"], translation["translation"]) == ([2, 0.5, 1], [0, 0.125, 0.375])


def test_a_fits_wcs_is_dropped(halod):
    path = new_path(halod, "fits")
    cards = {"OBJECT": "M 31", "CTYPE1": "RA---TAN", "CRPIX1": 10.5, "CDELT1": 0.1}
    fits.writeto(path, sample((8, 8)), fits.Header(cards))
    header = fits.getheader(convert(halod, path, "fits", {"op": "coarsen", "size": 2}))
    assert [name for name in cards if name in header] == ["OBJECT"]
