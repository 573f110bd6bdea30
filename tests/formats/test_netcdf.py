"""NetCDF and HDF5 as netCDF4, xarray and h5py write them, and read them back."""

import os
import resource
import zlib

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
import xarray
from file_types import DTYPES, assert_same, convert, cut, fault, importing, load, new_path, overwrite, sample, save
from harness import command
from rasters import without_history

CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
f4 = np.float32


def netcdf(halod, cells, attrs=None, form="NETCDF4", records=False, **options):
    """Stores the cells as they are, whatever the attributes say."""
    path, attrs = new_path(halod, "nc"), dict(attrs or {})
    with netCDF4.Dataset(path, "w", format=form) as file:
        dims = ["time", "lat", "lon"][-cells.ndim :]
        for dim, extent in zip(dims, cells.shape, strict=True):
            file.createDimension(dim, None if records and dim == "time" else extent)
        variable = file.createVariable("v", cells.dtype, dims, fill_value=attrs.pop("_FillValue", None), **options)
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs)
        variable[:] = cells
    return path


def hdf5(halod, fill, **options):
    path = new_path(halod, "h5")
    with h5py.File(path, "w", **options) as file:
        fill(file)
    return path


def ocean():
    cells = sample((3, 20, 30))
    cells[:, 4:8, 4:8] = np.nan
    coordinates = {
        "time": np.array(["2024-01-01", "2024-01-02", "2024-02-01"], "M8[ns]"),
        "lat": ("lat", np.linspace(50, 40.5, 20, dtype="f4"), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(30) / 4, {"units": "degrees_east"}),
        "season": ("time", ["winter", "winter", "déjà"]),
        "depth": 2.5,
    }
    attrs = {"units": "K", "levels": [1, 2], "gain": 0.1, "big": 2**40}
    return xarray.Dataset({"sst": (("time", "lat", "lon"), cells, attrs)}, coordinates, {"title": "Océan"})


def stored(halod, dataset, **options):
    path = new_path(halod, "nc")
    dataset.to_netcdf(path, **options)
    return path


@pytest.mark.filterwarnings("ignore:.*multiple fill values")
@pytest.mark.parametrize(
    "options", [{"form": "NETCDF3_CLASSIC"}, {"zlib": True, "chunksizes": (2, 16, 16)}], ids=["3", "4"]
)
@pytest.mark.parametrize(
    "dtype, attrs",
    [
        ("i2", {}),
        ("i2", {"scale_factor": 0.01, "add_offset": 50.0, "_FillValue": -99}),
        ("i2", {"scale_factor": f4(0.01), "add_offset": f4(50), "missing_value": np.int16(-99)}),
        ("i4", {"scale_factor": f4(0.01), "add_offset": f4(50)}),
        ("i2", {"scale_factor": f4(0.01)}),
        ("i2", {"add_offset": f4(3)}),
        ("i1", {"_Unsigned": "true", "_FillValue": -99}),
        ("i2", {"_Unsigned": "true"}),
        ("i4", {"_FillValue": -99, "missing_value": np.int32([-98, 5])}),
        ("f4", {"_FillValue": -99}),
        ("f8", {"missing_value": -99.0}),
    ],
)
def test_values_are_xarrays(single, dtype, attrs, options):
    cells = sample((3, 20, 30), dtype)
    cells[1, 2, 3:5] = -99, -98
    path = netcdf(single, cells, attrs, **options)
    got, array = load(single, path)
    assert_same(got, xarray.load_dataarray(path).values)
    assert array["dims"] == ["time", "lat", "lon"]
    assert array["nodata"] == ("NaN" if got.dtype.kind == "f" else None if attrs else netCDF4.default_fillvals[dtype])


@pytest.mark.parametrize(
    "options",
    [
        {"chunks": (33, 40), "compression": "gzip", "shuffle": True, "dtype": ">f8"},
        {"chunks": (33, 40), "compression": "gzip", "fletcher32": True, "dtype": "f4"},
        {"chunks": (2, 3), "dtype": "u2", "maxshape": (None, None)},
        {"dtype": ">i4"},
    ],
)
@pytest.mark.parametrize("libver", ["earliest", "v110"])
def test_plain_hdf5_with_chunks_never_written(single, options, libver):
    def fill(file):
        file.create_dataset("run/image", (70, 90), fillvalue=7, **options)[:40, 45:] = sample((40, 45))

    path = hdf5(single, fill, userblock_size=512, libver=(libver, "v110"))
    cells, array = load(single, path)
    with h5py.File(path) as file:
        assert_same(cells, file["run/image"][:])
    assert array["dims"] is None


