"""The main job beside a copy and beside Dask.

The copy is the fastest of memcpy and of streaming stores in 1, 2, 4 and 8 streams, on huge pages, with one pinned
thread for each core (copy.c). Beside it halod's result is durable. Dask is given its best of three schedulers and seven
chunk shapes, on a persisted array, and halod's answer is checked against Dask's. A time is the median of 21 rounds, or
of 2,100 for small jobs; the streamed job runs once. harness.py has the rules that all benchmarks share.
"""

import io
import time

import dask.array as da
import dask_peer
import numpy as np
from harness import CORES, Copy, Halod, Json, Race, Report, timed

SIDE, REFERENCE_SIDE = 16_000, 80_000
CPU = ("--backend", "cpu")
MEAN = {"op": "mean", "size": 3, "boundary": "rim"}


def random(side: int) -> Json:
    return {"op": "random", "shape": [side, side], "seed": 1}


def measure_resident(report: Report, rounds: int) -> None:
    size = SIDE * SIDE * 8
    threads = max(CORES // 2, 1)
    with (
        Halod(*CPU, "--workers", "1", "--threads", str(2 * threads)) as one,
        Halod(*CPU, "--workers", "2", "--threads", str(threads)) as two,
        Copy(size) as copy,
    ):
        for halod in (one, two):
            halod.run(random(SIDE), output="x")
        contenders = {
            "copy": copy.once,
            "rim": one.contender(MEAN, input="x", durable=True),
            "two": two.contender(MEAN, input="x", durable=True),
            "reflect": one.contender({**MEAN, "boundary": "reflect"}, input="x", durable=True),
        }
        race = Race(contenders, 3 * rounds)
        peak, allowed = max(one.peak_bytes(), two.peak_bytes()), 2 * size * 1.05 + 150e6
    report.row(f"copy of {size / 1e9:.2f} GB ({copy.way})", f"{race.seconds('copy') * 1e3:.1f} ms")
    for boundary in ("rim", "reflect"):
        ratio = race.speed(boundary, "copy")
        result = f"{race.seconds(boundary) * 1e3:.1f} ms, {ratio:.2f} of the copy's speed"
        report.row(f"3 x 3 mean, `{boundary}`", result, "at least 0.9", ratio >= 0.9)
    ratio = race.speed("two", "rim")
    result = f"{race.seconds('two') * 1e3:.1f} ms, {ratio:.2f} of its speed"
    report.row("two workers, against one with the threads of both", result, "at least 0.95", ratio >= 0.95)
    report.row(
        "peak memory, all processes", f"{peak / 1e6:,.0f} MB", f"at most {allowed / 1e6:,.0f} MB", peak <= allowed
    )


def measure_small_jobs(report: Report, rounds: int) -> None:
    for workers, label in ((1, "one worker"), (2, "two workers")):
        with Halod(*CPU, "--workers", str(workers)) as halod:
            halod.run(random(64), output="x", durable=False)
            seconds = Race({"job": halod.contender(MEAN, input="x", durable=False)}, 300 * rounds).seconds("job")
            report.row(f"64 x 64 job, {label}", f"{seconds * 1e3:.2f} ms", "under 2 ms", seconds < 2e-3)
            before = halod.cpu_seconds()
            time.sleep(5)
            share = (halod.cpu_seconds() - before) / 5
            report.row(f"idle, {label}", f"{share:.2%} of a core", "under 1%", share < 0.01)


def measure_streamed(report: Report, rounds: int) -> None:
    with Halod(*CPU) as halod:
        job = {"job": lambda: timed(lambda: halod.run(random(REFERENCE_SIDE), MEAN, {"op": "stats"}))}
        seconds = Race(job, max(rounds // 7, 1)).seconds("job")
        peak = halod.peak_bytes()
    measure = f"{REFERENCE_SIDE:,} x {REFERENCE_SIDE:,} streamed: `random`, `mean`, `stats`"
    report.row(measure, f"{seconds:.1f} s, in {peak / 1e6:.0f} MB", "under 1 GB", peak < 1e9)


def measure_dask(report: Report, rounds: int) -> None:
    with Halod(*CPU) as halod:
        halod.run(random(300), output="x")
        halod.run(MEAN, input="x", output="y")
        cells, ours = (np.load(io.BytesIO(halod.fetch("GET", f"/v1/arrays/{name}/data"))) for name in "xy")
    np.testing.assert_allclose(dask_peer.smoothed(da.from_array(cells, chunks=70)).compute(), ours, rtol=1e-14)
    scheduler, chunks = dask_peer.best_setting(SIDE)
    with Halod(*CPU) as halod, dask_peer.scheduler(scheduler) as persist:
        halod.run(random(SIDE), output="x")
        race = Race(
            {"dask": dask_peer.contender(persist, SIDE, chunks), "halod": halod.contender(MEAN, input="x")}, rounds
        )
    setting, ratio = f"{scheduler}, chunks of {chunks[0]:,} x {chunks[1]:,}", race.speed("halod", "dask")
    result = f"{race.seconds('dask'):.2f} s; halod is {ratio:.1f} times faster"
    report.row(f"Dask `map_overlap` with Numba ({setting})", result, "at least 10 times", ratio >= 10)


SUITES = {"resident": measure_resident, "small": measure_small_jobs, "streamed": measure_streamed, "dask": measure_dask}
