"""Every filter beside OpenCV, SciPy, Dask with dask-image, and Halide.

- OpenCV has its threads on, and writes into a buffer that exists. It still runs boxes and medians on one thread.
- dask-image runs on threads. It and SciPy would take minutes a round, so they are timed on a part of the array, and
  scaled up. For a + a.T, Dask is given its best of three chunk shapes.
- Halide is given its best of four tiled, vectorised, parallel schedules.

halod's answers are checked against OpenCV's and Halide's. A time beside peers is the median of 3 rounds, or of 2 for
volumes. harness.py has the rules that all benchmarks share.
"""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import cv2
import dask.array as da
import dask_peer
import numpy as np
from dask_image import ndfilters
from halide_peer import HalideMean
from harness import CORES, Contender, Copy, Halod, Json, Race, Report, timed
from numpy.typing import NDArray
from scipy import ndimage

Cells = NDArray[Any]
SIDE = 16_000
WEIGHTS = np.random.default_rng(0).uniform(0, 1, (5, 5)).astype("f4")
REFLECT = cv2.BORDER_REFLECT


@dataclass
class Case:
    name: str
    step: Json
    target: float
    opencv: Callable[[Cells, Cells], object]
    function: str  # In scipy.ndimage and dask-image.
    options: Json = field(default_factory=dict)


def box(size: int) -> Case:
    def opencv(cells: Cells, out: Cells) -> object:
        return cv2.blur(cells, (size, size), out, borderType=REFLECT)

    return Case(f"box {size}", {"op": "mean", "size": size}, 2, opencv, "uniform_filter", {"size": size})


def gaussian(sigma: int) -> Case:
    def opencv(cells: Cells, out: Cells) -> object:
        return cv2.GaussianBlur(cells, (8 * sigma + 1,) * 2, sigma, out, borderType=REFLECT)

    step = {"op": "gaussian", "sigma": sigma}
    return Case(f"Gaussian, sigma {sigma}", step, 2, opencv, "gaussian_filter", {"sigma": sigma})


def median(size: int) -> Case:
    step, options = {"op": "median", "size": size, "boundary": "nearest"}, {"size": size, "mode": "nearest"}
    return Case(
        f"median {size}", step, 1.5, lambda cells, out: cv2.medianBlur(cells, size, out), "median_filter", options
    )


CASES = [
    box(15),
    box(101),
    gaussian(2),
    gaussian(8),
    Case(
        "5 x 5 weights",
        {"op": "correlate", "weights": WEIGHTS.tolist()},
        1.5,
        lambda cells, out: cv2.filter2D(cells, -1, WEIGHTS, out, borderType=REFLECT),
        "correlate",
        {"weights": WEIGHTS},
    ),
    Case(
        "minimum 15",
        {"op": "minimum", "size": 15},
        2,
        lambda cells, out: cv2.erode(cells, np.ones((15, 15), "u1"), out, borderType=REFLECT),
        "minimum_filter",
        {"size": 15},
    ),
    median(3),
    median(5),
]


@contextmanager
def resident(shape: list[int], dtype: str, **fields: object) -> Iterator[Halod]:
    with Halod("--backend", "cpu") as halod:
        halod.run({"op": "random", "shape": shape, "dtype": dtype, **fields}, output="x")
        yield halod


def download(halod: Halod, name: str) -> Cells:
    cells: Cells = np.load(io.BytesIO(halod.fetch("GET", f"/v1/arrays/{name}/data")))
    return cells


def scaled(contender: Contender, factor: float) -> Contender:
    return lambda: contender() * factor


def under_dask(cells: Cells, chunks: object, work: Callable[[da.Array], da.Array]) -> Contender:
    persisted = da.from_array(cells, chunks=chunks).persist()
    return lambda: timed(lambda: work(persisted).persist())


def compare(report: Report, name: str, race: Race, peers: list[str], target: float) -> None:
    speed = min(race.speed("halod", peer) for peer in peers)
    times = ", ".join(f"{peer} {race.seconds(peer):.2f} s" for peer in peers)
    result = f"{race.seconds('halod') * 1e3:.0f} ms, {speed:.1f} times the fastest of {times}"
    report.row(name, result, f"at least {target} times", speed >= target)


