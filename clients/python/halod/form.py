"""Works out what a step does to an array's shape, type and axis names, so that a lazy array knows them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any, SupportsIndex

import numpy as np

from .errors import InvalidArgument
from .wire import Json

Axis = int | str
Term = SupportsIndex | slice | EllipsisType
Region = tuple[int | slice | EllipsisType, ...]

_PICK_A_CELL = ("median", "minimum", "maximum", "percentile", "mode", "min", "max", "slice", "transpose")


def linear_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which a linear filter, or arithmetic, gives its result."""
    return dtype if dtype.kind == "f" else np.dtype(np.float32 if dtype.itemsize <= 2 else np.float64)


def keeps_type(step: Json) -> bool:
    """Whether each cell of the result is one of the input's."""
    return "dtype" not in step and step.get("how", step["op"]) in _PICK_A_CELL


def as_region(key: Term | tuple[Term, ...]) -> Region:
    def term(item: Any) -> int | slice | EllipsisType:
        if item is Ellipsis:
            return ...
        try:
            if isinstance(item, slice):
                return slice(*(None if n is None else operator.index(n) for n in (item.start, item.stop, item.step)))
            if not isinstance(item, bool | np.bool_):
                return operator.index(item)
        except TypeError:
            pass
        raise IndexError(
            f"{item!r:.60} is not an integer, a slice of integers or ...; compute() first for other indices"
        )

    return tuple(map(term, key if isinstance(key, tuple) else (key,)))


def region_text(region: Region) -> str:
    def term(item: int | slice | EllipsisType) -> str:
        if isinstance(item, slice):
            return ":".join("" if n is None else str(n) for n in (item.start, item.stop, item.step)).removesuffix(":")
        return "..." if item is Ellipsis else str(item)

    return ",".join(map(term, region)) or "..."


@dataclass(frozen=True)
class Form:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    dims: tuple[str, ...] | None = None
    has_marker: bool = False  # Without a nodata marker, only floats can have holes.

    @staticmethod
    def of(document: Json) -> "Form":
        dims = document.get("dims")
        has_marker = document.get("nodata") is not None
        return Form(tuple(document["shape"]), np.dtype(document["dtype"]), tuple(dims) if dims else None, has_marker)

    def axis(self, axis: Axis) -> int:
        ndim = len(self.shape)
        if isinstance(axis, str):
            if self.dims and axis in self.dims:
                return self.dims.index(axis)
        elif -ndim <= axis < ndim:
            return operator.index(axis) % ndim
        raise InvalidArgument(f"there is no axis {axis!r}; the array has {self.dims or ndim}", "axes")

    def _axes_of(self, step: Json) -> list[int]:
        axes = step.get("axes", list(range(len(self.shape))))
        return [self.axis(axis) for axis in (axes if isinstance(axes, list) else [axes])]

    def after(self, step: Json, *operands: "Form") -> "Form | None":
        """The form after any step but a slice or a transpose, or None if only the server can tell.
        `operands` are a map's other arrays."""
        if step["op"] == "coarsen" and "axes" not in step and self.dims:
            return None  # The server picks the axes by their coordinates, too.
        if step["op"] == "coarsen" and any(isinstance(size, str) for size in np.array(step.get("size"), object).flat):
            return None  # Only the server knows the size of a cell.
        dtype = self.dtype
        if (step["op"], step.get("how")) == ("reduce", "sum") and dtype.kind != "f":
            dtype = np.dtype(np.float64)
        elif step["op"] != "cast" and not keeps_type(step):
            dtype = np.result_type(*(linear_type(form.dtype) for form in (self, *operands)))
        dims = next((form.dims for form in (self, *operands) if form.dims and form.shape == self.shape), None)
        has_marker = step.get("nodata") is not None or any(form.has_marker for form in (self, *operands))
        form = Form(self.shape, np.dtype(step.get("dtype", dtype)), dims, has_marker)
        if step["op"] == "reduce":
            return form._reduced(step)
        return form._coarsened(step) if step["op"] == "coarsen" else form

    def _reduced(self, step: Json) -> "Form":
        gone = self._axes_of(step)
        kept = [axis for axis in range(len(self.shape)) if axis not in gone]
        if not kept:
            raise InvalidArgument("no axis would be left; stats() reduces the whole array", "axes")
        return self._along(kept, tuple(self.shape[axis] for axis in kept))

    def _coarsened(self, step: Json) -> "Form":
        axes, size = self._axes_of(step), step.get("size")
        sizes: list[Any] = size if isinstance(size, list) else [size] * len(axes)
        if len(sizes) != len(axes) or not all(isinstance(count, int) and count > 0 for count in sizes):
            raise InvalidArgument(
                f"it is {size}; give a whole number above zero, or one for each of {len(axes)} axes", "size"
            )
        blocks = dict(zip(axes, sizes, strict=True))
        return replace(self, shape=tuple(-(-extent // blocks.get(axis, 1)) for axis, extent in enumerate(self.shape)))

    def transposed(self, axes: Sequence[Axis]) -> "Form":
        order = [self.axis(axis) for axis in axes] or range(len(self.shape))[::-1]
        if sorted(order) != list(range(len(self.shape))):
            raise InvalidArgument(f"it is {axes}; list each of the array's {len(self.shape)} axes once", "axes")
        return self._along(order, tuple(self.shape[axis] for axis in order))

    def sliced(self, region: Region) -> "Form":
        shape = np.broadcast_to(np.False_, self.shape)[region].shape
        at = region.index(...) if ... in region else len(region)
        terms = [*region[:at], *[...] * (len(self.shape) - len(region) + (... in region)), *region[at + 1 :]]
        return self._along([axis for axis, term in enumerate(terms) if not isinstance(term, int)], shape)

    def _along(self, axes: Sequence[int], shape: tuple[int, ...]) -> "Form":
        return replace(self, shape=shape, dims=self.dims and tuple(self.dims[axis] for axis in axes))
