"""The stencils of map_cases.py as Numba's users write them. Their numbers are float32 where the cells are."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from map_cases import BILATERAL, HEAT, MEAN, SLOPE, MapCase
from numpy.typing import NDArray

Cells = NDArray[Any]


def mean(x: Cells) -> Any:
    return (x[-1, -1] + x[-1, 0] + x[-1, 1] + x[0, -1] + x[0, 0] + x[0, 1] + x[1, -1] + x[1, 0] + x[1, 1]) / 9


def slope(x: Cells) -> Any:
    dx, dy = (x[0, 1] - x[0, -1]) / np.float32(60), (x[1, 0] - x[-1, 0]) / np.float32(60)
    return math.atan(math.hypot(dx, dy))


def heat(x: Cells) -> Any:
    return x[0, 0] + np.float32(0.2) * (x[-1, 0] + x[1, 0] + x[0, -1] + x[0, 1] - np.float32(4) * x[0, 0])


def bilateral(x: Cells) -> Any:
    weighed = weights = np.float32(0)
    for i in range(-2, 3):
        for j in range(-2, 3):
            difference = x[i, j] - x[0, 0]
            weight = np.exp(np.float32(-(i * i + j * j) / 8) - difference * difference * np.float32(50))
            weighed += weight * x[i, j]
            weights += weight
    return weighed / weights


KERNELS = {MEAN: mean, SLOPE: slope, HEAT: heat, BILATERAL: bilateral}


def stencil_of(case: MapCase) -> Any:
    return numba.stencil(neighborhood=((-case.reach, case.reach),) * 2)(KERNELS[case])


def in_parallel(case: MapCase) -> Callable[[Cells, Cells], None]:
    """One step, into an array that exists and whose rim it leaves alone."""
    stencil = stencil_of(case)

    def apply(cells: Cells, out: Cells) -> None:
        stencil(cells, out=out)

    compiled: Callable[[Cells, Cells], None] = numba.njit(parallel=True, fastmath=True)(apply)
    return compiled


def for_a_chunk(case: MapCase) -> Callable[[Cells], Cells]:
    """One step, on the thread that Dask calls it on."""
    stencil = stencil_of(case)
    compiled: Callable[[Cells], Cells] = numba.njit(nogil=True, fastmath=True)(lambda cells: stencil(cells))
    return compiled
