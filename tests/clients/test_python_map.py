"""Traced functions, expressions of Arrays, and the steps that change an array's shape."""

import math
import operator

import numpy as np
import pytest
from halod import Array, FailedPrecondition, InvalidArgument, index
from scipy import ndimage

pytestmark = pytest.mark.release_only

CELLS, OTHER = np.random.default_rng(1).normal(size=(2, 12, 17))
HOLED = np.where(OTHER > 1.2, np.nan, CELLS)
equal = np.testing.assert_array_equal


def at(cells, i, j):
    """The neighbours at that offset, with the edges wrapped."""
    return np.roll(cells, (-i, -j), (0, 1))


def run(client, lazy):
    """Gives its cells, and the steps of each job that this took."""
    before = {job.id for job in client.jobs()}
    cells = lazy.compute()
    return cells, [job.document["request"]["steps"] for job in client.jobs() if job.id not in before][::-1]


def ops_of(jobs):
    return [[step["op"] for step in steps] for steps in jobs]


def test_a_function_takes_offsets_other_arrays_and_numbers(client):
    def stencil(u, v, row, scale, *, w, k):
        return scale * (u[-2, 1] - v[0, 3]) + u * row - w[1, 0] * k + index(0) - index(-1)

    x, y = client.upload(CELLS), client.upload(OTHER)
    got = x.map(stencil, y, OTHER[0], 3, arrays={"w": y * 2}, params={"k": 0.5}, boundary="wrap")
    rows, columns = np.indices(CELLS.shape)
    sum_of_terms = 3 * (at(CELLS, -2, 1) - at(OTHER, 0, 3)) + CELLS * OTHER[0] - at(OTHER * 2, 1, 0) * 0.5
    equal(got, sum_of_terms + rows - columns, strict=True)


def test_a_slice_of_offsets_is_a_window(client):
    weights = np.arange(6).reshape(3, 2)
    got = client.upload(CELLS).map(lambda u: np.sum(weights * u[-1:2, -1:1]) - u[0, -2:3:2].max())
    expected = ndimage.correlate(CELLS, weights) - ndimage.maximum_filter(CELLS, footprint=[[1, 0, 1, 0, 1]])
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-13)


def test_with_repeat_the_other_arrays_stay_even_if_one_is_the_input(client):
    x = client.upload(CELLS)
    equal(
        x.map(lambda u, first: u[1] + first, x, axes=1, boundary="wrap", repeat=2),
        at(CELLS, 0, 2) + at(CELLS, 0, 1) + CELLS,
    )


def test_code_may_be_given_as_text(client):
    x = client.upload(CELLS)
    lazy = x.map("k * x[0, 1] - b", arrays={"b": x.T.T + 1}, params={"k": 3}, boundary="wrap", dtype=np.float32)
    assert lazy.dtype == np.float32
    equal(lazy, (3 * at(CELLS, 0, 1) - (CELLS + 1)).astype(np.float32), strict=True)
    with pytest.raises(InvalidArgument, match="column") as caught:
        x.map("x +").compute()
    assert caught.value.field == "steps[0].code"


def test_a_large_window_unrolls_into_code_of_linear_size(client):
    def bilateral(neighbour):
        total = weights = 0
        for i in range(-15, 16):
            for j in range(-15, 16):
                weight = np.exp(-(i * i + j * j) / 50 - (neighbour(i, j) - neighbour(0, 0)) ** 2)
                total, weights = total + weight * neighbour(i, j), weights + weight
        return total / weights

    cells, [[step]] = run(client, client.upload(CELLS).map(lambda u: bilateral(lambda i, j: u[i, j]), boundary="wrap"))
    np.testing.assert_allclose(cells, bilateral(lambda i, j: at(CELLS, i, j)), rtol=0, atol=1e-13)
    assert step["code"].count("exp") == 31 * 31 and len(step["code"]) < 120 * 31 * 31


def test_what_is_shared_is_written_once(client):
    def folded(u):
        for _ in range(60):
            u = abs(u - 1) * abs(u - 1) % 2
        return u

    x = client.upload(CELLS)
    for lazy in (x.map(folded), folded(x)):
        cells, [[step]] = run(client, lazy)
        equal(cells, folded(CELLS))
        assert step["code"].count("abs") == 60


