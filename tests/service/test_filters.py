import os
import time

import naive
import numpy as np
import pytest
from cases import FILTERS, RANK_FILTERS, pick, random_filter, random_shape
from harness import STATS, eventually, fresh_name
from naive import DTYPES, assert_near, assert_same, assert_within_rule_2, sample
from scipy import ndimage


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("op", FILTERS)
def test_any_window_type_boundary_and_holes(halod, single, op, seed):
    rng = np.random.default_rng([FILTERS.index(op), seed])
    shape, dtype = random_shape(rng), pick(rng, [*DTYPES[:9], "f4", "f8"] + ["f4", "f8"] * 3)
    step, cells, query = random_filter(rng, len(shape), op), sample(shape, dtype, seed), {}
    holes = rng.random(shape) < pick(rng, [0, 0.03, 0.6])
    if dtype != "bool" and rng.random() < 0.4:
        cells[holes] = query["nodata"] = pick(rng, [0, 50, 127])
    elif dtype[0] == "f":
        cells[holes] = np.nan
    if (dtype[0] == "f" or query) and rng.random() < 0.3:
        step["cval"] = "NaN"
    want, scale = naive.apply(cells, step, query.get("nodata"))
    got = halod.filter(cells, step, split_axis=rng.integers(len(shape)), **query)
    if op in RANK_FILTERS:
        assert_same(got, (want if dtype[0] == "f" else np.nan_to_num(want, nan=query.get("nodata", 0))).astype(dtype))
    else:
        assert got.dtype == (dtype if dtype[0] == "f" else "f4" if cells.itemsize <= 2 else "f8")
        assert_within_rule_2(got, want, scale)
    assert_same(got, single.filter(cells, step, **query))


FOOTPRINT = [[1, 0, 0, 1], [0, 1, 1, 1]]
WEIGHTS = [[1, -2, 0.5, 3], [0, 4, 1, -1]]


@pytest.mark.parametrize("mode", naive.BOUNDARIES[:5])
@pytest.mark.parametrize(
    "step, function, options",
    [
        ({"op": "gaussian", "sigma": [2.5, 1]}, ndimage.gaussian_filter, {"sigma": (2.5, 1)}),
        ({"op": "gaussian", "sigma": 2, "order": [3, 1]}, ndimage.gaussian_filter, {"sigma": 2, "order": (3, 1)}),
        ({"op": "gaussian", "sigma": 0.1, "order": 2}, ndimage.gaussian_filter, {"sigma": 0.1, "order": 2}),
        ({"op": "correlate", "weights": WEIGHTS}, ndimage.correlate, {"weights": WEIGHTS}),
        ({"op": "convolve", "weights": WEIGHTS}, ndimage.convolve, {"weights": WEIGHTS}),
        ({"op": "sum", "footprint": FOOTPRINT}, ndimage.generic_filter, {"function": np.sum, "footprint": FOOTPRINT}),
        ({"op": "stddev", "size": [2, 5]}, ndimage.generic_filter, {"function": np.std, "size": (2, 5)}),
        ({"op": "laplace"}, ndimage.laplace, {}),
        ({"op": "sobel"}, ndimage.sobel, {}),
        ({"op": "median", "size": [6, 7]}, ndimage.median_filter, {"size": (6, 7)}),
        ({"op": "percentile", "percentile": 80}, ndimage.percentile_filter, {"percentile": 80, "size": 3}),
        ({"op": "minimum", "footprint": FOOTPRINT}, ndimage.minimum_filter, {"footprint": FOOTPRINT}),
        ({"op": "maximum", "size": [4, 70]}, ndimage.maximum_filter, {"size": (4, 70)}),
    ],
)
def test_each_filter_is_scipys(halod, step, function, options, mode):
    cells = sample((25, 90))
    want = function(cells, mode=mode, **options)
    np.testing.assert_allclose(halod.filter(cells, step | {"boundary": mode}), want, rtol=1e-13, atol=1e-12)


@pytest.mark.parametrize(
    "step, function, argument",
    [
        ({"op": "gaussian", "sigma": 1}, ndimage.gaussian_filter, 1),
        ({"op": "median"}, ndimage.median_filter, 3),
        ({"op": "maximum", "size": 9}, ndimage.maximum_filter, 9),
    ],
)
def test_arrays_of_many_blocks_and_tiles(halod, step, function, argument):
    cells = sample((260, 4200))
    assert_near(halod.filter(cells, step | {"boundary": "wrap"}), function(cells, argument, mode="wrap"))


@pytest.mark.parametrize("nan", ["skip", "preserve"])
@pytest.mark.parametrize("op, dtype", [("mean", "f4"), ("mean", "f8"), ("sum", "f4")])
def test_a_3_by_3_box_over_long_rows_with_holes(halod, op, dtype, nan):
    cells, step = sample((2, 7, 1100), dtype), {"op": op, "axes": [1, 2], "nan": nan}
    cells[np.random.default_rng(0).random(cells.shape) < 0.6] = np.nan
    assert_within_rule_2(halod.filter(cells, step), *naive.apply(cells, step))


