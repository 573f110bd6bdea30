"""halod.ndimage's grey morphology."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..array import Array
from ..wire import Json
from .arguments import BadArgument, Ints, Modes, mirrored, read_footprint, read_window
from .call import Call, Cells, Output


def _steps(
    call: Call[Any], size: Ints | None, footprint: ArrayLike | None, structure: ArrayLike | None, origin: Ints
) -> tuple[list[Json], list[Json]]:
    """The steps of an erosion, and those of a dilation."""
    if structure is None:
        window = read_footprint(size, footprint, call.axes)
        return call.window("minimum", window, origin), call.dilation(window, origin)
    call.require_numbers()
    heights = read_window("structure", structure, call.axes).astype(np.float64)
    window = read_footprint(heights.shape if footprint is None else None, footprint, call.axes)
    if window.shape != heights.shape or not window.any():
        raise BadArgument(
            f"it has {window.sum()} cells in {window.shape}; give some, in the structure's {heights.shape}", "footprint"
        )
    inside = heights[window]
    call, origins = call.in_axis_order(origin)
    return (
        [call.traced(lambda cells, _: (cells - inside).min(), window, origins)],
        [call.traced(lambda cells, _: (cells + inside[::-1]).max(), *mirrored(window, origins))],
    )


def _unrounded(call: Call[Any], source: Array, steps: list[Json]) -> Array:
    return call.chain(source, steps, call.working if any(step["op"] == "map" for step in steps) else source.dtype)


def grey_erosion(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The least cell of each window, less `structure`."""
    call = Call(input, output, mode, cval, axes)
    return call.run(*_steps(call, size, footprint, structure, origin)[0])


def grey_dilation(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The greatest cell of each mirrored window, plus `structure`."""
    call = Call(input, output, mode, cval, axes)
    return call.run(*_steps(call, size, footprint, structure, origin)[1])


def grey_opening(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """An erosion, and then a dilation."""
    call = Call(input, output, mode, cval, axes)
    erosion, dilation = _steps(call, size, footprint, structure, origin)
    return call.run(*erosion, *dilation)


def grey_closing(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """A dilation, and then an erosion."""
    call = Call(input, output, mode, cval, axes)
    erosion, dilation = _steps(call, size, footprint, structure, origin)
    return call.run(*dilation, *erosion)


def morphological_gradient(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The dilation less the erosion."""
    call = Call(input, output, mode, cval, axes)
    erosion, dilation = _steps(call, size, footprint, structure, origin)
    source = call.source()
    return call.deliver(_unrounded(call, source, dilation) - _unrounded(call, source, erosion))


def morphological_laplace(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The dilation plus the erosion, less twice the input."""
    call = Call(input, output, mode, cval, axes)
    call.require_numbers()
    erosion, dilation = _steps(call, size, footprint, structure, origin)
    source = call.source()
    return call.deliver(_unrounded(call, source, dilation) + _unrounded(call, source, erosion) - source - source)


def white_tophat(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The input less its opening: the bright details that are smaller than the window."""
    call = Call(input, output, mode, cval, axes)
    erosion, dilation = _steps(call, size, footprint, structure, origin)
    source = call.source()
    opened = _unrounded(call, source, erosion + dilation)
    return call.deliver(source ^ opened if source.dtype == opened.dtype == bool else source - opened)


def black_tophat(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The closing less the input: the dark details that are smaller than the window."""
    call = Call(input, output, mode, cval, axes)
    erosion, dilation = _steps(call, size, footprint, structure, origin)
    source = call.source()
    closed = _unrounded(call, source, dilation + erosion)
    return call.deliver(closed ^ source if source.dtype == closed.dtype == bool else closed - source)
