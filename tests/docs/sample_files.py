"""The files that examples may name."""

import subprocess

import numpy as np

PLANE = np.random.default_rng(0).random((120, 160))
CUBE = np.random.default_rng(1).random((6, 30, 40))


def write_dem(path):
    import rasterio

    heights = (1000 * PLANE).astype(np.float32)
    heights[40:43, 50:53] = -9999
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)}
    with rasterio.open(path, "w", "GTiff", 160, 120, 1, dtype="float32", nodata=-9999, **place) as file:
        file.write(heights, 1)


def write_sst(path):
    import netCDF4

    with netCDF4.Dataset(path, "w") as file:
        for name, extent in zip(("time", "lat", "lon"), CUBE.shape, strict=True):
            file.createDimension(name, extent)
            file.createVariable(name, "f8", name)[:] = np.arange(extent)
        file.createVariable("sst", "f4", ("time", "lat", "lon"), fill_value=-999)[:] = np.ma.masked_less(CUBE, 0.05)


def write_stack(path):
    import tifffile

    tifffile.imwrite(path, (CUBE * 4000).astype(np.uint16), imagej=True, metadata={"axes": "ZYX"})


def write_tiles(folder):
    import rasterio

    folder.mkdir()
    for left in 0, 80:
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 500_000 + 30 * left, 0, -30, 4_000_000)}
        with rasterio.open(folder / f"{left}.tif", "w", "GTiff", 80, 120, 1, dtype="float64", **place) as file:
            file.write(PLANE[:, left : left + 80], 1)


def write_days(folder):
    import xarray

    folder.mkdir()
    for day, plane in enumerate(CUBE):
        time = "time", [0], {"units": f"days since 2020-01-{day + 1:02}"}
        variables = {name: (("time", "lat", "lon"), plane[None]) for name in ("sst", "ice")}
        xarray.Dataset(variables, {"time": time}).to_netcdf(folder / f"{day}.nc")


def write_slices(folder):
    import tifffile

    folder.mkdir()
    for depth, plane in enumerate(CUBE):
        tifffile.imwrite(folder / f"z{depth}.tif", (plane * 4000).astype(np.uint16))


def write_fits(path):
    from astropy.io import fits

    fits.writeto(path, PLANE)


def write_photo(path):
    from PIL import Image

    Image.fromarray((CUBE[:3].T * 255).astype(np.uint8)).save(path)


def write_certificate(path):
    new = "req -x509 -newkey ed25519 -nodes -subj /CN=localhost -out chain.pem -keyout key.pem"
    subprocess.run(["openssl", *new.split()], cwd=path.parent, check=True, capture_output=True)


WRITERS = {
    "chain.pem": write_certificate,
    "in.npy": lambda path: np.save(path, PLANE),
    "cube.npy": lambda path: np.save(path, CUBE),
    "dem.tif": write_dem,
    "sst.nc": write_sst,
    "stack.tif": write_stack,
    "tiles/": write_tiles,
    "days/": write_days,
    "slices/": write_slices,
    "image.fits": write_fits,
    "photo.png": write_photo,
    "table.csv": lambda path: np.savetxt(path, PLANE, delimiter=","),
    "job.json": lambda path: path.write_text('{"steps": [{"op": "import", "uri": "in.npy"}, {"op": "stats"}]}'),
}


def write_those_named(text, folder):
    for name, write in WRITERS.items():
        if name in text or name == "in.npy":
            write(folder / name)
