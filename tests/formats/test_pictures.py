"""Pictures look the same to Pillow and to GDAL, whatever their colour model."""

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from file_types import assert_same, convert, importing, load, new_path, sample
from harness import MEAN, STATS
from PIL import Image
from rasters import raster

pytestmark = pytest.mark.filterwarnings("ignore")
RGBA = sample((21, 35, 4), "u1")
RGBA[3:6, 4:9, 3] = 0
PICK, BLEND = {"op": "median", "size": 1}, {"op": "mean", "size": 1}


def look(path):
    with Image.open(path) as picture:
        pixels = np.array(picture.convert("RGBA")).astype(int)
    return pixels * (pixels[..., 3:] > 0)


def saved(picture, extension, **options):
    def write(halod):
        picture.save(path := new_path(halod, extension), **options)
        return path

    return write


def white_is_zero(bits):
    return lambda halod: raster(halod, RGBA[..., 0] >> 8 - bits, nbits=bits, photometric="MINISWHITE")


COLOUR = Image.fromarray(RGBA[..., :3])
PICTURES = {
    "one bit": saved(COLOUR.convert("1"), "png"),
    "one bit in TIFF": saved(COLOUR.convert("1"), "tif"),
    "grey and alpha": saved(Image.fromarray(RGBA).convert("LA"), "png"),
    "RGBA": saved(Image.fromarray(RGBA), "png"),
    "RGBA in TIFF": saved(Image.fromarray(RGBA), "tif"),
    "CMYK": saved(Image.frombytes("CMYK", (35, 21), RGBA.tobytes()), "tif"),
    "palette": saved(COLOUR.quantize(13), "png"),
    "palette in TIFF": saved(COLOUR.quantize(200), "tif"),
    **{f"white is zero in {bits} bits": white_is_zero(bits) for bits in (1, 4, 8)},
}
WITH_ALPHA_IN_PNG = {
    "transparent colour": saved(COLOUR, "png", transparency=tuple(RGBA[2, 2, :3].tolist())),
    "transparent index": saved(COLOUR.quantize(13), "png", transparency=3),
}


@pytest.mark.parametrize("step", [PICK, BLEND], ids=["median", "mean"])
@pytest.mark.parametrize("kind", PICTURES | WITH_ALPHA_IN_PNG)
def test_as_png(single, kind, step):
    path = (PICTURES | WITH_ALPHA_IN_PNG)[kind](single)
    # Pillow rounds CMYK's products its own way.
    np.testing.assert_allclose(look(convert(single, path, "png", step)), look(path), atol=kind == "CMYK")


@pytest.mark.parametrize("middle", ["tif", "nc", "zarr"])
@pytest.mark.parametrize("kind", PICTURES)
def test_as_tiff_by_way_of_any_format(single, kind, middle):
    path = PICTURES[kind](single)
    assert_same(look(convert(single, convert(single, path, middle, PICK), "tif")), look(path))


def test_a_rank_filter_keeps_a_palette_and_others_work_on_its_colours(halod):
    picture = COLOUR.quantize(13)
    path = saved(picture, "tif")(halod)
    with Image.open(convert(halod, path, "tif", {"op": "median"})) as kept:
        assert_same(np.array(kept), halod.filter(np.array(picture), {"op": "median"}))
        assert kept.getpalette()[:39] == picture.getpalette()[:39]
    colours = np.array(picture.convert("RGB"))
    assert_same(halod.make(importing(path), MEAN), halod.filter(colours, MEAN | {"axes": [0, 1]}))
    assert_same(load(halod, path, palette="colours")[0], colours)
    name = halod.upload(path.read_bytes())
    assert '"colours"' in halod.refuse(MEAN, STATS, input=name)["message"]
    assert_same(halod.make({"op": "cast", "dtype": "float32"}, MEAN, input=name), halod.filter(np.array(picture), MEAN))


def test_imagejs_colour_table_is_no_palette(halod):
    cells, path = RGBA[..., 0], new_path(halod, "tif")
    tifffile.imwrite(path, cells, imagej=True, colormap=sample((3, 256), "u2"))
    assert_same(halod.make(importing(path), MEAN), halod.filter(cells, MEAN))


def test_roles_in_another_order(halod):
    def name_roles(file):
        file.colorinterp = [rasterio.enums.ColorInterp[name] for name in ("blue", "green", "red")]

    path = raster(halod, RGBA.T[:3], change=name_roles, photometric="MINISBLACK")
    with rasterio.open(convert(halod, path, "tif", MEAN)) as copy:
        assert [role.name for role in copy.colorinterp] == ["blue", "green", "red"]
    assert_same(imagecodecs.png_decode(convert(halod, path, "png").read_bytes()), RGBA.transpose(1, 0, 2)[..., 2::-1])


def test_transparent_cells_do_not_bleed(halod):
    cells = np.where(RGBA[..., 3:] > 0, [90, 0, 200, 255], 0).astype("u1")
    path = saved(Image.fromarray(cells), "png")(halod)
    assert_same(look(convert(halod, path, "png", {"op": "gaussian", "sigma": 2})), look(path))


def test_jpeg(halod):
    ramp = np.dstack([np.indices((48, 64)).sum(0) * gain for gain in (1, 2, 0)]).astype("u1")
    path = saved(Image.fromarray(ramp), "jpg")(halod)
    np.testing.assert_allclose(load(halod, path)[0], look(path)[..., :3], atol=3)
    np.testing.assert_allclose(look(convert(halod, path, "jpg", BLEND)), look(path), atol=4)
    export = {"op": "export", "uri": "never.jpg"}
    assert "no alpha" in halod.refuse(importing(PICTURES["RGBA"](halod)), export)["message"]


@pytest.mark.parametrize("bands", [1, 2, 3, 4])
def test_a_large_float_result_is_rounded_to_even_and_saturates(halod, bands):
    cells, path = sample((1100, 1000, bands), "u1"), new_path(halod, "png")
    path.write_bytes(imagecodecs.png_encode(cells, level=1))
    copy = convert(halod, path, "png", {"op": "multiply", "value": 1.5}, {"op": "subtract", "value": 40})
    want = np.rint(cells * 1.5 - 40).clip(0, 255) * (cells[..., -1:] > 0 if bands % 2 == 0 else 1)
    assert_same(imagecodecs.png_decode(copy.read_bytes()), want.astype("u1").squeeze())
