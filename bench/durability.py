"""Arrays larger than memory, and what durability costs.

Runs from disk to disk start from a cold page cache. The copy beside them is dd, and both it and halod are timed until a
sync. harness.py has the rules that all benchmarks share.
"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Contender, Halod, Json, Race, Report, timed

CPU = ("--backend", "cpu")
MEAN = {"op": "mean", "size": 3, "boundary": "rim"}
LIMIT = 1_000_000_000


def random(side: int) -> Json:
    return {"op": "random", "shape": [side, side], "seed": 1}


def slabs_of(halod: Halod) -> set[Path]:
    return set(Path(halod.home.name).glob("blocks/*/*.slab"))


def forget(paths: set[Path]) -> None:
    """Takes files out of the system's cache, so that they come from the disk."""
    os.sync()
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_spill(report: Report, rounds: int) -> None:
    side = int((10 * LIMIT / 8) ** 0.5)
    with Halod(*CPU, "--memory-limit", str(LIMIT)) as halod:
        halod.run(random(side), output="x")
        halod.await_stored()
        files, twin = slabs_of(halod), Path(halod.home.name) / "twin"

        def copy() -> None:
            for number, path in enumerate(files):
                words = [f"if={path}", f"of={twin}/{number}", "bs=4M", "conv=sparse,fdatasync", "status=none"]
                subprocess.run(["dd", *words], check=True)

        def smooth() -> None:
            halod.run(MEAN, input="x", output="y")
            os.sync()

        def from_disk(name: str) -> Contender:
            def once() -> float:
                shutil.rmtree(twin, ignore_errors=True)
                twin.mkdir()
                halod.call("DELETE", "/v1/arrays/y")
                while slabs_of(halod) != files:
                    time.sleep(0.05)
                forget(files)
                return timed(copy if name == "copy" else smooth)

            return once

        race = Race({name: from_disk(name) for name in ("copy", "smooth")}, max(rounds // 2, 1))
        peak, allowed = halod.peak_bytes(), LIMIT * 1.1 + 150e6
    ratio = race.speed("smooth", "copy")
    result = f"{race.seconds('smooth'):.1f} s, {ratio:.2f} of the speed of copying its file"
    report.row("3 x 3 mean of 10 GB, disk to disk, in 1 GB", result, "at least 0.8", ratio >= 0.8)
    report.row("its peak memory", f"{peak / 1e6:,.0f} MB", f"at most {allowed / 1e6:,.0f} MB", peak <= allowed)


def measure_durable(report: Report, rounds: int) -> None:
    side = 16_000
    with Halod(*CPU) as halod:
        halod.run(random(side), output="x")
        race = Race({str(kept): halod.contender(MEAN, input="x", durable=kept) for kept in (True, False)}, 6 * rounds)
    extra = race.speed("False", "True") - 1
    report.row("a durable output, against one that is not", f"{extra:+.1%} time", "at most +10%", extra <= 0.1)


def measure_full_size(report: Report, rounds: int) -> None:
    room = shutil.disk_usage(tempfile.gettempdir()).free * 0.9
    side = min(80_000, int((room / 8) ** 0.5) // 1000 * 1000)
    with Halod(*CPU, "--memory-limit", str(4 * LIMIT)) as halod:

        def persist() -> None:
            halod.run(random(side), output="x")
            halod.await_stored()

        stored = timed(persist)
        forget(slabs_of(halod))
        smoothed = timed(lambda: halod.run(MEAN, {"op": "stats"}, input="x"))
        peak = halod.peak_bytes()
    measure = f"{side:,} x {side:,} ({side * side * 8 / 1e9:.1f} GB) persisted, then `mean` and `stats`, in 4 GB"
    report.row(measure, f"{stored:.0f} s, then {smoothed:.0f} s; peak {peak / 1e6:,.0f} MB")


SUITES = {"spill": measure_spill, "durable": measure_durable, "full-size": measure_full_size}