@pytest.mark.parametrize("nan", ["propagate", "skip", "preserve"])
@pytest.mark.parametrize("boundary, cval", [("reflect", 0), ("constant", 3), ("constant", "NaN")])
@pytest.mark.parametrize("step", [{"op": "mean"}, {"op": "sum"}, {"op": "maximum"}, {"op": "gaussian", "sigma": 5}])
def test_windows_too_large_for_one_pass(halod, step, boundary, cval, nan):
    cells = sample((3, 2, 5))
    cells[1, 0, 2] = np.nan if nan != "propagate" else 1
    step = step | {"boundary": boundary, "cval": cval, "nan": nan} | ({} if "sigma" in step else {"size": [41, 38, 40]})
    once = halod.filter(cells, step)
    assert_within_rule_2(once, *naive.apply(cells, step))
    assert_same(halod.filter(cells, step | {"repeat": 3}), halod.filter(halod.filter(once, step), step))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [3, 5, 9])
def test_rank_filters_order_any_bits_exactly(halod, dtype, size):
    cells = np.random.default_rng(size).integers(0, 2 if dtype == "bool" else 256, (6, 560), "u1").view(dtype)
    if dtype[0] == "f":
        cells[np.isnan(cells)] = np.inf
    elif dtype != "bool":
        cells[2, ::3], cells[3, ::2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(cells, size // 2, "symmetric"), (size, size))
    ordered = np.sort(windows.reshape(*cells.shape, -1), -1)
    for op, rank in [("minimum", 0), ("median", size * size // 2), ("maximum", -1)]:
        assert_same(halod.filter(cells, {"op": op, "size": size}), ordered[..., rank])


def test_minus_zero_sorts_below_zero(halod):
    cells = np.array([0.0, -0.0, 0.0])
    assert np.signbit(halod.filter(cells, {"op": "minimum"})).all()
    assert not np.signbit(halod.filter(cells, {"op": "maximum"})).any()


def test_a_cval_that_integers_cannot_hold_still_takes_its_place(halod):
    cells, constant = np.array([9, 1, 200], "u1"), {"boundary": "constant"}
    assert halod.filter(cells, {"op": "minimum", "cval": -2.5, "dtype": "float32"} | constant).tolist() == [
        -2.5,
        1,
        -2.5,
    ]
    assert halod.filter(cells, {"op": "minimum", "cval": "NaN", "nan": "skip"} | constant).tolist() == [1, 1, 1]


def test_a_zero_weight_is_outside_the_window(halod):
    cells = np.array([1, np.nan, 4, np.inf, 9])
    got = halod.filter(cells, {"op": "correlate", "weights": [-1, 0, 1]})
    assert got[[1, 3]].tolist() == [3, 5]


@pytest.mark.parametrize("dtype, offset", [("f8", 1e9), ("f8", 1e15), ("f4", 1e6)])
def test_stddev_is_accurate_under_an_offset(halod, dtype, offset):
    cells = (offset + sample((20, 30))).astype(dtype)
    assert_near(halod.filter(cells, {"op": "stddev"}), naive.apply(cells - cells.min(), {"op": "stddev"})[0], dtype)
    assert not halod.filter(np.full((9, 9), offset + 0.1, dtype), {"op": "stddev", "size": 7}).any()


def test_long_weighted_sums_stay_accurate_in_single_precision(halod):
    cells, step = sample(40, "f4"), {"op": "correlate", "weights": [0.1] * 8191}
    assert_within_rule_2(halod.filter(cells, step), *naive.apply(cells, step))


@pytest.mark.parametrize("dims, split_axis", [("s,c,h,w", "h"), ("s,c,h,w", "w"), ("s,h,w,c", "h"), ("s,h,w,c", "w")])
def test_half_precision_tensors_are_summed_in_single(halod, dims, split_axis):
    names = dims.split(",")
    cells = (sample([{"s": 2, "c": 3, "h": 13, "w": 17}[name] for name in names]) * 600).astype("f2")
    got = halod.filter(cells, {"op": "gaussian", "sigma": 1}, dims=dims, split_axis=split_axis)
    want = ndimage.gaussian_filter(cells.astype("f8"), [name in "hw" for name in names])
    assert_near(got, want, "f2", epsilons=0.51)


@pytest.mark.skipif("HALOD_SIMULATED_DEVICES" in os.environ, reason="a batch sized for a GPU takes minutes to simulate")
@pytest.mark.release_only
def test_a_costly_pass_reports_progress_and_can_be_cancelled(halod):
    source = {"op": "fill", "shape": [200_000, 20_000], "dtype": "uint8", "value": 1}
    job_id = halod.submit(source, {"op": "stddev", "size": 41}, STATS)
    eventually(lambda: halod.job(job_id)["progress"] > 0)
    time.sleep(0.1)
    halod.cancel(job_id)
    job = halod.ended(job_id)
    assert job["state"] == "cancelled" and job["progress"] < 1


def test_a_chain_of_filters_exchanges_its_halo_once(halod):
    steps = [{"op": "median"}, {"op": "gaussian", "sigma": 0.5}, {"op": "laplace"}]
    job = halod.run(*steps, input=halod.upload(sample((90, 50), "u1")), output=fresh_name())
    # Four rows of the input's own bytes, both ways across two cuts. A second pass would send floats.
    assert job["metrics"]["halo_bytes"] == 4 * 4 * 50
