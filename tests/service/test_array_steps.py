"""Arithmetic, casts, slices, transpositions, and how nodata passes through them."""

import math

import numpy as np
import pytest
from cases import pick, random_shape, random_slice
from harness import MEAN, STATS, fresh_name
from naive import DTYPES, assert_near, assert_same, linear_type, sample
from scipy import ndimage

OPERATIONS = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}


def made(halod, *steps, **fields):
    name = fresh_name()
    halod.run(*steps, output=name, **fields)
    return halod.download(name), halod.get(f"/v1/arrays/{name}")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(60))
def test_arithmetic_of_any_two_types_and_cuts(halod, seed):
    rng = np.random.default_rng(seed)
    shape, op = random_shape(rng), pick(rng, list(OPERATIONS))
    a, b = sample(shape, pick(rng, DTYPES), seed), sample(shape, pick(rng, DTYPES), seed + 100)
    names = [halod.upload(cells, split_axis=rng.integers(len(shape))) for cells in (a, b)]
    for field, other, result in [
        ({"array": names[1]}, b, np.promote_types(linear_type(a.dtype), linear_type(b.dtype))),
        ({"value": 0.1}, np.array(0.1), linear_type(a.dtype)),
    ]:
        working = np.promote_types(result, "f4")
        want = OPERATIONS[op](a.astype(working), other.astype(working)).astype(result)
        assert_same(halod.make({"op": op, **field}, input=names[0], split_axis=int(rng.integers(len(shape)))), want)


@pytest.mark.parametrize("seed", range(80))
def test_any_slice_and_transposition_before_a_filter(halod, seed):
    rng = np.random.default_rng(seed)
    cells = sample([*random_shape(rng)[1:], 40], pick(rng, DTYPES), seed)
    slices, texts = zip(
        *(random_slice(rng, length) for length in cells.shape[:-1]), (slice(None, None, -3), "::-3"), strict=True
    )
    order = rng.permutation(cells.ndim).tolist()
    name = halod.upload(cells, split_axis=rng.integers(cells.ndim))
    assert_same(halod.make({"op": "slice", "region": ",".join(texts)}, input=name), cells[slices])
    assert_same(halod.make({"op": "transpose", "axes": order}, input=name, split_axis=-1), cells.transpose(order))
    step = {"op": "maximum", "size": 2, "boundary": pick(rng, ["wrap", "mirror"])}
    got = halod.make({"op": "slice", "region": ",".join(texts)}, {"op": "transpose"}, step, input=name)
    assert_same(got, halod.filter(np.ascontiguousarray(cells[slices].T), step))


@pytest.mark.parametrize("dtype", [*(pytest.param(d, marks=pytest.mark.large) for d in ("u1", "f2", "f4")), "f8"])
def test_a_plus_its_transpose_across_blocks(halod, dtype):
    cells = sample((1101, 1101), dtype)
    name = halod.upload(cells)
    got = halod.make({"op": "transpose"}, {"op": "add", "array": name}, input=name)
    assert_same(got, cells.astype(linear_type(dtype)) + cells.T)
    halod.delete(name)


def test_unsharp_masking_in_one_job(halod):
    cells = sample((60, 70))
    name = halod.upload(cells)
    steps = [{"op": "gaussian", "sigma": 2}, {"op": "multiply", "value": -0.5}, {"op": "add", "array": name}, MEAN]
    want = ndimage.uniform_filter(cells - 0.5 * ndimage.gaussian_filter(cells, 2), 3)
    np.testing.assert_allclose(halod.make(*steps, input=name), want, atol=1e-12)


def test_an_operand_binds_and_fails_like_an_input(halod):
    fill, later, never = {"op": "fill", "shape": [3], "value": 2}, fresh_name(), fresh_name()
    busy = halod.occupy(priority=9)
    halod.submit(fill, output=later)
    doomed = halod.submit(fill, output=never)
    waits, fails = (halod.submit(fill, {"op": "add", "array": name}, STATS, priority=5) for name in (later, never))
    halod.cancel(doomed)
    halod.cancel(busy)
    assert (halod.ended(waits)["result"]["sum"], halod.ended(fails)["error"]["status"]) == (12, "FAILED_PRECONDITION")
    error = halod.refuse(fill, {"op": "add", "array": "absent"}, STATS)
    assert (error["status"], error["field"]) == ("NOT_FOUND", "steps[1].array")
    assert "[3]" in halod.refuse(fill | {"shape": [4]}, {"op": "add", "array": later}, STATS)["message"]


