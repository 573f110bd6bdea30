"""halod.ndimage's binary morphology."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..array import Array
from ..lending import dlpack
from .arguments import BadArgument, BadType, Ints, for_each, mirrored, read_whole, read_window
from .call import Call, Cells, Output, as_cells, is_array

_MOST_REPEATS = 1024  # The most iterations between two checks of whether anything still changes.


def generate_binary_structure(rank: int, connectivity: int) -> NDArray[np.bool_]:
    """The neighbours that differ from the centre along at most `connectivity` of `rank` axes."""
    return np.asarray((np.indices([3] * max(rank, 0)) != 1).sum(0) <= max(connectivity, 1))


def iterate_structure(structure: ArrayLike, iterations: int, origin: Ints | None = None) -> Any:
    """The structure with which one dilation does that many, and its origin if `origin` is given."""
    if iterations < 2:
        return np.array(structure)
    grown = single = np.asarray(structure, bool)
    for _ in range(iterations - 1):
        smaller, grown = grown, np.zeros(np.add(grown.shape, single.shape) - 1, bool)
        for corner in np.argwhere(single):
            grown[tuple(map(slice, corner, corner + smaller.shape))] |= smaller
    if origin is None:
        return grown
    return grown, [iterations * shift for shift in for_each("origin", origin, list(range(single.ndim)))]


def _as_bool(name: str, cells: Any) -> Any:
    cells = as_cells(cells)
    kind = dlpack.type_name(cells.dtype)
    if not kind.startswith(("bool", "int", "uint", "float", "bfloat")):
        raise BadType(f"it is {cells.dtype}; give bool or real numbers", name)
    return cells if kind == "bool" else cells != 0


def _call(input: Cells, output: Output, border_value: int, axes: Ints | None) -> Call[Cells]:
    """As in SciPy, only an array as `output` gives another type than bool."""
    output = output if is_array(output) or isinstance(output, Array) else bool
    return Call(_as_bool("input", input), output, "constant", bool(border_value), axes)


def _read_structure(call: Call[Any], structure: ArrayLike | None, name: str = "structure") -> NDArray[np.bool_]:
    if structure is None:
        return generate_binary_structure(len(call.axes), 1)
    return read_window(name, structure, call.axes).astype(bool)


def _read_mask(source: Array, mask: Any) -> Array | None:
    if mask is None:
        return None
    if np.shape(mask) != source.shape:
        raise BadArgument(f"its shape is {np.shape(mask)}, and the input's is {source.shape}", "mask")
    return source._on_same_server(_as_bool("mask", mask))


def _dilate_or_erode(
    call: Call[Any], source: Array, value: bool, window: NDArray[np.bool_], origin: Ints, mask: Array | None, times: int
) -> Array:
    """Gives `value` to each cell of the mask whose window holds one, and its opposite to the mask's other cells.
    Holes stay where they are."""
    has_holes = source._chain.is_mask or (mask is not None and mask._chain.is_mask)
    if mask is None and window.any():
        call, origins = call.in_axis_order(origin)
        steps = call.window("maximum" if value else "minimum", window, origins, nan="preserve" if has_holes else None)
        return call.chain(source, [step | {"repeat": times} for step in steps], np.dtype(bool))

    def changed(cells: Any, cell: Any, mask: Any = True) -> Any:
        if has_holes:
            cells, mask = np.where(np.isnan(cells), not value, cells), mask & ~np.isnan(cell)
        return np.where(mask, functools.reduce(operator.or_ if value else operator.and_, cells, not value), cell)

    arrays = {} if mask is None else {"mask": mask}
    return source.apply(**call.traced(changed, window, origin), arrays=arrays, repeat=times)


def _until_stable(source: Array, advance: Callable[[Array, int], Array]) -> Array:
    seen, times = set(), 16
    while True:
        source = advance(source, times).persist()
        state = source.checksum()
        if advance(source, 1).checksum() == state:
            return source
        if state in seen:
            raise BadArgument(
                "the cells go round in a cycle; give a count, or a structure with its centre", "iterations"
            )
        seen.add(state)
        times = min(2 * times, _MOST_REPEATS)


def _morphology(
    call: Call[Any],
    source: Array,
    values: list[bool],
    structure: ArrayLike | None,
    iterations: int,
    mask: Any,
    origin: Ints,
) -> Array:
    """A dilation for each True among `values`, and an erosion for each False."""
    window, (call, origins) = _read_structure(call, structure), call.in_axis_order(origin)
    times, mask = read_whole("iterations", iterations), _read_mask(source, mask)
    if times < 1 and mask is not None:
        mask = mask.persist()
    for value in values:
        placed = mirrored(window, origins) if value else (window, origins)

        def advance(cells: Array, times: int, value: bool = value, placed: Any = placed) -> Array:
            return _dilate_or_erode(call, cells, value, placed[0], placed[1], mask, times)

        source = advance(source, times) if times > 0 else _until_stable(source, advance)
    return source


def binary_erosion(
    input: Cells,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: Array | ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
) -> Cells:
    """Whether all cells of each window are true. With `iterations` below 1, it runs at once until nothing changes."""
    call = _call(input, output, border_value, axes)
    return call.deliver(_morphology(call, call.source(), [False], structure, iterations, mask, origin))


def binary_dilation(
    input: Cells,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: Array | ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
) -> Cells:
    """Whether any cell of each mirrored window is true. `iterations` is as for an erosion."""
    call = _call(input, output, border_value, axes)
    return call.deliver(_morphology(call, call.source(), [True], structure, iterations, mask, origin))


def binary_opening(
    input: Cells,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Ints = 0,
    mask: Array | ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
) -> Cells:
    """Erosions, and then as many dilations."""
    call = _call(input, output, border_value, axes)
    return call.deliver(_morphology(call, call.source(), [False, True], structure, iterations, mask, origin))


def binary_closing(
    input: Cells,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Ints = 0,
    mask: Array | ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
) -> Cells:
    """Dilations, and then as many erosions."""
    call = _call(input, output, border_value, axes)
    return call.deliver(_morphology(call, call.source(), [True, False], structure, iterations, mask, origin))


def binary_propagation(
    input: Cells,
    structure: ArrayLike | None = None,
    mask: Array | ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """Dilates inside `mask` until nothing changes. It runs at once, with a pass for each cell of the longest path."""
    return binary_dilation(input, structure, 0, mask, output, border_value, origin, axes=axes)


def binary_fill_holes(
    input: Cells,
    structure: ArrayLike | None = None,
    output: Output = None,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """True but for the background that reaches the edge. It runs at once, as a propagation from the edge."""
    call = _call(input, output, True, axes)
    background = ~call.source()
    return call.deliver(~_morphology(call, background & False, [True], structure, 0, background, origin))


def binary_hit_or_miss(
    input: Cells,
    structure1: ArrayLike | None = None,
    structure2: ArrayLike | None = None,
    output: Output = None,
    origin1: Ints = 0,
    origin2: Ints | None = None,
    *,
    axes: Ints | None = None,
) -> Cells:
    """Where all cells under `structure1` are true, and none under `structure2`: by default, the rest of the first."""
    call = _call(input, output, False, axes)
    hits = _read_structure(call, structure1, "structure1")
    misses = ~hits if structure2 is None else _read_structure(call, structure2, "structure2")
    source = call.source()
    all_hit = _dilate_or_erode(call, source, False, hits, origin1, None, 1)
    return call.deliver(
        all_hit & ~_dilate_or_erode(call, source, True, misses, origin1 if origin2 is None else origin2, None, 1)
    )
