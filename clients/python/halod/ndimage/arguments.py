"""Checks scipy.ndimage's arguments, and converts them to the API's."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InvalidArgument

Ints = int | Sequence[int]
Floats = float | Sequence[float]
Modes = str | Sequence[str]


class BadArgument(InvalidArgument, RuntimeError):
    """SciPy raises a RuntimeError for some bad values, and a ValueError for others. This is both."""


class BadType(BadArgument, TypeError):
    pass


class BadAxis(BadArgument, getattr(np, "exceptions", np).AxisError):  # type: ignore[misc]
    pass


_BOUNDARIES = {
    **{name: name for name in ("reflect", "mirror", "nearest", "wrap", "constant")},
    "grid-mirror": "reflect",
    "grid-wrap": "wrap",
    "grid-constant": "constant",
}


def read_whole(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise BadType(f"it is {value}; give a whole number", name) from None


def read_axes(axes: Ints | None, ndim: int, name: str = "axes") -> list[int]:
    """SciPy knows no channels, so the default is every axis."""
    listed = range(ndim) if axes is None else [read_whole(name, axis) for axis in np.atleast_1d(axes)]
    if not all(-ndim <= axis < ndim for axis in listed) or len({axis % ndim for axis in listed}) < len(listed):
        raise BadAxis(f"it is {axes}; name each axis at most once, of the array's {ndim}", name)
    return [axis % ndim for axis in listed]


def for_each(name: str, value: Any, axes: list[int]) -> list[Any]:
    values = np.asarray(value, object)
    if values.ndim and values.shape != (len(axes),):
        raise BadArgument(f"it is {value}; give one value, or one for each of {len(axes)} axes", name)
    return list(np.broadcast_to(values, len(axes)))


def read_modes(mode: Modes, axes: list[int]) -> list[str]:
    modes = for_each("mode", mode, axes)
    for name in modes:
        if name not in _BOUNDARIES:
            raise BadArgument(f"it is {name!r}; use {', '.join(_BOUNDARIES)}", "mode")
    return [_BOUNDARIES[name] for name in modes]


def read_window(name: str, window: ArrayLike, axes: list[int]) -> NDArray[Any]:
    cells = np.asarray(window)
    if cells.dtype.kind == "c":
        raise BadType("halod has no complex numbers", name)
    if cells.ndim != len(axes) or not cells.size:
        raise BadArgument(f"its shape is {cells.shape}; it needs cells along each of {len(axes)} axes", name)
    return cells


def read_footprint(size: Ints | None, footprint: ArrayLike | None, axes: list[int]) -> NDArray[np.bool_]:
    if (size is None) == (footprint is None):
        raise BadArgument("give either size or footprint", "size")
    if footprint is None:
        sizes = [read_whole("size", count) for count in for_each("size", size, axes)]
        if not all(count > 0 for count in sizes):
            raise BadArgument(f"it is {size}; it must be a whole number above zero for each axis", "size")
        footprint = np.broadcast_to(True, sizes)
    return read_window("footprint", footprint, axes).astype(bool, copy=False)


def centred(window: NDArray[Any], origins: Sequence[int]) -> NDArray[Any]:
    """Pads a window with zeros, which count as outside it, until the origin is its centre. halod has no origins."""
    padding = []
    for size, origin in zip(window.shape, origins, strict=True):
        before = size // 2 + read_whole("origin", origin)
        after = size - 1 - before
        if min(before, after) < 0:
            raise BadAxis(f"it is {origin}, which lies outside a window of {size} cells", "origin")
        padding.append((max(after - before, 0), max(before - after, 0)) if origin else (0, 0))
    return np.pad(window, padding) if any(origins) else window


def offsets_of(footprint: NDArray[np.bool_], origins: Sequence[int]) -> list[list[int]]:
    """The offsets of the cells inside the footprint, in C order."""
    window = centred(footprint, origins)
    offsets: list[list[int]] = (np.argwhere(window) - np.array(window.shape, int) // 2).tolist()
    return offsets


def mirrored(window: NDArray[Any], origins: Sequence[int]) -> tuple[NDArray[Any], list[int]]:
    """The window and origins with which a correlation is a convolution."""
    return np.flip(window), [-origin - (size % 2 == 0) for size, origin in zip(window.shape, origins, strict=True)]
