"""halod on this node's first GPU, beside a copy within its memory, and CuPy, cuCIM and JAX where they are installed.

halod's times run from the request to its answer. The peers' are calls within this process, on at most 2 GiB, scaled up.
It prints each measure beside its target, and exits with 1 if one is missed. The part main_jobs is the race, whose table
comes last, in the form that docs/performance.md holds.
"""

import argparse
import ctypes
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import chart
import numpy as np
from gpu_cases import (
    CASES,
    FULL_SIDE,
    GAUSSIAN,
    MAIN,
    MORE_CASES,
    MOST_MAP_COPIES,
    Case,
    installed,
    map_peers_of,
    peers_of,
)
from harness import Contender, Halod, Json, Race, Report, timed
from map_cases import MAP_CASES
from reducing import measure_reducing

LARGEST_COPY = 4 << 30
Peers = dict[str, Contender]


class DeviceCopy:
    """Copies `size` bytes on the first visible device."""

    def __init__(self, size: int) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.size = ctypes.c_size_t(size)
        context, self.stream, self.source, self.target = (ctypes.c_void_p() for _ in range(4))
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuStreamCreateWithPriority", ctypes.byref(self.stream), 1, 0)
        for memory in (self.source, self.target):
            self.call("cuMemAlloc_v2", ctypes.byref(memory), self.size)

    def call(self, function: str, *arguments: object) -> None:
        if result := self.driver[function](*arguments):
            raise RuntimeError(f"{function} failed with error {result}")

    def once(self) -> None:
        self.call("cuMemcpyDtoDAsync_v2", self.target, self.source, self.size, self.stream)
        self.call("cuStreamSynchronize", self.stream)

    def of(self, size: int) -> Contender:
        """The first copy wakes the device, so that the second is at full speed."""
        return lambda: [timed(self.once) for _ in range(2)][1] * size / self.size.value

    def used_bytes(self) -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return total.value - free.value


