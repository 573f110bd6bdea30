"""Files joined along time, numbered slices as a stack, and several variables as one dataset."""

import json

import numpy as np
import pytest
import tifffile
import xarray
from file_types import assert_same, convert, fault, importing, load, new_path, sample
from harness import MEAN, STATS, command, fresh_name
from PIL import Image
from rasters import dataset

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DAYS = np.datetime64("2020-02-26", "ns") + np.arange(7) * np.timedelta64(1, "D")
SEA = xarray.Dataset(
    {
        "sst": (("time", "lat", "lon"), sample((7, 5, 6)), {"units": "K"}),
        "salt": (("time", "lat", "lon"), sample((7, 5, 6), "f8") / 3, {"units": "psu"}),
        "depth": (("lat", "lon"), sample((5, 6)), {"units": "m"}),
    },
    {
        "time": ("time", DAYS, {"bounds": "time_bnds"}),
        "time_bnds": (("time", "nv"), np.stack([DAYS, DAYS + np.timedelta64(1, "D")], 1)),
        "lat": ("lat", np.arange(5.0), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(6.0), {"units": "degrees_east"}),
    },
    {"title": "Sea", "history": "made"},
)


def write(data, path, **options):
    (data.to_zarr if path.suffix == ".zarr" else data.to_netcdf)(path, **options)
    return path


def series(halod, *parts, extension="nc"):
    """Gives their pattern. Each counts its times from its own first."""
    stem = fresh_name()
    for letter, part in zip("abcd", parts, strict=False):
        write(part.assign_attrs(id=letter), halod.files / f"{stem}-{letter}.{extension}")
    return halod.files / f"{stem}-*.{extension}"


def days(start, stop):
    return SEA.isel(time=slice(start, stop))


@pytest.mark.parametrize("extension", ["nc", "zarr"])
def test_files_are_joined_by_their_times_and_not_their_names(halod, extension):
    pattern, out = series(halod, days(4, 7), days(0, 3), days(3, 4), extension=extension), new_path(halod, extension)
    along_time = MEAN | {"axes": ["time"]}
    halod.run(importing(pattern, variable=["sst", "salt"]), along_time, {"op": "export", "uri": out.name})
    got = dataset(out)
    for name in "sst", "salt":
        assert_same(got[name].values, halod.filter(SEA[name].values, MEAN | {"axes": [0]}))
        assert got[name].units == SEA[name].units
    for name in "time", "time_bnds", "lat":
        assert_same(got[name].values, SEA[name].values)
    assert got.title == "Sea" and "id" not in got.attrs and "depth" not in got


def test_files_of_one_moment_each_gain_an_axis(halod):
    pattern = series(halod, *(SEA.drop_vars("time_bnds").isel(time=day) for day in (2, 0, 1)))
    out = new_path(halod, "nc")
    halod.run(importing(pattern, variable="sst"), {"op": "export", "uri": out.name})
    xarray.testing.assert_equal(dataset(out).sst, days(0, 3).sst)


def test_a_models_calendar(halod):
    def year(number):
        time = "time", [0, 59, 300], {"units": f"days since {number}-01-01", "calendar": "360_day"}
        return days(0, 3)[["sst"]].assign_coords(time=time)

    got = dataset(convert(halod, series(halod, year(2001), year(2000)), "nc"))
    assert list(got.time.values) == [time for n in (2000, 2001) for time in xarray.decode_cf(year(n)).time.values]


@pytest.mark.parametrize(
    "second, reason",
    [
        (days(2, 5), 'they overlap in "time"'),
        (days(3, 5).assign_coords(lat=SEA.lat * 2), 'coordinate "lat" differs'),
        (days(3, 5).isel(lon=slice(4)), "their shapes"),
        (days(3, 5).assign(sst=days(3, 5).sst.assign_attrs(units="degC")), 'unit "K", and the second "degC"'),
    ],
)
def test_files_that_do_not_follow_each_other_are_both_named(halod, second, reason):
    pattern = series(halod, days(0, 3), second)
    message = fault(halod, pattern, variable="sst")
    assert all(pattern.name.replace("*", letter) in message for letter in "ab") and reason in message


@pytest.mark.parametrize("extension", ["nc", "zarr"])
def test_variables_of_different_shapes_keep_compression_and_gain_history(halod, tmp_path, extension):
    write(SEA, tmp_path / "in.nc", encoding={"sst": {"zlib": True}})
    out = tmp_path / "new/folder" / f"out.{extension}"
    ran = command("smooth", tmp_path / "in.nc", out, "--variable", "sst", "--variable", "depth", "--sigma", 1, "--json")
    assert ran.returncode == 0, ran.stderr
    got = dataset(out)
    for name in "sst", "depth":
        step = {"op": "gaussian", "sigma": 1, "axes": [-2, -1], "nan": "preserve"}
        assert_same(got[name].values, halod.filter(SEA[name].values, step))
    older, newest = got.history.splitlines()
    assert older == "made" and "halod" in newest and "gaussian" in newest
    assert extension == "zarr" or (got.sst.encoding["zlib"], got.depth.encoding["zlib"]) == (True, False)
    assert json.loads(ran.stdout)["progress"] == 1


