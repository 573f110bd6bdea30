"""Where an array lies, and which of its axes are the ground."""

import numpy as np
import pyproj
import pytest
import rasterio
import tifffile
import xarray
from file_types import assert_same, convert, importing, load, new_path, sample
from harness import MEAN, STATS, command
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasters import LOCAL_CRS, PLACE, assert_place, dataset, raster, without_history

pytestmark = pytest.mark.filterwarnings("ignore")
CELLS = sample((12, 14))
TURN = {"op": "slice", "region": "2:,::-3"}, {"op": "transpose"}


def stored(halod, data, extension="nc"):
    path = new_path(halod, extension)
    data.to_netcdf(path) if extension == "nc" else data.to_zarr(path)
    return path


@pytest.mark.parametrize("ending, start", [(".tfw", ""), (".TFW", "\ufeff"), (".wld", "")])
def test_a_world_file(halod, ending, start):
    path = new_path(halod, "tif")
    tifffile.imwrite(path, CELLS)
    path.with_suffix(ending).write_text(start + "30\r\n0\r\n0\r\n-30\r\n500015\r\n4099985\r\n")
    with rasterio.open(convert(halod, path, "tif")) as copy:
        assert copy.transform == PLACE


def test_a_queued_job_reads_a_sidecar_as_it_is_when_the_job_runs(halod):
    path = new_path(halod, "tif")
    tifffile.imwrite(path, CELLS)
    path.with_suffix(".tfw").write_text("1\n0\n0\n-1\n5\n5\n")
    busy, copy = halod.occupy(), new_path(halod, "tif")
    job = halod.submit(importing(path), {"op": "export", "uri": copy.name})
    path.with_suffix(".tfw").write_text("30\n0\n0\n-30\n500015\n4099985\n")
    halod.cancel(busy)
    assert halod.ended(job)["state"] == "succeeded"
    with rasterio.open(copy) as file:
        assert file.transform == PLACE


def test_a_code_that_proj_does_not_know_passes_from_tiff_to_tiff(halod):
    path, keys = new_path(halod, "tif"), (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 29999)
    tags = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 5, 6, 0)), (34735, "H", 16, keys)]
    tifffile.imwrite(path, CELLS, extratags=tags)
    with tifffile.TiffFile(convert(halod, path, "tif", MEAN)) as copy:
        assert copy.pages[0].tags[34735].value == keys


@pytest.mark.parametrize("middle", ["tif", "nc", "zarr"])
def test_polynomials_and_control_points_follow_the_cells(halod, middle):
    one, across, down = ([float(i == at) for i in range(20)] for at in (0, 1, 2))
    model = RPC(0, 1, 50, 1, one, down, 6, -40, 10, 1, one, across, 7, 30)
    points = [GroundControlPoint(i + 0.5, i * i + 0.5, 10 + i, 50 - i, 0) for i in range(3)]
    path = raster(halod, CELLS, transform=None, crs="EPSG:4326", gcps=points, rpcs=model)
    path.with_suffix(".rpb").unlink(missing_ok=True)
    with rasterio.open(convert(halod, convert(halod, path, middle, *TURN), "tif")) as copy:
        moved = [((13 - p.col + 0.5) / 3 + 0.5, p.row - 2) for p in points]
        np.testing.assert_allclose([(p.row, p.col) for p in copy.gcps[0]], moved)
        with rasterio.transform.RPCTransformer(model) as before, rasterio.transform.RPCTransformer(copy.rpcs) as after:
            np.testing.assert_allclose(after.xy(1, 4), before.xy(2 + 4, 13 - 3 * 1))
        assert copy.gcps[1].to_epsg() == 4326


@pytest.mark.parametrize("middle", ["nc", "zarr"])
@pytest.mark.parametrize("transform", [PLACE, PLACE @ rasterio.Affine.rotation(20)], ids=["upright", "rotated"])
def test_a_place_survives_a_slice_in_another_format(halod, middle, transform):
    path = convert(halod, raster(halod, CELLS, crs=LOCAL_CRS, transform=transform), middle)
    moved = transform @ rasterio.Affine.translation(3, 2)
    for target in middle, "tif":
        assert_place(convert(halod, path, target, {"op": "slice", "region": "2:,3:"}), LOCAL_CRS, moved)


@pytest.mark.parametrize("fields", [{}, {"compression": "deflate", "chunks": [500, 700, 1]}])
def test_gdal_reads_interleaved_bands_in_netcdf(halod, fields):
    bands = sample((3, 700, 1100), "u1")
    path = convert(halod, raster(halod, bands, photometric="RGB"), "nc", **fields)
    with rasterio.open(path) as file:
        assert_same(file.read(), bands)
    with rasterio.open(convert(halod, path, "tif")) as back:
        assert [role.name for role in back.colorinterp] == ["red", "green", "blue"] and back.transform == PLACE


