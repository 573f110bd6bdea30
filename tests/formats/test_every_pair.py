"""A seeded file of each format goes to each other format, and their usual readers must see the same."""

import itertools
import json
import zlib

import numpy as np
import pyproj
import pytest
import rasterio
import xarray
from astropy.io import fits
from file_types import convert, new_path
from rasters import LOCAL_CRS, PLACE, assert_place, raster, values

pytestmark = pytest.mark.filterwarnings("ignore")
PICTURES, PLACED = ["png", "jp2"], ["tif", "nc", "zarr", "zarr2", "img", "bsq"]
FORMATS = [*PLACED, *PICTURES, "fits", "npy", "csv", "json"]
PLACES = [
    ("EPSG:32633", PLACE),
    (LOCAL_CRS, PLACE),
    ("EPSG:4326", rasterio.Affine(0.25, 0, 10, 0, -0.125, 50)),
    ("EPSG:32633", PLACE @ rasterio.Affine.rotation(20)),
]


def write_cf(path, stored, marker, factors, crs, transform):
    attrs = dict(zip(("scale_factor", "add_offset"), factors, strict=False)) | {"grid_mapping": "map"}
    mapping = pyproj.CRS(crs).to_cf() | {"GeoTransform": " ".join(map(repr, transform.to_gdal()))}
    x = transform.c + transform.a * (np.arange(stored.shape[-1]) + 0.5)
    y = transform.f + transform.e * (np.arange(stored.shape[-2]) + 0.5)
    dims, coords = ("band", "y", "x")[-stored.ndim :], {"y": y, "x": x} if transform.is_rectilinear else {}
    data = xarray.Dataset({"v": (dims, stored, attrs), "map": ((), 0, mapping)}, coords)
    data.v.encoding["_FillValue"] = marker
    data.to_netcdf(path) if path.suffix == ".nc" else data.to_zarr(path, zarr_format=3 - path.suffix.endswith("2"))


def write_fits(path, stored, marker, factors):
    unit = fits.PrimaryHDU(stored)
    unit.header.update(zip(("BSCALE", "BZERO"), factors, strict=False))
    if marker is not None and stored.dtype.kind == "f":
        unit.data = np.where(stored == marker, np.nan, stored)
    elif marker is not None:
        unit.header["BLANK"] = marker
    unit.writeto(path)


def generate(halod, source, target, dice):
    """Gives a file with as much as its format holds, and its place if it has one."""
    shallow = source in PICTURES or target in PICTURES
    flat = "csv" in (source, target) or "png" in (source, target) or dice.random() < 0.5
    dtype = "u1" if shallow else dice.choice(["u1", "i2", "f4", "f8"])
    stored = dice.integers(1, 200, (3, 9, 11)[flat:]).astype(dtype)
    marker = None if dice.random() < 0.25 else int(dice.choice([0, 255] if dtype == "u1" else [0, -1, -9999]))
    # astropy takes a BLANK of 0 for none.
    marker = 255 if source == "fits" and marker == 0 else marker
    if marker is not None:
        stored[..., 2, 3:5] = marker
    factors = () if shallow or source == "img" or dice.random() < 0.5 else (0.25, -100.0)
    crs, transform = PLACES[dice.integers(len(PLACES) - ("bsq" in (source, target)))]
    path = new_path(halod, source)
    plain = stored if marker is None else np.where(stored == marker, np.nan, stored)
    if source in ("nc", "zarr", "zarr2"):
        write_cf(path, stored, marker, factors, crs, transform)
    elif source == "fits":
        write_fits(path, stored, marker, factors)
    elif source == "npy":
        np.save(path, plain)
    elif source == "csv":
        np.savetxt(path, plain, delimiter=",")
    elif source == "json":
        path.write_text(json.dumps(plain.tolist()))
    else:

        def scale(file):
            file.scales, file.offsets = ([factor] * file.count for factor in factors or (1, 0))

        layout = {"interleave": "band"} if source == "tif" else {}
        path = raster(halod, stored, source, scale, nodata=marker, crs=crs, transform=transform, **layout)
    return path, (crs, transform) if source in PLACED + PICTURES else None


@pytest.mark.parametrize("source, target", list(itertools.product(FORMATS, repeat=2)))
def test_both_readers_see_the_same(single, source, target):
    path, place = generate(single, source, target, np.random.default_rng(zlib.crc32(f"{source} {target}".encode())))
    steps = [{"op": "cast", "dtype": "uint8", "nodata": 0}] if target in PICTURES else [{"op": "mean", "size": 1}]
    copy = convert(single, path, target, *steps, **({"variable": "v"} if "zarr" in target else {}))
    np.testing.assert_array_equal(values(copy), values(path))
    if place and target in PLACED + PICTURES:
        assert_place(copy, *place)
