"""Tiles as one raster, and the patterns, lists and VRTs that name them."""

import itertools
import resource

import numpy as np
import pytest
import rasterio
import tifffile
from file_types import assert_same, convert, importing, load, sample
from harness import MEAN, STATS, Halod, command, fresh_name
from memory_bucket import MemoryBucket
from rasters import PLACE, assert_place, raster, values

CELLS = sample((60, 80))
QUARTERS = [np.s_[top : top + 30, left : left + 40] for top in (0, 30) for left in (0, 40)]


def tile(halod, name, cells, top, left, extension="tif", **options):
    place = {"transform": PLACE * rasterio.Affine.translation(left, top)}
    return raster(halod, cells, extension, **place | options).rename(halod.files / f"{name}.{extension}")


def tiles(halod, cells=CELLS, parts=QUARTERS, extension="tif", **options):
    """Gives their pattern. The first by name is the last by place."""
    stem = fresh_name()
    for number, (rows, columns) in enumerate(reversed(parts)):
        tile(halod, f"{stem}-{number}", cells[..., rows, columns], rows.start, columns.start, extension, **options)
    return halod.files / f"{stem}-*.{extension}"


def refusal(halod, uri, **fields):
    return halod.refuse({"op": "import", "uri": uri, **fields}, STATS)["message"]


@pytest.mark.parametrize("extension, bands", [("tif", (3,)), ("img", ())])
def test_tiles_are_filtered_as_one_raster(halod, extension, bands):
    cells = sample((*bands, 60, 80))
    result = convert(halod, tiles(halod, cells, extension=extension), "tif", MEAN)
    assert_same(values(result).astype("f4"), halod.filter(cells, MEAN | {"axes": [-2, -1]}))
    assert_place(result, "EPSG:32633", PLACE)


@pytest.mark.release_only
def test_tiles_of_uneven_sizes_whose_chunks_do_not_line_up(halod):
    cells = sample((1500, 1900))
    rows, columns = (
        [slice(*ends) for ends in itertools.pairwise(cuts)] for cuts in ((0, 701, 1500), (0, 3, 1111, 1900))
    )
    pattern = tiles(halod, cells, list(itertools.product(rows, columns)), tiled=True, compress="zstd", zstd_level=1)
    assert_same(load(halod, pattern)[0], cells)


@pytest.mark.parametrize("dtype, options", [("u1", {}), ("i2", {"nodata": -9})])
def test_a_gap_is_a_hole(halod, dtype, options):
    cells = sample((60, 80), dtype)
    expected = cells.astype(float)
    expected[QUARTERS[0]] = np.nan
    pattern = tiles(halod, cells, QUARTERS[1:], **options)
    assert_same(values(convert(halod, pattern, "tif")), expected)
    flat = values(convert(halod, tiles(halod, np.full_like(cells, 7), QUARTERS[1:], **options), "tif", MEAN))
    np.testing.assert_allclose(flat, np.where(np.isnan(expected), np.nan, 7), rtol=1e-6)


def test_the_later_tile_lies_on_top_but_for_its_holes(halod):
    stem = fresh_name()
    below = tile(halod, f"{stem}-1", np.full((2, 3), 1, "i2"), 0, 0, nodata=-1)
    above = tile(halod, f"{stem}-2", np.array([[2, 2, 2], [-5, 2, -5]], "i2"), 0, 1, nodata=-5)
    assert_same(load(halod, halod.files / f"{stem}-?.tif")[0], np.array([[1, 2, 2, 2], [1, 1, 2, np.nan]], "f4"))
    assert halod.make({"op": "import", "uri": [above.name, below.name]})[0].tolist() == [1, 1, 1, 2]