def test_names_follow_their_axes_and_sources_can_be_moved_too(halod):
    name = halod.upload(sample((2, 3, 4)), dims="t,y,x")
    _, array = made(halod, {"op": "transpose", "axes": ["x", 0, 1]}, {"op": "slice", "region": "1:,0"}, input=name)
    assert (array["dims"], array["shape"]) == (["x", "y"], [3, 3])
    source = {"op": "random", "shape": [5, 8]}
    assert_same(halod.make(source, {"op": "transpose"}), halod.make(source).T)


def saturated(value, dtype):
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return min(max(round(value) if math.isfinite(value) else value, least), most)


@pytest.mark.parametrize("target", DTYPES[:9])
@pytest.mark.parametrize(
    "cells",
    [
        np.array([-np.inf, -1e19, -129, -2.5, -0.5, 0.5, 1.5, 127.5, 65535.5, 2.0**63, 2.0**64, np.inf]),
        np.array([-(2**63), -(2**31) - 1, -1, 2**53 + 1, 2**63 - 1], "i8"),
        np.array([0, 255, 2**53 + 1, 2**63, 2**64 - 1], "u8"),
    ],
    ids=["f8", "i8", "u8"],
)
def test_a_cast_rounds_to_even_and_saturates_exactly(halod, cells, target):
    got = halod.filter(cells, {"op": "cast", "dtype": np.dtype(target).name})
    assert (got.dtype, got.tolist()) == (target, [saturated(value, target) for value in cells.tolist()])


def test_floats_mark_holes_with_nan_and_integers_get_the_marker_back(halod):
    name = halod.upload(np.array([5, -9999, 7], "i2"), nodata=-9999)
    cells, array = made(halod, {"op": "add", "value": 1}, input=name)
    assert_same(cells, np.array([6, np.nan, 8], "f4"))
    assert (halod.get(f"/v1/arrays/{name}")["nodata"], array["nodata"]) == (-9999, "NaN")
    halod.run({"op": "export", "uri": "marked.npy"}, input=array["id"])
    halod.run({"op": "export", "uri": "plain.npy", "nodata": None}, input=array["id"])
    assert np.load(halod.files / "marked.npy").tolist() == [6, -9999, 8]
    assert_same(np.load(halod.files / "plain.npy"), cells)
    cells, array = made(halod, {"op": "cast", "dtype": "int32"}, input=array["id"])
    assert (cells.tolist(), array["nodata"]) == ([6, -9999, 8], -9999)


def test_a_valid_cell_never_becomes_the_marker(halod):
    def cast(values, dtype, nodata):
        return halod.filter(np.array(values), {"op": "cast", "dtype": dtype, "nodata": nodata}).tolist()

    assert cast([np.nan, 4.8, 5.2, 6], "int8", 5) == [5, 4, 6, 6]
    assert cast([np.nan, -3, 0.2], "uint8", 0) == [0, 1, 1]
    assert cast([np.nan, 1e30], "uint64", str(2**64 - 1)) == [2**64 - 1, 2**64 - 2]
    assert halod.filter(np.array([4, 6], "u1"), {"op": "mean", "size": 2, "dtype": "uint8"}, nodata=5).tolist() == [
        4,
        6,
    ]


def test_a_hole_with_no_marker_fails_the_job(halod):
    for name in (halod.upload(np.array([1, np.nan])), halod.upload(np.array([1, -9999], "i2"), nodata=-9999)):
        error = halod.ended(halod.submit({"op": "cast", "dtype": "uint8"}, input=name, output=fresh_name()))["error"]
        assert error["status"] == "FAILED_PRECONDITION" and "nodata" in error["message"]


@pytest.mark.parametrize("dtype, marker", [("f4", -3.4e38), ("f8", 0), ("u2", 65535), ("i8", 2**62 + 1)])
def test_stats_and_arithmetic_see_the_marker_in_the_arrays_type(halod, dtype, marker):
    cells = np.array([marker, 1, marker, 3, marker], dtype)
    np.save(halod.files / "holes.npy", cells)
    source, name = {"op": "import", "uri": "holes.npy", "nodata": marker}, fresh_name()
    result = halod.run(source, STATS, output=name)["result"]
    assert (result["missing"], result["sum"], result["max"]) == (3, 4, 3)
    got, array = made(halod, {"op": "fill", "shape": [5], "value": 1}, {"op": "multiply", "array": name})
    assert_near(got, np.array([np.nan, 1, np.nan, 3, np.nan]))
    assert array["nodata"] == "NaN"
    assert halod.run({"op": "cast", "nodata": None}, STATS, input=name)["result"]["missing"] == 0


def test_a_cast_can_declare_a_marker(halod):
    cells, array = made(halod, {"op": "cast", "nodata": 7}, input=halod.upload(np.array([1, 7], "u1")))
    assert (cells.tolist(), array["nodata"]) == ([1, 7], 7)
