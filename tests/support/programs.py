"""Code for `map`: well-known stencils, and seeded random programs."""

import numpy as np
from cases import pick
from naive import BOUNDARIES

HEAT = "x + k * (x[-1,0] + x[1,0] + x[0,-1] + x[0,1] - 4*x)"
LIFE = "n = sum(x[i, j] for i in range(-1, 2) for j in range(-1, 2)) - x\n(n == 3) | ((x == 1) & (n == 2))"
SLOPE = "dx = (x[0,1] - x[0,-1]) / 60\ndy = (x[1,0] - x[-1,0]) / 60\natan(hypot(dx, dy)) * 180 / pi"
ROUNDED_CALLS = [f"{name}(x)" for name in ["exp", "log", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "tanh"]]
ROUNDED_CALLS += ["exp(-abs(x))", "atan2(x, y)", "hypot(x, y)", "x ** y"]
EXACT_CALLS = [f"{name}(x)" for name in ["sqrt", "abs", "sign", "floor", "ceil", "round", "isnan"]]
EXACT_CALLS += [
    "x // y",
    "x % y",
    "x / y",
    "min(x, y)",
    "max(x, y)",
    "x ** 2",
    "x ** 3",
    "x ** 4",
    "x ** 0.5",
    "x ** -1",
]

# The CPU takes 8, 4, 2 and 1 vectors of a row and then single cells, and a GPU's strips need about 100 cells.
SHAPES = [(1, 1), (6, 19), (37, 383), (1279,), (3, 21, 255), (2, 3, 4, 5, 131), (150, 509), (301, 3)]


def mapped(code, **fields):
    return {"op": "map", "code": code, **fields}


def bilateral(reach):
    weight = "exp(-(i*i + j*j) / 8 - (x[i,j] - x)**2 / 800)"
    window = f"for i in range({-reach}, {reach + 1}) for j in range({-reach}, {reach + 1})"
    return f"sum({weight} * x[i,j] {window}) / sum({weight} {window})"


def one_for_each_row(calls):
    """One program, and so one kernel, in which row n gets call n."""
    code = "nan"
    for row, call in enumerate(calls):
        code = f"where(index(0) == {row}, {call}, {code})"
    return code


