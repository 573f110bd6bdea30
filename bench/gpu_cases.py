"""The jobs that bench/gpu.py times, and the same work as users of CuPy, cuCIM and JAX write it."""

import importlib
import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from harness import Contender, Json, timed
from map_cases import BILATERAL, HEAT, MEAN, SLOPE, MapCase

MAIN: Json = {"op": "mean", "size": 3, "boundary": "rim"}
NINTHS = np.full((3, 3), 1 / 9)
WEIGHTS = np.random.default_rng(5).uniform(0.1, 1, (5, 5))
BELL = np.exp(-(np.arange(-8, 9) ** 2) / 8)
BELL /= BELL.sum()


@dataclass(frozen=True)
class Case:
    name: str
    dtype: str
    steps: list[Json]
    most_copies: float
    ndimage: Callable[[Any, Any], Any]  # Takes the module and the array.
    stencils: list[np.ndarray]  # For JAX, one after another.


def correlate(module: Any, x: Any, weights: np.ndarray, times: int = 1) -> Any:
    on_device = importlib.import_module("cupy").asarray(weights, x.dtype)
    for _ in range(times):
        x = module.correlate(x, on_device)
    return x


GAUSSIAN: Json = {"op": "gaussian", "sigma": 2}
UNSHARP: list[Json] = [
    GAUSSIAN,
    {"op": "multiply", "value": -0.5},
    {"op": "add", "array": "x"},
    {"op": "multiply", "value": 2},
]
CASES = [
    Case("3 x 3 mean", "float64", [MAIN], 1.15, partial(correlate, weights=NINTHS), [NINTHS]),
    Case(
        "3 x 3 mean, ten times",
        "float64",
        [{"op": "mean", "repeat": 10}],
        1.8,
        partial(correlate, weights=NINTHS, times=10),
        [NINTHS] * 10,
    ),
    Case("3 x 3 mean", "float32", [{"op": "mean"}], 1.25, lambda module, x: module.uniform_filter(x, 3), [NINTHS]),
    Case(
        "5 x 5 weights",
        "float32",
        [{"op": "correlate", "weights": WEIGHTS.tolist()}],
        1.3,
        partial(correlate, weights=WEIGHTS),
        [WEIGHTS],
    ),
    Case(
        "Gaussian, sigma 2",
        "float32",
        [GAUSSIAN],
        1.6,
        lambda module, x: module.gaussian_filter(x, 2),
        [BELL[:, None], BELL[None, :]],
    ),
    Case("unsharp mask", "float32", UNSHARP, 1.9, lambda module, x: 2 * x - module.gaussian_filter(x, 2), []),
]


def installed(name: str) -> ModuleType | None:
    with suppress(ImportError):
        return importlib.import_module(name)
    return None


def jax_stencil(jax: Any, weights: np.ndarray) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        rows, columns = x.shape
        wide = jax.numpy.pad(x, [(length // 2,) * 2 for length in weights.shape])
        return sum(float(weight) * wide[i : i + rows, j : j + columns] for (i, j), weight in np.ndenumerate(weights))

    compiled: Callable[[Any], Any] = jax.jit(apply)
    return compiled


def peers_side(dtype: str, side: int) -> int:
    return min(side, math.isqrt(2**31 // np.dtype(dtype).itemsize) // 1000 * 1000)


def peers_of(case: Case, side: int) -> dict[str, Contender]:
    """Those that are installed. CuPy slows down from 2 GiB, so they get a smaller array, and their time is scaled."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if not (cupy := installed("cupy")):
        return {}
    cupy.get_default_memory_pool().free_all_blocks()
    own_side = peers_side(case.dtype, side)
    x = cupy.random.random((own_side, own_side), case.dtype)
    modules = {"CuPy": installed("cupyx.scipy.ndimage"), "cuCIM": installed("cucim.skimage._vendored.ndimage")}
    work: dict[str, Callable[[], object]] = {
        name: partial(case.ndimage, module, x) for name, module in modules.items() if module
    }
    if case.stencils and (jax := installed("jax")):
        jax.config.update("jax_enable_x64", True)
        stencils, start = [jax_stencil(jax, weights) for weights in case.stencils], jax.dlpack.from_dlpack(x)

        def in_jax() -> None:
            y = start
            for stencil in stencils:
                y = stencil(y)
            y.block_until_ready()

        work["JAX"] = in_jax

    def scaled(once: Callable[[], object]) -> float:
        return timed(lambda: (once(), cupy.cuda.Device().synchronize())) * (side / own_side) ** 2

    return {name: partial(scaled, once) for name, once in work.items()}


MOST_MAP_COPIES = {MEAN.name: 1.2, SLOPE.name: 1.8, HEAT.name: 25, BILATERAL.name: 10}


def jax_map(jax: Any, case: MapCase) -> Callable[[Any], Any]:
    """One compiled function of shifted slices, which XLA fuses. Zeros are the padding that costs it least."""
    jnp, reach = jax.numpy, case.reach

    def once(_: object, x: Any) -> Any:
        wide, span = jnp.pad(x, reach), range(-reach, reach + 1)
        near = {(i, j): wide[reach + i :, reach + j :][: x.shape[0], : x.shape[1]] for i in span for j in span}
        if case is MEAN:
            return sum(cells * (1 / 9) for cells in near.values())
        if case is SLOPE:
            return jnp.arctan(jnp.hypot((near[0, 1] - near[0, -1]) / 60, (near[1, 0] - near[-1, 0]) / 60))
        if case is HEAT:
            return x + 0.2 * (near[-1, 0] + near[1, 0] + near[0, -1] + near[0, 1] - 4 * x)
        weights = {(i, j): jnp.exp(-(i * i + j * j) / 8 - (cells - x) ** 2 * 50) for (i, j), cells in near.items()}
        return sum(weights[offset] * cells for offset, cells in near.items()) / sum(weights.values())

    compiled: Callable[[Any], Any] = jax.jit(
        partial(jax.lax.fori_loop, 0, case.repeat, once) if case.repeat > 1 else partial(once, 0)
    )
    return compiled


def map_peers_of(case: MapCase, side: int) -> dict[str, Contender]:
    """JAX, if it has a GPU. As in `peers_of`, it gets a smaller array."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if not (jax := installed("jax")) or jax.default_backend() != "gpu":
        return {}
    jax.config.update("jax_enable_x64", True)
    own_side = peers_side(case.dtype, side)
    x, work = jax.random.uniform(jax.random.key(0), (own_side, own_side), case.dtype), jax_map(jax, case)
    return {"JAX": lambda: timed(lambda: work(x).block_until_ready()) * (side / own_side) ** 2}
