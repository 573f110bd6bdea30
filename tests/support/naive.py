"""The oracle: whole arrays, one shifted copy for each cell of the window, in extended precision."""

import numpy as np

BOUNDARIES = ["reflect", "mirror", "nearest", "wrap", "constant", "rim"]
DTYPES = ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
NUMPY_MODE = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}


def sample(shape, dtype="f8", seed=0):
    values = np.random.default_rng(seed).uniform(1, 100, shape)
    return values > 50 if dtype == "bool" else values.astype(dtype)


def extend(cells, axis, before, after, boundary, cval):
    widths = [(before, after) if a == axis else (0, 0) for a in range(cells.ndim)]
    if boundary in NUMPY_MODE:
        return np.pad(cells, widths, NUMPY_MODE[boundary])
    return np.pad(cells, widths, constant_values=cval)


def mean(cells, sizes, boundaries, cval=0):
    padded = cells.astype(np.longdouble)
    for axis, (size, boundary) in enumerate(zip(sizes, boundaries, strict=True)):
        padded = extend(padded, axis, size // 2, (size - 1) // 2, boundary, cval)
    total = np.zeros(cells.shape, np.longdouble)
    with np.errstate(invalid="ignore"):
        for corner in np.ndindex(*sizes):
            total += padded[tuple(slice(start, start + n) for start, n in zip(corner, cells.shape, strict=True))]
    total /= np.prod(sizes)
    for axis, (size, boundary) in enumerate(zip(sizes, boundaries, strict=True)):
        if boundary == "rim":
            index = np.arange(cells.shape[axis])
            np.moveaxis(total, axis, 0)[(index < size // 2) | (index + (size - 1) // 2 >= len(index))] = cval
    return total


def assert_near(got, want, dtype="f8", epsilons=16):
    assert got.dtype == dtype and got.shape == want.shape
    np.testing.assert_allclose(got.astype("f8"), want.astype("f8"), rtol=epsilons * float(np.finfo(dtype).eps))


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)
