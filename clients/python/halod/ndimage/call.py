"""One call of a function in halod.ndimage, as the steps of a job."""

import copy
import re
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..array import Array
from ..errors import InvalidArgument
from ..expressions.tracing import Stencil
from ..form import linear_type
from ..lending import dlpack
from ..local import default_client
from ..stored import Stored
from ..wire import HELD_TYPES, Json
from .arguments import (
    BadArgument,
    BadType,
    Floats,
    Ints,
    Modes,
    centred,
    for_each,
    mirrored,
    offsets_of,
    read_axes,
    read_footprint,
    read_modes,
    read_window,
)


class AnyArray(Protocol):
    """A halod.Array, a tensor, or an array of NumPy's, CuPy's or JAX's."""

    def __dlpack_device__(self) -> Any: ...


Cells = TypeVar("Cells", bound=AnyArray)
Output = DTypeLike | AnyArray | None

_RANK_FILTERS = ("minimum", "maximum", "median", "percentile")
_MOST_AXES = 5


def as_cells(cells: Any) -> Any:
    """Arrays on a GPU, and tensors, stay as they are, so that the result can be of their kind."""
    if not dlpack.is_foreign(cells):
        return cells if isinstance(cells, Array) else np.asarray(cells)
    stays = dlpack.is_tensor(cells) or dlpack.gpu_of(cells) is not None
    return cells if stays else dlpack.view_of(cells, "input").as_numpy()


def is_array(output: object) -> bool:
    return not isinstance(output, type) and (isinstance(output, np.ndarray) or dlpack.is_foreign(output))


def read_type(name: str, dtype: Any) -> np.dtype[Any]:
    text = dlpack.type_name(dtype)
    if text not in HELD_TYPES:
        raise BadType(f"it is {text}; halod holds bool, integers, and float16 to float64", name)
    return np.dtype(text)