def test_the_variable_is_found_or_the_choices_are_listed(halod):
    dataset = ocean().assign(lat_bounds=(("lat", "two"), np.zeros((20, 2))))
    dataset.lat.attrs["bounds"] = "lat_bounds"
    path = stored(halod, dataset)
    assert_same(load(halod, path)[0], dataset.sst.values)
    (ocean() * 2).to_netcdf(path, mode="a", group="forecast")
    error = halod.refuse(importing(path), {"op": "stats"})
    assert error["field"] == "steps[0].variable" and error["message"].endswith("sst, forecast/sst")
    assert_same(load(halod, path, variable="/forecast/sst")[0], dataset.sst.values * 2)
    assert_same(halod.download(halod.upload(path.read_bytes(), variable="lat")), dataset.lat.values)
    assert "it has sst" in fault(halod, path, variable="salt")
    assert "text" in fault(halod, path, variable="season")


@pytest.mark.parametrize("fields", [{}, {"compression": "deflate"}, {"chunks": [2, 7, 9]}])
def test_dimensions_coordinates_and_attributes_are_kept(halod, fields):
    path = stored(halod, ocean(), encoding={"sst": {"_FillValue": -999.0}})
    copy = xarray.load_dataset(convert(halod, path, "nc", **fields))
    xarray.testing.assert_identical(without_history(copy), xarray.load_dataset(path))
    encoding = copy.sst.encoding
    assert (copy.lat.dtype, encoding["_FillValue"], encoding["zlib"]) == ("f4", -999, "compression" in fields)
    assert "chunks" not in fields or encoding["chunksizes"] == (2, 7, 9)


def test_smoothing_leaves_time_and_holes_alone(halod):
    dataset = ocean()
    dataset["sst"] = dataset.sst * 0 + xarray.DataArray([10, 20, 30], dims="time")
    packing = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}
    path = convert(halod, stored(halod, dataset, encoding={"sst": packing}), "nc", {"op": "gaussian", "sigma": 2})
    xarray.testing.assert_allclose(xarray.load_dataset(path), dataset)


def test_a_slice_cuts_the_coordinates(halod):
    path = convert(halod, stored(halod, ocean()), "nc", {"op": "slice", "region": "1:,::-2,5:9"})
    xarray.testing.assert_identical(
        without_history(xarray.load_dataset(path)),
        ocean().isel(time=slice(1, None), lat=slice(None, None, -2), lon=slice(5, 9)),
    )


def test_netcdf_and_geotiff_give_each_other_their_place(halod):
    picture = convert(halod, stored(halod, ocean()), "tif")
    with rasterio.open(picture) as tiff:
        assert (tiff.crs.to_epsg(), tiff.xy(19, 4)) == (4326, (1.0, 40.5))
        assert_same(tiff.read(), ocean().sst.values)
    back = convert(halod, picture, "nc")
    np.testing.assert_array_equal(xarray.load_dataset(back).Y, ocean().lat)
    with rasterio.open(back) as result:
        assert (result.crs.to_epsg(), result.xy(19, 4)) == (4326, (1.0, 40.5))