def test_a_new_number_gives_the_same_code_but_a_new_exponent_does_not(client):
    x = client.upload(CELLS)
    for lazy in (lambda k, n: k * x**n - 7, lambda k, n: x.map(lambda u: k * u[0, 1] ** n - 7)):
        first, second, third = (run(client, lazy(*numbers))[1][0][0]["code"] for numbers in ((2, 2), (-0.3, 2), (2, 3)))
        assert first == second != third


UNTRACEABLE = {
    "if": (lambda u: 1 if u[0, 0] > 0 else 0, "numpy.where"),
    "and": (lambda u: u > 0 and u < 1, "&"),
    "chain": (lambda u: 0 < u < 1, "&"),
    "max": (lambda u: max(u[0, 1], u), "numpy.maximum"),
    "math": (lambda u: math.sqrt(u), "numpy.sqrt"),
    "floor": (lambda u: math.floor(u), "NumPy's function"),
    "int": (lambda u: int(u), "numpy.trunc"),
    "fraction": (lambda u: u[0.5, 0], "0.5.* whole numbers"),
    "open slice": (lambda u: u[:, 0], "both ends"),
    "loop": (lambda u: sum(u), "window"),
    "window": (lambda u: u[-1:2, 0], "3 values"),
    "precedence": (lambda u: u > 0 & u < 1, "brackets"),
    "ufunc": (lambda u: np.cbrt(u), "no cbrt; .* sqrt"),
    "complex": (lambda u: u * 1j, "1j"),
    "nothing": (lambda u: None, "return"),
    "not a function": (3, "neither"),
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_what_cannot_be_traced_says_what_to_use(client, name):
    function, advice = UNTRACEABLE[name]
    with pytest.raises(TypeError, match=advice):
        client.full((3, 3), 1).map(function)


def test_other_mistakes_say_what_to_use(client):
    x = client.full((3, 3), 1)
    for mistake, advice in (
        (lambda: x.map(lambda u: u + x), r"x.map\(f, other\)"),
        (lambda: x.map(lambda u: x + u), r"x.map\(f, other\)"),
        (lambda: x.map("x + y", x), "arrays="),
        (lambda: bool(x == 1), "numpy.where"),
        (lambda: x == "1", "not a real number"),
        (lambda: x & x, "truth values"),
        (lambda: np.max(x), "reduce"),
        (lambda: np.add(x, 1, out=np.ones((3, 3))), "out"),
    ):
        with pytest.raises(TypeError, match=advice):
            mistake()
    with pytest.raises(InvalidArgument, match=r"arrays: .*\(3, 3\).*largest"):
        x[0].map(operator.add, x)
    assert x not in (None,) and x in {x}
    equal(round(x / 3, 1), np.full((3, 3), 0.3))


EXACT = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "floordiv", "mod")},
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    **{name: getattr(np, name) for name in ("minimum", "maximum", "logical_and", "logical_or", "logical_xor")},
}


@pytest.mark.parametrize("name", EXACT)
def test_operators_give_numpys_bits_either_way_round(client, name):
    function, a, b = EXACT[name], np.round(CELLS * 4) / 2, np.round(OTHER * 4) / 2
    x, y = client.upload(a), client.upload(b)
    for ours, theirs in (
        ((x, y), (a, b)),
        ((x, -1.5), (a, -1.5)),
        ((np.float64(2), y), (2, b)),
        ((a[0], y), (a[0], b)),
    ):
        with np.errstate(all="ignore"):
            expected = function(*theirs)
        lazy = function(*ours)
        assert isinstance(lazy, Array) and lazy.dtype == expected.dtype
        equal(lazy.compute(), expected, strict=True)


UFUNCS = """negative positive absolute fabs sign sqrt square reciprocal exp log log10 sin cos tan arcsin arccos arctan
tanh floor ceil rint trunc degrees radians rad2deg deg2rad isnan isinf isfinite arctan2 hypot power fmin fmax"""


@pytest.mark.parametrize("name", UFUNCS.split())
def test_ufuncs_are_numpys(client, name):
    ufunc = getattr(np, name)
    operands = [np.where(OTHER < -1.5, np.inf, HOLED) if name.startswith("is") else HOLED, HOLED[::-1]][: ufunc.nin]
    with np.errstate(all="ignore"):
        expected = ufunc(*operands)
    x, *others = map(client.upload, operands)
    for lazy in (ufunc(x, *others), x.map(ufunc, *others)):
        np.testing.assert_allclose(lazy.compute(), expected, rtol=5 * np.finfo(float).eps, strict=True)


