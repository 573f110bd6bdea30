"""Cells at an address, in the host's memory or a GPU's."""

import itertools
import math
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cuda

Region = tuple[slice, ...]


def item_size(dtype: str) -> int:
    return 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def dense_strides(shape: tuple[int, ...], dtype: str) -> tuple[int, ...]:
    return tuple(item_size(dtype) * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class View:
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In bytes.
    dtype: str
    gpu: int | None
    owner: object  # Keeps the memory alive.

    @staticmethod
    def of(cells: NDArray[Any]) -> "View":
        return View(cells.ctypes.data, cells.shape, cells.strides, cells.dtype.name, None, cells)

    def __getitem__(self, region: Region) -> "View":
        offset = sum(part.start * stride for part, stride in zip(region, self.strides, strict=True))
        return replace(self, address=self.address + offset, shape=shape_of(region))

    @property
    def is_dense(self) -> bool:
        expected = dense_strides(self.shape, self.dtype)
        return all(n <= 1 or has == wants for n, has, wants in zip(self.shape, self.strides, expected, strict=True))

    def as_numpy(self) -> NDArray[Any]:
        """A NumPy array at the same addresses, which must not be read if they are a GPU's. bfloat16 becomes uint16."""
        kind = np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype).str
        interface = {"data": (self.address, False), "shape": self.shape, "strides": self.strides, "typestr": kind}
        return np.asarray(SimpleNamespace(__array_interface__=interface | {"version": 3}, owner=self.owner))


def start_copy(target: View, source: View) -> None:
    """If either view is on a GPU, the current GPU copies, and may not have finished. It is quick for long rows."""
    if target.gpu is None and source.gpu is None:
        np.copyto(target.as_numpy(), source.as_numpy())
        return
    # Each axis's extent and two strides, innermost first. Axes that follow each other in memory are merged.
    axes = [(item_size(target.dtype), 1, 1)]
    for axis in zip(target.shape[::-1], target.strides[::-1], source.strides[::-1], strict=True):
        extent, to_stride, from_stride = axes[-1]
        if axis[1:] == (extent * to_stride, extent * from_stride):
            axes[-1] = (extent * axis[0], to_stride, from_stride)
        elif axis[0] != 1:
            axes.append(axis)
    width, outer = axes[0][0], axes[1:]
    rows = max((axis for axis in outer if width <= min(axis[1:]) <= max(axis[1:]) <= cuda.LONGEST_PITCH), default=None)
    if rows:
        outer.remove(rows)
    height, to_pitch, from_pitch = rows or (1, 0, 0)
    for index in itertools.product(*(range(axis[0]) for axis in outer)):
        to_offset, from_offset = (sum(n * axis[side] for n, axis in zip(index, outer, strict=True)) for side in (1, 2))
        cuda.copy_rows(target.address + to_offset, to_pitch, source.address + from_offset, from_pitch, width, height)
