"""Zarr stores as zarr-python and xarray write them, and read them back."""

import contextlib
import json
import os
import shutil
import signal

import numcodecs
import numpy as np
import pytest
import xarray
import zarr
from harness import ENDLESS, MEAN, STATS, Halod, command, eventually, fresh_name
from naive import DTYPES, assert_same, sample
from rasters import without_history
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, ShardingCodec, TransposeCodec, ZstdCodec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def load(uri, **fields):
    return {"op": "import", "uri": uri, **fields}


def save(uri, **fields):
    return {"op": "export", "uri": uri, **fields}


def store_name():
    return fresh_name() + ".zarr"


def write(halod, cells, **options):
    uri = store_name()
    zarr.create_array(halod.files / uri, shape=cells.shape, **{"dtype": cells.dtype} | options)[...] = cells
    return uri


def imported(halod, uri, **fields):
    name = fresh_name()
    halod.run(load(uri, **fields), output=name)
    return halod.get(f"/v1/arrays/{name}"), halod.download(name)


def failure(halod, *steps):
    answer = halod.request("POST", "/v1/jobs?wait=4m", json={"steps": steps}).json()
    assert answer["error"], answer
    return answer["error"]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


V2 = {"zarr_format": 2}
TURN = TransposeCodec(order=(2, 0, 1))
LAYOUTS = {
    "v2 zstd": V2 | {"compressors": numcodecs.Zstd(checksum=True)},
    "v2 raw, slashes": V2 | {"compressors": None, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    "v2 zlib, big-endian": V2 | {"compressors": numcodecs.Zlib(), "dtype": ">f4"},
    "v2 gzip, shuffle": V2 | {"compressors": numcodecs.GZip(), "filters": [numcodecs.Shuffle(4)]},
    "v2 blosc, Fortran": V2 | {"compressors": numcodecs.Blosc("zstd", shuffle=2), "order": "F"},
    "raw, big-endian": {"compressors": None, "serializer": BytesCodec(endian="big")},
    "dots": {"chunk_key_encoding": {"name": "default", "separator": "."}},
    "v2's keys": {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "blosc, crc32c": {"compressors": [BloscCodec(cname="lz4"), Crc32cCodec()]},
    "crc32c inside two": {"compressors": [Crc32cCodec(), GzipCodec(), ZstdCodec()]},
    "only crc32c": {"compressors": [Crc32cCodec()]},
    "two transposes": {"filters": [TURN, TransposeCodec(order=(0, 2, 1))]},
    "shards": {"shards": (8, 12, 10)},
    "shards, index first, transposed": {
        "shards": {"shape": (8, 12, 10), "index_location": "start"},
        "filters": [TURN],
        "compressors": None,
    },
    "transposed shards": {
        "chunks": (8, 12, 10),
        "filters": [TURN],
        "serializer": ShardingCodec(chunk_shape=(2, 2, 2), codecs=[TURN, BytesCodec(), ZstdCodec()]),
        "compressors": None,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_with_absent_and_partial_chunks(halod, layout):
    cells = sample((11, 14, 13), "float32")
    cells[:8, :12, :10] = cells[8:, :6, 5:10] = 7
    uri = write(halod, cells, **{"chunks": (4, 6, 5), "fill_value": 7} | LAYOUTS[layout])
    array, got = imported(halod, uri)
    assert_same(got, cells)
    assert (array["nodata"], array["dims"]) == (None, None)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_there_and_back(halod, dtype, version):
    cells, copy = sample((9, 7), dtype), store_name()
    uri = write(halod, cells, chunks=(4, 4), zarr_format=version)
    halod.run(load(uri), save(copy, format="zarr2" if version == 2 else "zarr", chunks=[5, 3]))
    written = zarr.open_array(halod.files / copy)
    assert (written.metadata.zarr_format, written.chunks) == (version, (5, 3))
    assert_same(written[...], cells)


@pytest.mark.parametrize(
    "dtype, fill, want",
    [("f4", "NaN", np.nan), ("f8", "-Infinity", -np.inf), ("f4", "0x3fc00000", 1.5), ("u8", 2**64 - 1, 2**64 - 1)],
)
def test_fill_values(halod, dtype, fill, want):
    uri = store_name()
    zarr.create_array(halod.files / uri, shape=(3, 2), dtype=dtype)
    edit(halod.files / uri / "zarr.json", fill_value=fill, attributes={"odd": [np.nan, 'a \\ " NaN']})
    array, got = imported(halod, uri)
    assert_same(got, np.full((3, 2), want, dtype))
    assert array["attributes"]["attrs"] == {"odd": ["NaN", 'a \\ " NaN']}


@pytest.mark.parametrize("form", ["zarr", "zarr2"])
@pytest.mark.parametrize("compression", ["zstd", "blosc", "gzip", "none"])
def test_chunks_that_workers_share_in_every_compression(halod, form, compression):
    cells, uri = sample((10, 50, 40), "int16"), store_name()
    name = halod.upload(cells, split_axis=1)
    halod.run(save(uri, format=form, compression=compression, chunks=[4, 45, 16]), input=name)
    assert_same(zarr.open_array(halod.files / uri)[...], cells)
    assert_same(halod.make(load(uri)), cells)


@pytest.mark.parametrize("shape", [(0, 4), (5,), (2, 1, 3, 2, 4)])
def test_odd_shapes(halod, shape):
    cells, uri = sample(shape), store_name()
    halod.run(save(uri), input=halod.upload(cells))
    assert_same(zarr.open_array(halod.files / uri)[...], cells)
    assert_same(halod.make(load(uri + "/")), cells)


@pytest.mark.parametrize(
    "shape, chunks, step",
    [
        ((2300, 2100), (512, 700), {"op": "gaussian", "sigma": 2}),
        ((2300, 2100), (3, 2100), {"op": "mean", "size": 8, "boundary": "wrap", "repeat": 2}),
        ((150, 200, 190), (64, 64, 64), {"op": "mean", "size": [3, 1, 5], "boundary": "mirror"}),
    ],
)
def test_store_to_store_gives_the_bits_of_a_resident_job(halod, shape, chunks, step):
    cells, copy, name = sample(shape, "float32"), store_name(), fresh_name()
    uri = write(halod, cells, chunks=chunks, compressors=None)
    want = halod.filter(cells, step)
    halod.run(load(uri), step, save(copy))
    assert_same(zarr.open_array(halod.files / copy)[...], want)
    halod.run(load(uri), step, output=name, split_axis=1)
    assert_same(halod.download(name), want)
    halod.delete(name)


def sea(holes=np.nan):
    cells = sample((3, 8, 9), "float32")
    cells[:, 2:4, 3:5] = holes
    coordinates = {
        "time": np.array(["2020-01-01", "2020-01-02", "2020-01-04"], "datetime64[ns]"),
        "lat": ("lat", np.linspace(-7, 7, 8, dtype="f4"), {"units": "degrees_north"}),
        "lon": np.arange(9) * 10,
        "depth": 2.5,
        "day": ("time", ["Wed", "Thu", "S\u00e1b."]),
        "ship": ("time", np.array(["Fram", "", "Gj\u00f8a"], object)),
        "row": ("lat", np.arange(8, dtype="u1")),
    }
    sst = (("time", "lat", "lon"), cells, {"units": "K"})
    return xarray.Dataset({"sst": sst}, coordinates, {"title": "Mer \u00e9gale"})


@pytest.mark.parametrize("version, form", [(2, "zarr"), (3, "zarr2"), (3, "zarr")])
@pytest.mark.parametrize("marker", [np.nan, -999.5])
def test_xarray_opens_a_smoothed_group_with_its_coordinates_and_holes(halod, version, form, marker):
    data, uri, copy = sea(), store_name(), store_name()
    data.to_zarr(halod.files / uri, zarr_format=version, encoding={"sst": {"_FillValue": marker}})
    array, _ = imported(halod, uri)
    assert (array["dims"], array["nodata"]) == (["time", "lat", "lon"], "NaN" if np.isnan(marker) else marker)
    halod.run(load(uri), MEAN, save(copy, format=form))
    want = halod.filter(data.sst.values, {**MEAN, "axes": [1, 2], "nan": "preserve"})
    got = xarray.open_zarr(halod.files / copy, consolidated=True, chunks=None)
    xarray.testing.assert_identical(without_history(got), data.copy(data={"sst": want}))
    np.testing.assert_equal(zarr.open_array(halod.files / copy / "sst")[0, 2, 3], marker)


def test_coordinates_follow_slices_transposes_and_new_names(halod):
    data, uri, copy = sea(), store_name(), store_name()
    data.to_zarr(halod.files / uri)
    steps = {"op": "slice", "region": "1,::-2,2:7"}, {"op": "transpose"}
    halod.run(load(uri, dims=["time", "y", "x"]), *steps, save(copy, variable="cut"))
    want = data.isel(time=1, lat=slice(None, None, -2), lon=slice(2, 7)).transpose("lon", "lat")
    got = xarray.open_zarr(halod.files / copy, chunks=None)
    xarray.testing.assert_identical(without_history(got), want.rename(lat="y", lon="x", sst="cut"))


def test_packed_cells_come_as_xarray_unpacks_them(halod):
    data, uri, copy = sea(), store_name(), store_name()
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 50.0, "_FillValue": -32768}
    data.to_zarr(halod.files / uri, zarr_format=2, encoding={"sst": packing})
    assert_same(imported(halod, uri)[1], xarray.open_zarr(halod.files / uri, chunks=None).sst.values)
    halod.run(load(uri), MEAN, save(copy))
    want = halod.filter(data.sst.values, {**MEAN, "axes": [1, 2], "nan": "preserve"})
    np.testing.assert_allclose(xarray.open_zarr(halod.files / copy, chunks=None).sst, want, atol=0.0051)


def test_an_ambiguous_group_lists_its_variables(halod):
    data, uri = sea(), store_name()
    data.assign(salt=data.sst + 1).to_zarr(halod.files / uri, group="ocean")
    for fields in ({}, {"variable": "ocean"}, {"variable": "../" + uri + "/ocean/sst"}):
        error = halod.refuse(load(uri, **fields), STATS)
        assert error["field"] == "steps[0].variable" and "set variable to ocean" in error["message"]
    assert halod.refuse(load(uri), STATS)["message"].endswith("ocean/salt or ocean/sst")
    array, got = imported(halod, uri, variable="ocean/salt")
    assert_same(got, data.sst.values + 1)
    assert array["attributes"]["coordinates"]["lon"]["values"] == data.lon.values.tolist()


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_gives_its_finest_level_and_spares_the_channels(halod, version):
    cells, uri, copy = sample((2, 6, 8), "float32"), store_name(), store_name()
    image = {"axes": [{"name": name} for name in "cyx"], "datasets": [{"path": "0"}, {"path": "1"}]}
    attrs = {"multiscales": [image]}
    group = zarr.create_group(
        halod.files / uri, zarr_format=version, attributes=attrs if version == 2 else {"ome": attrs}
    )
    group["0"], group["1"] = cells, cells[:, ::2, ::2]
    assert_same(halod.make(load(uri), MEAN), halod.filter(cells, {**MEAN, "axes": [1, 2]}))
    ran = command("smooth", halod.files / uri, halod.files / copy, "--variable", 1, "--size", 1, "--chunks", "1,2,2")
    assert ran.returncode == 0, ran.stderr
    written = zarr.open_group(halod.files / copy)
    assert [level["path"] for level in written.attrs["ome"]["multiscales"][0]["datasets"]] == ["1"]
    assert_same(written["1"][...], cells[:, ::2, ::2])


def test_the_zeros_of_ome_zarr_are_holes_only_if_an_export_says_so(halod):
    cells, uri, copy = np.eye(4, dtype="u2"), store_name(), store_name()
    attrs = {"multiscales": [{"axes": ["y", "x"], "datasets": [{"path": "0"}]}]}
    group = zarr.create_group(halod.files / uri, zarr_format=2, attributes=attrs)
    group.create_array("0", data=cells, fill_value=0, attributes={"_ARRAY_DIMENSIONS": ["y", "x"]})
    assert_same(halod.make(load(uri), MEAN), halod.filter(cells, MEAN))
    halod.run(load(uri, nodata=0), save(copy, format="zarr2"))
    assert imported(halod, copy)[0]["nodata"] == 0


def flip_last_byte(content):
    return content[:-1] + bytes([content[-1] ^ 1])


@pytest.mark.parametrize(
    "options, damage, cause",
    [
        ({}, lambda content: content[:-9], "corrupt or cut short"),
        ({}, lambda _: b"", "0 bytes"),
        ({}, lambda _: numcodecs.Zstd().encode(bytes(1 << 24)), "inflates past"),
        ({}, lambda _: numcodecs.Zstd().encode(bytes(8)), "holds 8 bytes"),
        ({"compressors": GzipCodec()}, lambda _: numcodecs.GZip().encode(bytes(1 << 20)), "inflates past"),
        ({"compressors": GzipCodec()}, lambda content: content[:-3], "corrupt or cut short"),
        ({"compressors": GzipCodec()}, flip_last_byte, "corrupt or cut short"),
        ({"compressors": BloscCodec()}, lambda _: numcodecs.Blosc().encode(bytes(1 << 16)), "inflates past"),
        ({"compressors": BloscCodec()}, lambda content: content[:-9], "corrupt or cut short"),
        ({"compressors": None}, lambda content: content[:-8], "where its shape needs"),
        ({"compressors": None}, lambda content: content * 2, "longer than"),
        ({"compressors": Crc32cCodec()}, flip_last_byte, "checksum"),
        ({"shards": (16, 16)}, flip_last_byte, "checksum"),
        ({"shards": (16, 16)}, lambda content: content[-68:], "promises a chunk"),
        ({"shards": (16, 16)}, lambda content: content[:20], "too short"),
    ],
)
def test_a_damaged_chunk_is_named(halod, options, damage, cause):
    uri = write(halod, sample((20, 20)), chunks=(8, 8), **options)
    chunk = halod.files / uri / "c/1/0"
    chunk.write_bytes(damage(chunk.read_bytes()))
    error = failure(halod, load(uri), STATS)
    assert (error["status"], error["field"]) == ("INVALID_ARGUMENT", "steps[0].uri")
    assert '"c/1/0"' in error["message"] and cause in error["message"]


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"data_type": "complex64"}, "complex64"),
        ({"shape": [2**40, 2**40]}, "2^48"),
        ({"shape": [4, -4]}, "shape"),
        ({"shape": [1] * 6}, "5 axes"),
        ({"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2**20, 2**20]}}}, "1 GiB"),
        ({"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [0, 2]}}}, "at least 1"),
        ({"codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "numcodecs.bz2"}]}, "bz2"),
        ({"codecs": [{"name": "transpose", "configuration": {"order": [0, 0]}}]}, "each axis once"),
        ({"storage_transformers": [{"name": "x"}]}, "storage_transformers"),
        ({"fill_value": "blue"}, "blue"),
        ({"zarr_format": 4}, "zarr_format is 4"),
    ],
)
def test_unsupported_metadata_is_refused_at_submission(halod, changes, cause):
    uri = write(halod, sample((4, 4)))
    edit(halod.files / uri / "zarr.json", **changes)
    error = halod.refuse(load(uri), STATS)
    assert (error["status"], error["field"]) == ("INVALID_ARGUMENT", "steps[0].uri") and cause in error["message"]


@pytest.mark.parametrize(
    "uri, fields, culprit",
    [
        ("new.zarr", {"compression": "lzma"}, "compression"),
        ("new.zarr", {"chunks": [4]}, "chunks"),
        ("new.zarr", {"chunks": [4, 0]}, "chunks[1]"),
        ("new.zarr", {"chunks": 1 << 20}, "chunks"),
        ("new.zarr", {"variable": "../up"}, "variable"),
        ("new.zarr", {"variable": ""}, "variable"),
        ("new.npy", {"variable": "v"}, "variable"),
        ("new.npy", {"chunks": 4}, "chunks"),
        ("new.npy", {"compression": "zstd"}, "compression"),
        ("new.xyz", {}, "uri"),
        (".", {"format": "zarr", "overwrite": True}, "uri"),
    ],
)
def test_a_bad_export_is_refused_at_submission(halod, uri, fields, culprit):
    error = halod.refuse(ENDLESS[0], save(uri, **fields))
    assert (error["status"], error["field"]) == ("INVALID_ARGUMENT", f"steps[1].{culprit}")


@pytest.mark.parametrize("inner", ["zarr.json", "c", "c/0", "c/0/0"])
def test_a_server_follows_no_link_inside_a_store_but_the_command_line_does(halod, tmp_path, inner):
    cells = sample((4, 4))
    uri = write(halod, cells)
    shutil.move(halod.files / uri / inner, tmp_path / "outside")
    (halod.files / uri / inner).symlink_to(tmp_path / "outside")
    assert failure(halod, load(uri), STATS)["status"] == "PERMISSION_DENIED"
    if inner == "c/0/0":
        assert command("smooth", halod.files / uri, tmp_path / "out.npy", "--size", 1).returncode == 0
        assert_same(np.load(tmp_path / "out.npy"), cells)
        (tmp_path / "outside").unlink()
        assert "link to nothing" in command("smooth", halod.files / uri, tmp_path / "other.npy").stderr


def test_a_store_is_replaced_whole_or_not_at_all(tmp_path):
    with Halod(tmp_path, 2) as halod:
        cells = sample((6, 6))
        uri = write(halod, cells, chunks=(2, 2), zarr_format=2)
        assert halod.refuse(ENDLESS[0], save(uri))["status"] == "ALREADY_EXISTS"
        job_id = halod.submit(*ENDLESS, save(uri, overwrite=True))
        eventually(lambda: halod.job(job_id)["progress"] > 0)
        halod.cancel(job_id)
        eventually(lambda: [path.name for path in halod.files.iterdir()] == [uri])
        halod.run(load(uri), MEAN, save(uri, overwrite=True))
        assert_same(zarr.open_array(halod.files / uri)[...], halod.filter(cells, MEAN))
        assert sorted(path.name for path in halod.files.rglob("*")) == sorted([uri, "zarr.json", "c", "0", "0"])

        (halod.files / "thesis.zarr").mkdir()
        (halod.files / "thesis.zarr/chapter").write_text("precious")
        assert "not a Zarr store" in halod.refuse(ENDLESS[0], save("thesis.zarr", overwrite=True))["message"]
        assert "without a zarr.json" in halod.refuse(load("thesis.zarr"), STATS)["message"]


def test_an_export_survives_the_loss_of_a_worker_while_another_has_written_its_part(tmp_path):
    with Halod(tmp_path, 2) as halod:
        steps = {"op": "random", "shape": [1500, 600]}, {"op": "median", "size": 5}
        victim = halod.workers()[0]["pid"]
        os.kill(victim, signal.SIGSTOP)
        job_id = halod.submit(*steps, save("out.zarr", chunks=[400, 300]))
        eventually(lambda: list(halod.files.glob(".halod-draft-*/fragments-*")) or halod.job(job_id)["done"])
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
        assert halod.ended(job_id)["state"] == "succeeded"
        assert_same(zarr.open_array(halod.files / "out.zarr")[...], halod.make(*steps))
        eventually(lambda: [path.name for path in halod.files.iterdir()] == ["out.zarr"])


@pytest.mark.release_only
def test_a_page_of_arrays_with_large_attributes_ends_early_and_leads_to_the_rest(tmp_path):
    with Halod(tmp_path, 1) as halod:
        zarr.create_array(halod.files / "noted.zarr", shape=(2,), dtype="f4", attributes={"notes": [[]] * 200_000})
        for name in "abc":
            halod.run({"op": "import", "uri": "noted.zarr"}, output=name, durable=False)
        first = halod.get("/v1/arrays")
        rest = halod.get("/v1/arrays", page_token=first["next_page_token"])
        assert [[array["id"] for array in page["arrays"]] for page in (first, rest)] == [["a", "b"], ["c"]]
