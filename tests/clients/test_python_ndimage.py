import inspect

import numpy as np
import pytest
from halod import Array, InvalidArgument, ndimage
from halod.local import default_client
from scipy import ndimage as scipy

pytestmark = pytest.mark.release_only

MODES = ["reflect", "mirror", "nearest", "wrap", "constant", "grid-mirror", "grid-wrap", "grid-constant"]
# SciPy takes a mode for each axis only where it filters one axis after another.
MODE_FOR_EACH_AXIS = ("uniform_filter", "gaussian_filter", "gaussian_laplace", "laplace", "sobel", "prewitt")
MODE_FOR_EACH_AXIS += ("gaussian_gradient_magnitude", "generic_gradient_magnitude", "generic_laplace")
FILTERS = [name for name in ndimage.__all__ if not name.startswith("binary") and not name.endswith("structure")]
EXACT = [name for name in FILTERS if name.startswith(("m", "grey", "rank", "percentile", "white", "black"))]


def weighted_by_position(cells):
    return cells @ np.arange(len(cells))


def difference(input, axis, output, mode, cval):
    return (ndimage if isinstance(input, Array) else scipy).correlate1d(input, [1, -3, 2], axis, output, mode, cval)


def random_call(name, dice):
    """Cells, and a random value for most of the function's arguments."""
    takes = inspect.signature(getattr(ndimage, name)).parameters
    ndim = int(dice.integers(1, 4))
    cells, arguments = dice.normal(size=dice.integers(7, 12, ndim)), {"cval": 0.75}
    count = 1 if name.endswith("1d") else ndim
    if "axes" in takes and dice.random() < 0.5:
        count = int(dice.integers(1, ndim + 1))
        arguments["axes"] = dice.choice(ndim, count, replace=False).tolist()

    def each(values):
        return values[0].item() if name.endswith("1d") else values.tolist()

    sizes = dice.integers(1, 6, count)
    # Out of order, SciPy may lay one axis's origin along another, and that includes the shift of an even dilation.
    in_order = arguments.get("axes", []) == sorted(arguments.get("axes", []))
    sizes |= "structure" in takes and not in_order
    spans = sizes if in_order else np.full(count, sizes.min())
    arguments["mode"] = dice.choice(MODES, count).tolist() if name in MODE_FOR_EACH_AXIS else str(dice.choice(MODES))
    inside = sizes.prod()
    if "footprint" in takes and dice.random() < 0.5:
        arguments["footprint"] = dice.random(sizes) < 0.6
        arguments["footprint"].flat[0] = True
        inside = arguments["footprint"].sum()
        # SciPy's one-dimensional rank filter takes no notice of a footprint's holes.
        if ndim == 1 and name.startswith(("median", "rank", "percentile")):
            arguments["footprint"][:], inside = True, sizes[0]
    elif "size" in takes:
        arguments["size"] = each(sizes)
    if "structure" in takes and dice.random() < 0.4:
        arguments["structure"] = dice.normal(size=sizes)
        arguments.pop("size", None)
    smoothed = ndim if name == "gaussian_gradient_magnitude" else count
    if dice.random() < 0.5:
        arguments["radius"] = each(dice.integers(0, 5, ndim if name == "gaussian_laplace" else smoothed))
    if dice.random() < 0.7:
        arguments["origin"] = each(dice.integers(-(spans // 2), (spans + 1) // 2))
    arguments |= {
        "weights": dice.normal(size=sizes),
        "sigma": each(dice.uniform(0.5, 1.5, smoothed)),
        "order": each(dice.integers(0, 3, count)),
        "truncate": dice.uniform(2, 4),
        "axis": int(dice.integers(-ndim, ndim)),
        "rank": int(dice.integers(-inside, inside)),
        "percentile": dice.uniform(-100, 100),
        "function": dice.choice([np.mean, np.sum, np.std, np.min, np.max, np.median, *[weighted_by_position] * 3]),
        "derivative": difference,
        "derivative2": difference,
    }
    return cells, {key: value for key, value in arguments.items() if key in takes}


@pytest.mark.parametrize("name", FILTERS)
def test_random_calls_give_scipys_answers(client, name):
    dice = np.random.default_rng(list(name.encode()))
    for _ in range(12):
        cells, arguments = random_call(name, dice)
        ours, theirs = getattr(ndimage, name)(cells, **arguments), getattr(scipy, name)(cells, **arguments)
        tolerance = 0 if name in EXACT else 1e-12
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, strict=True, err_msg=str(arguments))


@pytest.mark.parametrize("name", ndimage.__all__)
def test_arguments_have_scipys_names_order_and_defaults(name):
    def described(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(one.name, one.kind, one.default) for one in parameters if one.kind != one.VAR_KEYWORD]

    theirs = described(scipy)
    assert described(ndimage)[: len(theirs)] == theirs


def test_the_result_has_scipys_type_and_integers_are_rounded_once(client):
    cells = np.random.default_rng(2).integers(0, 256, (30, 20), np.uint8)
    exact = scipy.gaussian_filter(cells, 2, output=float)
    rounded = ndimage.gaussian_filter(cells, 2)
    assert rounded.dtype == np.uint8 and np.abs(rounded - exact).max() < 0.501
    np.testing.assert_allclose(ndimage.gaussian_filter(cells, 2, output=float), exact, rtol=1e-13, strict=True)
    slopes = scipy.prewitt(cells, output=np.int16)
    np.testing.assert_array_equal(ndimage.prewitt(cells, output=np.int16), slopes, strict=True)
    np.testing.assert_array_equal(ndimage.prewitt(cells), slopes.clip(0, 255))
    for same in (cells, cells > 99, cells.astype(np.int64) << 40):
        np.testing.assert_array_equal(ndimage.grey_opening(same, 3), scipy.grey_opening(same, 3), strict=True)


def test_output_may_be_an_array_and_even_the_input(client):
    cells = np.random.default_rng(3).random((9, 8))
    expected = scipy.median_filter(cells, 3)
    for output in (np.empty((8, 9), np.float32).T, np.empty((9, 8), ">f8"), cells):
        assert ndimage.median_filter(cells, 3, output=output) is output
        np.testing.assert_array_equal(output, expected.astype(output.dtype))


def test_numbers_may_be_of_any_type_that_scipy_takes(client):
    cells = np.random.default_rng(6).random((15, 14))
    for call in (
        lambda module: module.rank_filter(cells, np.int8(-1), 13),
        lambda module: module.uniform_filter(cells, 3.0, origin=1),
        lambda module: module.uniform_filter(cells, 2.5),
        lambda module: module.correlate(cells, np.ones((2, 3), np.longdouble)),
        lambda module: module.gaussian_laplace(np.stack([cells] * 3), (1, 2), axes=(2, 1)),
        lambda module: module.gaussian_laplace(cells, (1, 2), mode="constant", cval=3, axes=(1, 0)),
    ):
        np.testing.assert_allclose(call(ndimage), call(scipy), rtol=0, atol=1e-12)


def test_filters_that_do_nothing(client):
    cells = np.random.default_rng(4).random((5, 4))
    for same in (
        ndimage.uniform_filter(cells, 0),
        ndimage.gaussian_filter(cells, 0, radius=2),
        ndimage.gaussian_filter(cells, 2, axes=()),
        ndimage.minimum_filter(cells.tolist(), 1),
    ):
        np.testing.assert_array_equal(same, cells)


def test_a_halod_array_stays_lazy_and_its_channels_are_filtered_as_scipy_would(client):
    cells = np.random.default_rng(5).random((9, 8, 3))
    lazy = ndimage.maximum_filter(ndimage.median_filter(client.upload(cells, dims=["y", "x", "band"]), 3), 2)
    assert isinstance(lazy, Array) and lazy.name is None
    np.testing.assert_array_equal(lazy, scipy.maximum_filter(scipy.median_filter(cells, 3), 2))


ONES = np.ones((6, 6))
REFUSED = [
    ("input", lambda: ndimage.laplace(ONES * 1j)),
    ("output", lambda: ndimage.laplace(ONES, output=complex)),
    ("output", lambda: ndimage.laplace(ONES, output=np.ones(3))),
    ("output", lambda: ndimage.uniform_filter(ONES > 0)),
    ("cval", lambda: ndimage.laplace(ONES, cval=1j)),
    ("weights", lambda: ndimage.convolve(ONES, ONES * 1j)),
    ("weights", lambda: ndimage.convolve(ONES, [1, 2])),
    ("mode", lambda: ndimage.laplace(ONES, mode="none")),
    ("mode", lambda: ndimage.laplace(ONES, mode=["wrap"] * 3)),
    ("axes", lambda: ndimage.laplace(ONES, axes=(0, -2))),
    ("origin", lambda: ndimage.uniform_filter(ONES, 4, origin=2)),
    ("size", lambda: ndimage.median_filter(ONES)),
    ("size", lambda: ndimage.median_filter(ONES, 3, ONES)),
    ("size", lambda: ndimage.median_filter(ONES, 0)),
    ("size", lambda: ndimage.grey_erosion(ONES, (3, -1))),
    ("input", lambda: ndimage.laplace(3.0)),
    ("axis", lambda: ndimage.gaussian_filter1d(ONES, 1, axis=2)),
    ("axis", lambda: ndimage.prewitt(ONES, 2)),
    ("axis", lambda: ndimage.sobel(ONES, 2)),
    ("weights", lambda: ndimage.convolve(ONES, ONES * 0)),
    ("weights", lambda: ndimage.convolve(ONES, ONES * np.nan)),
    ("sigma", lambda: ndimage.gaussian_filter(ONES, 2000)),
    ("output", lambda: ndimage.laplace(ONES, output=np.broadcast_to(0.0, (6, 6)))),
    ("output", lambda: ndimage.laplace(ONES, output=default_client().full((6, 6), 0))),
    ("rank", lambda: ndimage.rank_filter(ONES, 9, 3)),
    ("radius", lambda: ndimage.gaussian_filter(ONES, 1, radius=1.5)),
    ("footprint", lambda: ndimage.grey_erosion(ONES, footprint=np.ones((3, 3)), structure=ONES)),
    ("output", lambda: ndimage.gaussian_laplace(ONES > 0, 1)),
    ("output", lambda: ndimage.morphological_laplace(ONES > 0, 3)),
    ("function", lambda: ndimage.generic_filter(ONES, lambda cells: max(cells), 3)),
    ("function", lambda: ndimage.generic_filter(ONES, lambda cells: cells, 3)),
    ("derivative", lambda: ndimage.generic_gradient_magnitude(ONES, lambda *_: None)),
    ("iterations", lambda: ndimage.binary_dilation(np.arange(2), [1, 0, 1], 0)),
]


@pytest.mark.parametrize(("argument", "call"), REFUSED, ids=[argument for argument, _ in REFUSED])
def test_what_cannot_be_honoured_is_refused_by_name(client, argument, call):
    with pytest.raises(InvalidArgument) as caught:
        call()
    assert caught.value.field == argument


MISTAKES = [
    ("laplace", {"output": np.ones(3)}),
    ("laplace", {"mode": "none"}),
    ("laplace", {"mode": ["wrap"] * 3}),
    ("laplace", {"axes": (0, -2)}),
    ("laplace", {"axes": 2}),
    ("laplace", {"axes": (0.5,)}),
    ("uniform_filter", {"cval": 1j}),
    ("uniform_filter", {"size": 4, "origin": 2}),
    ("uniform_filter", {"size": (4, 4, 4)}),
    ("convolve", {"weights": [1, 2]}),
    ("convolve1d", {"weights": []}),
    ("median_filter", {}),
    ("median_filter", {"input": ONES * 1j, "size": 3}),
    ("median_filter", {"size": 0}),
    ("median_filter", {"size": 2.5}),
    ("median_filter", {"footprint": ONES * 0}),
    ("minimum_filter", {"footprint": ONES * 0}),
    ("percentile_filter", {"percentile": 101, "size": 3}),
    ("rank_filter", {"rank": 9, "size": 3}),
    ("rank_filter", {"rank": 1.5, "size": 3}),
    ("gaussian_filter", {"sigma": 1, "order": -1}),
    ("gaussian_filter1d", {"sigma": 1, "axis": 2}),
    ("sobel", {"axis": 2}),
    ("prewitt", {"axis": -3}),
    ("generic_filter", {"function": 3, "size": 3}),
    ("white_tophat", {}),
    ("morphological_laplace", {"input": ONES > 0, "size": 3}),
    ("grey_erosion", {"structure": [1, 2]}),
    ("binary_erosion", {"input": ONES * 1j}),
    ("binary_erosion", {"structure": [1, 1]}),
    ("binary_erosion", {"iterations": 1.5}),
    ("binary_erosion", {"mask": [1]}),
    ("binary_erosion", {"origin": 3}),
]


@pytest.mark.parametrize(("name", "arguments"), MISTAKES, ids=[f"{name}-{'-'.join(given)}" for name, given in MISTAKES])
def test_a_mistake_raises_the_class_that_scipy_raises(client, name, arguments):
    with pytest.raises((RuntimeError, ValueError, TypeError, IndexError)) as theirs:
        getattr(scipy, name)(**{"input": ONES} | arguments)
    with pytest.raises(theirs.type) as ours:
        getattr(ndimage, name)(**{"input": ONES} | arguments)
    assert isinstance(ours.value, InvalidArgument) and str(ours.value).startswith(f"{ours.value.field}: ")


def test_a_function_that_halod_lacks_is_named():
    with pytest.raises(AttributeError, match="has no zoom; .* gaussian_filter"):
        ndimage.zoom(ONES, 2)
