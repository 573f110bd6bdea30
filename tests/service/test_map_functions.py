"""The functions of `map`, over the whole range of each type."""

import naive_map
import numpy as np
import pytest
from harness import Halod
from naive import WIDE, assert_same, assert_same_bits
from programs import EXACT_CALLS, ROUNDED_CALLS, mapped, one_for_each_row, run_map, whole_range

IN_NUMPY = vars(np) | {"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "atan2": np.arctan2}
CALLS = ROUNDED_CALLS + EXACT_CALLS


def every_call(halod, x, y):
    rows = run_map(halod, mapped(one_for_each_row(CALLS)), np.tile(x, (len(CALLS), 1)), y=y)
    return dict(zip(CALLS, rows, strict=True))


@pytest.fixture(scope="module", params=["f4", "f8"])
def table(request, halod):
    x, y = whole_range(request.param)
    return x, y, every_call(halod, x, y)


def assert_within_4_ulp(got, call, x, y):
    about = np.finfo(got.dtype)
    with np.errstate(all="ignore"):
        want = eval(call, IN_NUMPY | {"x": x.astype(WIDE), "y": y.astype(WIDE)})
        want[np.isnan(x) | (np.isnan(y) & (" y" in call))] = np.nan
    assert_same(np.isnan(got), np.isnan(want))
    # A zero, a pole, or a limit at infinity.
    settled = (want == 0) | np.isinf(want)
    assert_same_bits(got[settled], want[settled].astype(got.dtype))
    # Infinity counts as the float after the greatest.
    got, want = (
        np.clip(values.astype(WIDE), -(WIDE(2) ** about.maxexp), WIDE(2) ** about.maxexp) for values in (got, want)
    )
    exponents = np.clip(np.frexp(want)[1] - 1, about.minexp, about.maxexp - 1)
    errors = np.nan_to_num(np.abs(got - want) / np.ldexp(WIDE(about.eps), exponents))
    worst = errors.argmax()
    assert errors[worst] <= 4, (x[worst], y[worst], got[worst], want[worst])


@pytest.mark.parametrize("call", ROUNDED_CALLS)
def test_a_function_errs_by_at_most_4_ulp(table, call):
    x, y, results = table
    assert_within_4_ulp(results[call], call, x, y)


@pytest.mark.parametrize("call", EXACT_CALLS)
def test_the_others_have_numpys_bits(table, call):
    x, y, results = table
    assert_same_bits(results[call], naive_map.apply(mapped(call), x, y=y))


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("call", ["x ** 1.5", "x ** 7", "x ** -3", "2 ** x", "10 ** x", "atan2(x, -2)", "hypot(3, x)"])
def test_so_does_one_with_a_plain_argument(halod, table, call):
    x, y, _ = table
    assert_within_4_ulp(halod.filter(x, mapped(call)), call, x, y)


def test_a_result_depends_on_neither_the_processor_nor_the_cells_beside_it(tmp_path, table):
    """A vector takes a slower way if any of its cells needs it."""
    x, y, results = table
    order = np.random.default_rng(1).permutation(len(x))
    for flags in ([], ["--isa=generic"]):
        with Halod(tmp_path, 1, "--backend=cpu", *flags) as other:
            for call, got in every_call(other, x[order], y[order]).items():
                assert_same_bits(got, results[call][order])
