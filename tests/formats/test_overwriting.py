"""What an overwrite keeps and removes, and inputs that change under a job."""

import json
import os
import signal
import stat
import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
import tifffile
import xarray
import zarr
from astropy.io import fits
from file_types import new_path
from harness import MEAN, PROGRAM, STATS, Halod, command, environment, eventually
from naive import assert_same, sample
from rasters import without_history
from test_zarr import failure, load, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ONE = {"op": "add", "value": 1}
CELLS = sample((6, 8))


def in_place(halod, path, *steps, **fields):
    uri = str(path.relative_to(halod.files))
    return load(uri, **fields), *(steps or [ONE]), save(uri, overwrite=True)


def climate():
    axes = ("time", "lat", "lon")
    variables = {"sst": (axes, sample((3, 6, 8)), {"units": "K"}), "ice": (axes, sample((3, 6, 8), seed=1))}
    variables |= {"station": ("site", ["north", "south"]), "depth": ((), 4.5, {"odd": np.nan})}
    coords = {"time": np.arange(3.0), "lat": np.arange(6.0), "lon": np.arange(8.0)}
    return xarray.Dataset(variables, coords, {"title": "sea", "odd": np.inf})


WRITERS = {
    "NETCDF4": lambda data, path: data.to_netcdf(
        path,
        unlimited_dims=["time"],
        encoding={"ice": {"zlib": True, "dtype": "i2", "scale_factor": 0.5, "_FillValue": -9}},
    ),
    "NETCDF4_CLASSIC": lambda data, path: data.to_netcdf(path, format="NETCDF4_CLASSIC"),
    "NETCDF3_CLASSIC": lambda data, path: data.to_netcdf(path, format="NETCDF3_CLASSIC", unlimited_dims=["time"]),
    "zarr2": lambda data, path: data.to_zarr(path, zarr_format=2),
    "zarr3": lambda data, path: data.to_zarr(path, zarr_format=3),
}


def written(halod, kind):
    path = new_path(halod, "zarr" if "zarr" in kind else "nc")
    WRITERS[kind](climate(), path)
    return path, read(path)


def read(path):
    return xarray.load_dataset(path, **({"engine": "zarr", "consolidated": True} if path.suffix == ".zarr" else {}))


@pytest.mark.parametrize("kind", WRITERS)
def test_one_variable_is_replaced_and_all_else_stays(halod, kind):
    path, want = written(halod, kind)
    halod.run(*in_place(halod, path, ONE, {"op": "cast", "dtype": "float32"}, variable="sst"))
    want["sst"] = want.sst.copy(data=(want.sst.values + 1).astype("f4"))
    xarray.testing.assert_identical(without_history(read(path)), want)
    assert read(path).sst.dtype == "f4"
    if "NETCDF" in kind:
        with netCDF4.Dataset(path) as file:
            assert file.data_model == kind and file.dimensions["time"].isunlimited() == (kind != "NETCDF4_CLASSIC")
            assert kind != "NETCDF4" or (file["ice"].dtype == "i2" and file["ice"].filters()["zlib"])


@pytest.mark.parametrize("kind", WRITERS)
def test_a_new_name_is_added_with_its_coordinates(halod, kind):
    path, want = written(halod, kind)
    other = new_path(halod, "nc")
    added = xarray.Dataset({"mask": (("lat", "band"), np.ones((6, 2), "u1"))}, {"lat": want.lat, "band": [7, 9]})
    added.to_netcdf(other)
    halod.run(load(other.name), save(path.name, overwrite=True))
    xarray.testing.assert_identical(without_history(read(path)), want.assign(mask=added.mask))


@pytest.mark.parametrize("region, cause", [(":,1:", 'dimension "lat"'), (":,::-1", 'coordinate "lat"')])
@pytest.mark.parametrize("kind", ["NETCDF4", "zarr3"])
def test_a_variable_that_no_longer_fits_the_others_is_refused(halod, kind, region, cause):
    path, want = written(halod, kind)
    error = failure(halod, *in_place(halod, path, {"op": "slice", "region": region}, variable="sst"))
    assert error["status"] == "FAILED_PRECONDITION" and cause in error["message"]
    xarray.testing.assert_identical(read(path), want)