def test_scenes_of_one_place_are_its_bands(halod):
    stem, cells = fresh_name(), sample((3, 5, 6), "u2")
    for band in range(3):
        tile(halod, f"{stem}_B{band + 2}", cells[band], 0, 0)
    got, described = load(halod, halod.files / f"{stem}_B*.tif")
    assert_same(got, cells)
    assert described["dims"][0] == "band"


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"crs": "EPSG:32634"}, "EPSG:32633 and EPSG:32634"),
        ({"transform": PLACE * rasterio.Affine.scale(2)}, "30 by -30 and 60 by -60"),
        ({"left": 80.5}, "0.5 of a cell apart"),
        ({"cells": sample((30, 40), "u1")}, "float32 and uint8"),
        ({"cells": sample((2, 30, 40))}, "their shapes"),
    ],
)
def test_tiles_that_do_not_fit_are_both_named(halod, change, reason):
    pattern = tiles(halod)
    odd = tile(halod, pattern.stem.replace("*", "9"), **{"cells": CELLS[:30, :40], "top": 0, "left": 80} | change)
    message = refusal(halod, pattern.name)
    assert f'"{pattern.name.replace("*", "0")}" and "{odd.name}" do not fit' in message and reason in message


def test_a_damaged_tile_is_named(halod):
    pattern = tiles(halod)
    damaged = halod.files / pattern.name.replace("*", "2")
    damaged.write_bytes(damaged.read_bytes()[:20])
    assert damaged.name in refusal(halod, pattern.name)


@pytest.mark.parametrize("encoding, end", [("utf-8-sig", "\n"), ("utf-16", "\r\n")])
def test_a_list_as_people_save_it(halod, encoding, end):
    first, *others = sorted(halod.files.glob(tiles(halod).name))
    folder = halod.files / fresh_name()
    folder.mkdir()
    first.rename(folder / "caf\u00e9 1.tif")
    lines = ["# tiles", '"caf\u00e9 1.tif"', "", f"../{others[0].name} ", others[1].name, str(others[2])]
    (folder / "list.txt").write_bytes(end.join(lines).encode(encoding))
    assert_same(halod.make({"op": "import", "uri": f"@{folder.name}/list.txt"}), CELLS)
    (folder / "caf\u00e9 1.tif").unlink()
    assert "line 2" in refusal(halod, f"@{folder.name}/list.txt")


def test_a_pattern_descends_and_passes_over_sidecars(halod):
    top = halod.files / fresh_name()
    for path, folder in zip(sorted(halod.files.glob(tiles(halod).name)), ("", "a", "a/b", "c"), strict=True):
        (top / folder).mkdir(exist_ok=True, parents=True)
        path.rename(top / folder / path.name)
        (top / folder / f"._{path.name}").write_text("resource fork")
        (top / folder / f"{path.name}.aux.xml").write_text("<PAMDataset/>")
    assert_same(halod.make({"op": "import", "uri": f"{top.name}/**/*"}), CELLS)
    assert "no file matches" in refusal(halod, f"{top.name}/*.nc")


def test_a_name_with_brackets_is_no_pattern(halod):
    assert_same(load(halod, tile(halod, f"{fresh_name()}[1]", CELLS, 0, 0))[0], CELLS)


def vrt_of(halod, names, parts):
    sources = "".join(
        f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename><SourceBand>1</SourceBand>'
        f'<SrcRect xOff="0" yOff="0" xSize="40" ySize="30"/>'
        f'<DstRect xOff="{columns.start}" yOff="{rows.start}" xSize="40" ySize="30"/></SimpleSource>'
        for name, (rows, columns) in zip(names, parts, strict=True)
    )
    path = halod.files / f"{fresh_name()}.vrt"
    path.write_text(
        '<VRTDataset rasterXSize="80" rasterYSize="60"><SRS>EPSG:32633</SRS>'
        f"<GeoTransform>{', '.join(map(str, PLACE.to_gdal()))}</GeoTransform>"
        f'<VRTRasterBand dataType="Float32" band="1">{sources}</VRTRasterBand></VRTDataset>'
    )
    return path


