"""COG, OME-Zarr with levels, and sharded Zarr, as their validators and readers see them."""

import subprocess

import numpy as np
import ome_zarr_models
import pytest
import rasterio
import tifffile
import zarr
from file_types import assert_same, convert, importing, load, new_path, sample, save
from harness import STATS
from rasters import PLACE, assert_place, raster

# GDAL's own validator comes with Debian's Python.
VALIDATOR = "/usr/bin/python3", "-m", "osgeo_utils.samples.validate_cloud_optimized_geotiff", "--full-check=yes"


def halved(halod, path, times, dtype, how="mean"):
    step = {"op": "coarsen", "size": 2, "axes": [-2, -1], "how": how}
    typed = {"dtype": np.dtype(dtype).name} if how == "mean" else {}
    return halod.make(importing(path), *[step | typed] * times)


def assert_valid_cog(path):
    ran = subprocess.run([*VALIDATOR, path], capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0 and "warning" not in ran.stdout.lower(), ran.stdout + ran.stderr
    with rasterio.open(path) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"


def overviews(path):
    with rasterio.open(path) as file:
        count = len(file.overviews(1))
    for level in range(count):
        with rasterio.open(path, overview_level=level) as file:
            yield file.read().squeeze()


@pytest.mark.release_only
@pytest.mark.parametrize("dtype, bands, hole", [("f4", (), np.nan), ("i2", (), -9), ("u1", (3,), None)])
def test_overviews_are_what_coarsen_gives(halod, dtype, bands, hole):
    cells = sample((*bands, 1101, 2053), dtype)
    if hole is not None:
        cells[::3, ::5] = cells[500:530, 1000:1050] = hole
    source = raster(halod, cells, nodata=hole, interleave="band")
    cog = convert(halod, source, "tif", format="cog")
    assert_valid_cog(cog)
    assert_place(cog, "EPSG:32633", PLACE)
    assert_same(tifffile.imread(cog), cells)
    levels = list(overviews(cog))
    assert [level.shape[-2:] for level in levels] == [(551, 1027), (276, 514), (138, 257)]
    plain = save(halod, cells, "zarr", {} if hole is None else {"nodata": hole}, compression="none")
    for times, level in enumerate(levels, 1):
        assert_same(level, halved(halod, plain, times, dtype))


def test_classes_are_not_averaged(halod):
    palette = {0: (0, 0, 0, 255), 5: (9, 200, 30, 255)}
    source = raster(halod, sample((70, 600), "u1") % 2 * 5, change=lambda file: file.write_colormap(1, palette))
    cog = convert(halod, source, "cog.tif")
    assert_valid_cog(cog)
    assert_same(next(overviews(cog)), halved(halod, source, 1, "u1", "mode"))
    with rasterio.open(cog, overview_level=0) as file:
        assert file.colormap(1)[5] == palette[5]
    asked = convert(halod, source, "cog.tif", resampling="mean", levels=3, compression="zstd")
    assert [set(np.unique(level)) > {0, 5} for level in overviews(asked)] == [True, True]


def test_a_small_raster_needs_no_overview(halod):
    cog = convert(halod, raster(halod, sample((30, 40))), "cog.tif")
    assert not list(overviews(cog))
    assert_same(load(halod, cog)[0], sample((30, 40)))


@pytest.mark.parametrize(
    "form, fields",
    [
        ("zarr", {}),
        ("zarr2", {"chunks": [1, 2, 75, 100]}),
        ("zarr", {"shards": [1, 3, 256, 512], "chunks": [1, 1, 128, 128]}),
    ],
)
def test_ome_zarr_has_levels_in_their_place(halod, form, fields):
    cells = sample((2, 3, 301, 1030), "u2")
    source = save(halod, cells, "ome.tif", {"dims": "c,z,y,x"})
    store = new_path(halod, "ome.zarr")
    export = {"op": "export", "uri": store.name, "format": form} | fields
    halod.run(importing(source, spacing=["2um", "250nm", "0.25um"]), export)
    group = zarr.open_group(store, mode="r")
    image = ome_zarr_models.open_ome_zarr(group)
    (scales,) = (image.attributes.ome if form == "zarr" else image.attributes).multiscales
    assert len(scales.datasets) == 4 and [axis.unit for axis in scales.axes[1:]] == ["micrometer"] * 3
    for times, level in enumerate(scales.datasets):
        assert_same(group[level.path][:], halved(halod, source, times, "u2"))
        size, (scale, *moved) = 0.25 * 2**times, level.coordinateTransformations
        assert scale.scale == [1, 2, size, size]
        assert (moved[0].translation if moved else [0] * 4) == [0, 0, (size - 0.25) / 2, (size - 0.25) / 2]
    # The levels of a store that is replaced show the new cells.
    halod.run(importing(store), {"op": "slice", "region": ":,:,::-1"}, export | {"overwrite": True})
    flipped = save(halod, cells[:, :, ::-1].copy(), "npy")
    assert_same(zarr.open_group(store, mode="r")["2"][:], halved(halod, flipped, 2, "u2"))


@pytest.mark.parametrize("axes, shape, colours", [("YXS", (300, 40, 3), "FF0000"), ("ZCYX", (3, 2, 300, 40), None)])
def test_axes_are_put_in_omes_order(halod, axes, shape, colours):
    cells, source = sample(shape, "u1"), new_path(halod, "tif")
    tifffile.imwrite(source, cells, imagej=True, metadata={"axes": axes})
    group = zarr.open_group(convert(halod, source, "ome.zarr"), mode="r")
    image = ome_zarr_models.open_ome_zarr(group).attributes.ome
    assert_same(group["0"][:], np.moveaxis(cells, axes.replace("S", "C").index("C"), 0))
    assert len(image.multiscales[0].datasets) == 2
    assert colours is None or group.attrs["ome"]["omero"]["channels"][0]["color"] == colours


def test_shards_hold_many_chunks_in_few_files(halod):
    cells = sample((130, 210))
    cells[:64, :64] = np.nan
    store = save(halod, cells, "zarr", chunks=[4, 8], shards=[64, 64])
    array = zarr.open_array(store, mode="r")
    assert (array.chunks, array.shards) == ((4, 8), (64, 64)) and len(list(store.glob("c/*/*"))) <= 12
    assert_same(array[:], cells)
    assert_same(load(halod, store)[0], cells)


@pytest.mark.parametrize(
    "uri, fields, field",
    [
        ("a.zarr", {"chunks": 4, "shards": 6}, "shards"),
        ("a.zarr", {"format": "zarr2", "shards": 8}, "shards"),
        ("a.tif", {"shards": 8}, "shards"),
        ("a.npy", {"levels": 2}, "levels"),
        ("a.cog.tif", {"levels": 33}, "levels"),
        ("a.cog.tif", {"resampling": "cubic"}, "resampling"),
    ],
)
def test_a_layout_that_the_format_lacks_is_refused(halod, uri, fields, field):
    error = halod.refuse({"op": "random", "shape": [20, 20]}, {"op": "export", "uri": uri} | fields)
    assert error["field"] == f"steps[1].{field}" and field in error["message"]


def test_an_export_makes_its_folders_only_when_it_is_whole(halod):
    folder = new_path(halod, "d")
    export = {"op": "export", "uri": f"{folder.name}/a/b.cog.tif"}
    blocker = halod.occupy()
    halod.cancel(halod.submit({"op": "random", "shape": [9, 9]}, export))
    halod.cancel(blocker)
    assert not folder.exists()
    halod.run({"op": "random", "shape": [9, 9]}, export)
    assert halod.run({"op": "import", "uri": export["uri"]}, STATS)["result"]["count"] == 81
    (folder / "out").symlink_to(halod.home)
    for uri in f"{folder.name}/new/../../../x/a.npy", f"{folder.name}/out/x/a.npy", f"{export['uri']}/x/a.npy":
        halod.refuse({"op": "random", "shape": [9, 9]}, {"op": "export", "uri": uri})
    assert not (halod.home / "x").exists()
