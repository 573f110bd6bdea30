"""Every step against the naive oracle, at sizes on the far side of each threshold in the code."""

import itertools
import math

import naive
import numpy as np
import pytest
from cases import FILTERS, RANK_FILTERS, pick, random_filter
from harness import STATS
from naive import DTYPES, assert_same, linear_type, sample
from stretch import Stretch

OPERATIONS = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}
PAIRS = list(itertools.product(DTYPES, repeat=2))
MARKER = 50

# With three workers too, a run of cells is several pieces (up to 2,048 cells), and a slab more than one thread's work
# (32,768 cells) and several tiles (288 KiB on the CPU, and a strip on a GPU).
TILED = [(3, 40_001), (331, 907), (12_007, 29), (250_007,), (23, 67, 211), (4, 5, 19, 23, 31)]


def past_blocks(rng, dtype, slab_bytes=9 << 20):
    """Each of three slabs is several blocks (8 MiB), batches and rounds of an exchange, and bypasses the cache."""
    inner = pick(rng, [(), (1531,), (70_001,), (150, 301)])
    return (math.ceil(3 * slab_bytes / np.dtype(dtype).itemsize / math.prod(inner)), *inner)


def with_holes(rng, shape, dtype, marked):
    """Cells, their values with NaN for the missing, and the query that uploads them."""
    cells = sample(shape, dtype, rng.integers(1 << 30))
    query = {"nodata": MARKER} if marked and dtype != "bool" else {}
    if query or dtype[0] == "f":
        cells[rng.random(shape) < 0.03] = MARKER if query else np.nan
    return cells, np.where(cells == query.get("nodata", np.nan), np.nan, cells.astype("f8")), query


def check_arithmetic(halod, rng, shape, dtypes, markers):
    stretch, op = Stretch(shape, [0] * len(shape)), pick(rng, list(OPERATIONS))
    arrays = [with_holes(rng, stretch.shape, *each) for each in zip(dtypes, markers, strict=True)]
    names = [
        halod.upload(stretch.large(a), split_axis=rng.integers(len(shape)), durable="false", **q) for a, _, q in arrays
    ]
    result = np.promote_types(*map(linear_type, dtypes))
    with np.errstate(all="ignore"):
        want = OPERATIONS[op](*(values.astype(np.promote_types(result, "f4")) for _, values, _ in arrays)).astype(
            result
        )
    assert_same(halod.make({"op": op, "array": names[1]}, input=names[0], durable=False), stretch.large(want))
    halod.delete(*names)


@pytest.mark.parametrize("first, second", PAIRS)
def test_arithmetic_between_every_pair_of_types(halod, first, second):
    rng = np.random.default_rng(PAIRS.index((first, second)))
    for marked in (False, True):
        check_arithmetic(halod, rng, pick(rng, TILED), (first, second), (rng.random() < 0.5, marked))


@pytest.mark.large
@pytest.mark.parametrize("first, second", [("u2", "u2"), ("f4", "u1"), ("i2", "f8"), ("f8", "i8"), ("f2", "f4")])
def test_arithmetic_across_blocks_and_batches(halod, first, second):
    rng = np.random.default_rng(PAIRS.index((first, second)))
    check_arithmetic(halod, rng, past_blocks(rng, second if second[0] == "f" else "f4"), (first, second), (False, True))


@pytest.mark.parametrize("source, target", PAIRS)
def test_casts_between_every_pair_of_types(halod, source, target):
    rng = np.random.default_rng(PAIRS.index((source, target)))
    stretch = Stretch(shape := pick(rng, TILED), [0] * len(shape))
    cells, values, query = with_holes(rng, stretch.shape, source, target != "bool" and rng.random() < 0.6)
    step = {"op": "cast", "dtype": np.dtype(target).name}
    if target == "bool":
        cells, want = np.nan_to_num(cells), np.nan_to_num(values) > 0.5
    elif target[0] == "f":
        want = values.astype(target)
    else:
        step["nodata"] = 127
        want = np.nan_to_num(np.rint(values), nan=127).astype(target)
    name = halod.upload(stretch.large(cells), durable="false", **query)
    assert_same(halod.make(step, input=name, durable=False), stretch.large(want))
    halod.delete(name)