def test_a_gap_in_a_vrt_is_a_hole(halod):
    names = sorted((path.name for path in halod.files.glob(tiles(halod).name)), reverse=True)
    expected = CELLS.astype(float)
    expected[QUARTERS[3]] = np.nan
    assert_same(values(convert(halod, vrt_of(halod, names[:3], QUARTERS[:3]), "tif")), expected)


def test_no_name_leads_out_of_the_files_root(halod):
    inside = tile(halod, fresh_name(), CELLS[QUARTERS[0]], 0, 0)
    outside = tile(halod, "secret", CELLS[QUARTERS[1]], 0, 40).rename(halod.home / "secret.tif")
    stem = fresh_name()
    (halod.files / f"{stem}-link.tif").symlink_to(outside)
    (halod.files / f"{stem}-folder").symlink_to(halod.home)
    (halod.files / f"{stem}.txt").write_text(f"{inside.name}\n{outside}\n")
    (halod.home / "list.txt").write_text(str(inside))
    vrt = vrt_of(halod, [inside.name, "../secret.tif"], QUARTERS[:2])
    patterns = ["../*.tif", "../none*", f"{halod.home}/*.tif", f"{stem}-l*.tif", f"{stem}-folder/*.tif"]
    for uri in [*patterns, [inside.name, "../secret.tif"], f"@{stem}.txt", "@../list.txt", vrt.name, "s3://data/*"]:
        assert halod.refuse({"op": "import", "uri": uri}, STATS)["status"] == "PERMISSION_DENIED", uri


def test_a_tile_that_changes_while_the_job_waits_is_read_anew(halod):
    pattern = tiles(halod)
    blocker = halod.occupy()
    job = halod.submit(importing(pattern), STATS)
    tile(halod, pattern.stem.replace("*", "3"), CELLS[:9, :9], 0, 0)
    halod.cancel(blocker)
    assert halod.ended(job)["result"]["count"] == 3 * 30 * 40 + 81


def test_the_result_does_not_replace_a_tile(halod):
    pattern = tiles(halod)
    name = pattern.name.replace("*", "1")
    assert name in halod.refuse(importing(pattern), {"op": "export", "uri": name, "overwrite": True})["message"]
    # A shell has put the last tile where OUT would be.
    ran = command("smooth", *sorted(halod.files.glob(pattern.name)), "--overwrite")
    assert ran.returncode == 2 and "OUT" in ran.stderr
    assert_same(load(halod, pattern)[0], CELLS)


def test_tiles_in_a_bucket(halod, tmp_path):
    parts = [np.s_[top : top + 20, left : left + 20] for top in range(0, 60, 20) for left in range(0, 80, 20)]
    with MemoryBucket() as bucket, Halod(tmp_path, 2, "--allow-bucket=s3://data/open/", env=bucket.env) as server:
        for path in halod.files.glob(tiles(halod, parts=parts).name):
            bucket.objects[f"open/{path.name}"] = bucket.objects[f"shut/{path.name}"] = path.read_bytes()
        assert_same(server.make({"op": "import", "uri": "s3://data/open/*.tif"}), CELLS)
        for uri in "s3://data/shut/*.tif", "s3://data/*/*.tif":
            assert server.refuse({"op": "import", "uri": uri}, STATS)["status"] == "PERMISSION_DENIED"


@pytest.mark.release_only
def test_more_tiles_than_may_be_open(tmp_path):
    cells = sample((4 * 25, 4 * 40), "u2")
    for top, left in itertools.product(range(0, 100, 4), range(0, 160, 4)):
        place = [(33550, "d", 3, (30, 30, 0)), (33922, "d", 6, (0, 0, 0, 30 * left, -30 * top, 0))]
        tifffile.imwrite(tmp_path / f"{left}-{top}.tif", cells[top : top + 4, left : left + 4], extratags=place)
    words = "smooth", tmp_path / "*.tif", tmp_path / "out.npy", "--op", "maximum", "--size", 1
    ran = command(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    assert ran.returncode == 0, ran.stderr
    assert_same(np.load(tmp_path / "out.npy"), cells)