@pytest.mark.parametrize("extension", ["nc", "zarr"])
def test_a_file_with_nothing_else_may_change_its_shape(halod, extension):
    path = new_path(halod, extension)
    WRITERS["zarr3" if extension == "zarr" else "NETCDF4_CLASSIC"](climate()[["sst"]], path)
    halod.run(*in_place(halod, path, {"op": "slice", "region": ":,1:"}))
    assert_same(read(path).sst.values, climate().sst.values[:, 1:])


@pytest.mark.parametrize("extension, options", [("nc", {}), ("zarr", {"zarr_format": 2}), ("zarr", {"zarr_format": 3})])
def test_a_variable_in_an_inner_group(halod, extension, options):
    path, data = new_path(halod, extension), climate()[["sst", "ice"]]
    tree = xarray.DataTree.from_dict({"/": data[["ice"]], "/model/run": data})
    (tree.to_zarr if options else tree.to_netcdf)(path, **options)
    halod.run(*in_place(halod, path, ONE, {"op": "cast", "dtype": "float32"}, variable="model/run/sst"))
    with xarray.open_datatree(path, **({"engine": "zarr", "consolidated": True} if options else {})) as got:
        assert_same(got["model/run/sst"].values, (data.sst.values + 1).astype("f4"))
        assert list(got.data_vars) == ["ice"] and got["model/run/ice"].equals(got["ice"])


@pytest.mark.parametrize("version", [2, 3])
def test_a_member_that_is_named_by_its_path(halod, version):
    path, want = written(halod, f"zarr{version}")
    member = f"{path.name}/sst"
    halod.run(load(member), ONE, save(member, format="zarr", overwrite=True, chunks=2, compression="gzip"))
    halod.run(load(member), save(f"{path.name}/copy", format="zarr"))
    for name in ("sst", "copy"):
        assert_same(read(path)[name].values, want.sst.values + 1)


@pytest.mark.parametrize("version", [2, 3])
def test_an_images_other_levels_go_and_its_labels_stay(halod, version):
    path = new_path(halod, "zarr")
    scales = {"multiscales": [{"datasets": [{"path": "0"}, {"path": "1"}]}]}
    group = zarr.create_group(path, zarr_format=version, attributes=scales if version == 2 else {"ome": scales})
    for name, cells in {"0": CELLS, "1": CELLS[::2, ::2], "labels/nuclei": CELLS > 0}.items():
        group.create_array(name, data=cells)
    zarr.consolidate_metadata(path)
    halod.run(*in_place(halod, path))
    for consolidated in (True, False):
        group = zarr.open_group(path, use_consolidated=consolidated)
        assert sorted(group) == ["0", "labels"] and '"1"' not in json.dumps(dict(group.attrs))
        assert_same(group["0"][...], CELLS + 1)


def test_plain_hdf5_keeps_what_netcdf_cannot_read(halod):
    path, table = new_path(halod, "h5"), np.array([(1, b"one")], [("n", "i4"), ("name", "S3")])
    with h5py.File(path, "w") as file:
        file["scan/image"], file["table"] = CELLS, table
        file["scan/image"].attrs["units"] = "counts"
        file["link"] = file["table"].ref
    halod.run(*in_place(halod, path, variable="scan/image"))
    with h5py.File(path) as file:
        assert_same(file["scan/image"][...], CELLS + 1)
        assert file[file["link"][()]][...] == table and file["scan/image"].attrs["units"] == b"counts"


@pytest.mark.parametrize("variable", [None, "ERR"])
def test_fits_keeps_its_other_units(halod, variable):
    path, table = new_path(halod, "fits"), fits.BinTableHDU(np.array([(3,)], [("n", "i4")]), name="LOG")
    fits.HDUList([fits.PrimaryHDU(CELLS), table, fits.ImageHDU(-CELLS, name="ERR")]).writeto(path)
    halod.run(*in_place(halod, path, **({"variable": variable} if variable else {})))
    with fits.open(path) as units:
        units.verify("exception")
        assert [unit.name for unit in units] == ["PRIMARY", "LOG", "ERR"] and units[1].data["n"] == [3]
        np.testing.assert_array_equal([units[0].data, units[2].data], [CELLS + (not variable), bool(variable) - CELLS])


