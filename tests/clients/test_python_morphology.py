"""The functions of halod.ndimage that rest on map: binary morphology, top-hats and generic_filter."""

import inspect

import numpy as np
import pytest
from halod import Array, ndimage
from scipy import ndimage as scipy

pytestmark = pytest.mark.release_only

CELLS = np.random.default_rng(1).random((14, 17))
equal = np.testing.assert_array_equal


def random_call(name, dice):
    ndim = int(dice.integers(1, 4))
    shape, axes = dice.integers(6, 11, ndim), dice.permutation(ndim)[: dice.integers(1, ndim + 1)].tolist()
    sizes = dice.integers(1, 5, len(axes))
    sizes |= axes != sorted(axes)  # Out of order, SciPy can crash on an even one.
    reach = (sizes.min() - 1) // 2
    iterations = int(dice.integers(0, 4))
    structure, other = dice.random((2, *sizes)) < 0.5
    origin = dice.integers(-reach, reach + 1, len(axes)).tolist()
    if iterations == 0 or name in ("binary_propagation", "binary_fill_holes"):
        # Without the centre, the cells need not settle.
        structure[tuple(sizes // 2)], origin = True, 0
    choices = {"iterations": iterations, "mask": dice.random(shape) < 0.7, "border_value": 1}
    arguments = {key: value for key, value in choices.items() if dice.random() < 0.6} | {"axes": axes}
    if dice.random() < 0.7:
        arguments |= {"structure": structure, "origin": origin, "structure1": structure, "origin1": origin}
        arguments |= {"structure2": other & ~structure, "origin2": 0} if dice.random() < 0.5 else {}
    cells = dice.integers(1, 9, shape) * (dice.random(shape) < dice.choice([0.1, 0.6, 0.9]))
    takes = inspect.signature(getattr(ndimage, name)).parameters
    return cells, {key: value for key, value in (arguments | {"brute_force": True}).items() if key in takes}


@pytest.mark.parametrize("name", [name for name in ndimage.__all__ if name.startswith("binary")])
def test_random_binary_calls_give_scipys_answers(client, name):
    dice = np.random.default_rng(list(name.encode()))
    for _ in range(20):
        cells, arguments = random_call(name, dice)
        ours, theirs = getattr(ndimage, name)(cells, **arguments), getattr(scipy, name)(cells, **arguments)
        equal(ours, theirs, strict=True, err_msg=str(arguments))


def test_an_even_window_dilates_alike_in_any_order_of_axes(client):
    cells, window = CELLS.reshape(7, 2, 17), np.array([[1, 0, 1], [1, 1, 0]])
    for name, given, arguments in (
        ("binary_dilation", cells > 0.8, {"structure": window}),
        ("grey_dilation", cells, {"structure": window}),
        ("grey_dilation", cells, {"footprint": window}),
    ):
        expected = getattr(scipy, name)(given, **arguments, axes=(0, 2))
        equal(getattr(ndimage, name)(given, **arguments, axes=(2, 0)), expected)


def test_structures_are_scipys():
    for rank in range(4):
        for connectivity in range(5):
            ours = ndimage.generate_binary_structure(rank, connectivity)
            equal(ours, scipy.generate_binary_structure(rank, connectivity), strict=True)
    lopsided = CELLS[:3, :5] > 0.5
    for times in range(1, 4):
        equal(ndimage.iterate_structure(lopsided, times), scipy.iterate_structure(lopsided, times), strict=True)
    assert ndimage.iterate_structure(lopsided, 3, (1, -1))[1] == scipy.iterate_structure(lopsided, 3, (1, -1))[1]


def test_propagation_follows_a_long_path(client):
    maze = np.ones((21, 20), bool)
    maze[1::4, :-1] = maze[3::4, 1:] = maze[19] = False
    seed = np.zeros_like(maze)
    seed[0, 0] = True
    reached = ndimage.binary_propagation(seed, mask=maze)
    equal(reached, scipy.binary_propagation(seed, mask=maze))
    assert reached[18].all() and not reached[20].any()


def test_binary_output_may_be_an_array_of_any_type(client):
    output = np.empty(CELLS.shape, np.int16)
    assert ndimage.binary_closing(CELLS > 0.6, output=output) is output
    equal(output, scipy.binary_closing(CELLS > 0.6))


def test_a_threshold_stays_lazy_and_keeps_its_holes(client):
    cells = CELLS.copy()
    cells[5, 5:8] = np.nan
    holes, bright, inside = np.isnan(cells), client.upload(cells) > 0.8, CELLS[::-1] > 0.2
    for mask in (None, inside):
        lazy = ndimage.binary_dilation(bright, mask=mask)
        assert isinstance(lazy, Array) and lazy.name is None and lazy.dtype == bool
        got = lazy.compute()
        equal(got.mask, holes)
        equal(got[~holes], scipy.binary_dilation(cells > 0.8, mask=mask)[~holes])
    equal(ndimage.binary_fill_holes(client.upload(cells) > 0.3).compute().mask, holes)
    equal(ndimage.binary_fill_holes(client.upload(CELLS) > 0.3), scipy.binary_fill_holes(CELLS > 0.3), strict=True)


@pytest.mark.parametrize("name", ["white_tophat", "black_tophat", "morphological_gradient"])
def test_differences_keep_the_inputs_type(client, name):
    for cells in ((CELLS * 60000).astype(np.uint16), CELLS.astype(np.float32), (CELLS * 2**40).astype(np.int64)):
        equal(getattr(ndimage, name)(cells, 4), getattr(scipy, name)(cells, 4), strict=True)
    equal(getattr(ndimage, name)(CELLS > 0.3, 3), getattr(scipy, name)(1 * (CELLS > 0.3), 3) == 1, strict=True)


def test_a_gradients_magnitude_takes_this_modules_filters_or_scipys(client):
    expected = scipy.generic_gradient_magnitude(CELLS, scipy.sobel, mode="wrap")
    for sobel in (ndimage.sobel, scipy.sobel):
        got = ndimage.generic_gradient_magnitude(CELLS, sobel, mode="wrap")
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-13)


OF_A_WINDOW = {
    "range": lambda v: v.max() - np.min(v),
    "ptp": np.ptp,
    "variance": np.var,
    "variation": lambda v: v.std(ddof=1) / v.mean(),
    "product": np.prod,
    "ruggedness": lambda v: np.sqrt(np.sum((v - v[4]) ** 2)),
    "count": lambda v: (v > v[4]).sum() + np.count_nonzero(v < 0.5),
    "any": lambda v: np.any(v > 0.9) | (v < 0.8).all(),
    "rows": lambda v: v.reshape(3, 4).max(axis=1).min() + v.reshape(3, 4).mean(axis=0)[1],
    "columns": lambda v: v.reshape(3, 4).std(axis=0).sum(),
    "builtin sum": lambda v: sum(abs(cell - 0.5) for cell in v) / len(v),
    "where": lambda v: np.where(v > 0.5, v, 0).clip(0.1, 0.9).round(1).sum(),
    "dot": lambda v: np.dot(np.arange(12), v) + np.diff(v).max(),
    "median": np.median,
    "trimmed mean": lambda v: np.sort(v)[2:-2].mean(),
    "constant": lambda v: 7,
}


@pytest.mark.parametrize("name", OF_A_WINDOW)
def test_generic_filter_traces_a_function_of_the_window(client, name):
    function = OF_A_WINDOW[name]
    expected = scipy.generic_filter(CELLS, function, (3, 4))
    np.testing.assert_allclose(ndimage.generic_filter(CELLS, function, (3, 4)), expected, rtol=1e-13, strict=True)


@pytest.mark.parametrize("function", [np.nanmean, np.nansum, np.nanstd, np.nanmin, np.nanmax])
def test_generic_filter_may_skip_holes(client, function):
    cells, options = np.where(CELLS > 0.8, np.nan, CELLS), {"size": 5, "mode": "constant", "cval": np.nan}
    expected = scipy.generic_filter(cells, function, **options)
    np.testing.assert_allclose(ndimage.generic_filter(cells, function, **options), expected, rtol=1e-13)


def test_generic_filter_passes_extra_arguments_and_computes_in_float64(client):
    def variance(v, scale, *, shift):
        return scale * ((v * v).mean() - v.mean() ** 2) + shift

    cells, extra = (CELLS + 1000).astype(np.float32), {"extra_arguments": (3,), "extra_keywords": {"shift": 1}}
    ours, theirs = (module.generic_filter(cells, variance, 3, **extra) for module in (ndimage, scipy))
    np.testing.assert_allclose(ours, theirs, rtol=2e-7, strict=True)