@pytest.mark.parametrize("extension", ["nc", "zarr"])
def test_several_variables_are_replaced_together_or_not_at_all(halod, extension):
    path = write(SEA, new_path(halod, extension))
    source, in_place = importing(path, variable=["sst", "salt"]), {"op": "export", "uri": path.name, "overwrite": True}
    halod.run(source, {"op": "add", "value": 1}, in_place)
    xarray.testing.assert_equal(dataset(path), once := SEA.assign(sst=SEA.sst + 1, salt=SEA.salt + 1))
    # The first is written whole before the second turns out to be damaged.
    damaged = write(SEA, new_path(halod, "zarr"))
    next(damaged.glob("salt/c/0/0/*")).write_bytes(b"no chunk")
    assert halod.ended(halod.submit(source | {"uri": damaged.name}, in_place))["state"] == "failed"
    xarray.testing.assert_equal(dataset(path), once)


def test_several_variables_need_a_format_that_holds_them(halod):
    path = write(SEA, new_path(halod, "nc"))
    both, export = importing(path, variable=["sst", "salt"]), {"op": "export", "uri": "several.nc"}
    assert "NetCDF or plain Zarr" in halod.refuse(both, export | {"uri": "several.tif"})["message"]
    assert "export" in halod.refuse(both, STATS)["message"]
    assert "twice" in halod.refuse(both | {"variable": ["sst", "sst"]}, export)["message"]
    assert "wind" in halod.refuse(both | {"variable": ["sst", "wind"]}, export)["message"]


def slices(halod, names, extension="tif"):
    folder, cells = halod.files / fresh_name(), sample((len(names), 5, 6), "u1")
    folder.mkdir()
    for name, plane in zip(names, cells, strict=True):
        Image.fromarray(plane).save(folder / f"{name}.{extension}")
    return folder, cells


@pytest.mark.parametrize("extension", ["tif", "png"])
def test_slices_are_stacked_by_number(halod, extension):
    folder, cells = slices(halod, [f"s{n}" for n in range(8, 12)], extension)
    assert_same(halod.make({"op": "import", "uri": f"{folder.name}/*"}), cells)


def test_a_shells_order_is_put_right_and_a_chosen_one_kept(halod):
    folder, cells = slices(halod, ["z9", "z10", "z11"])
    for order, expected in ((10, 11, 9), cells), ((11, 10, 9), cells[::-1]):
        assert_same(halod.make({"op": "import", "uri": [f"{folder.name}/z{n}.tif" for n in order]}), expected)


def test_labelled_numbers_are_axes(halod):
    folder, cells = slices(halod, [f"cell_z{z:02}_ch{c}" for c in range(2) for z in range(1, 4)])
    out = folder / "stack.ome.tiff"
    ran = command("smooth", *sorted(folder.iterdir()), out, "--op=maximum", "--size=1", "--spacing=2um,0.5um,0.5um")
    assert ran.returncode == 0, ran.stderr
    with tifffile.TiffFile(out) as file:
        assert_same(file.asarray(), cells.reshape(2, 3, 5, 6))
        assert file.series[0].axes == "CZYX" and 'PhysicalSizeZ="2"' in file.ome_metadata
    (folder / "cell_z02_ch1.tif").unlink()
    assert "is missing" in halod.refuse({"op": "import", "uri": f"{folder.name}/*.tif"}, STATS)["message"]


def test_a_missing_slice_is_named_unless_a_stack_is_asked_for(halod):
    folder, cells = slices(halod, ["1", "2", "4"])
    source = {"op": "import", "uri": f"{folder.name}/*.tif"}
    assert '"2.tif" and "4.tif"' in halod.refuse(source, STATS)["message"]
    assert_same(halod.make(source | {"join": "stack"}), cells)
    assert "no transform" in halod.refuse(source | {"join": "mosaic"}, STATS)["message"]


def test_arrays_without_names_for_their_axes(halod):
    stem, cells = fresh_name(), sample((3, 4, 5))
    for number, plane in enumerate(cells):
        np.save(halod.files / f"{stem}-{number}.npy", np.asfortranarray(plane) if number else plane)
    assert_same(load(halod, halod.files / f"{stem}-*.npy")[0], cells)