def test_a_corrupt_file_of_several_variables_is_left_as_it_is(halod):
    path, _ = written(halod, "NETCDF4")
    content = path.read_bytes()[:3000]
    path.write_bytes(content)
    error = failure(halod, {"op": "random", "shape": [3]}, save(path.name, variable="v", overwrite=True))
    assert "cut short" in error["message"] and path.read_bytes() == content


def test_sidecars_go_with_the_file_that_they_describe(halod):
    path = new_path(halod, "tif")
    tifffile.imwrite(path, CELLS)
    for suffix in (".ovr", ".msk", ".aux.xml", ".md"):
        path.with_name(path.name + suffix).write_text("old")
    halod.run(*in_place(halod, path))
    assert sorted(found.name for found in halod.files.glob(path.name + "*")) == [path.name, path.name + ".md"]


@pytest.mark.parametrize("extension", ["npy", "nc", "zarr"])
def test_an_overwrite_keeps_the_owner_and_the_mode(halod, extension):
    path = new_path(halod, extension)
    halod.run({"op": "random", "shape": [4, 4]}, save(path.name))
    owner = (4321, 4322) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for entry in (path, *path.rglob("*")):
        os.chown(entry, *owner)
        entry.chmod(0o2750 if entry.is_dir() else 0o640)
    halod.run(*in_place(halod, path))
    for entry in (path, *path.rglob("*")):
        about = entry.stat()
        assert (about.st_uid, about.st_gid, stat.S_IMODE(about.st_mode)) == (
            *owner,
            0o2750 if entry.is_dir() else 0o640,
        )


def test_a_queued_import_takes_the_file_as_it_is_when_it_runs(halod):
    path, cells = new_path(halod, "tif"), np.array([[5, -1, -9]], "i2")

    def write(nodata):
        tifffile.imwrite(path, cells, extratags=[(42113, "s", 0, str(nodata))])

    write(-1)
    busy = halod.occupy()
    alone = halod.submit(load(path.name), STATS)
    awaited = halod.submit(load(path.name), output="awaited")
    waiting = halod.submit(STATS, input="awaited")
    write(-9)
    halod.cancel(busy)
    assert halod.ended(alone)["result"]["sum"] == 4
    assert "changed while the job was queued" in halod.ended(awaited)["error"]["message"]
    assert halod.ended(waiting)["state"] == "failed"


@pytest.mark.parametrize("change", ["file", "chunk", "store"])
def test_an_input_that_changes_while_it_is_read_fails_the_job(tmp_path, change):
    with Halod(tmp_path, 1) as halod:
        path, worker = halod.files / ("in.npy" if change == "file" else "in.zarr"), halod.workers()[0]["pid"]
        np.save(path, CELLS) if change == "file" else zarr.create_array(path, data=CELLS, chunks=(3, 4))
        os.kill(worker, signal.SIGSTOP)
        job_id = halod.submit(load(path.name), MEAN, save("out.npy"))
        eventually(lambda: list(halod.files.glob(".halod-draft-*/file")))
        if change == "chunk":
            zarr.open_array(path)[0, 0] = 7
        else:
            np.save(path, -CELLS) if change == "file" else zarr.create_array(path, data=-CELLS, overwrite=True)
        os.kill(worker, signal.SIGCONT)
        assert "changed while it was read" in halod.ended(job_id)["error"]["message"]
        eventually(lambda: list(halod.files.iterdir()) == [path])


def test_the_next_command_removes_a_killed_ones_leavings_and_not_a_live_ones(tmp_path):
    np.save(tmp_path / "in.npy", sample((200, 200)))
    env, commands = {"TMPDIR": str(tmp_path)}, []
    try:
        for name in ("killed.npy", "live.npy"):
            words = [PROGRAM, "smooth", tmp_path / "in.npy", tmp_path / name, "--op=median", "--repeat=1000000"]
            commands.append(subprocess.Popen(words, env=environment(1, env), start_new_session=True))
            eventually(lambda: len(list(tmp_path.glob(".halod-draft-*/file"))) == len(commands))
        os.killpg(commands[0].pid, signal.SIGKILL)
        commands[0].wait()
        assert command("smooth", tmp_path / "in.npy", tmp_path / "out.npy", env=env).returncode == 0
        assert [len(list(tmp_path.glob(pattern))) for pattern in (".halod-draft-*", "halod-run-*")] == [1, 1]
    finally:
        for process in commands:
            process.terminate()
            process.wait()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "out.npy"]
