"""Looks for cliffs: times each filter for each cell, beside a neighbour that differs in one thing only.

A case is flagged if it takes over four times as long as its neighbour, after allowing for any more arithmetic. On CPUs
the time is the processor's, so the machine need not be idle. It needs no package, and exits with 1 if it flags a case.
"""

import argparse
import math
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from harness import CORES, Halod, Json, timed

MOST_RATIO = 4
BYTES = {"uint8": 1, "int16": 2, "float32": 4, "float64": 8}
LINEAR = ["mean", "gaussian", "correlate", "stddev", "map"]
WINDOWS = {
    "mean": [3, 5, 15, 17, 31, 101, 301],
    "gaussian": [3, 5, 17, 65, 129, 257],
    "correlate": [3, 5, 7, 11, 13, 31],
    "stddev": [3, 5, 7, 15],
    "map": [3, 5, 7],
    "maximum": [3, 5, 15, 31, 101, 301],
    "median": [3, 5, 7, 9, 15, 31, 101],
    "percentile": [3, 5, 7, 15],
    "mode": [3, 5, 7, 15],
}
# The extents, of which the zeros share the cells evenly; and the axes to filter.
SHAPES = {
    "square": ((0, 0), (0, 1)),
    "odd": ((0, 1021), (0, 1)),
    "(Y, X, 1)": ((0, 0, 1), (0, 1, 2)),
    "(1, Y, X)": ((1, 0, 0), (0, 1, 2)),
    "(3, Y, X)": ((3, 0, 0), (0, 1, 2)),
    "(N, 1)": ((0, 1), (0, 1)),
    "(N, 3)": ((0, 3), (0, 1)),
    "(N, 20)": ((0, 20), (0, 1)),
    "(N, 70)": ((0, 70), (0, 1)),
    "(3, N)": ((3, 0), (0, 1)),
    "RGB": ((0, 0, 3), (0, 1)),
    "RGBA": ((0, 0, 4), (0, 1)),
    "7 bands": ((0, 0, 7), (0, 1)),
    "200 bands": ((0, 0, 200), (0, 1)),
    "planes": ((3, 0, 0), (1, 2)),
    "small images": ((0, 32, 32, 3), (1, 2)),
    "1-D": ((0,), (0,)),
    "columns": ((0, 0), (0,)),
    "3-D": ((0, 0, 0), (0, 1, 2)),
    "5-D": ((2, 3, 4, 0, 0), (3, 4)),
    "5-D, short axes": ((0, 0, 0, 0, 0), (2, 3, 4)),
}


@dataclass(frozen=True)
class Case:
    op: str
    size: int = 5
    shape: str = "square"
    dtype: str = "float32"
    boundary: str = "reflect"
    nan: str = ""  # With a policy, a tenth of the cells are missing.

    def __str__(self) -> str:
        options = [self.shape, self.dtype, self.boundary * (self.boundary != "reflect"), self.nan]
        return ", ".join([f"{self.op} {self.size}", *filter(None, options)])

    def array(self) -> tuple[str, str, bool, bool]:
        return self.shape, self.dtype, bool(self.nan), self.op == "mode"

    def step(self) -> Json:
        axes = SHAPES[self.shape][1]
        step: Json = {"op": self.op, "axes": axes, "boundary": self.boundary} | ({"nan": self.nan} if self.nan else {})
        if self.op == "gaussian":
            return step | {"sigma": (self.size - 1) / 8}
        if self.op == "correlate":
            weights: object = 0.5
            for _ in axes:
                weights = [weights] * self.size
            return step | {"weights": weights}
        if self.op == "map":
            reach = self.size // 2
            return step | {
                "code": " + ".join(f"x[{', '.join([str(i)] * len(axes))}]" for i in range(-reach, reach + 1))
            }
        return step | {"size": self.size} | ({"percentile": 25} if self.op == "percentile" else {})

    def arithmetic(self) -> float:
        """What a good method does for each cell, up to a factor that depends on the filter alone."""
        axes = len(SHAPES[self.shape][1])
        merging = self.size ** (axes - 1) * math.log2(self.size**axes) ** 2  # A merging network's comparisons.
        terms = {
            "mean": axes,
            "maximum": axes,
            "gaussian": axes * self.size,
            "map": self.size,
            "median": merging,
            "percentile": merging,
        }.get(self.op, self.size**axes)
        width = max(BYTES[self.dtype], 4 if self.op in LINEAR else 1)
        return float(terms * width * (2 if self.nan else 1))


