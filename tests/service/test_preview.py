import io

import numpy as np
import pytest
import xarray
from naive import sample
from PIL import Image


def preview(halod, name, **query):
    answer = halod.expect("GET", f"/v1/arrays/{name}/preview.png", params=query)
    assert answer.headers["Content-Type"] == "image/png"
    return np.asarray(Image.open(io.BytesIO(answer.content)).convert("RGBA")), answer.headers


@pytest.fixture(scope="module")
def palette(halod):
    return preview(halod, halod.upload(np.arange(255.0)), min=0, max=254)[0][0]


def test_lightness_rises_evenly_along_the_colour_map(palette):
    encoded = palette[:, :3] / 255
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    cie_lightness = 116 * np.cbrt(linear @ [0.2126, 0.7152, 0.0722]) - 16
    steps = np.diff(cie_lightness[::16])
    assert cie_lightness[-1] - cie_lightness[0] > 70 and steps.min() > 0.75 * steps.max()
    assert (palette[:, 3] == 255).all()


@pytest.mark.parametrize(
    "shape, query, shown",
    [
        ((40, 30), {}, np.s_[:, :]),
        ((1100, 700), {}, np.s_[::3, ::3]),
        ((100, 61), {"size": 25}, np.s_[::4, ::4]),
        ((100, 61), {"size": 1}, np.s_[:1, :1]),
        ((100, 61), {"size": 10, "region": "::-1,10:50:2"}, np.s_[::-10, 10:50:20]),
        ((100, 61), {"region": "7,3"}, np.s_[7:8, 3:4]),
        ((1000,), {"size": 100}, np.s_[None, ::10]),
        ((2, 50), {}, np.s_[:, :]),
        ((50, 1), {}, np.s_[:, :]),
        ((7, 20, 30), {}, np.s_[3]),
        ((7, 20, 30), {"region": ":,5"}, np.s_[:, 5]),
        ((20, 30, 3), {}, np.s_[..., 1]),
        ((2, 3, 6, 8, 9), {"region": "0"}, np.s_[0, 1, 3]),
    ],
)
def test_each_pixel_has_the_colour_of_its_cell(halod, palette, shape, query, shown):
    cells = np.random.default_rng(0).integers(0, 255, shape).astype("i2")
    name = halod.upload(cells)
    pixels, headers = preview(halod, name, min=0, max=254, **query)
    np.testing.assert_array_equal(pixels, palette[cells[shown]])
    np.testing.assert_array_equal(halod.download(name, region=headers["Halod-Region"]).ravel(), cells[shown].ravel())


@pytest.mark.parametrize("dtype, hole", [("f2", np.nan), ("f8", -9999), ("u1", 0), ("i8", -9999)])
def test_missing_cells_are_clear_and_stay_out_of_the_range(halod, palette, dtype, hole):
    name = halod.upload(np.array([[10, hole], [15, 20]], dtype), nodata=hole)
    pixels, headers = preview(halod, name)
    np.testing.assert_array_equal(pixels.reshape(4, 4), [palette[0], [0] * 4, palette[127], palette[254]])
    assert (headers["Halod-Min"], headers["Halod-Max"]) == ("10", "20")


@pytest.mark.parametrize(
    "cells, steps",
    [
        ([5.0, 5.0], [127, 127]),
        ([-np.inf, 1, 2, np.inf], [0, 0, 254, 254]),
        ([-1.7e308, 0, 1.7e308], [0, 127, 254]),
        ([False, True], [0, 254]),
        ([0.0] * 499 + [1.0], [0] * 499 + [254]),
    ],
)
def test_awkward_ranges_still_show_their_order(halod, palette, cells, steps):
    np.testing.assert_array_equal(preview(halod, halod.upload(np.array(cells)))[0][0], palette[steps])


def test_an_outlier_does_not_wash_out_the_rest(halod):
    cells = np.random.default_rng(0).random((300, 300))
    cells[0, 0] = 1e30
    assert 0.98 < float(preview(halod, halod.upload(cells))[1]["Halod-Max"]) < 1


@pytest.mark.parametrize("cells", [np.zeros((0, 5)), np.full((1, 1), np.nan)])
def test_nothing_to_show_is_one_clear_pixel(halod, cells):
    assert preview(halod, halod.upload(cells))[0].tolist() == [[[0, 0, 0, 0]]]


@pytest.mark.parametrize("channels", [3, 4])
def test_a_colour_picture_keeps_its_colours(halod, channels):
    cells = sample((20, 30, channels), "u1")
    pixels = preview(halod, halod.upload(cells, dims="y,x,channel"), size=15)[0]
    np.testing.assert_array_equal(pixels[..., :3], cells[::2, ::2, :3])


@pytest.mark.parametrize(
    "query, field",
    [("size=0", "size"), ("size=4097", "size"), ("region=9", "region"), ("min=NaN", "min"), ("min=2&max=1", "max")],
)
def test_a_bad_preview_names_its_field(halod, query, field):
    name = halod.upload(np.zeros((3, 3)))
    assert halod.refusal("GET", f"/v1/arrays/{name}/preview.png?{query}")["field"] == field


@pytest.mark.parametrize("dims", [("lat", "lon"), ("lon", "lat")])
def test_north_is_up_and_east_to_the_right(halod, palette, dims):
    cells = np.arange(42.0).reshape(6, 7)
    ground = {"lat": ("lat", np.arange(6.0), {"units": "degrees_north"}), "lon": ("lon", -np.arange(7.0))}
    file = xarray.DataArray(cells, ground, ("lat", "lon"), "t").transpose(*dims).to_netcdf(engine="scipy")
    pixels, headers = preview(halod, halod.upload(bytes(file)), min=0, max=254)
    np.testing.assert_array_equal(pixels, palette[cells.astype(int)[::-1, ::-1]])
    assert headers["Halod-Colours"] == "scale"


def test_a_smoothed_scene_keeps_its_colours(halod):
    rasterio, raster = pytest.importorskip("rasterio"), pytest.importorskip("rasters").raster
    cells = np.broadcast_to(np.array([30, 90, 200], "u1")[:, None, None], (3, 8, 9))

    def name_bands(file):
        file.colorinterp = [rasterio.enums.ColorInterp[name] for name in ("blue", "green", "red")]

    name = halod.upload(
        raster(halod, cells, change=name_bands, interleave="band", photometric="minisblack").read_bytes()
    )
    halod.run({"op": "mean"}, input=name, output=f"{name}-mean")
    for shown in name, f"{name}-mean":
        pixels, headers = preview(halod, shown)
        assert (pixels == [200, 90, 30, 255]).all() and headers["Halod-Colours"] == "rgb"


def test_indices_get_their_palette(halod):
    raster = pytest.importorskip("rasters").raster
    colours = {0: (1, 2, 3, 255), 1: (9, 200, 30, 255)}
    path = raster(halod, np.eye(6, dtype="u1"), change=lambda file: file.write_colormap(1, colours))
    pixels, headers = preview(halod, halod.upload(path.read_bytes(), palette="indices"))
    assert [tuple(pixel) for pixel in pixels[0, :2]] == [colours[1], colours[0]]
    assert headers["Halod-Colours"] == "palette"
