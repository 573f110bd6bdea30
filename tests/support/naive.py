"""The oracle: whole arrays, with every cell's window laid out in full, in extended precision."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

BOUNDARIES = ["reflect", "mirror", "nearest", "wrap", "constant", "rim"]
DTYPES = ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
NUMPY_MODE = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}
PERCENTILES = {"minimum": 0, "median": 50, "maximum": 100}
WIDE = np.longdouble


def sample(shape, dtype="f8", seed=0):
    values = np.random.default_rng(seed).uniform(1, 100, shape)
    return values > 50 if dtype == "bool" else values.astype(dtype)


def linear_type(dtype):
    dtype = np.dtype(dtype)
    return dtype if dtype.kind == "f" else np.dtype("f4" if dtype.itemsize <= 2 else "f8")


def extend(cells, axis, before, after, boundary, cval):
    widths = [(before, after) if a == axis else (0, 0) for a in range(cells.ndim)]
    if boundary in NUMPY_MODE:
        return np.pad(cells, widths, NUMPY_MODE[boundary])
    return np.pad(cells, widths, constant_values=cval)


def each(step, name, default, count):
    value = step.get(name, default)
    return value if isinstance(value, list) else [value] * count


def outer(lines):
    weights = np.ones((), WIDE)
    for line in lines:
        weights = np.multiply.outer(weights, line)
    return weights


def bell(sigma, truncate, order):
    """SciPy's own weights, as its answer to one lit cell."""
    radius = int(truncate * sigma + 0.5)
    lit = np.eye(1, 2 * radius + 1, radius)[0]
    return ndimage.gaussian_filter1d(lit, sigma, order=order, mode="constant", radius=radius)[::-1] if sigma else lit


def weights_of(step, axes):
    """The weights to correlate with, nested in the order of `axes`."""
    count, op = len(axes), step["op"]
    if op == "gaussian":
        fields = (each(step, name, default, count) for name, default in [("sigma", 0), ("truncate", 4), ("order", 0)])
        return outer(map(bell, *fields))
    if op == "sobel":
        return outer([-1, 0, 1] if axis == step.get("axis", axes[-1]) else [1, 2, 1] for axis in axes)
    if op == "laplace":
        return sum(outer([1, -2, 1] if axis == along else [0, 1, 0] for axis in axes) for along in axes)
    if "weights" in step:
        return np.flip(step["weights"]) if op == "convolve" else np.array(step["weights"])
    if "radius" in step:
        reach = int(step["radius"])
        return ((np.indices([2 * reach + 1] * count) - reach) ** 2).sum(0) <= step["radius"] ** 2
    return np.array(step["footprint"]) != 0 if "footprint" in step else np.ones(each(step, "size", 3, count))


def commonest(windows):
    """The least of a tie. NaNs sort last, and each is a run of its own."""
    ordered, place = np.sort(windows, -1), np.arange(windows.shape[-1])
    starts = np.maximum.accumulate(np.where(ordered != np.roll(ordered, 1, -1), place, 0), -1)
    return np.take_along_axis(ordered, (place - starts).argmax(-1)[..., None], -1)[..., 0]


def reduce_windows(step, windows, weights, skips):
    """Results, and the size of the terms that they are sums of."""
    op, present = step["op"], ~np.isnan(windows)
    count, zeroed = present.sum(-1), np.where(present, windows, 0)
    scale = np.abs(zeroed * weights).sum(-1)
    if op in PERCENTILES or op == "percentile":
        rank = np.floor(count * float(step.get("percentile", PERCENTILES.get(op))) / 100).astype(int)
        rank = np.maximum(np.minimum(rank, count - 1), 0)
        results, scale = np.take_along_axis(np.sort(windows, -1), rank[..., None], -1)[..., 0], 0 * scale
    elif op == "mode":
        results, scale = commonest(windows), 0 * scale
    elif op == "stddev":
        distances = np.where(present, zeroed - (zeroed.sum(-1) / count)[..., None], 0)
        results = scale = np.sqrt((distances**2).sum(-1) / count)
    else:
        rescaled = weights.sum() / (present * weights).sum(-1) if skips else 1
        factor = 1 if op == "sum" else 1 / count.astype(WIDE) if op == "mean" else rescaled
        results, scale = (zeroed * weights).sum(-1) * factor, scale * factor
    return np.where(count == 0 if skips else count < len(weights), np.nan, results), scale