def test_a_projection_passes_from_netcdf_to_geotiff_and_back(halod):
    mapping = ((), 0, {"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt()})
    heights = (("y", "x"), sample((4, 5)), {"grid_mapping": "utm"})
    path = stored(
        halod, xarray.Dataset({"z": heights, "utm": mapping}, {"y": np.arange(4) * -30, "x": np.arange(5) * 30})
    )
    for extension in ("tif", "nc", "tif"):
        path = convert(halod, path, extension)
        with rasterio.open(path) as result:
            assert (result.crs.to_epsg(), result.xy(2, 3)) == (32633, (90, -60))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_is_written(single, dtype):
    cells = sample((2, 30, 20), dtype)
    path = save(single, cells, "nc")
    expected = cells.astype("f4") if dtype == "f2" else cells
    assert_same(xarray.load_dataset(path)["data"].values, expected)
    assert_same(load(single, path)[0], expected)


def test_an_empty_array_and_a_bad_name(halod):
    assert xarray.load_dataarray(save(halod, np.zeros((0, 3)), "nc")).shape == (0, 3)
    export = {"op": "export", "uri": "never.nc", "variable": "-x"}
    assert halod.refuse({"op": "random", "shape": [2]}, export)["field"] == "steps[1].variable"


@pytest.mark.parametrize("records", [False, True])
@pytest.mark.parametrize("form", [*CLASSIC, "NETCDF4"])
def test_a_file_that_was_cut_short(single, form, records):
    cells = sample((4, 5, 7), "i2")
    path = netcdf(single, cells, {"units": "m"}, form, records)
    assert_same(load(single, path)[0], cells)
    for keep in (-3, 60):
        assert "cut short" in fault(single, cut(path, keep))


def test_a_classic_header_with_a_huge_count(halod):
    for offset in (4, 12, 16):
        path = netcdf(halod, sample((4, 5, 7)), form="NETCDF3_CLASSIC", records=True)
        assert "header" in fault(halod, overwrite(path, offset, b"\x7f\xff\xff\xff"))


@pytest.mark.parametrize(
    "content", [b"not deflate", zlib.compress(bytes(100)), zlib.compress(bytes(1_000_000))], ids=len
)
def test_a_chunk_that_does_not_inflate_to_its_size(halod, content):
    def fill(file):
        file.create_dataset("v", (64, 64), "f4", chunks=(32, 64), compression="gzip").id.write_direct_chunk(
            (0, 0), content
        )

    assert "corrupt" in fault(halod, hdf5(halod, fill))


@pytest.mark.release_only
def test_a_header_on_which_hdf5_spins_gets_little_cpu_time_however_large_the_file(halod, tmp_path):
    path = netcdf(halod, sample((4, 5)))
    overwrite(path, path.read_bytes().index(b"GCOL") + 16, bytes(16))  # An item of no length in the global heap.
    os.truncate(path, 64 << 20)
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    assert "corrupt" in command("smooth", path, tmp_path / "out.npy", "--workers=1").stderr
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 20


def test_a_file_cannot_lead_to_another(halod, tmp_path):
    outside = tmp_path / "outside.h5"
    with h5py.File(outside, "w") as file:
        file["secret"] = np.arange(8.0)
    layout = h5py.VirtualLayout((8,), "f8")
    layout[:] = h5py.VirtualSource(outside, "secret", (8,))
    for words, fill in {
        "external link": lambda file: file.update(
            {"a": h5py.SoftLink("/g/z"), "g/z": h5py.ExternalLink(outside, "secret")}
        ),
        "external storage": lambda file: file.create_dataset("g/v", (8,), "u1", external=[(outside, 0, 8)]),
        "virtual dataset": lambda file: file.create_virtual_dataset("v", layout),
    }.items():
        assert words in fault(halod, hdf5(halod, fill))


def test_what_is_not_supported_is_named(halod):
    assert "contains itself" in fault(halod, hdf5(halod, lambda file: file.update({"g/up": h5py.SoftLink("/g")})))
    assert "lzf" in fault(
        halod, hdf5(halod, lambda file: file.create_dataset("v", data=np.zeros(99), compression="lzf"))
    )
    matrix = hdf5(halod, lambda file: file.create_dataset("v", data=np.zeros(9)).attrs.update(turn=np.eye(2)))
    assert "two or more axes" in fault(halod, matrix)
    assert "6 axes" in fault(halod, hdf5(halod, lambda file: file.update(v=np.zeros((1,) * 6))))
    assert "no array" in fault(halod, hdf5(halod, lambda file: file.update(v=np.zeros(4, "c8"))))


@pytest.mark.release_only
def test_a_large_file_is_read_by_several_helpers(halod):
    cells = sample((9, 1000, 1000))
    path = hdf5(halod, lambda file: file.create_dataset("v", data=cells, chunks=(2, 300, 300), shuffle=True))
    name = halod.upload(cells, durable="false")
    assert halod.checksum(importing(path)) == halod.checksum(input=name)
    halod.delete(name)