def check_filter(halod, rng, shape, dtype, step):
    axes = step.get("axes", list(range(len(shape))))
    sizes = dict(zip(axes, naive.weights_of(step, axes).shape, strict=True))
    stretch = Stretch(shape, [sizes.get(axis, 0) // 2 for axis in range(len(shape))])
    period, _, query = with_holes(rng, stretch.periods, dtype, rng.random() < 0.5)
    cells = stretch.small(period)
    want, scale = naive.apply(cells, step, query.get("nodata"))
    name = halod.upload(stretch.large(cells), split_axis=rng.integers(len(shape)), durable="false", **query)
    got = halod.make(step, input=name, durable=False)
    halod.delete(name)
    if step["op"] in RANK_FILTERS:
        assert_same(got, stretch.large((want if dtype[0] == "f" else np.nan_to_num(want, nan=MARKER)).astype(dtype)))
    else:
        assert got.dtype == linear_type(dtype)
        naive.assert_within_rule_2(got, stretch.large(want.astype("f8")), stretch.large(scale.astype("f8")))


@pytest.mark.large
@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", FILTERS)
def test_each_filter_on_each_type_across_tiles(halod, op, dtype):
    rng = np.random.default_rng([FILTERS.index(op), DTYPES.index(dtype)])
    shape = pick(rng, TILED)
    check_filter(halod, rng, shape, dtype, random_filter(rng, len(shape), op))


@pytest.mark.large
@pytest.mark.parametrize(
    "op", [pytest.param(op, marks=[pytest.mark.slow_to_simulate] * (op != "mean")) for op in FILTERS]
)
def test_each_filter_across_blocks_and_batches(halod, op):
    rng = np.random.default_rng(FILTERS.index(op))
    dtype = pick(rng, ["i4", "u8", "f4", "f8"])
    shape = past_blocks(rng, dtype)
    step = {"op": op, "boundary": rng.choice(naive.BOUNDARIES, len(shape)).tolist(), "cval": 1}
    step |= {"gaussian": {"sigma": 0.6}, "percentile": {"percentile": 30}}.get(op, {})
    if op in ("correlate", "convolve"):
        step["weights"] = rng.uniform(0.1, 1, [2] * len(shape)).tolist()
    check_filter(halod, rng, shape, dtype, step)


@pytest.mark.large
@pytest.mark.parametrize(
    "shape, step",
    [
        ((400, 3001), {"op": "mean", "size": [17, 129]}),
        ((400, 3001), {"op": "minimum", "size": [2, 257]}),
        ((3001, 400), {"op": "maximum", "size": [257, 2]}),
        ((700_001,), {"op": "sum", "size": 1025}),
        ((300_001,), {"op": "gaussian", "sigma": 40}),
        ((131, 907), {"op": "median", "size": [31, 33]}),
    ],
)
def test_long_windows_across_tiles(halod, shape, step):
    check_filter(halod, np.random.default_rng(0), shape, "f4", step)


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8"])
def test_slices_transpositions_and_sinks_across_blocks(halod, single, dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    stretch = Stretch((math.ceil((9 << 20) / 2503 / np.dtype(dtype).itemsize), 2503), [0, 0])
    cells, values, query = with_holes(rng, stretch.shape, dtype, True)
    cells, values = stretch.large(cells), stretch.large(values)
    name = halod.upload(cells, split_axis=rng.integers(2), durable="false", **query)
    assert_same(halod.make({"op": "transpose"}, input=name, durable=False), cells.T)
    assert_same(halod.make({"op": "slice", "region": "::-3,5:"}, input=name, durable=False), cells[::-3, 5:])
    stats, present = halod.run(STATS, input=name)["result"], values[~np.isnan(values)]
    assert (stats["count"], stats["min"], stats["max"]) == (present.size, present.min(), present.max())
    assert (stats["sum"], stats["stddev"]) == pytest.approx((present.sum(), present.std()), rel=1e-13)
    twin = single.upload(cells, durable="false")
    assert halod.checksum(input=name) == single.checksum(input=twin)
    halod.delete(name)
    single.delete(twin)


@pytest.mark.large
def test_sources_across_blocks(halod):
    """A random cell depends on its place in C order alone, so short rows must give the cells of a long one."""
    source = {"op": "random", "seed": 5, "dtype": "float32"}
    line = halod.make(source | {"shape": [2_400_003]}, durable=False)
    assert_same(halod.make(source | {"shape": [800_001, 3]}, durable=False, split_axis=1).ravel(), line)
    assert_same(halod.make(source | {"shape": [100]}), line[:100])
    fill = {"op": "fill", "shape": [1201, 2003], "dtype": "int32", "value": -7}
    assert_same(halod.make(fill, durable=False), np.full((1201, 2003), -7, "i4"))