def values_of(cells, nodata=None):
    """With NaN for the missing."""
    return np.where(cells == nodata, np.nan, cells.astype(WIDE)) if nodata is not None else cells.astype(WIDE)


def near_edge(shape, axis, before, after):
    """The cells whose window leaves the array along `axis`."""
    index = np.indices(shape, sparse=True)[axis]
    return np.broadcast_to((index < before) | (index + after >= shape[axis]), shape)


def apply(cells, step, nodata=None):
    """One filter's results, with NaN for the missing, and the scale of each one's error."""
    values = values_of(cells, nodata)
    axes = [axis % cells.ndim for axis in step.get("axes", range(cells.ndim))]
    weights, cval = weights_of(step, axes), float(step.get("cval", 0))
    signed = (weights < 0).any() or (step["op"] == "gaussian" and np.any(step.get("order", 0)))
    policy = "propagate" if signed else step.get("nan", "propagate" if nodata is None else "preserve")
    padded, on_rim, kept = values, np.zeros(cells.shape, bool), np.zeros(cells.shape, bool)
    for axis, size, boundary in zip(axes, weights.shape, each(step, "boundary", "reflect", len(axes)), strict=True):
        before = (size - 1) // 2 if step["op"] == "convolve" else size // 2
        padded = extend(padded, axis, before, size - 1 - before, boundary, cval)
        on_rim |= near_edge(cells.shape, axis, before, size - 1 - before) & (boundary == "rim")
        kept |= near_edge(cells.shape, axis, before, size - 1 - before) & (boundary == "keep")
    windows = sliding_window_view(padded, weights.shape, axes)[..., weights != 0]
    with np.errstate(invalid="ignore", divide="ignore"):
        results, scale = reduce_windows(step, windows, weights[weights != 0].astype(WIDE), policy != "propagate")
    if policy == "preserve":
        results = np.where(np.isnan(values), np.nan, results)
    if policy == "fill":
        kept |= ~np.isnan(values)
    return np.where(kept, values, np.where(on_rim, cval, results)), np.where(on_rim | kept, 0, scale)


def coarsen(cells, how, sizes, nodata=None):
    """As `apply`, for blocks that have one of `sizes` along each axis of the array."""
    widths = [(0, -length % size) for length, size in zip(cells.shape, sizes, strict=True)]
    padded = np.pad(values_of(cells, nodata), widths, constant_values=np.nan)
    blocks = sliding_window_view(padded, sizes)[tuple(slice(None, None, size) for size in sizes)]
    blocks = blocks.reshape(*blocks.shape[: cells.ndim], -1)
    step = {"op": {"min": "minimum", "max": "maximum"}.get(how, how)}
    with np.errstate(invalid="ignore", divide="ignore"):
        return reduce_windows(step, blocks, np.ones(blocks.shape[-1], WIDE), True)


def reduce(cells, how, axes, nodata=None):
    sizes = [length if axis in axes else 1 for axis, length in enumerate(cells.shape)]
    return tuple(part.squeeze(tuple(axes)) for part in coarsen(cells, how, sizes, nodata))


def mean(cells, sizes, boundaries, cval=0):
    return apply(cells, {"op": "mean", "size": list(sizes), "boundary": list(boundaries), "cval": cval})[0]


def assert_near(got, want, dtype="f8", epsilons=16):
    assert got.dtype == dtype and got.shape == want.shape
    np.testing.assert_allclose(got.astype("f8"), want.astype("f8"), rtol=epsilons * float(np.finfo(dtype).eps))


def assert_within_rule_2(got, want, scale, epsilons=16):
    assert_same(np.isnan(got), np.isnan(want))
    allowed = epsilons * float(np.finfo(got.dtype).eps) * scale + float(np.finfo(got.dtype).smallest_subnormal)
    assert not (np.abs(got - want) > allowed).any()


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def assert_same_bits(got, want):
    """Tells -0 from +0, and no NaN from another."""
    assert_same(got, want)
    assert_same(np.signbit(got) & (got == 0), np.signbit(want) & (want == 0))


def assert_as_oracle(got, want, scale, nodata=None):
    """An integer result must be exact, with `nodata` in its holes."""
    if got.dtype.kind == "f":
        assert_within_rule_2(got, want, scale)
    else:
        assert_same(got, np.where(np.isnan(want), nodata or 0, want).astype(got.dtype))
