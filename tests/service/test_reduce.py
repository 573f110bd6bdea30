"""`reduce` and `coarsen`."""

import itertools

import naive
import numpy as np
import pytest
from cases import pick, random_shape, with_holes
from harness import MEAN, STATS, fresh_name
from naive import DTYPES, assert_as_oracle, assert_near, assert_same, linear_type, sample

HOWS = ["mean", "sum", "min", "max", "stddev"]


def check(halod, single, rng, step, cells, query):
    how, nodata = step["how"], query.get("nodata")
    got = halod.filter(cells, step, split_axis=rng.integers(cells.ndim), durable="false", **query)
    if step["op"] == "reduce":
        want, scale = naive.reduce(cells, how, step["axes"], nodata)
    else:
        sizes = dict(zip(step["axes"], step["size"], strict=True))
        want, scale = naive.coarsen(cells, how, [sizes.get(axis, 1) for axis in range(cells.ndim)], nodata)
    widened = step["op"] == "reduce" and how == "sum" and cells.dtype.kind != "f"
    assert got.dtype == (
        "f8" if widened else cells.dtype if how in ("min", "max", "mode") else linear_type(cells.dtype)
    )
    assert_as_oracle(got, want, scale, nodata)
    assert_same(got, single.filter(cells, step, durable="false", **query))


@pytest.mark.parametrize("axes", [[0], [1], [2], [0, 1], [2, 0], [1, 2]], ids=str)
@pytest.mark.parametrize("how", HOWS)
def test_reduce_along_any_axes_leaves_holes_out(halod, single, how, axes):
    rng = np.random.default_rng([HOWS.index(how), *axes])
    cells, query = with_holes(rng, (9, 31, 150), pick(rng, ["f4", "f8", "i2"]))
    cells[3] = cells[:, 4] = cells[..., 77] = query.get("nodata", np.nan)
    check(halod, single, rng, {"op": "reduce", "how": how, "axes": axes}, cells, query)


@pytest.mark.parametrize("seed", range(48))
def test_any_shape_type_and_blocks(halod, single, seed):
    rng = np.random.default_rng([1, seed])
    shape = random_shape(rng)
    cells, query = with_holes(rng, shape, DTYPES[seed % len(DTYPES)], pick(rng, [0, 0.1, 0.8]))
    axes = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)].tolist()
    sizes = [pick(rng, [1, 2, 2, 3, 4, 7, shape[axis], shape[axis] + 2]) for axis in axes]
    how = pick(rng, HOWS + ["mode"] * 2 * bool(np.prod(sizes) <= 4096))
    check(halod, single, rng, {"op": "coarsen", "how": how, "axes": axes, "size": sizes}, cells, query)
    if len(axes) < len(shape):
        check(halod, single, rng, {"op": "reduce", "how": pick(rng, HOWS), "axes": axes}, cells, query)


# A level takes up to 512 cells, or 8,192 in lanes if the block has 64 or more along the last axis.
LONG = [((n, 19), [0]) for n in (512, 513, 1537)] + [((5, n), [1]) for n in (63, 64, 79, 8192, 8193, 20_011)]
LONG += [((270_001, 1), [0]), ((23, 3, 23), [0, 2]), ((130, 2, 65), [0, 2]), ((40, 30, 17), [0, 1])]


