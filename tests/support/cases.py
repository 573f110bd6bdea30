"""Seeded random shapes and steps."""

from naive import BOUNDARIES


def random_shape(rng):
    ndim = int(rng.integers(1, 6))
    return rng.integers(1, [0, 300, 70, 14, 7, 5][ndim] + 1, ndim).tolist()


def random_mean(rng, ndim):
    widest = [0, 200, 24, 7, 4, 3][ndim]
    sizes = [3] * ndim if rng.random() < 0.3 else rng.integers(1, widest + 1, ndim).tolist()
    return {"op": "mean", "size": sizes, "boundary": rng.choice(BOUNDARIES, ndim).tolist(), "cval": 5}


def random_pipeline(rng):
    shape = random_shape(rng)
    steps = [random_mean(rng, len(shape)) for _ in range(rng.integers(1, 4))]
    for step in steps:
        step |= {"repeat": int(rng.choice([1, 1, 2, 11])), "dtype": str(rng.choice(["float32", "float64", "int16"]))}
    return shape, steps