def whole_range(dtype):
    """Pairs of arguments: any bits, everyday sizes, the places where functions change their way, and special values."""
    rng, about = np.random.default_rng(0), np.finfo(dtype)
    special = [0, 1, 0.5, 2, 3, np.inf, np.nan, about.max, about.tiny, about.smallest_subnormal, 1 / about.eps]
    special = np.array([*special, *np.negative(special)], dtype)
    anything = rng.integers(0, 256, 6000 * about.bits // 8, "u1").view(dtype)
    anything = anything[~np.isnan(anything)]
    limits = np.log(np.array([about.max, about.tiny, about.smallest_subnormal], "f8"))
    turns = np.pi / 2 * np.concatenate([np.arange(1, 200), np.rint(np.geomspace(200, 2.0**40, 300))])
    places = np.concatenate([[0.25, 0.5, 0.5**0.5, 1, 2**0.5, 2**15, 2**30], limits, turns]).astype(dtype)
    around = (places.view(f"i{about.bits // 8}")[:, None] + np.arange(-2, 3, dtype="i1")).view(dtype).ravel()
    everyday = [rng.uniform(-size, size, 1500) for size in (1, 4, 30, -limits[2], 2.0**16, 2.0**31)]
    x = np.concatenate([anything, around, -around, *everyday], dtype=dtype)
    with np.errstate(all="ignore"):
        # These powers of x reach from the least float to the greatest.
        in_range = rng.uniform(limits[2], limits[0], len(x)) / np.log(np.abs(x))
        partners = [rng.permutation(x), x * rng.uniform(-3, 3, len(x)), rng.integers(-9, 10, len(x)), in_range]
        y = np.choose(rng.integers(len(partners), size=len(x)), partners).astype(dtype)
    return np.append(x, special.repeat(len(special))), np.append(y, np.tile(special, len(special)))


class Writer:
    """Writes code in which every operation is exact, unless `rounded` lets in the others."""

    def __init__(self, rng, ndim, axis_count, arrays, rounded):
        self.rng, self.ndim, self.axis_count, self.arrays, self.rounded = rng, ndim, axis_count, arrays, rounded
        self.locals = []

    def cell(self, first=None):
        offsets = [str(pick(self.rng, [0, 0, 0, 1, -1, 1, -1, 2, -3])) for _ in range(self.axis_count)]
        offsets[self.rng.integers(self.axis_count)] = first or offsets[0]
        return f"{pick(self.rng, self.arrays)}[{', '.join(offsets)}]"

    def plain(self):
        return pick(self.rng, ["2", "7", "0.1", "40.", "1e-2", "k", "pi", "(k / 3 + 1)", "(-5)"])

    def truth(self, depth):
        compare = pick(self.rng, ["<", "<=", ">", ">=", "==", "!="])
        forms = ["{n} " + compare + " {e}"] * 3 + ["floor({n} / 30) == 1", "20 < {n} <= 70", "isnan({n})"]
        return self.fill(pick(self.rng, forms + ["{t} & {t}", "{t} | {t}", "~{t}"] * (depth > 0)), depth)

    def number(self, depth):
        """It depends on a cell, so that no offset is folded away."""
        if depth <= 0:
            return pick(self.rng, [self.cell()] * 3 + self.arrays + self.locals)
        fold, axis = pick(self.rng, ["sum", "min", "max"]), self.rng.integers(-self.ndim, self.ndim)
        forms = ["{n} + {e}", "{e} - {n}", "{n} * {e}", "{n} / {e}", "{n} - {e} * {n} / 50"] * 2
        forms += ["{n} // {e}", "{n} % {e}", "-{n}", "{t} * {e}", "where({t}, {e}, {e})", "clip({n}, 10, 60)"]
        forms += ["min({n}, {e})", "max({e}, {n}, {e})", "sqrt(abs({n}))", f"{{n}} + index({axis})"]
        forms += [pick(self.rng, ["sign", "floor", "ceil", "round"]) + "({n} - 30)"]
        forms += ["abs({n}) ** " + pick(self.rng, ["2", "3", "4", "0.5", "-1"])]
        forms += [f"{fold}({self.cell('1 - i')} * (i + 0.3) for i in range(-1, 4) if i != 2)"]
        if self.rounded:
            forms += [call.replace("(x", "({n} / 99").replace(", y", ", {e}") for call in ROUNDED_CALLS[:-1]]
            forms += ["abs({n}) ** 0.7"]
        return self.fill(pick(self.rng, forms), depth)

    def fill(self, form, depth):
        """Replaces each {n} by a number, {t} by a truth value, and {e} by a number that may be a plain one."""
        first, *rest = form.split("{")
        for part in rest:
            writer = self.truth if part[0] == "t" else self.number
            first += (self.plain() if part[0] == "e" and self.rng.random() < 0.4 else writer(depth - 1)) + part[2:]
        return f"({first})"

    def program(self):
        lines = []
        for name in "abc"[: self.rng.integers(4)]:
            lines.append(f"{name} = {self.number(2)}")
            self.locals.append(name)
            if self.rng.random() < 0.3:
                lines.append(f"{name} {pick(self.rng, '+-*/')}= {self.number(1)}")
        return pick(self.rng, ["\n", "; ", "  # note\n\n"]).join([*lines, " + ".join([self.number(3), *self.locals])])


def random_map(rng, ndim, arrays=(), rounded=False):
    axes = rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist() if rng.random() < 0.4 else list(range(ndim))
    boundary = rng.choice([*BOUNDARIES[:5], pick(rng, ["rim", "keep"])], len(axes)).tolist()
    code = Writer(rng, ndim, len(axes), ["x", *arrays], rounded).program()
    return mapped(code, axes=axes, boundary=boundary, cval=2.5, params={"k": rng.uniform(-3, 3)})


def run_map(halod, step, x, nodata=None, split_axes=None, **others):
    """Takes what naive_map.apply takes, and the arrays' split axes by their names."""
    ids = {
        name: halod.upload(
            cells, nodata=(nodata or {}).get(name), split_axis=(split_axes or {}).get(name), durable="false"
        )
        for name, cells in ({"x": x} | others).items()
    }
    result = halod.make(step | ({"arrays": {name: ids[name] for name in others}} if others else {}), input=ids["x"])
    halod.delete(*ids.values())
    return result
