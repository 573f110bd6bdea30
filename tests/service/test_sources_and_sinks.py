import math
import statistics

import numpy as np
import pytest
import scipy.stats
from harness import STATS, fresh_name
from naive import DTYPES, assert_same, sample


def test_random_and_checksum_keep_the_bits_of_every_release(halod):
    uniform = {"op": "random", "shape": [33, 47], "seed": 7}
    assert halod.make({"op": "random", "shape": [2]}).tolist() == [0xE169C58D6627E / 2**52, 0x9B00DBD8BC57A / 2**52]
    assert halod.checksum(uniform) == "cad5624ba2d26dd8"
    assert halod.checksum(uniform | {"distribution": "normal", "dtype": "float32"}) == "5755007d13415154"
    assert halod.checksum(uniform | {"dtype": "int16", "low": -5, "high": 900}) == "97d90bd96725831e"


def test_a_random_cell_depends_on_its_index_and_not_on_the_shape(halod):
    flat = halod.make({"op": "random", "shape": [1155], "seed": -3})
    assert_same(halod.make({"op": "random", "shape": [15, 7, 11], "seed": -3}, split_axis=2).ravel(), flat)


@pytest.mark.parametrize(
    "fields, law",
    [
        ({"low": -2, "high": 6}, scipy.stats.uniform(-2, 8)),
        ({"distribution": "normal", "mean": 3, "stddev": 2}, scipy.stats.norm(3, 2)),
    ],
)
def test_random_follows_its_distribution(halod, fields, law):
    cells = halod.make({"op": "random", "shape": [200_000], **fields})
    assert scipy.stats.kstest(cells, law.cdf).pvalue > 0.001
    assert abs(np.corrcoef(cells[::2], cells[1::2])[0, 1]) < 0.015


def test_uniform_never_reaches_high_in_a_narrow_type(halod):
    assert halod.make({"op": "random", "shape": [100_000], "dtype": "float16"}).max() < 1
    dice = halod.make({"op": "random", "shape": [6000], "dtype": "uint8", "low": 1, "high": 7})
    assert np.bincount(dice).tolist() == pytest.approx([0] + [1000] * 6, rel=0.15)


@pytest.mark.parametrize(
    "dtype, value", [("int64", 2**62 + 1), ("uint64", str(2**64 - 1)), ("bool", True), ("float32", "-Infinity")]
)
def test_fill_holds_its_value_exactly(halod, dtype, value):
    want = np.full((4, 3), np.dtype(dtype).type(value))
    assert_same(halod.make({"op": "fill", "shape": [4, 3], "dtype": dtype, "value": value}), want)


@pytest.mark.parametrize("dtype", DTYPES)
def test_stats_are_correctly_rounded(halod, dtype):
    cells = sample((61, 53), dtype)
    values = cells.astype("f8").ravel().tolist()
    result = halod.run(STATS, input=halod.upload(cells))["result"]
    assert (result["sum"], result["min"], result["max"]) == (math.fsum(values), min(values), max(values))
    assert result["stddev"] == pytest.approx(statistics.pstdev(values), rel=1e-15)


def test_stats_count_missing_cells_and_spell_what_json_cannot(halod):
    def stats(cells):
        return halod.run(STATS, input=halod.upload(np.array(cells)))["result"]

    assert stats([1, np.nan, 3]) == {"count": 2, "missing": 1, "sum": 4, "mean": 2, "stddev": 1, "min": 1, "max": 3}
    assert [stats([np.nan])[key] for key in ("count", "sum", "mean", "min")] == [0, 0, "NaN", "NaN"]
    assert [stats([1, np.inf])[key] for key in ("sum", "stddev", "max")] == ["Infinity", "NaN", "Infinity"]
    assert stats([2**62 + 1, 0])["max"] == 2**62 + 1


def test_checksum_tells_apart_all_but_the_payloads_of_nans(halod):
    zeros = np.zeros((4, 6))
    others = [zeros, -zeros, zeros.reshape(6, 4), zeros.astype("i8"), np.eye(4, 6), np.eye(4, 6, 1)]
    assert len({halod.checksum(input=halod.upload(cells)) for cells in others}) == len(others)
    nans = np.array([0x7FF8 << 48, 0xFFF8_0000_0000_0123], "u8").view("f8")
    assert halod.checksum(input=halod.upload(nans)) == halod.checksum(input=halod.upload(nans[::-1]))


def test_a_job_feeds_an_output_and_a_sink_at_once(halod):
    name = fresh_name()
    job = halod.run({"op": "random", "shape": [50, 60]}, {"op": "mean"}, STATS, output=name)
    assert job["result"]["sum"] == math.fsum(halod.download(name).ravel())