class Call(Generic[Cells]):
    """What every function shares: its input, its output, its axes and their boundaries."""

    def __init__(
        self, input: Cells, output: Output, mode: Modes, cval: float, axes: Ints | None, axes_name: str = "axes"
    ) -> None:
        self.input: Any = as_cells(input)
        if not 1 <= self.input.ndim <= _MOST_AXES:
            raise BadArgument(f"it has {self.input.ndim} axes; reshape it to have 1 to {_MOST_AXES}", "input")
        if isinstance(output, Array):
            raise BadArgument("it is a halod.Array, and those never change; use the one that is returned", "output")
        self.out: Any = output if isinstance(output, np.ndarray) else as_cells(output) if is_array(output) else None
        input_type = read_type("input", self.input.dtype)
        self.dtype = (
            input_type if output is None else read_type("output", output if self.out is None else self.out.dtype)
        )
        read_type("cval", np.asarray(cval).dtype)
        self._uploaded: list[Array] = []  # Shared with this call's copies.
        if self.out is not None and self.out.shape != self.input.shape:
            raise BadArgument(f"its shape is {self.out.shape}, and the input's is {self.input.shape}", "output")
        # What passes between the steps of one filter is not rounded to the output's type.
        self.working = np.result_type(linear_type(input_type), linear_type(self.dtype), np.float32)
        self.axes = read_axes(axes, self.input.ndim, axes_name)
        self.modes, self.cval = read_modes(mode, self.axes), float(cval)

    def step(self, op: str, **fields: Any) -> Json:
        return {"op": op, "axes": self.axes, "boundary": self.modes, "cval": self.cval, **fields}

    def step_along(self, position: int, op: str, **fields: Any) -> Json:
        return self.step(op, **fields) | {"axes": [self.axes[position]], "boundary": self.modes[position]}

    def by_axis(self, name: str, value: Any) -> list[Any]:
        """Gives a value for each of `axes`. SciPy takes a list that covers every axis in the array's order."""
        is_complete = np.shape(value) == (self.input.ndim,)
        return [value[axis] for axis in self.axes] if is_complete else for_each(name, value, self.axes)

    def in_axis_order(self, origin: Ints) -> "tuple[Call[Cells], list[int]]":
        """Gives a copy with its axes sorted, and their origins. SciPy ignores the order of `axes` for a window."""
        order, call = np.argsort(self.axes), copy.copy(self)
        call.axes, call.modes, origins = (
            [values[position] for position in order]
            for values in (self.axes, self.modes, self.by_axis("origin", origin))
        )
        return call, origins

    @property
    def extends_each_axis(self) -> bool:
        """Whether it matters that SciPy pads with `cval` anew for each axis, as with weights whose sum is not one."""
        return "constant" in self.modes and self.cval != 0

    def source(self) -> Array:
        if not isinstance(self.input, Array) and not self._uploaded:
            self._uploaded.append(default_client().upload(self.input))
        return self._uploaded[0] if self._uploaded else cast(Array, self.input)

    def chain(self, array: Array, steps: Sequence[Json], dtype: np.dtype[Any]) -> Array:
        steps = [step for step in steps if step["axes"]]
        for count, step in enumerate(steps, 1):
            picks_a_cell = step["op"] in _RANK_FILTERS
            wanted = dtype if count == len(steps) else array.dtype if picks_a_cell else self.working
            array = array.apply(**step, dtype=None if picks_a_cell and wanted == array.dtype else wanted)
        return array if array.dtype == dtype else array.astype(dtype)

    def deliver(self, result: Array) -> Cells:
        result = self.chain(result, [], self.dtype)
        return cast(Cells, result if self.out is None and isinstance(self.input, Array) else self._download(result))

    def _download(self, result: Array) -> Any:
        try:
            if self.out is None and dlpack.is_foreign(self.input):
                return result._compute_like(self.input, self._delete_upload)
            if not isinstance(self.out, np.ndarray) or self.out.dtype.isnative:
                return result.compute(self.out)
            self.out[...] = result.compute()
            return self.out
        except InvalidArgument as error:
            # The caller wrote no steps, so the error should name an argument.
            argument = re.sub(r"^steps\[\d+\]\.|\[.*", "", error.field or "")
            raise BadArgument(error.message, "output" if argument == "out" else argument or None) from None

    def _delete_upload(self) -> None:
        """Called while the job runs, when deleting costs no time."""
        for array in self._uploaded:
            cast(Stored, array._chain.stored).release()

    def require_numbers(self) -> None:
        if self.dtype.kind == "b":
            raise BadType("a sum of cells does not fit bool; give a type such as numpy.float32", "output")

    def run(self, *steps: Json) -> Cells:
        if any(step["op"] not in _RANK_FILTERS for step in steps):
            self.require_numbers()
        return self.deliver(self.chain(self.source(), steps, self.dtype))

    def box(self, op: str, size: Ints, origin: Ints) -> list[Json]:
        sizes = [max(int(count), 1) for count in for_each("size", size, self.axes)]
        origins = for_each("origin", origin, self.axes)
        if not any(origins):
            return [self.step(op, size=sizes)]
        return [
            self.step_along(position, op, footprint=centred(np.ones(count, np.uint8), [shift]))
            for position, (count, shift) in enumerate(zip(sizes, origins, strict=True))
            if count > 1
        ]

    def window(self, op: str, footprint: NDArray[np.bool_], origin: Ints, **fields: Any) -> list[Json]:
        if footprint.all() and op in ("minimum", "maximum"):
            return self.box(op, footprint.shape, origin)  # As in SciPy, a box follows the order of `axes`.
        call, origins = self.in_axis_order(origin)
        if footprint.all() and op == "mean":
            return call.box(op, footprint.shape, origins)
        if footprint.all() and not any(origins):
            return [call.step(op, size=footprint.shape, **fields)]
        return [call.step(op, footprint=centred(footprint, origins), **fields)]

    def traced(self, function: Callable[..., Any], footprint: NDArray[np.bool_], origin: Ints) -> Json:
        """A map step. `function` gets the footprint's cells in C order, the cell itself, and the map's `arrays`."""
        call, origins = self.in_axis_order(origin)
        offsets = offsets_of(footprint, origins)

        def of_stencil(cell: Stencil, **arrays: Stencil) -> Any:
            return function(cell.at(offsets), cell, **arrays)

        return call.step("map", code=of_stencil)

    def dilation(self, footprint: NDArray[np.bool_], origin: Ints) -> list[Json]:
        call, origins = (self, for_each("origin", origin, self.axes)) if footprint.all() else self.in_axis_order(origin)
        return call.window("maximum", *mirrored(footprint, origins))

    def extreme(self, op: str, size: Ints | None, footprint: ArrayLike | None, origin: Ints) -> list[Json]:
        if footprint is None and size is not None:
            return self.box(op, size, origin)
        return self.window(op, read_footprint(size, footprint, self.axes), origin)

    def weighted(self, weights: ArrayLike, origin: Ints, reverse: bool) -> Json:
        window = read_window("weights", weights, self.axes).astype(np.float64)
        call, origins = self.in_axis_order(origin)
        return call.step("correlate", weights=centred(*(mirrored(window, origins) if reverse else (window, origins))))

    def gaussian_derivative(self, degree: int, sigma: Floats, truncate: float, radius: Any) -> Callable[..., Array]:
        """Gives a `derivative` for generic_laplace and generic_gradient_magnitude."""
        ascending = sorted(self.axes)  # The order changes the result at a constant edge.
        sigmas, radii = (
            [self.by_axis(name, value)[self.axes.index(axis)] for axis in ascending]
            for name, value in (("sigma", sigma), ("radius", radius))
        )

        def derivative(source: Array, axis: int, dtype: np.dtype[Any], mode: str, cval: float) -> Array:
            call = Call(source, dtype, mode, cval, ascending)
            return call.run(*call.gaussian(sigmas, [degree * (other == axis) for other in ascending], truncate, radii))

        return derivative

    def sum_over_axes(
        self,
        name: str,
        derivative: Callable[..., Any],
        arguments: tuple[Any, ...],
        keywords: Json | None,
        squared: bool,
    ) -> Cells:
        """The sum of a derivative along each axis, or the root of the sum of its squares."""
        self.require_numbers()
        source, terms = self.source(), []
        for axis, mode in zip(self.axes, self.modes, strict=True):
            term = derivative(source, axis, self.working, mode, self.cval, *arguments, **keywords or {})
            if np.shape(term) != source.shape:
                raise BadArgument(f"it returns {term!r:.60}; return the derivative, in the input's shape", name)
            term = source._on_same_server(term)
            terms.append(term * term if squared else term)
        if not terms:
            return self.deliver(source)
        total: Any = sum(terms[1:], terms[0])
        return self.deliver(np.sqrt(total) if squared else total)

    def gaussian(self, sigma: Floats, order: Ints, truncate: float, radius: Any) -> list[Json]:
        sigmas = [max(width, 0) for width in for_each("sigma", sigma, self.axes)]
        orders, radii = for_each("order", order, self.axes), for_each("radius", radius, self.axes)
        if not all(cells is None or (isinstance(cells, int | np.integer) and cells >= 0) for cells in radii):
            raise BadArgument(f"it is {radius}; it must be a whole number that is not negative", "radius")
        truncates = [
            truncate if cells is None or not width else cells / width
            for cells, width in zip(radii, sigmas, strict=True)
        ]
        if not (any(orders) and self.extends_each_axis):
            return [self.step("gaussian", sigma=sigmas, order=orders, truncate=truncates)]
        return [
            self.step_along(
                position, "gaussian", sigma=sigmas[position], order=orders[position], truncate=truncates[position]
            )
            for position in range(len(self.axes))
        ]

    def slope(self, axis: int, smoothing: list[int]) -> list[Json]:
        axis = read_axes(axis, self.input.ndim, "axis")[0]
        others: list[Json] = [
            self.step_along(other, "correlate", weights=smoothing) for other in self.axes if other != axis
        ]
        return [self.step_along(axis, "correlate", weights=[-1, 0, 1]), *others]
