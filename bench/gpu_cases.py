"""The jobs that bench/gpu.py times, and the same work as users of CuPy, cuCIM and JAX write it."""

import importlib
import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from harness import Contender, Json, timed
from map_cases import BILATERAL, HEAT, MEAN, SLOPE, MapCase

FULL_SIDE = 40_000
VOLUME, PHOTO = (1000, 1200, 1200), (20_000, 20_000, 3)
MAIN: Json = {"op": "mean", "size": 3, "boundary": "rim"}
NINTHS = np.full((3, 3), 1 / 9)
WEIGHTS = np.random.default_rng(5).uniform(0.1, 1, (5, 5))
MANY_WEIGHTS = np.random.default_rng(15).uniform(0.1, 1, (15, 15))
BELL = np.exp(-(np.arange(-8, 9) ** 2) / 8)
BELL /= BELL.sum()


@dataclass(frozen=True)
class Case:
    name: str
    dtype: str
    steps: list[Json]
    most_copies: float
    ndimage: Callable[[Any, Any], Any]  # Takes the module and the array.
    stencils: list[np.ndarray] = field(default_factory=list)  # For JAX, one after another.
    shape: tuple[int, ...] = (FULL_SIDE, FULL_SIDE)
    moved_bytes: int = 0  # For each cell, if not twice its size.
    is_portable: bool = False  # `ndimage` uses no module, so JAX can compile it too.
    peers_bytes: int = 2**31  # CuPy slows down from 2 GiB, so the peers get a smaller array, and their time is scaled.

    @property
    def title(self) -> str:
        return f"{self.name}, {self.dtype}"

    def shape_at(self, side: int) -> list[int]:
        """With the cells in proportion to the square of `side`. Channels stay."""
        scale = (side / FULL_SIDE) ** (2 / sum(length > 4 for length in self.shape))
        return [max(round(length * scale), 4) if length > 4 else length for length in self.shape]

    def bytes_at(self, side: int) -> int:
        return math.prod(self.shape_at(side)) * (self.moved_bytes or 2 * np.dtype(self.dtype).itemsize)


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
    Case("unsharp mask", "float32", UNSHARP, 1.9, lambda module, x: 2 * x - module.gaussian_filter(x, 2)),
]


def gaussian_over_holes(module: Any, x: Any) -> Any:
    there = x == x
    return module.gaussian_filter(importlib.import_module("cupy").nan_to_num(x), 2) / module.gaussian_filter(
        there.astype(x.dtype), 2
    )


def local_stddev(module: Any, x: Any) -> Any:
    return (module.uniform_filter(x * x, 5) - module.uniform_filter(x, 5) ** 2) ** 0.5


def sized(name: str, dtype: str, op: str, size: int, most_copies: float, **more: Any) -> Case:
    function = {"mean": "uniform"}.get(op, op) + "_filter"
    return Case(
        name,
        dtype,
        [{"op": op, "size": size}],
        most_copies,
        lambda module, x: getattr(module, function)(x, size),
        **more,
    )