FORMULAS = {
    "where": lambda a: np.where(a > 0.5, np.sqrt(abs(a)), -a),
    "brackets": lambda a: 2 - (a - (1 - a)) / (3 * -a) + (-a) ** 2 - -(a**2) + (-2) ** np.round(a),
    "clip": lambda a: np.clip(a, -0.5, 1) + a.clip(max=0) + np.clip(a, a / 2, None),
    "round": lambda a: np.round(a, 2) + (a * 500).round(-2) + np.around(a),
    "divmod": lambda a: divmod(a, 0.25)[0] + divmod(3, a)[1],
    "logic": lambda a: ~((a > 0) & (a < 1) | (a < -1)) ^ (abs(a) > 0.5) & True,
    "choice of truths": lambda a: np.where(a, a > 1, a < -1) | np.maximum(a > 0.5, False),
    "infinity": lambda a: np.where(a > 0, np.nan, np.where(a < -1, -np.inf, np.minimum(a, np.inf))),
}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", FORMULAS)
def test_an_expression_of_one_array_is_one_step(client, name, dtype):
    cells = CELLS.astype(dtype)
    got, jobs = run(client, FORMULAS[name](client.upload(cells)))
    equal(got, FORMULAS[name](cells), strict=True)
    assert ops_of(jobs) == [["map", "cast"] if got.dtype == bool else ["map"]]


def test_an_expression_goes_on_from_a_filter_of_its_input(client):
    x, low = client.upload(CELLS), ndimage.minimum_filter(CELLS, 3)
    eroded = x.minimum(size=3)
    cells, jobs = run(client, np.where(x > eroded, x / eroded, x + 1.5 * (x - eroded)))
    equal(cells, np.where(low < CELLS, CELLS / low, CELLS))
    assert ops_of(jobs) == [["minimum", "map"]]


def test_float32_is_rounded_as_in_numpy_before_it_meets_float64(client):
    narrow = np.round(CELLS, 1).astype(np.float32)
    x, y = client.upload(narrow), client.upload(OTHER)
    for formula in (lambda a, b: a * 0.1 + b, lambda a, b: (a == 0.1) | (b > 1), lambda a, b: b - a / 3):
        equal(formula(x, y).compute(), formula(narrow, OTHER), strict=True)


def test_many_arrays_and_many_operations_are_cut_into_steps(client):
    equal(sum(client.upload(row) for row in CELLS), sum(CELLS))
    x, expected = client.upload(CELLS), CELLS
    for count in range(400):
        x, expected = x / 2 + count, expected / 2 + count
    cells, jobs = run(client, x)
    equal(cells, expected)
    assert ops_of(jobs) == [["map", "map"]]


def test_arrays_broadcast_either_way_round(client):
    x = client.upload(CELLS, dims=["time", "x"])
    top = x.reduce("max", "time")
    for lazy, expected in (
        (x - top, CELLS - CELLS.max(0)),
        (top - x, CELLS.max(0) - CELLS),
        (OTHER / x, OTHER / CELLS),
        (np.ma.masked_invalid(HOLED) + x, HOLED + CELLS),
    ):
        assert (lazy.shape, lazy.dims) == (CELLS.shape, ("time", "x")) and lazy.persist().dims == lazy.dims
        equal(lazy, expected)
    equal(x[:, :1] * top, CELLS[:, :1] * CELLS.max(0), strict=True)


def test_the_servers_files_stay_lazy_in_an_expression(client, halod):
    np.save(halod.files / "python-map.npy", HOLED)
    x = client.open("python-map.npy")
    cells, jobs = run(client, (x > 0) & (x * x < 1))
    assert ops_of(jobs) == [["import", "map", "cast"]]
    equal(cells.filled(False), (HOLED > 0) & (HOLED * HOLED < 1), strict=True)
    equal(x.reduce("min", 0) - x, np.nanmin(HOLED, 0) - HOLED)


