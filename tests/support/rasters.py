"""Rasters as their usual libraries write them, and what those libraries see in a file."""

import json

import netCDF4
import numpy as np
import pyproj
import rasterio
import rioxarray  # noqa: F401
import xarray
from astropy.io import fits
from file_types import new_path

PLACE = rasterio.Affine(30, 0, 500000, 0, -30, 4100000)
LOCAL_CRS = "+proj=laea +lat_0=47 +lon_0=11 +datum=WGS84 +units=m"
DRIVERS = {
    "tif": "GTiff",
    "img": "HFA",
    "bsq": "ENVI",
    "jp2": "JP2OpenJPEG",
    "png": "PNG",
    "jpg": "JPEG",
    "grb2": "GRIB",
}


def raster(halod, bands, extension="tif", change=lambda _: None, **options):
    """`change` gets the open file, once its cells are written."""
    path, bands = new_path(halod, extension), bands.reshape(-1, *bands.shape[-2:])
    options = {"crs": "EPSG:32633", "transform": PLACE} | options
    options |= {"reversible": True, "quality": 100} if extension == "jp2" else {}
    with rasterio.open(path, "w", DRIVERS[extension], *bands.shape[::-1], dtype=bands.dtype, **options) as out:
        out.write(bands)
        change(out)
    return path


def dataset(path, **options):
    return xarray.load_dataset(path, **({"engine": "zarr"} if "zarr" in path.suffix else {}), **options)


def without_history(data):
    """Without the line that an export adds."""
    *older, newest = data.attrs.pop("history").split("\n")
    assert ": halod " in newest
    return data.assign_attrs({"history": "\n".join(older)} if older else {})


def main_variable(variables):
    return max(variables.values(), key=lambda variable: (variable.ndim, variable.size))


def values(path):
    """The physical values, with NaN for what the reader masks. Bands come first."""
    match path.suffix[1:]:
        case "npy":
            return np.load(path).astype(float)
        case "csv":
            return np.loadtxt(path, delimiter=",")
        case "json":
            return np.array(json.loads(path.read_text()), float)
        case "fits":
            return fits.getdata(path, memmap=False).astype(float)
        case "zarr" | "zarr2":
            return main_variable(dataset(path).data_vars).values.astype(float)
        case "nc":
            with netCDF4.Dataset(path) as file:
                return main_variable(file.variables)[:].astype(float).filled(np.nan)
    with rasterio.open(path) as file:
        bands = file.read(masked=True).astype(float).filled(np.nan)
        bands = bands * np.reshape(file.scales, (-1, 1, 1)) + np.reshape(file.offsets, (-1, 1, 1))
        return bands[0] if len(bands) == 1 else bands


def assert_place(path, crs, transform):
    """As rioxarray reads Zarr and NetCDF, and as GDAL reads all but Zarr."""
    places = []
    if path.suffix in (".nc", ".zarr", ".zarr2"):
        grid = main_variable(dataset(path, decode_coords="all").data_vars)
        places.append((grid.rio.crs, grid.rio.transform()))
    if "zarr" not in path.suffix:
        with rasterio.open(path) as file:
            places.append((file.crs, file.transform))
    for found_crs, found_transform in places:
        assert found_transform.almost_equals(transform, 1e-7)
        # ENVI and ERDAS keep a system's numbers, but not its names.
        x, y = transform @ (3, 4)
        moved = pyproj.Transformer.from_crs(pyproj.CRS(crs), pyproj.CRS(found_crs), always_xy=True).transform(x, y)
        np.testing.assert_allclose(moved, (x, y), atol=1e-6)
        assert path.suffix in (".bsq", ".img") or pyproj.CRS(found_crs).equals(crs, ignore_axis_order=True)
