"""Traceable versions of the NumPy functions, such as sort and median, that would branch on a window's values."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def _comparators(positions: range) -> Iterator[tuple[int, int]]:
    """Batcher's sorting network: the pairs to put in order. The number of `positions` is a power of two."""

    def merging(both: range) -> Iterator[tuple[int, int]]:
        if len(both) == 2:
            yield both[0], both[1]
        else:
            yield from merging(both[::2])
            yield from merging(both[1::2])
            yield from zip(both[1:-1:2], both[2::2], strict=True)

    if half := len(positions) // 2:
        yield from _comparators(positions[:half])
        yield from _comparators(positions[half:])
        yield from merging(positions)


def _sort(a: Any, axis: int | None = -1) -> Any:
    cells = a.flatten() if axis is None else a.copy()
    rows = cells.swapaxes(0, axis or 0)
    for low, high in _comparators(range(1 << (len(rows) - 1).bit_length())):
        if high < len(rows):
            rows[low], rows[high] = np.minimum(rows[low], rows[high]), np.maximum(rows[low], rows[high])
    return cells


def _median(a: Any) -> Any:
    cells, middle = _sort(a, None), a.size // 2
    return cells[middle] if a.size % 2 else (cells[middle - 1] + cells[middle]) / 2


def _var(a: Any, axis: int | None = None, *, ddof: int = 0) -> Any:
    count = a.size if axis is None else a.shape[axis]
    return np.square(a - a.sum(axis, keepdims=True) / count).sum(axis) / (count - ddof)


def _std(a: Any, axis: int | None = None, *, ddof: int = 0) -> Any:
    return np.sqrt(_var(a, axis, ddof=ddof))


def _nansum(a: Any) -> Any:
    return np.where(np.isnan(a), 0, a).sum()


def _nanmean(a: Any) -> Any:
    return _nansum(a) / (~np.isnan(a)).sum()


def _nanvar(a: Any) -> Any:
    return _nanmean(np.square(a - _nanmean(a)))


FUNCTIONS: dict[object, Callable[..., Any]] = {
    np.sort: _sort,
    np.median: _median,
    np.var: _var,
    np.std: _std,
    np.count_nonzero: lambda a: (a != 0).sum(),
    np.nansum: _nansum,
    np.nanmean: _nanmean,
    np.nanvar: _nanvar,
    np.nanstd: lambda a: np.sqrt(_nanvar(a)),
    np.nanmin: lambda a: np.fmin.reduce(a, None),
    np.nanmax: lambda a: np.fmax.reduce(a, None),
}