class Bench:
    def __init__(self, side: int, rounds: int) -> None:
        self.side, self.rounds = side, rounds
        self.cache = tempfile.TemporaryDirectory()
        with self.server() as halod:
            self.worker: Json = halod.call("GET", "/v1/cluster")["workers"][0]
        self.copy = DeviceCopy(min(8 * side * side, LARGEST_COPY))
        seconds = Race({"copy": self.copy.of(2 * 10**12)}, rounds).seconds("copy")
        print(f"{self.worker['device']}: a copy moves {4 / seconds:.2f} TB/s. Arrays are {side:,} cells a side.\n")
        self.report = Report()
        self.times: dict[str, dict[str, float]] = {}  # In seconds, by job and then by contender.
        self.copies: dict[str, float] = {}

    def server(self, *flags: str) -> Halod:
        return Halod("--backend=cuda", f"--kernel-cache={self.cache.name}", *(flags or ["--workers=1"]))

    def fill(self, halod: Halod, dtype: str, *shape: int) -> None:
        source: Json = {"op": "random", "shape": shape or [self.side] * 2, "dtype": dtype}
        source |= {} if dtype.startswith("float") else {"high": int(np.iinfo(dtype).max)}
        halod.call("DELETE", "/v1/arrays/result")
        halod.call("DELETE", "/v1/arrays/x")
        halod.run(source, output="x", durable=False)

    def seconds(self, halod: Halod, *steps: Json) -> float:
        return Race({"halod": halod.contender(*steps, input="x")}, self.rounds).seconds("halod")

    def compare(
        self, halod: Halod, name: str, steps: list[Json], moved_bytes: int, most: float, peers: Callable[[], Peers]
    ) -> None:
        """The peers are made after halod has run, and freed before the next case."""
        stores = steps[-1]["op"] != "stats"
        job = halod.contender(*steps, input="x") if stores else lambda: timed(lambda: halod.run(*steps, input="x"))
        race = Race({"halod": job, "copy": self.copy.of(moved_bytes // 2)}, self.rounds)
        copies = race.speed("copy", "halod")
        times = {who: Race({who: peer}, self.rounds).seconds(who) for who, peer in peers().items()}
        self.times[name], self.copies[name] = {"halod": race.seconds("halod")} | times, copies
        others = "".join(f"; {who} {seconds * 1e3:.1f} ms" for who, seconds in times.items())
        self.report.row(
            name,
            f"{race.seconds('halod') * 1e3:.2f} ms, {copies:.2f} copies{others}",
            f"{most} copies, and first",
            copies <= most and all(seconds > race.seconds("halod") for seconds in times.values()),
        )

    def compare_cases(self, cases: list[Case]) -> None:
        with self.server() as halod:
            for case in cases:
                self.fill(halod, case.dtype, *case.shape_at(self.side))
                peers = partial(peers_of, case, self.side)
                self.compare(halod, case.title, case.steps, case.bytes_at(self.side), case.most_copies, peers)

    def main_jobs(self) -> None:
        self.compare_cases(CASES)

    def race_table(self) -> str:
        """Of what `main_jobs` has measured."""
        setting = f"{self.worker['device']}, {self.side:,} x {self.side:,} cells"
        return chart.format_table(setting, {case.title: self.times[case.title] for case in CASES}, self.copies)

    def filters(self) -> None:
        self.compare_cases(MORE_CASES)

    def maps(self) -> None:
        with self.server() as halod:
            for case in MAP_CASES:
                self.fill(halod, case.dtype)
                name, peers = f"{case.name}, {case.dtype}", partial(map_peers_of, case, self.side)
                moved_bytes = 2 * self.side**2 * np.dtype(case.dtype).itemsize
                self.compare(halod, name, [case.step], moved_bytes, MOST_MAP_COPIES[case.name], peers)

    def reducing(self) -> None:
        """A copy reads and writes each byte, so reading takes half of its time."""
        with self.server() as halod:
            measure_reducing(self.report, halod, self.side, self.copy.of(self.side**2 * 4 // 2), self.rounds)

    def edges(self) -> None:
        with self.server() as halod:
            self.fill(halod, "float64")
            even = self.seconds(halod, MAIN)
            for shape in ((self.side, self.side), (self.side - 1, self.side + 1)):
                self.fill(halod, "float64", *shape)
                boundaries = ("rim", "reflect", "mirror", "nearest", "wrap", "constant")
                worst, name = max((self.seconds(halod, MAIN | {"boundary": name}) / even, name) for name in boundaries)
                measure = f"{shape[0]:,} x {shape[1]:,}, the slowest boundary"
                self.report.row(measure, f"{worst:.2f} of the main job ({name})", "1.15", worst <= 1.15)

    def largest(self) -> None:
        side = min(2 * self.side, math.isqrt(self.worker["memory"]["device"]["limit"] // 17) // 10 * 10)
        before, size = self.copy.used_bytes(), 8 * side * side
        with self.server() as halod:
            self.fill(halod, "float64", side, side)
            race = Race({"halod": halod.contender(MAIN, input="x"), "copy": self.copy.of(size)}, self.rounds)
            extra = (self.copy.used_bytes() - before) / (2 * size) - 1
        copies = race.speed("copy", "halod")
        result = f"{race.seconds('halod') * 1e3:.1f} ms, {copies:.2f} copies"
        self.report.row(f"the main job at {side:,} x {side:,}", result, "1.08 copies", copies <= 1.08)
        self.report.row("device memory beyond its two arrays", f"{extra:.1%}", "2%", extra <= 0.02)

    def latency(self) -> None:
        with self.server() as halod:
            self.fill(halod, "float64", 64, 64)
            job = halod.contender(MAIN, input="x")
            alone = partial(halod.run, MAIN, input="x", output="result", durable=False, overwrite=True)
            seconds = statistics.median(job() for _ in range(50 * self.rounds))
            rested = Race({"pause": lambda: timed(lambda: time.sleep(0.05)), "job": lambda: timed(alone)}, self.rounds)
        self.report.row("a 64 x 64 job", f"{seconds * 1e3:.2f} ms", "0.4 ms", seconds <= 0.4e-3)
        self.report.row("the same on a server that has been idle", f"{rested.seconds('job') * 1e3:.2f} ms")
        for measure, most in (("the first job of a new kind", 1), ("the same after a restart", 0.05)):
            with self.server() as halod:
                self.fill(halod, "float32", *[min(self.side, 2000)] * 2)
                step = GAUSSIAN | {"sigma": 2.5}
                more = halod.contender(step, input="x")() - self.seconds(halod, step)
            self.report.row(measure, f"{more * 1e3:.0f} ms more", f"{most * 1e3:.0f} ms", more <= most)

    def sharing(self) -> None:
        times: list[list[float]] = []
        for workers in (1, 2):
            with self.server("--devices", ",".join([self.worker["device_id"]] * workers)) as halod:
                times.append([])
                for case in CASES:
                    self.fill(halod, case.dtype)
                    times[-1].append(self.seconds(halod, *case.steps))
        ratios = [two / one for one, two in zip(*times, strict=True)]
        result = f"{min(ratios):.2f} to {max(ratios):.2f} times"
        self.report.row("two workers on the card, against one", result, "1.3 times", max(ratios) <= 1.3)


PARTS: dict[str, Callable[[Bench], Any]] = {
    part.__name__: part
    for part in (
        Bench.largest,
        Bench.edges,
        Bench.latency,
        Bench.sharing,
        Bench.main_jobs,
        Bench.filters,
        Bench.maps,
        Bench.reducing,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--side", type=int, default=FULL_SIDE, help="lower it for a card with less than 64 GB")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--chart", action="store_true", help="draw the race into docs/race.svg, with matplotlib")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    parts = options.parts or list(PARTS)
    if options.chart and not ("main_jobs" in parts and installed("matplotlib")):
        parser.error("--chart needs the part main_jobs, and matplotlib")
    bench = Bench(options.side, options.rounds)
    for name in parts:
        PARTS[name](bench)
    if "main_jobs" in parts:
        table = bench.race_table()
        print(f"\n{table}")
        if options.chart:
            chart.draw(chart.parse_table(table), chart.CHART)
    return int(bench.report.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