@pytest.mark.parametrize("shape, axes", LONG, ids=str)
def test_reduce_over_several_levels(halod, single, shape, axes):
    rng = np.random.default_rng(shape)
    for how in ("stddev", *rng.permutation(HOWS[:4])[:2].tolist()):
        cells, query = with_holes(rng, shape, pick(rng, ["f4", "f8", "u2"]), pick(rng, [0, 0.3]))
        cells[tuple(slice(length // 2) for length in shape)] = query.get("nodata", np.nan)
        check(halod, single, rng, {"op": "reduce", "how": how, "axes": axes}, cells, query)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(
    "size", [[16, 32], [23, 23], [521, 1], [2, 63], [2, 64], [64, 64], [131, 67], [1, 8191]], ids=str
)
def test_coarsen_over_several_levels_with_partial_blocks(halod, single, size):
    rng = np.random.default_rng(size)
    for how in ["mean", "stddev", pick(rng, ["sum", "min", "max"])] + ["mode"] * (size[0] * size[1] <= 4096):
        cells, query = with_holes(rng, [2 * length + length // 3 + 1 for length in size], pick(rng, ["f8", "u1"]))
        check(halod, single, rng, {"op": "coarsen", "how": how, "axes": [0, 1], "size": size}, cells, query)


@pytest.mark.slow_to_simulate
@pytest.mark.large
@pytest.mark.parametrize("split_axis", [0, 1])
def test_slabs_of_many_blocks(halod, split_axis):
    cells = np.random.default_rng(0).integers(0, 1000, (2100, 3300)).astype("f4")
    name = halod.upload(cells, split_axis=split_axis, durable="false")
    for axis in (0, 1):
        step = {"op": "reduce", "how": "sum", "axes": [axis]}
        assert_same(halod.make(step, input=name), cells.sum(axis, "f8").astype("f4"))
    step = {"op": "coarsen", "how": "max", "size": [3, 11]}
    assert_same(halod.make(step, input=name), cells.reshape(700, 3, 300, 11).max((1, 3)))
    halod.delete(name)


@pytest.mark.parametrize("shape, axis", [((1500, 20), 0), ((4, 20_000), 1), ((50, 40), 1)])
def test_stddev_stays_accurate_far_from_zero(halod, shape, axis):
    cells = 1e9 + np.random.default_rng(0).normal(size=shape)
    got = halod.filter(cells, {"op": "reduce", "how": "stddev", "axes": [axis]})
    # The cells themselves are rounded to 1e-7.
    np.testing.assert_allclose(got, (cells - 1e9).std(axis), rtol=1e-7)
    assert not halod.filter(np.full(shape, 1e9 + 0.5), {"op": "reduce", "how": "stddev", "axes": [axis]}).any()


def test_float32_is_summed_in_float64(halod):
    cells = np.ones((2, 3001), "f4")
    cells[:, 0] = 2**24
    for step, x in (({"axes": [1]}, cells), ({"axes": [0]}, cells.T)):
        assert halod.filter(x, {"op": "reduce", "how": "sum"} | step).tolist() == [2**24 + 3000] * 2


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_64_bit_integers_keep_every_bit(halod, dtype):
    about, rng = np.iinfo(dtype), np.random.default_rng(0)
    steps = rng.integers(0, 3, (600, 70)).astype(dtype)
    for cells, (how, axis) in itertools.product((about.max - steps, about.min + steps), [("min", 0), ("max", 1)]):
        assert_same(halod.filter(cells, {"op": "reduce", "how": how, "axes": [axis]}), getattr(cells, how)(axis))
        want = naive.coarsen(cells, "mode", [3, 4])[0].astype(dtype)
        assert_same(halod.filter(cells, {"op": "coarsen", "how": "mode", "size": [3, 4]}), want)


def test_infinities_are_values(halod):
    cells = np.array([[np.inf, 1, np.nan], [np.inf, -np.inf, 2], [-np.inf, np.nan, np.nan], [np.inf, np.inf, np.nan]])
    for how, function in {"min": np.nanmin, "max": np.nanmax, "sum": np.nansum, "mean": np.nanmean}.items():
        with np.errstate(invalid="ignore"):
            assert_same(halod.filter(cells, {"op": "reduce", "how": how, "axes": [1]}), function(cells, 1))


def test_the_defaults_and_the_names_of_the_axes(halod):
    cells, output = sample((3, 4, 8, 10)), fresh_name()
    name = halod.upload(cells, dims="time,Z,y,x", split_axis=1)
    halod.run({"op": "reduce", "axes": "Z"}, {"op": "coarsen", "size": 2}, input=name, output=output)
    assert halod.get(f"/v1/arrays/{output}")["dims"] == ["time", "y", "x"]
    assert_near(halod.download(output), cells.reshape(3, 4, 4, 2, 5, 2).mean((1, 3, 5)))


def test_between_other_steps_and_into_another_type(halod, single):
    source = {"op": "random", "shape": [7, 90, 130], "high": 200}
    steps = [
        MEAN,
        {"op": "coarsen", "size": [1, 4, 3], "dtype": "uint8"},
        {"op": "median"},
        {"op": "reduce", "how": "max", "axes": [0], "dtype": "float32"},
        {"op": "map", "code": "x[1, 0] - x"},
    ]
    want = single.make(source)
    for step in steps:
        want = single.filter(want, step)
    assert_same(halod.make(source, *steps), want)
    cells = sample((8, 9))
    assert_same(
        halod.filter(cells, steps[1] | {"size": [4, 3]}), cells.reshape(2, 4, 3, 3).mean((1, 3)).round().astype("u1")
    )


@pytest.mark.parametrize(
    "shape, step, field, words",
    [
        ([4, 5], {"op": "reduce"}, "axes", "axes"),
        ([4, 5], {"op": "reduce", "axes": [0, 1]}, "axes", "stats"),
        ([4, 5, 6], {"op": "reduce", "axes": [0, 0]}, "axes", "twice"),
        ([4, 5], {"op": "reduce", "axes": [2]}, "axes", "2"),
        ([0, 5], {"op": "reduce", "axes": [0]}, "axes", ""),
        ([4, 5], {"op": "reduce", "axes": [0], "how": "mode"}, "how", "stddev"),
        ([4, 5], {"op": "coarsen", "size": 2, "how": "median"}, "how", "mode"),
        ([4, 5], {"op": "coarsen", "size": 0}, "size", "1"),
        ([4, 5], {"op": "coarsen", "size": [2, 2, 2]}, "size", "3 values"),
        ([9000], {"op": "coarsen", "size": 8192}, "size", "8191"),
        ([99, 99], {"op": "coarsen", "size": 65, "how": "mode"}, "size", "4096"),
    ],
)
def test_a_mistake_is_named(halod, shape, step, field, words):
    error = halod.refuse({"op": "fill", "shape": shape, "value": 1}, step, STATS)
    assert error["status"] == "INVALID_ARGUMENT" and error["field"].startswith(f"steps[1].{field}")
    assert words in error["message"].replace(",", "")
