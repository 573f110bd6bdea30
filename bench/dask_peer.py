"""The main job as Dask's users write it: map_overlap with a Numba kernel, on a persisted array."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import dask
import dask.array as da
import numba
import numpy as np
from dask.distributed import Client, wait
from harness import CORES, Contender, Race, timed
from numpy.typing import NDArray


@numba.njit(nogil=True, fastmath=True)
def mean3x3(cells: NDArray[np.float64]) -> NDArray[np.float64]:
    rows, columns = cells.shape
    means = np.empty_like(cells)
    means[0, :] = means[-1, :] = means[:, 0] = means[:, -1] = 0
    for i in range(rows - 2):
        above, level, below, out = cells[i], cells[i + 1], cells[i + 2], means[i + 1]
        for j in range(columns - 2):
            top = above[j] + above[j + 1] + above[j + 2]
            middle = level[j] + level[j + 1] + level[j + 2]
            out[j + 1] = (top + middle + below[j] + below[j + 1] + below[j + 2]) / 9
    return means


def smoothed(cells: da.Array) -> da.Array:
    result: da.Array = cells.map_overlap(mean3x3, depth=1, boundary="none", dtype=cells.dtype)
    return result


@contextmanager
def scheduler(name: str) -> Iterator[Callable[[da.Array], da.Array]]:
    """Gives a function that persists an array and waits for it."""
    if name == "threads":
        with dask.config.set(scheduler="threads", num_workers=CORES):
            yield lambda array: array.persist()
        return

    def persist(array: da.Array) -> da.Array:
        persisted: da.Array = array.persist()
        wait(persisted)
        return persisted

    workers = CORES if name == "distributed processes" else 1
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0, "silence_logs": 50}
    with Client(n_workers=workers, threads_per_worker=CORES // workers, **options):
        yield persist


def contender(persist: Callable[[da.Array], da.Array], side: int, chunks: tuple[int, int]) -> Contender:
    cells = persist(da.random.default_rng(1).random((side, side), chunks=chunks))
    return lambda: timed(lambda: persist(smoothed(cells)))


def best_setting(side: int) -> tuple[str, tuple[int, int]]:
    """The scheduler and the chunks with which Dask is fastest on a square array."""
    shapes = [(side // n, side // n) for n in (4, 8, 16, 32)] + [(side // n, side) for n in (8, 64, 256)]
    seconds = {}
    for name in ("threads", "distributed threads", "distributed processes"):
        with scheduler(name) as persist:
            for chunks in shapes:
                seconds[name, chunks] = Race({"dask": contender(persist, side, chunks)}, 3).seconds("dask")
    return min(seconds, key=lambda setting: seconds[setting])