MORE_CASES = [
    Case(
        "`stats`",
        "float64",
        [{"op": "stats"}],
        1.5,
        lambda _, x: (x.sum(), (x * x).sum(), x.min(), x.max()),
        moved_bytes=8,
        is_portable=True,
    ),
    Case(
        "`x + x.T`",
        "float64",
        [{"op": "transpose"}, {"op": "add", "array": "x"}],
        1.2,
        lambda _, x: x + x.T,
        moved_bytes=24,
        is_portable=True,
    ),
    sized("box 15", "float32", "mean", 15, 1.7),
    sized("box 101", "float32", "mean", 101, 3.5),
    Case(
        "Gaussian, sigma 8", "float32", [GAUSSIAN | {"sigma": 8}], 3.2, lambda module, x: module.gaussian_filter(x, 8)
    ),
    Case(  # Its 802 multiplications for each cell take 13 copies.
        "Gaussian, sigma 50", "float32", [GAUSSIAN | {"sigma": 50}], 26, lambda module, x: module.gaussian_filter(x, 50)
    ),
    Case("Gaussian, sigma 2, `skip`", "float32", [GAUSSIAN | {"nan": "skip"}], 3.2, gaussian_over_holes),
    Case(
        "15 x 15 weights",
        "float32",
        [{"op": "correlate", "weights": MANY_WEIGHTS.tolist()}],
        5.5,
        partial(correlate, weights=MANY_WEIGHTS),
    ),
    Case("Sobel", "float32", [{"op": "sobel"}], 1.25, lambda module, x: module.sobel(x)),
    Case("`stddev` 5", "float32", [{"op": "stddev", "size": 5}], 6, local_stddev),
    sized("minimum 15", "float32", "minimum", 15, 1.8),
    sized("median 3", "float32", "median", 3, 1.3),
    sized("median 5", "float32", "median", 5, 4),
    sized("median 9", "uint16", "median", 9, 40, shape=(20_000, 20_000), peers_bytes=2**26),
    sized("median 31", "uint8", "median", 31, 1000, shape=(8000, 8000), peers_bytes=2**21),
    Case(
        "Gaussian, sigma 2, RGB",
        "uint8",
        [GAUSSIAN | {"axes": [0, 1], "dtype": "uint8"}],
        9,
        lambda module, x: module.gaussian_filter(x, (2, 2, 0)),
        shape=PHOTO,
        peers_bytes=2**29,
    ),
    Case(
        "Gaussian, sigma 2, volume",
        "uint16",
        [GAUSSIAN],
        3.8,
        lambda module, x: module.gaussian_filter(x, 2, output="f4"),
        shape=VOLUME,
        moved_bytes=6,
        peers_bytes=2**30,
    ),
    sized("median 3, volume", "uint16", "median", 3, 10, shape=VOLUME, peers_bytes=2**29),
    sized("mean 3, volume", "float32", "mean", 3, 1.5, shape=VOLUME, stencils=[np.full((3, 3, 3), 1 / 27)]),
]


def installed(name: str) -> ModuleType | None:
    with suppress(ImportError):
        return importlib.import_module(name)
    return None


def jax_stencil(jax: Any, weights: np.ndarray) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        wide = jax.numpy.pad(x, [(length // 2,) * 2 for length in weights.shape])
        return sum(
            float(weight) * jax.lax.slice(wide, at, np.add(at, x.shape)) for at, weight in np.ndenumerate(weights)
        )

    compiled: Callable[[Any], Any] = jax.jit(apply)
    return compiled


def peers_side(dtype: str, side: int) -> int:
    return min(side, math.isqrt(2**31 // np.dtype(dtype).itemsize) // 1000 * 1000)


def peers_of(case: Case, side: int) -> dict[str, Contender]:
    """Those that are installed."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if not (cupy := installed("cupy")):
        return {}
    cupy.get_default_memory_pool().free_all_blocks()
    full_bytes = math.prod(case.shape) * np.dtype(case.dtype).itemsize
    own_side = int(FULL_SIDE * math.sqrt(case.peers_bytes / full_bytes)) // 1000 * 1000
    x = cupy.random.random(case.shape_at(min(side, own_side)), "f8" if case.dtype == "float64" else "f4")
    x = x if x.dtype == case.dtype else (x * np.iinfo(case.dtype).max).astype(case.dtype)
    modules = {"CuPy": installed("cupyx.scipy.ndimage"), "cuCIM": installed("cucim.skimage._vendored.ndimage")}
    work: dict[str, Callable[[], object]] = {
        name: partial(case.ndimage, module, x) for name, module in modules.items() if module
    }
    if (case.stencils or case.is_portable) and (jax := installed("jax")):
        jax.config.update("jax_enable_x64", True)
        stencils, start = [jax_stencil(jax, weights) for weights in case.stencils], jax.dlpack.from_dlpack(x)

        if case.is_portable:
            stencils = [jax.jit(partial(case.ndimage, None))]

        def in_jax() -> None:
            y = start
            for stencil in stencils:
                y = stencil(y)
            jax.block_until_ready(y)

        work["JAX"] = in_jax

    def scaled(once: Callable[[], object]) -> float:
        return timed(lambda: (once(), cupy.cuda.Device().synchronize())) * math.prod(case.shape_at(side)) / int(x.size)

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
