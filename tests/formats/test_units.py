"""Sizes in the file's units give what the same sizes in cells give."""

import numpy as np
import pytest
import rasterio
import xarray
from astropy.io import fits
from file_types import assert_same, convert, importing, new_path, sample, save
from harness import STATS, command
from rasters import raster

CELLS = sample((30, 40))


def assert_alike(halod, path, op, told, counted, **fields):
    source = importing(path, **fields)
    assert_same(halod.make(source, {"op": op, **told}), halod.make(source, {"op": op, **counted}))


@pytest.mark.parametrize(
    "op, told, counted",
    [
        ("gaussian", {"sigma": ["0.045 km", 1]}, {"sigma": [1.5, 1]}),
        ("mean", {"size": "140m"}, {"size": 5}),
        ("median", {"radius": "90m"}, {"radius": 3}),
        ("coarsen", {"size": "120m"}, {"size": 4}),
    ],
)
def test_metres_on_a_map(halod, op, told, counted):
    assert_alike(halod, raster(halod, CELLS), op, told, counted)


def test_a_map_in_feet(halod):
    path = raster(halod, CELLS, crs="EPSG:2222")
    for source in path, convert(halod, path, "zarr"):
        assert_alike(halod, source, "gaussian", {"sigma": "18.288m"}, {"sigma": 2})


def test_metres_on_degrees_only_where_cells_are_nearly_alike(halod):
    near = raster(halod, CELLS, crs="EPSG:4326", transform=rasterio.Affine(0.001, 0, 9, 0, -0.001, 60.015))
    assert_alike(halod, near, "mean", {"size": "335m"}, {"size": [3, 6]})
    wide = raster(halod, CELLS, crs="EPSG:4326", transform=rasterio.Affine(2, 0, 0, 0, -2, 70))
    assert_alike(halod, wide, "mean", {"size": "6deg"}, {"size": 3})
    assert "latitudes 70 and 10" in halod.refuse(importing(wide), {"op": "mean", "size": "500km"}, STATS)["message"]


def test_voxels_that_are_not_cubes(halod, tmp_path):
    cells = np.zeros((9, 15, 15), "u1")
    cells[4, 7, 7] = 1
    path, spacing = save(halod, cells, "tif", {"dims": "z,y,x"}), ["0.3um", "0.1um", "0.1um"]
    assert_alike(halod, path, "gaussian", {"sigma": "600nm"}, {"sigma": [2, 6, 6]}, spacing=spacing)
    halod.run(importing(path, spacing=spacing), {"op": "export", "uri": (store := new_path(halod, "ome.zarr")).name})
    ran = command("smooth", store, tmp_path / "ball.npy", "--op", "maximum", "--radius", "0.6\u00b5m")
    assert ran.returncode == 0, ran.stderr
    z, y, x = np.ogrid[-4:5, -7:8, -7:8]
    assert_same(np.load(tmp_path / "ball.npy"), ((3 * z) ** 2 + y**2 + x**2 <= 36).astype("u1"))


def test_hours_along_time(halod):
    path, uneven = new_path(halod, "nc"), new_path(halod, "nc")
    for file, hours in (path, np.arange(30) * 6), (uneven, np.arange(30) ** 2):
        time = "time", hours, {"units": "hours since 2020-01-01"}
        xarray.Dataset({"t": (("time", "station"), CELLS)}, {"time": time}).to_netcdf(file)
    along = {"op": "mean", "size": "1d", "axes": ["time"]}
    assert_alike(halod, path, "mean", along, along | {"size": 4})
    assert "not evenly spaced" in halod.refuse(importing(uneven), along, STATS)["message"]


def test_arcseconds_on_the_sky(halod):
    path = new_path(halod, "fits")
    cards = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CDELT1": -1 / 3600, "CDELT2": 2 / 3600}
    fits.writeto(path, CELLS, fits.Header(cards))
    assert_alike(halod, path, "gaussian", {"sigma": "4arcsec"}, {"sigma": [2, 4]})


@pytest.mark.parametrize(
    "placed, sigma, reason",
    [(False, "30m", "the file does not give"), (True, "3 cubits", "30m, 0.5um"), (True, "2h", "whose cells are 30m")],
)
def test_a_size_that_cannot_be_counted_in_cells(halod, placed, sigma, reason):
    path = raster(halod, CELLS) if placed else save(halod, CELLS, "npy")
    error = halod.refuse(importing(path), {"op": "gaussian", "sigma": sigma}, STATS)
    assert error["field"] == "steps[1].sigma" and sigma in error["message"] and reason in error["message"]
