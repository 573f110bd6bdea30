"""Seeded random shapes and steps."""

import numpy as np
from naive import BOUNDARIES, sample

RANK_FILTERS = ["median", "percentile", "minimum", "maximum"]
FILTERS = ["mean", "sum", "stddev", "gaussian", "correlate", "convolve", "laplace", "sobel", *RANK_FILTERS]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def with_holes(rng, shape, dtype, share=0.1):
    """Cells of which about `share` are missing, if the type allows, and the query that uploads them."""
    cells, holes = sample(shape, dtype, rng.integers(1 << 30)), rng.random(shape) < share
    query = {"nodata": 127} if dtype[0] in "iu" or (dtype[0] == "f" and rng.random() < 0.3) else {}
    if dtype != "bool":
        cells[holes] = query.get("nodata", np.nan)
    return cells, query


def random_shape(rng):
    ndim = int(rng.integers(1, 6))
    return rng.integers(1, [0, 300, 70, 14, 7, 5][ndim] + 1, ndim).tolist()


def random_sizes(rng, count):
    return [3] * count if rng.random() < 0.3 else rng.integers(1, [0, 200, 24, 7, 4, 3][count] + 1, count).tolist()


def random_mean(rng, ndim):
    return {"op": "mean", "size": random_sizes(rng, ndim), "boundary": rng.choice(BOUNDARIES, ndim).tolist(), "cval": 5}


def random_filter(rng, ndim, op):
    axes = rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist() if rng.random() < 0.4 else list(range(ndim))
    sizes = random_sizes(rng, len(axes))
    step = {"op": op, "axes": axes, "boundary": rng.choice(BOUNDARIES, len(axes)).tolist(), "cval": 1}
    inside = rng.random(sizes) < 0.7
    inside.flat[rng.integers(inside.size)] = True
    signed = op in ("laplace", "sobel") or (op in ("gaussian", "correlate", "convolve") and rng.random() < 0.4)
    if op == "gaussian":
        step |= {"sigma": [pick(rng, [0, size / 7, size / 7]) for size in sizes], "truncate": 2.5}
        step["order"] = rng.integers(0, 3, len(axes)).tolist() if signed else 0
        step["sigma"] = [max(sigma, 0.5) if signed else sigma for sigma in step["sigma"]]
    elif op in ("correlate", "convolve"):
        step["weights"] = (inside * rng.uniform(-1 if signed else 0.1, 1, sizes)).tolist()
    elif op == "sobel":
        step["axis"] = pick(rng, axes)
    elif op != "laplace":
        step |= {"footprint": inside.astype(int).tolist()} if rng.random() < 0.3 else {"size": sizes}
    if op == "percentile":
        step["percentile"] = pick(rng, [0, 10, 33.3, 75, 100])
    if not signed and rng.random() < 0.7:
        step["nan"] = pick(rng, ["propagate", "skip", "preserve"])
    return step


def random_slice(rng, length):
    """As NumPy and as halod take it."""
    if rng.random() < 0.2:
        index = int(rng.integers(-length, length))
        return index, str(index)
    parts = [None if rng.random() < 0.4 else int(rng.integers(-length - 2, length + 3)) for _ in range(2)]
    parts.append(pick(rng, [None, None, 1, 2, 5, -1, -3]))
    return slice(*parts), ":".join("" if part is None else str(part) for part in parts)


def random_step(rng, shape):
    """Any step that keeps floats as floats, and the shape after it."""
    kind, order = rng.random(), rng.permutation(len(shape)).tolist()
    if kind < 0.1:
        return {"op": "transpose", "axes": order}, [shape[axis] for axis in order]
    if kind < 0.2:
        stride = pick(rng, [-1, 2])
        return {"op": "slice", "region": f"...,::{stride}"}, list(np.empty(shape)[..., ::stride].shape)
    if kind < 0.3:
        return {"op": pick(rng, ["add", "subtract", "multiply", "divide"]), "value": 0.7}, shape
    step = random_mean(rng, len(shape)) if kind < 0.5 else random_filter(rng, len(shape), pick(rng, FILTERS))
    repeats = [1, 1, 2, 11] if step["op"] in ("mean", "gaussian", "minimum") else [1, 1, 2]
    return step | {"repeat": pick(rng, repeats), "dtype": pick(rng, ["float32", "float64"])}, shape


def random_pipeline(rng):
    shape = current = random_shape(rng)
    steps = []
    for _ in range(rng.integers(1, 5)):
        step, current = random_step(rng, current)
        steps.append(step)
    return shape, steps


def strip_jobs(seed, shape):
    """A job for each way in which a GPU's strips are built, on an array that has room for them, as (source, steps)."""
    rng = np.random.default_rng(seed)
    unsharp = [{"op": "multiply", "value": -0.5}, {"op": "add", "array": "x"}]
    kinds = [
        ("float64", {"op": "mean"}, []),
        ("float64", {"op": "mean", "repeat": 10}, []),
        ("float32", {"op": "sum", "size": [2, 4]}, [{"op": "cast", "dtype": "uint8", "nodata": 255}]),
        ("float32", {"op": "correlate", "weights": rng.random((5, 5)).tolist()}, []),
        ("float32", {"op": "gaussian", "sigma": 2}, unsharp),
        ("float32", {"op": "gaussian", "sigma": [1.5, 0], "nan": "preserve"}, []),
        ("uint8", {"op": "gaussian", "sigma": 1}, []),
        ("uint16", {"op": "stddev"}, []),
        ("int64", {"op": "maximum", "size": [6, 9]}, []),
    ]
    for number, (dtype, step, later) in enumerate(kinds):
        source = [{"op": "random", "shape": shape, "seed": seed, "high": 60}, {"op": "cast", "dtype": dtype}]
        boundary = [BOUNDARIES[(seed + number + axis) % len(BOUNDARIES)] for axis in (0, 2)]
        yield source, [step | {"axes": [0, -1], "boundary": boundary, "cval": 3}, *later]
