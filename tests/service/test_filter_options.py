"""`mode`, `radius`, `nan: fill` and `boundary: keep`."""

import naive
import numpy as np
import pytest
from cases import FILTERS, RANK_FILTERS, pick, random_filter, random_shape, with_holes
from harness import MEAN, STATS
from naive import DTYPES, assert_as_oracle, assert_same, assert_same_bits, near_edge, sample
from scipy import ndimage

WINDOWED = ["mean", "sum", "stddev", "mode", *RANK_FILTERS]


def check(halod, single, rng, step, cells, query):
    got = halod.filter(cells, step, split_axis=rng.integers(cells.ndim), durable="false", **query)
    assert_as_oracle(got, *naive.apply(cells, step, query.get("nodata")), query.get("nodata"))
    assert_same(got, single.filter(cells, step, durable="false", **query))
    return got


@pytest.mark.parametrize("seed", range(36))
def test_mode_with_any_window_type_and_holes(halod, single, seed):
    rng = np.random.default_rng(seed)
    shape, dtype = random_shape(rng), DTYPES[seed % len(DTYPES)]
    cells, query = with_holes(rng, shape, dtype, pick(rng, [0, 0.03, 0.6]))
    if dtype != "bool":
        cells = np.where(cells == 127, cells, cells // pick(rng, [1, 25]) - (2 if dtype[0] in "if" else 0))
    assert check(halod, single, rng, random_filter(rng, len(shape), "mode"), cells, query).dtype == dtype


@pytest.mark.parametrize("size", [3, 5, 7, [1, 33], [17, 16], 64], ids=str)
def test_mode_up_to_its_largest_window(halod, single, size):
    cells = sample((5, 131), "u2") // 9
    check(halod, single, np.random.default_rng(0), {"op": "mode", "size": size}, cells, {})


def test_mode_takes_the_least_of_a_tie(halod):
    cells = np.array([5, 5, -3, -3, 9, 7], "i1")
    assert halod.filter(cells, {"op": "mode", "size": 4, "boundary": "wrap"}).tolist() == [5, 5, -3, -3, -3, -3]


@pytest.mark.parametrize("op", WINDOWED)
@pytest.mark.parametrize(
    "shape, radius", [((40,), 3.9), ((20, 140), 0), ((20, 140), 1.5), ((21, 33), 5), ((7, 8, 9), 2)]
)
def test_a_radius_is_a_disk_or_a_ball(halod, single, op, shape, radius):
    rng = np.random.default_rng(WINDOWED.index(op))
    step = {"op": op, "radius": radius} | ({"percentile": 30} if op == "percentile" else {})
    check(halod, single, rng, step, *with_holes(rng, shape, pick(rng, ["f4", "i2"]), 0.01))


def test_a_disk_lies_along_the_filtered_axes(halod):
    cells, disk = sample((12, 2, 15), "u1"), np.hypot(*np.mgrid[-2:3, -2:3]) <= 2
    want = ndimage.maximum_filter(cells, footprint=disk[:, None])
    assert_same(halod.filter(cells, {"op": "maximum", "radius": 2}, dims="y,band,x"), want)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("op", [*FILTERS, "mode"])
def test_keep_and_fill_with_any_filter(halod, single, op, seed):
    rng = np.random.default_rng([len(op), ord(op[-1]), seed])
    shape = pick(rng, [(300,), (41, 150), (41, 150), (13, 14, 15)])
    cells, query = with_holes(rng, shape, pick(rng, [*DTYPES[:9], *["f4", "f8"] * 4]), pick(rng, [0.03, 0.5]))
    step = random_filter(rng, len(shape), op)
    if seed < 3:
        step["boundary"] = ["keep", *(pick(rng, ["keep", "keep", "wrap", "constant"]) for _ in step["axes"][1:])]
    signed = op in ("laplace", "sobel") or np.any(step.get("order", 0)) or np.min(step.get("weights", 0)) < 0
    check(halod, single, rng, step | ({"nan": "fill"} if seed > 1 and not signed else {}), cells, query)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(
    "step, reach",
    [
        (MEAN | {"size": 41}, 20),
        (MEAN | {"size": 301}, 150),
        ({"op": "gaussian", "sigma": 35}, 140),
        ({"op": "minimum", "size": 301}, 150),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_keep_and_fill_with_windows_that_run_axis_by_axis(halod, step, reach, dtype):
    cells, query = with_holes(np.random.default_rng(0), (330, 350), dtype)
    name = halod.upload(cells, durable="false", **query)
    skipped = halod.make(step | {"nan": "skip"}, input=name)
    own, holes = halod.make({"op": "cast", "dtype": skipped.dtype.name}, input=name), ~(cells < 127)
    edge = near_edge(cells.shape, 0, reach, reach) | near_edge(cells.shape, 1, reach, reach)
    for fields, changed in [
        ({"nan": "skip", "boundary": "keep"}, ~edge),
        ({"nan": "preserve", "boundary": "keep"}, ~edge & ~holes),
        ({"nan": "fill"}, holes),
        ({"nan": "fill", "boundary": "keep"}, holes & ~edge),
    ]:
        assert_same(halod.make(step | fields, input=name), np.where(changed, skipped, own))


@pytest.mark.parametrize("op", ["mean", "median"])
def test_with_repeat_a_hole_closes_from_its_edges_and_no_other_bit_moves(halod, op):
    cells = sample((40, 150), "f4")
    cells[0, :3] = -0.0, np.inf, 1e-45
    cells[5:30, 100:125] = np.nan
    holes, want = np.isnan(cells), cells
    for _ in range(12):
        want = halod.filter(want, {"op": op, "nan": "fill"}, durable="false")
    assert np.argwhere(np.isnan(want)).tolist() == [[17, 112]]
    assert_same(halod.filter(cells, {"op": op, "nan": "fill", "repeat": 12}), want)
    assert_same_bits(want[~holes], cells[~holes])


@pytest.mark.parametrize("step", [MEAN, {"op": "laplace"}, {"op": "maximum", "size": [2, 4]}], ids=str)
def test_keep_with_repeat_gives_the_bits_of_separate_jobs(halod, step):
    want = cells = sample((50, 260))
    for _ in range(13):
        want = halod.filter(want, step | {"boundary": "keep"}, durable="false")
    assert_same(halod.filter(cells, step | {"boundary": "keep", "repeat": 13}), want)
    assert_same(want[0], cells[0])


@pytest.mark.parametrize(
    "step, field, words",
    [
        (MEAN | {"radius": 2, "size": 3}, "", "radius"),
        (MEAN | {"radius": 2, "footprint": [[1]]}, "", "radius"),
        (MEAN | {"radius": -1}, "radius", "0"),
        (MEAN | {"radius": 1e9}, "radius", ""),
        ({"op": "mode", "size": 65}, "size", "4096"),
        ({"op": "laplace", "nan": "fill"}, "nan", "negative"),
        (MEAN | {"boundary": ["keep", "rim"]}, "boundary", "keep"),
    ],
)
def test_a_mistake_is_named(halod, step, field, words):
    error = halod.refuse({"op": "fill", "shape": [9, 9], "value": 1}, step, STATS)
    assert error["status"] == "INVALID_ARGUMENT" and error["field"].startswith(f"steps[1].{field}")
    assert words in error["message"].replace(",", "")
