"""Thin and interleaved arrays, which the CPU lays out in ways of their own, and every way to a percentile."""

import naive
import numpy as np
import pytest
from cases import pick, random_filter, with_holes
from harness import fresh_name
from naive import assert_as_oracle, assert_same, assert_same_bits, sample

pytestmark = [pytest.mark.large, pytest.mark.slow_to_simulate]

# On either side of each length at which axes are rotated or folded, or rows are joined or cut.
SHAPES = [
    (700, 1),
    (300, 3),
    (3, 300),
    (1, 700),
    (60, 20),
    (70, 35),
    (11, 90, 1),
    (1, 11, 90),
    (5, 70, 2),
    (5, 70, 3),
    (5, 70, 4),
    (5, 70, 7),
    (20, 5, 6, 3),
    (36, 5, 17),
    (13, 12, 11),
    (3, 4, 6, 5, 7),
]


def check(halod, cells, step, **query):
    assert_as_oracle(
        halod.filter(cells, step, **query), *naive.apply(cells, step, query.get("nodata")), query.get("nodata")
    )


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_each_kind_of_filter_on_each_shape(halod, shape):
    rng = np.random.default_rng(shape)
    for kin in (["mean", "sum"], ["gaussian"], ["correlate", "stddev"], ["minimum", "maximum"], ["median"]):
        cells, query = with_holes(rng, shape, pick(rng, ["u1", "i2", "f4", "f8"]), pick(rng, [0, 0.1]))
        check(halod, cells, random_filter(rng, len(shape), pick(rng, kin)), **query)


@pytest.mark.parametrize(
    "step",
    [{"op": "mean"}, {"op": "mean", "size": 17}, {"op": "gaussian", "sigma": 2, "nan": "skip"}, {"op": "stddev"}],
    ids=str,
)
def test_colours_have_the_bits_of_their_planes(halod, step):
    cells = sample((41, 300, 3), "f4")
    cells[5, 7] = np.nan
    planes = halod.filter(np.moveaxis(cells, 2, 0).copy(), step | {"axes": [1, 2]})
    assert_same_bits(halod.filter(cells, step | {"axes": [0, 1]}), np.moveaxis(planes, 0, 2))


@pytest.mark.parametrize(
    "step", [{"op": "mean"}, {"op": "sum", "size": [19, 5]}, {"op": "gaussian", "sigma": 2}], ids=str
)
@pytest.mark.parametrize("boundary", ["reflect", "wrap", "constant"])
def test_three_columns_are_summed_in_the_order_of_many(halod, step, boundary):
    thin, step = sample((900, 3), "f4"), step | {"boundary": boundary, "cval": 0.3}
    wide = naive.extend(thin, 1, 60, 60, boundary, 0.3).astype("f4")
    assert_same_bits(halod.filter(thin, step), halod.filter(wide, step)[:, 60:63])


def test_sources_indices_and_sinks_beside_a_filter_on_colours(halod):
    source = {"op": "random", "shape": [50, 200, 3], "dtype": "float32"}
    steps = [{"op": "maximum", "axes": [0, 1]}, {"op": "map", "code": "x + 7 * index(0) + 3 * index(1) + index(2)"}]
    y, x, c = np.indices(source["shape"], "f4")
    want = naive.apply(halod.make(source), steps[0])[0].astype("f4") + 7 * y + 3 * x + c
    assert_same(halod.make(source, *steps), want)
    assert halod.checksum(source, *steps) == halod.checksum(input=halod.upload(want))


WINDOWS = [
    *({"size": size} for size in (3, 5, 7, 9, 12, [2, 19], [40, 1], [1, 40], 17)),
    {"radius": 4},
    {"footprint": (np.arange(99).reshape(9, 11) % 7 < 4).astype(int).tolist()},
]


@pytest.mark.parametrize("window", WINDOWS, ids=range(len(WINDOWS)))
def test_percentiles_of_windows_of_every_size(single, window):
    rng = np.random.default_rng(WINDOWS.index(window))
    dtype = ["u1", "f4", "i2", "f8"][WINDOWS.index(window) % 4]
    cells = rng.integers(0, 120, (pick(rng, [19, 23, 37]), 75)).astype(dtype)
    check(single, cells, {"op": "median"} | window)
    check(single, cells[:3], {"op": "median", "boundary": "nearest"} | window)
    # From whole windows on the left to empty ones on the right.
    cells[rng.random(cells.shape) < np.linspace(-0.4, 1.3, 75)] = 127
    for nan in ("skip", "propagate"):
        step = {"op": "percentile", "percentile": pick(rng, [0, 10, 50, 77.7, 100]), "nan": nan}
        check(single, cells, step | window, nodata=127)


@pytest.mark.parametrize(
    "shape, size", [((4, 9, 70), 5), ((9, 2, 70), [7, 1, 7]), ((5, 6, 70), [5, 5, 1]), ((9, 70), 33), ((2, 70), 35)]
)
def test_medians_of_bytes_over_other_axes_and_wide_windows(single, shape, size):
    cells = sample(shape, "u1")
    check(single, cells, {"op": "median", "size": size})
    cells[..., :30] = 127
    check(single, cells, {"op": "median", "size": size, "nan": "skip"}, nodata=127)


@pytest.mark.parametrize("boundary", naive.BOUNDARIES)
@pytest.mark.parametrize(
    "step", [{"op": "percentile", "percentile": 100 / 3}, {"op": "mode"}, {"op": "minimum"}], ids=str
)
def test_ranks_along_an_axis_of_one_cell(halod, step, boundary):
    cells, query = with_holes(np.random.default_rng(0), (9, 1, 20), "u1")
    check(halod, cells, step | {"boundary": ["reflect", boundary, "wrap"], "cval": 9, "nan": "skip"}, **query)


@pytest.mark.parametrize(
    "shape, axis", [((1, 30, 40), 1), ((3, 1024, 2), 1), ((3, 1023, 2), 0), ((8, 1024), 0), ((1, 1, 9), 2), ((1, 1), 0)]
)
def test_an_array_is_cut_along_its_first_axis_that_is_not_thin(halod, shape, axis):
    made = fresh_name()
    halod.run({"op": "random", "shape": shape}, output=made)
    for name in (halod.upload(np.zeros(shape)), made):
        array = halod.get(f"/v1/arrays/{name}")
        assert (array["split_axis"], len(array["shards"])) == (axis, min(shape[axis], 3))


@pytest.mark.parametrize(
    "step, axis",
    [({"op": "mean"}, 0), ({"op": "slice", "region": "1:2"}, 1), ({"op": "transpose", "axes": [1, 0, 2]}, 0)],
    ids=str,
)
def test_a_result_is_cut_as_its_input_unless_the_steps_make_that_axis_thin(halod, step, axis):
    made = fresh_name()
    halod.run(step, input=halod.upload(np.zeros((3, 1024, 2)), split_axis=0), output=made)
    assert halod.get(f"/v1/arrays/{made}")["split_axis"] == axis