@pytest.mark.parametrize("nodata", [None, 0, 1, -9999])
def test_a_comparison_is_bool_and_keeps_the_holes(client, nodata, tmp_path):
    holes, values = np.isnan(HOLED), (CELLS * 10 + 50).astype(np.int16)
    x = client.upload(np.where(holes, np.nan if nodata is None else nodata, values), nodata=nodata)
    high, expected = x > 50, np.ma.array(values > 50, mask=holes)
    for lazy in (high, high.persist(), ~~high.persist(), high.T.T[:], high.maximum(size=1)):
        got = lazy.compute()
        assert lazy.dtype == got.dtype == bool and "bool" in repr(lazy)
        equal(got.mask, holes)
        equal(got.filled(), expected.filled(False))
    equal(np.asarray(high), np.where(holes, np.nan, values > 50))
    equal(np.isnan(x).compute(), holes, strict=True)
    equal(high.reduce("sum", 0), expected.sum(0).astype(float), strict=True)
    assert (high.stats()["sum"], high.stats()["missing"]) == (expected.sum(), holes.sum())
    high.save(tmp_path / "high.npy")
    equal(np.load(tmp_path / "high.npy"), expected.astype(np.uint8).filled(255), strict=True)


def test_a_comparison_without_holes_indexes_as_numpys(client):
    high, out = client.upload(CELLS) > 0, np.zeros(CELLS.shape[::-1], bool).T
    assert high.compute(out) is out and type(high.compute()) is np.ndarray and high[0, 0] is (CELLS[0, 0] > 0)
    equal(CELLS[out], CELLS[CELLS > 0])
    with pytest.raises(InvalidArgument, match="out: .* bool"):
        high.compute(np.zeros(CELLS.shape))
    assert (client.upload(np.arange(5)) == 3).persist().describe()["dtype"] == "bool"
    assert high.astype(bool).persist().describe()["dtype"] == "bool"
    with pytest.raises(FailedPrecondition):
        (client.upload(HOLED) > 0).astype(bool).persist()


def test_numpys_other_functions_still_download(client):
    x = client.upload(CELLS)
    equal(np.concatenate([x, x]), np.concatenate([CELLS, CELLS]))
    equal(np.where(x > 0), np.where(CELLS > 0))
    assert np.allclose(x, CELLS) and np.shape(x) == CELLS.shape


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "float32"])
def test_a_lazy_reduction_knows_its_shape_and_type(client, dtype):
    x = client.upload((abs(CELLS) * 3).astype(int).astype(dtype).reshape(3, 4, 17), dims=["band", "y", "x"])
    hows = ("mean", "sum", "min", "max", "stddev")
    for lazy in (
        *(x.reduce(how, ["x", 0]) for how in hows),
        *(x.coarsen(how, size=(5, 3), axes=(-1, "y")) for how in (*hows, "mode")),
        x.coarsen(size=2, dtype="f8"),
        x.mode(size=3),
    ):
        promised, resident = (lazy.shape, lazy.dtype, lazy.dims), lazy.persist()
        assert promised == (resident.shape, resident.dtype, resident.dims)


def test_each_method_reaches_its_step(client):
    x, disk = client.upload(CELLS), np.hypot(*np.mgrid[-2:3, -2:3]) <= 2.3
    equal(x.reduce("min", -1), CELLS.min(1))
    equal(x.coarsen("max", size=(4, 1)), CELLS.reshape(3, 4, 17).max(1))
    equal(x.minimum(radius=2.3), ndimage.minimum_filter(CELLS, footprint=disk))
    equal(client.upload([1, 1, 5, 2, 2, 7, 7]).mode(size=3), [1, 1, 1, 2, 2, 7, 7])
    equal(client.upload([1, np.nan, 5, 9]).mean(size=3, nan="fill"), [1, 3, 5, 9])
    equal(client.upload([1, 8, 5, 9]).maximum(size=3, boundary="keep"), [1, 8, 9, 9])
    for field, mistake in (
        ("axes", lambda: x.reduce("sum", (0, 1))),
        ("axes", lambda: x.reduce("sum", "z")),
        ("size", lambda: x.coarsen(size=0)),
        ("size", lambda: x.coarsen(size=(2, 2, 2))),
    ):
        with pytest.raises(InvalidArgument) as caught:
            mistake()
        assert caught.value.field == field