def pairs_of(op: str) -> Iterator[tuple[str, Case, Case]]:
    """What differs, a case, and its neighbour."""
    usual = Case(op, 17 if op == "gaussian" else 5)
    small = replace(usual, dtype="uint8")
    for base in [usual] if op in LINEAR else [usual, small]:
        for less, more in pairwise(WINDOWS[op]):
            yield "window", replace(base, size=more), replace(base, size=less)
        for shape in list(SHAPES)[1:]:
            yield "shape", replace(base, shape=shape), base
    for size in {"mean": [3, 31], "maximum": [31], "median": [3, 9]}.get(op, []):
        for shape in ("(Y, X, 1)", "(N, 3)", "RGB", "1-D"):
            yield "shape", Case(op, size, shape), Case(op, size)
    for dtype in ("uint8", "int16", "float64"):
        yield "type", replace(usual, dtype=dtype), usual
    for boundary in ("mirror", "nearest", "wrap", "constant", "rim", "keep"):
        yield "boundary", replace(usual, boundary=boundary), usual
    for boundary in ("wrap", "constant"):
        yield "boundary", replace(usual, shape="(N, 3)", boundary=boundary), replace(usual, shape="(N, 3)")
    for base in [] if op == "map" else [usual, small, replace(usual, size=WINDOWS[op][3])]:
        for nan in ("skip", "preserve", "fill"):
            yield "holes", replace(base, nan=nan), base


def make_array(halod: Halod, case: Case, cells: int) -> int:
    """Makes `x`, and gives its cells."""
    extents = SHAPES[case.shape][0]
    side = round((cells / math.prod(filter(None, extents))) ** (1 / extents.count(0)))
    source: Json = {"op": "random", "shape": [extent or side for extent in extents]}
    halod.call("DELETE", "/v1/arrays/x")
    steps: list[Json] = [source | {"dtype": "uint8", "high": 10}, {"op": "cast", "nodata": 0}]
    if case.op != "mode" and not case.nan:
        steps = [source | {"dtype": case.dtype, "high": 250}]
    elif case.op != "mode":
        steps = [source | {"high": 250}, {"op": "map", "code": "where(x < 25, nan, x)"}]
    elif not case.nan:
        steps.pop()
    marker = {"nodata": 0} if case.nan and not case.dtype.startswith("float") else {}
    halod.run(*steps, {"op": "cast", "dtype": case.dtype, **marker}, output="x", durable=False)
    return math.prod(source["shape"])


def measure(cases: list[Case], flags: list[str], cells: int, rounds: int) -> dict[Case, float]:
    """The least seconds for each cell. A first round compiles, and touches the result's pages."""
    seconds = {}
    with Halod(*flags) as halod:
        workers = halod.pids()[1:] if "--backend=cpu" in flags else []
        for _, group in groupby(cases, Case.array):
            alike = list(group)
            count = make_array(halod, alike[0], cells)
            for case in alike:
                once, times = halod.contender(case.step(), input="x"), list[float]()
                while len(times) <= rounds and sum(times[1:]) < 0.3:
                    before, elapsed = halod.cpu_seconds(workers) if workers else 0, once()
                    times.append(halod.cpu_seconds(workers) - before if workers else elapsed)
                seconds[case] = min(times) / count
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to take, as in '^shape: median.*RGB'")
    parser.add_argument("--one-in", type=int, default=1, metavar="N", help="take one in N of those")
    parser.add_argument("--cells", type=int, help="in each array (2^22 on CPUs, 2^26 on a GPU)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--compilers", type=int, default=CORES, help="servers that fill a GPU's kernel cache first")
    options = parser.parse_args()
    pairs = [pair for op in WINDOWS for pair in pairs_of(op) if re.search(options.only, f"{pair[0]}: {pair[1]}")]
    pairs = pairs[:: options.one_in]
    cases = sorted({case for pair in pairs for case in pair[1:]}, key=lambda case: (case.array(), str(case)))
    cells = options.cells or 1 << (22 if options.backend == "cpu" else 26)
    with tempfile.TemporaryDirectory() as cache:
        flags = [f"--backend={options.backend}", "--workers=1"]
        flags.append("--threads=1" if options.backend == "cpu" else f"--kernel-cache={cache}")
        if options.backend == "cuda" and options.compilers:
            shares = [cases[i :: options.compilers] for i in range(options.compilers)]
            with ThreadPoolExecutor(options.compilers) as pool:
                spent = timed(lambda: list(pool.map(lambda share: measure(share, flags, cells, 0), shares)))
            print(f"Compiled for {len(cases)} cases in {spent:.0f} s.\n")
        seconds = measure(cases, flags, cells, options.rounds)
    print("| case | ns a cell | its neighbour | times as long | times the arithmetic | |\n|---|---|---|---|---|---|")
    cliffs = 0
    for varied, case, neighbour in pairs:
        ratio, more = seconds[case] / seconds[neighbour], max(case.arithmetic() / neighbour.arithmetic(), 1)
        cliffs += (cliff := ratio > MOST_RATIO * more)
        figures = f"{seconds[case] * 1e9:.3g} | {neighbour} | {ratio:.1f} | {more:.1f}"
        print(f"| {varied}: {case} | {figures} | {'CLIFF' * cliff} |")
    print(f"\n{cliffs} of {len(pairs)} cases are cliffs.")
    raise SystemExit(1 if cliffs else 0)


if __name__ == "__main__":
    main()