@pytest.mark.parametrize("extension", ["nc", "zarr"])
@pytest.mark.parametrize(
    "crs", [LOCAL_CRS, "+proj=lcc +lat_1=25 +lat_2=60 +lat_0=42 +lon_0=-100 +x_0=7000 +ellps=GRS80"]
)
def test_a_cf_projection_in_kilometres(halod, extension, crs):
    mapping = {name: value for name, value in pyproj.CRS(crs).to_cf().items() if not name.endswith("wkt")}
    mapping["false_easting"] /= 1000
    coords = {
        name: (name, np.arange(size) * step, {"units": "km"}) for name, size, step in [("y", 12, -2), ("x", 14, 3)]
    }
    data = xarray.Dataset({"v": (("y", "x"), CELLS, {"grid_mapping": "map"}), "map": ((), 0, mapping)}, coords)
    with rasterio.open(convert(halod, stored(halod, data, extension), "tif")) as copy:
        to_source = pyproj.Transformer.from_crs(pyproj.CRS(copy.crs), crs, always_xy=True)
        np.testing.assert_allclose(to_source.transform(*copy.xy(5, 4)), (12000, -10000), atol=1e-3)


def test_a_rotated_pole_goes_to_a_sidecar(halod):
    mapping = {"grid_mapping_name": "rotated_latitude_longitude", "grid_north_pole_latitude": 39.25}
    mapping |= {"grid_north_pole_longitude": -162.0}
    coords = {"rlat": np.arange(12.0), "rlon": np.arange(14.0)}
    data = xarray.Dataset({"v": (list(coords), CELLS, {"grid_mapping": "pole"}), "pole": ((), 0, mapping)}, coords)
    with rasterio.open(convert(halod, stored(halod, data), "tif")) as copy:
        to_globe = pyproj.Transformer.from_crs(pyproj.CRS(copy.crs.to_wkt(version="WKT2_2019")), 4326, always_xy=True)
        np.testing.assert_allclose(to_globe.transform(*copy.xy(0, 0)), (18, 50.75), atol=1e-6)


def curved(rows, columns):
    y, x = np.mgrid[:rows, :columns]
    coords = {
        "time": ("time", [0, 6], {"units": "hours since 2020-01-01", "bounds": "time_bnds"}),
        "lat": (("j", "i"), (y + x / 8).astype("f4") / 16, {"units": "degrees_north", "bounds": "corners"}),
        "lon": (("j", "i"), (x - y / 8) / 16, {"units": "degrees_east"}),
    }
    bounds = {
        "time_bnds": (("time", "nv"), [[0, 6], [6, 12]]),
        "corners": (("j", "i", "n"), sample((rows, columns, 4))),
    }
    return xarray.Dataset({"v": (("time", "j", "i"), sample((2, rows, columns))), **bounds}, coords)


@pytest.mark.parametrize("source, target", [("nc", "nc"), ("nc", "zarr"), ("zarr", "nc")])
@pytest.mark.parametrize("rows", [7, 800])
def test_coordinates_of_two_axes_and_bounds_are_kept_and_cut(halod, source, target, rows):
    path = stored(halod, curved(rows, 700), source)
    copy = convert(halod, path, target, {"op": "slice", "region": "1:,::-2,5:"})
    want = dataset(path, decode_times=False).isel(time=slice(1, None), j=slice(None, None, -2), i=slice(5, None))
    xarray.testing.assert_identical(without_history(dataset(copy, decode_times=False)), want)
    assert load(halod, path)[1]["attributes"]["coordinates"]["lat"]["shape"] == [rows, 700]


def test_a_curved_grid_gets_control_points(halod):
    data = curved(40, 9)
    with rasterio.open(convert(halod, stored(halod, data), "tif")) as copy:
        points, crs = copy.gcps
    assert crs.to_epsg() == 4326 and len(points) == 16 * 9
    assert all((p.x, p.y) == (data.lon[int(p.row), int(p.col)], data.lat[int(p.row), int(p.col)]) for p in points)


@pytest.mark.parametrize(
    "dims, attrs, taken",
    [
        ("valid_time pressure_level latitude longitude", {}, [2, 3]),
        ("depth y x", {"x": {"axis": "X"}}, [1, 2]),
        ("a b c2", {"a": {"standard_name": "latitude"}, "b": {"units": "degrees_east"}}, [0, 1]),
        ("when z y x", {"when": {"units": "days since 2000-01-01"}}, [1, 2, 3]),
        ("run y x", {"run": {"standard_name": "realization"}}, [1, 2]),
        ("z y x", {}, [0, 1, 2]),
    ],
)
def test_the_axes_that_a_filter_takes(halod, dims, attrs, taken):
    dims = dims.split()
    coords = {name: (name, [1.0, 2, 3], given) for name, given in attrs.items()}
    path = stored(halod, xarray.Dataset({"v": (dims, sample((3,) * len(dims)))}, coords))
    assert halod.run(importing(path), MEAN, STATS)["request"]["steps"][1]["axes"] == taken


def test_the_command_says_which_axes_it_took(halod):
    path, copy = stored(halod, curved(7, 9).rename(time="level")), new_path(halod, "npy")
    ran = command("smooth", path, copy)
    assert 'along ["j", "i"], and not along ["level"]' in ran.stderr
    assert_same(np.load(copy), halod.filter(sample((2, 7, 9)), MEAN | {"axes": [1, 2], "nan": "preserve"}))
    assert command("smooth", path, copy, "--axes=0", "--overwrite").stderr == ""
