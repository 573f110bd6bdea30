"""The kernels of `map`, `reduce`, `coarsen` and the filters' options, on simulated devices."""

import re
from pathlib import Path

import numpy as np
import pytest
from cases import with_holes
from naive import assert_same_bits, sample
from programs import EXACT_CALLS, HEAT, ROUNDED_CALLS, SLOPE, bilateral, mapped, one_for_each_row, random_map, run_map
from real_nvrtc import compile_kernel
from simulated import Simulated, needs_simulator

pytestmark = needs_simulator


@pytest.fixture(scope="module")
def gpus(tmp_path_factory):
    home = tmp_path_factory.mktemp("gpus")
    (home / "compiles").touch()
    with Simulated(home, 2, f"--kernel-cache={home}/cache", compiles=home / "compiles") as server:
        yield server


def sources(gpus):
    return [Path(path).read_text() for path in (gpus.home / "compiles").read_text().split()]


@pytest.mark.parametrize("seed, shape", list(enumerate([(37, 383), (6, 19), (3, 21, 255), (1279,), (90, 131)])))
def test_a_random_program_has_the_cpus_bits(gpus, single, seed, shape):
    rng = np.random.default_rng([3, seed])
    x, _ = with_holes(rng, shape, ["f4", "f8"][seed % 2], 0.01)
    others = {"g": sample(shape, "u1"), "m": sample(shape[-1], "f4")} if seed % 2 == 0 else {}
    step = random_map(rng, len(shape), list(others), rounded=True)
    got = run_map(gpus, step, x, {"g": 50}, {"x": rng.integers(len(shape))}, **others)
    assert_same_bits(got, run_map(single, step, x, {"g": 50}, **others))


@pytest.mark.parametrize(
    "shape, steps",
    [
        ((70, 263), [mapped(HEAT + " + index(0) - index(1)", params={"k": 0.2}, boundary=["keep", "wrap"], repeat=11)]),
        ((40, 263), [{"op": "gaussian", "sigma": 1}, mapped(SLOPE, boundary="rim"), {"op": "median"}]),
        ((20, 140), [mapped(bilateral(2))]),
        ((30, 40), [mapped("x[127, -127] - x[-128, 128]", boundary="mirror")]),
        ((600, 70), [{"op": "reduce", "how": "stddev", "axes": [0]}]),
        ((3, 8300), [{"op": "reduce", "how": "mean", "axes": [1]}]),
        ((5, 30, 9), [{"op": "reduce", "how": "max", "axes": [0, 2]}]),
        ((31, 263), [{"op": "coarsen", "how": "sum", "size": 2}]),
        ((31, 50), [{"op": "cast", "dtype": "uint8", "nodata": 0}, {"op": "coarsen", "how": "mode", "size": [4, 7]}]),
        ((20, 140), [mapped("x // 30"), {"op": "mode", "radius": 2, "nan": "fill"}]),
        ((40, 263), [{"op": "mean", "nan": "fill", "boundary": "keep", "repeat": 3}]),
    ],
    ids=["repeat", "fused", "bilateral", "direct", "columns", "rows", "both", "coarsen", "commonest", "mode", "fill"],
)
def test_each_kind_of_step_has_the_cpus_bits(gpus, single, shape, steps):
    cells, query = with_holes(np.random.default_rng(1), shape, "f4", 0.002)
    assert_same_bits(gpus.filter(cells, *steps, **query), single.filter(cells, *steps, **query))


def test_other_params_names_and_comments_need_no_other_kernel(gpus, single):
    x, counts = sample((30, 140)), [len(sources(gpus))]
    for n, k in enumerate([0.3, 0, 1, 2, -0.5, "Infinity"]):
        code = f"secret{n} = exp(-k / 4)  # secret\nsum(x[0, i] * (secret{n} + i) for i in range(9)) * k + x ** k"
        step = mapped(code, params={"k": k})
        assert_same_bits(gpus.filter(x, step), single.filter(x, step))
        counts.append(len(sources(gpus)))
    assert counts[0] < counts[1] == counts[-1]
    assert not any("secret" in source for source in sources(gpus))


@pytest.mark.release_only
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_real_compiler_rounds_each_operation_by_itself(gpus, dtype):
    # Huge quotients go to CUDA's fmodf, which is exact, but starts from an approximate division.
    calls = [call for call in ROUNDED_CALLS + EXACT_CALLS if dtype == "f8" or call not in ("x // y", "x % y")]
    code, known = one_for_each_row([*calls, "x * y + x"]), len(sources(gpus))
    run_map(gpus, mapped(code), sample((2, 3), dtype), y=sample(3, dtype))
    ptx, _, log = compile_kernel(max(sources(gpus)[known:], key=len), 90)
    assert "warning" not in log and "sqrt.rn" in ptx
    assert not re.findall(r"\b(?:add|sub|mul|mad)\.f(?:32|64)|\.ftz|\.approx", ptx)