def measure_case(report: Report, halod: Halod, cells: Cells, case: Case, rounds: int) -> None:
    # SciPy and Dask would take minutes on the whole array, so they get a band, and their times are scaled up.
    out, band = np.empty_like(cells), cells[: SIDE // 16]
    share = len(cells) / len(band)
    in_dask = under_dask(band, (len(band), 2000), lambda x: getattr(ndfilters, case.function)(x, **case.options))
    contenders = {
        "halod": halod.contender(case.step, input="x"),
        "OpenCV": lambda: timed(lambda: case.opencv(cells, out)),
        "SciPy": scaled(
            lambda: timed(lambda: getattr(ndimage, case.function)(band[:, :2000], **case.options)), 8 * share
        ),
        "Dask": scaled(in_dask, share),
    }
    race = Race(contenders, rounds)
    np.testing.assert_allclose(download(halod, "result")[::97], out[::97], rtol=1e-4)
    compare(report, case.name, race, list(contenders)[1:], case.target)


def measure_planes(report: Report, rounds: int) -> None:
    cv2.setNumThreads(CORES)
    with resident([SIDE, SIDE], "float32") as halod, dask_peer.scheduler("threads"):
        cells = download(halod, "x")
        for case in CASES:
            measure_case(report, halod, cells, case, max(rounds // 2, 1))


def measure_skipping(report: Report, rounds: int) -> None:
    with resident([SIDE, SIDE], "float32") as halod:
        tenth = {"op": "random", "shape": [SIDE, SIDE], "dtype": "uint8", "high": 10, "seed": 1}
        halod.run(tenth, {"op": "cast", "nodata": 0}, {"op": "multiply", "array": "x"}, output="holes")
        for case in (box(3), box(15), gaussian(2), CASES[5], median(3)):
            skipping = halod.contender(case.step | {"nan": "skip"}, input="holes")
            race = Race({"plain": halod.contender(case.step, input="x"), "skip": skipping}, rounds)
            ratio = race.speed("plain", "skip")
            result = f"{race.seconds('skip') * 1e3:.0f} ms, {ratio:.1f} times the plain filter's time"
            report.row(f"{case.name}, `skip`, 10% missing", result, "at most 2.5 times", ratio <= 2.5)


def measure_volumes(report: Report, rounds: int) -> None:
    def smooth(x: da.Array) -> da.Array:
        return ndfilters.gaussian_filter(x.astype("f4"), 2)

    with resident([500, 1000, 1000], "uint16", high=4096) as halod, dask_peer.scheduler("threads"):
        part = download(halod, "x")[:125, :250]
        cases: list[tuple[str, Json, Callable[[da.Array], da.Array]]] = [
            ("3-D Gaussian, sigma 2, uint16 to float32", {"op": "gaussian", "sigma": 2}, smooth),
            ("3 x 3 x 3 median, uint16", {"op": "median"}, lambda x: ndfilters.median_filter(x, 3)),
        ]
        for name, step, work in cases:
            peer = scaled(under_dask(part, (125, 250, 250), work), 5e8 / part.size)
            race = Race({"halod": halod.contender(step, input="x"), "SciPy under Dask": peer}, max(rounds // 3, 1))
            compare(report, name, race, ["SciPy under Dask"], 10)


def measure_doubles(report: Report, rounds: int) -> None:
    mean = {"op": "mean"}
    with resident([SIDE, SIDE], "float64") as halod, Copy(SIDE * SIDE * 8) as copy:
        cells = download(halod, "x")
        for repeat in (1, 10):
            halide = HalideMean(cells, repeat)
            contenders = {"halod": halod.contender(mean | {"repeat": repeat}, input="x"), "Halide": halide.once}
            race = Race(contenders | {"copy": copy.once}, rounds)
            np.testing.assert_allclose(download(halod, "result")[::97], halide.out[::97], rtol=1e-13)
            copies = race.speed("copy", "halod")
            result = f"{race.seconds('halod') * 1e3:.0f} ms, the time of {copies:.1f} copies; "
            result += f"{race.speed('halod', 'Halide'):.1f} times Halide's {race.seconds('Halide') * 1e3:.0f} ms"
            name = f"3 x 3 mean, float64, `repeat` {repeat}"
            report.row(name, result, *(("at most 5 copies", copies <= 5) if repeat > 1 else ("", None)))
            del halide, contenders
        race = Race({"halod": lambda: timed(lambda: halod.run({"op": "stats"}, input="x")), "copy": copy.once}, rounds)
        speed = race.speed("halod", "copy")
        result = f"{race.seconds('halod') * 1e3:.0f} ms, {speed:.2f} of the copy's speed"
        report.row("`stats`, float64", result, "at least 1", speed >= 1)


def measure_transposing(report: Report, rounds: int) -> None:
    with resident([SIDE, SIDE], "float64") as halod, dask_peer.scheduler("threads"):
        cells = download(halod, "x")
        tries = {
            str(side): Race({"": under_dask(cells, side, lambda x: x + x.T)}, 1).seconds("")
            for side in (500, 1000, 2000)
        }
        dask = under_dask(cells, int(min(tries, key=lambda side: tries[side])), lambda x: x + x.T)
        ours = halod.contender({"op": "transpose"}, {"op": "add", "array": "x"}, input="x")
        compare(report, "`a + a.T`, float64", Race({"halod": ours, "Dask": dask}, rounds), ["Dask"], 3)


def measure_growth(report: Report, rounds: int) -> None:
    sides = {"x": SIDE, "large": round(SIDE * math.sqrt(10))}
    with resident([SIDE, SIDE], "uint8", high=256) as halod:
        halod.run({"op": "random", "shape": [sides["large"]] * 2, "dtype": "uint8", "high": 256}, output="large")
        race = Race(
            {name: halod.contender(gaussian(2).step | {"dtype": "uint8"}, input=name) for name in sides}, rounds
        )
    ratio = race.speed("x", "large")
    report.row(
        "ten times the cells (Gaussian, sigma 2, uint8)", f"{ratio:.1f} times the time", "at most 11", ratio <= 11
    )


SUITES = {
    "doubles": measure_doubles,
    "planes": measure_planes,
    "volumes": measure_volumes,
    "skipping": measure_skipping,
    "transposing": measure_transposing,
    "growth": measure_growth,
}
