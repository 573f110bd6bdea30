"""Runs docs/recipes.md, and checks what each recipe gives."""

from types import SimpleNamespace

import numpy as np
import pytest
import sample_files
from manual import blocks_of, text_of
from numpy.lib.stride_tricks import sliding_window_view
from sample_files import CUBE, PLANE
from scipy import ndimage

pytestmark = pytest.mark.release_only

PAGE = "docs/recipes.md"
close, equal = np.testing.assert_allclose, np.testing.assert_array_equal


@pytest.fixture(scope="module")
def page(halod, tmp_path_factory):
    """The names that the page defines."""
    folder, names = tmp_path_factory.mktemp("recipes"), {}
    sample_files.write_those_named(text_of(PAGE), folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("HALOD_URL", halod.url)
        exec("".join(block.code for block in blocks_of(PAGE, "python") if block.runs), names)
    with names["client"]:
        yield SimpleNamespace(**names)


def test_slope_and_hillshade(page):
    heights = page.dem.compute().astype(float)
    south, east = (ndimage.sobel(heights, axis, mode="nearest") / 240 for axis in (0, 1))
    slope, downhill = np.arctan(np.hypot(east, south)), np.arctan2(-east, south)
    lit = np.sqrt(0.5) * (np.cos(slope) + np.sin(slope) * np.cos(np.radians(315) - downhill))
    assert np.isnan(slope).sum() == 25
    # The page computes in float32, where a sum of these heights is off by up to 4e-4, and so a gradient by 4e-6.
    close(page.slope, np.degrees(slope), rtol=0, atol=np.degrees(1e-5))
    close(page.hillshade, lit.clip(0), rtol=0, atol=1e-5)


def test_ndvi(page):
    equal(page.ndvi, (CUBE[3] - CUBE[2]) / (CUBE[3] + CUBE[2]))


def test_threshold(page):
    expected, got = np.ma.masked_invalid(page.dem.compute()) > 800, page.high.compute()
    assert got.dtype == bool and got.mask.sum() == 9
    equal(got.filled(False), expected.filled(False))
    assert page.share_high == pytest.approx(expected.mean())


def test_anomaly(page):
    sst = np.where(CUBE < 0.05, np.nan, CUBE)
    close(page.anomaly, sst - np.nanmean(sst, 0), rtol=0, atol=3e-7)


def test_top_hat(page):
    equal(page.spots, ndimage.white_tophat(PLANE, footprint=np.hypot(*np.mgrid[-7:8, -7:8]) <= 7))


def test_bilateral(page):
    windows = sliding_window_view(np.pad(PLANE, 2, "symmetric"), (5, 5))
    distance, contrast = np.hypot(*np.mgrid[-2:3, -2:3]) / 1.5, (windows - PLANE[..., None, None]) / 0.2
    close(page.denoised, np.average(windows, (2, 3), np.exp(-(distance**2 + contrast**2) / 2)), rtol=1e-13)


def test_perona_malik(page):
    cells = PLANE
    for _ in range(20):
        wide = np.pad(cells, 1, "edge")
        slopes = np.diff(wide[:, 1:-1], axis=0), np.diff(wide[1:-1], axis=1)
        cells = cells + 0.2 * sum(np.diff(slope / (1 + 100 * slope**2), axis=axis) for axis, slope in enumerate(slopes))
    close(page.diffused, cells, rtol=1e-12)


def test_heat(page):
    cells = PLANE.copy()
    for _ in range(100):
        cells[1:-1, 1:-1] += 0.2 * ndimage.laplace(cells)[1:-1, 1:-1]
    close(page.heat, cells, rtol=1e-13)


def test_life(page):
    alive = PLANE > 0.6
    for _ in range(30):
        block = ndimage.correlate(alive.astype(int), np.ones((3, 3)), mode="wrap")
        alive = (block == 3) | (alive & (block == 4))
    assert alive.any()
    equal(page.life.compute(), alive, strict=True)


def test_the_numba_kernel_gives_the_same_bits_as_its_translation(page):
    """Python stands in for the GPU, and calls the page's kernel once for each cell."""
    (kernel,) = (block.code for block in blocks_of(PAGE, "python") if not block.runs)
    places, out = np.ndindex(PLANE.shape), np.zeros_like(PLANE)
    names = {"numba": SimpleNamespace(cuda=SimpleNamespace(jit=lambda kernel: kernel, grid=lambda _: next(places)))}
    exec(kernel, names)
    for _ in range(PLANE.size):
        names["smooth"](PLANE, out)
    equal(page.smoothed, out)
    close(out[1:-1, 1:-1], ndimage.uniform_filter(PLANE)[1:-1, 1:-1], rtol=1e-13)
