"""halod.ndimage's linear, rank and generic filters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arguments import BadArgument, BadType, Floats, Ints, Modes, read_axes, read_footprint, read_whole
from .call import Call, Cells, Output

_REDUCTIONS: dict[object, str] = {
    np.mean: "mean",
    np.sum: "sum",
    np.std: "stddev",
    np.median: "median",
    np.min: "minimum",
    np.amin: "minimum",
    np.max: "maximum",
    np.amax: "maximum",
}


def uniform_filter(
    input: Cells,
    size: Ints = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The mean of a box."""
    call = Call(input, output, mode, cval, axes)
    return call.run(*call.box("mean", size, origin))


def uniform_filter1d(
    input: Cells,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Cells:
    """The mean along one axis."""
    call = Call(input, output, mode, cval, axis, "axis")
    return call.run(*call.box("mean", size, origin))


def gaussian_filter(
    input: Cells,
    sigma: Floats,
    order: Ints = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | Sequence[int | None] | None = None,
    axes: Ints | None = None,
) -> Cells:
    """A Gaussian, or one of its derivatives."""
    call = Call(input, output, mode, cval, axes)
    return call.run(*call.gaussian(sigma, order, truncate, radius))


def gaussian_filter1d(
    input: Cells,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Cells:
    """A Gaussian along one axis."""
    call = Call(input, output, mode, cval, axis, "axis")
    return call.run(*call.gaussian(sigma, order, truncate, radius))


def gaussian_laplace(
    input: Cells,
    sigma: Floats,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Ints | None = None,
    truncate: float = 4.0,
    radius: int | Sequence[int | None] | None = None,
) -> Cells:
    """The sum of a Gaussian's second derivatives."""
    call = Call(input, output, mode, cval, axes)
    return call.sum_over_axes("sigma", call.gaussian_derivative(2, sigma, truncate, radius), (), None, squared=False)


def gaussian_gradient_magnitude(
    input: Cells,
    sigma: Floats,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Ints | None = None,
    truncate: float = 4.0,
    radius: int | Sequence[int | None] | None = None,
) -> Cells:
    """The length of a Gaussian's gradient along `axes`. As in SciPy, it smooths along every axis, by its `sigma`."""
    call = Call(input, output, mode, cval, axes)
    derivative = Call(input, None, "reflect", cval, None).gaussian_derivative(1, sigma, truncate, radius)
    return call.sum_over_axes("sigma", derivative, (), None, squared=True)


def generic_laplace(
    input: Cells,
    derivative2: Callable[..., Any],
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    extra_arguments: tuple[Any, ...] = (),
    extra_keywords: dict[str, Any] | None = None,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The sum of what derivative2(input, axis, output, mode, cval) returns for each axis. It gets a halod.Array."""
    call = Call(input, output, mode, cval, axes)
    return call.sum_over_axes("derivative2", derivative2, extra_arguments, extra_keywords, squared=False)


def generic_gradient_magnitude(
    input: Cells,
    derivative: Callable[..., Any],
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    extra_arguments: tuple[Any, ...] = (),
    extra_keywords: dict[str, Any] | None = None,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The length of the gradient by a `derivative` such as this module's sobel. It gets a halod.Array."""
    call = Call(input, output, mode, cval, axes)
    return call.sum_over_axes("derivative", derivative, extra_arguments, extra_keywords, squared=True)


def correlate(
    input: Cells,
    weights: ArrayLike,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The sum of each window times `weights`."""
    call = Call(input, output, mode, cval, axes)
    return call.run(call.weighted(weights, origin, reverse=False))


def correlate1d(
    input: Cells,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Cells:
    """The sum of each window times `weights`, along one axis."""
    call = Call(input, output, mode, cval, axis, "axis")
    return call.run(call.weighted(weights, origin, reverse=False))


def convolve(
    input: Cells,
    weights: ArrayLike,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The sum of each window times the reversed `weights`."""
    call = Call(input, output, mode, cval, axes)
    return call.run(call.weighted(weights, origin, reverse=True))


def convolve1d(
    input: Cells,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Cells:
    """The sum of each window times the reversed `weights`, along one axis."""
    call = Call(input, output, mode, cval, axis, "axis")
    return call.run(call.weighted(weights, origin, reverse=True))


def laplace(
    input: Cells, output: Output = None, mode: Modes = "reflect", cval: float = 0.0, *, axes: Ints | None = None
) -> Cells:
    """The sum of the second differences."""
    call = Call(input, output, mode, cval, axes)
    return call.run(call.step("laplace"))


def sobel(input: Cells, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: float = 0.0) -> Cells:
    """The slope along `axis`, smoothed by 1, 2, 1 along the others."""
    call = Call(input, output, mode, cval, None)
    if call.extends_each_axis:
        return call.run(*call.slope(axis, [1, 2, 1]))
    return call.run(call.step("sobel", axis=read_axes(axis, call.input.ndim, "axis")[0]))


def prewitt(input: Cells, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: float = 0.0) -> Cells:
    """The slope along `axis`, smoothed by 1, 1, 1 along the others."""
    call = Call(input, output, mode, cval, None)
    return call.run(*call.slope(axis, [1, 1, 1]))


def minimum_filter(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The least cell of each window."""
    call = Call(input, output, mode, cval, axes)
    return call.run(*call.extreme("minimum", size, footprint, origin))


def minimum_filter1d(
    input: Cells,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Cells:
    """The least cell along one axis."""
    call = Call(input, output, mode, cval, axis, "axis")
    return call.run(*call.box("minimum", size, origin))


def maximum_filter(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The greatest cell of each window."""
    call = Call(input, output, mode, cval, axes)
    return call.run(*call.extreme("maximum", size, footprint, origin))


def maximum_filter1d(
    input: Cells,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Cells:
    """The greatest cell along one axis."""
    call = Call(input, output, mode, cval, axis, "axis")
    return call.run(*call.box("maximum", size, origin))


def median_filter(
    input: Cells,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The median of each window."""
    call = Call(input, output, mode, cval, axes)
    return call.run(*call.window("median", read_footprint(size, footprint, call.axes), origin))


def percentile_filter(
    input: Cells,
    percentile: float,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """That percentile of each window. A negative one counts from 100."""
    call = Call(input, output, mode, cval, axes)
    window = read_footprint(size, footprint, call.axes)
    return call.run(*call.window("percentile", window, origin, percentile=percentile + 100 * (percentile < 0)))


def rank_filter(
    input: Cells,
    rank: int,
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Cells:
    """The cell of that rank in each window. A negative one counts from the greatest."""
    call = Call(input, output, mode, cval, axes)
    window = read_footprint(size, footprint, call.axes)
    count, rank = int(window.sum()), read_whole("rank", rank)
    if not -count <= rank < count:
        raise BadArgument(f"it is {rank}, and the window has {count} cells", "rank")
    return call.run(*call.window("percentile", window, origin, percentile=100 * (rank % count + 0.5) / count))


def generic_filter(
    input: Cells,
    function: Callable[..., Any],
    size: Ints | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    extra_arguments: tuple[Any, ...] = (),
    extra_keywords: dict[str, Any] | None = None,
    *,
    axes: Ints | None = None,
) -> Cells:
    """`function` of each window's cells, in float64. It is called once, and traced as by Array.map."""
    call = Call(input, output, mode, cval, axes)
    window = read_footprint(size, footprint, call.axes)
    if not callable(function):
        raise BadType(f"it is {function!r:.60}; give a Python function, which halod can trace", "function")
    op = next((op for known, op in _REDUCTIONS.items() if known is function), None)
    # Unlike numpy.median, halod's median does not average two middle cells.
    if op and not (extra_arguments or extra_keywords) and (op != "median" or window.sum() % 2):
        call, origins = call.in_axis_order(origin)
        return call.run(*call.window(op, window, origins))
    step = call.traced(lambda cells, _: function(cells, *extra_arguments, **extra_keywords or {}), window, origin)
    source = call.source()
    try:
        return call.deliver(call.chain(source, [step], np.dtype(np.float64)))
    except TypeError as error:
        raise BadType(str(error), "function") from error
