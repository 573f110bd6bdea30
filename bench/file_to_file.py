"""Times halod smooth from file to file on a host with a GPU: the default beside each back end.

Run it under taskset to see the choice on fewer CPUs.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import CORES, PROGRAM, Contender, Race, Report, timed

# The flags of each filter, and how many times as fast as the CPU back end the default should be.
FILTERS = {"3 x 3 mean": (["--size=3"], 1.0), "median of 9 x 9": (["--op=median", "--size=9"], 3.0)}
BACKENDS = {"default": "auto", "CPU": "cpu", "GPU": "cuda"}
NOISE = 0.05  # Two runs of the same command differ by this much.


def halod(*words: object, job: object = None) -> str:
    own = {name: value for name, value in os.environ.items() if name not in ("HALOD_DEVICES", "HALOD_JSON")}
    command = [str(word) for word in (PROGRAM, *words)]
    return subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True, env=own).stdout


def write_input(path: Path, side: int) -> None:
    cells = [{"op": "random", "shape": [side, side], "seed": 1}, {"op": "cast", "dtype": "float32"}]
    halod("run", "-", "--backend=cpu", job={"steps": [*cells, {"op": "export", "uri": str(path)}]})


def checksum(path: Path) -> str:
    job = {"steps": [{"op": "import", "uri": str(path)}, {"op": "checksum"}]}
    return str(json.loads(halod("run", "-", "--backend=cpu", job=job))["result"]["checksum"])


def measure(report: Report, source: Path, title: str, rounds: int) -> None:
    flags, target = FILTERS[title]
    result = source.with_stem("out")
    places: dict[str, str] = {}
    checksums: dict[str, str] = {}

    def contender(name: str) -> Contender:
        def smooth() -> None:
            line = halod("smooth", source, result, *flags, f"--backend={BACKENDS[name]}")
            places[name] = line.rpartition(", on ")[2].strip()

        def once() -> float:
            seconds = timed(smooth)
            checksums[name] = checksums.get(name) or checksum(result)
            if result.is_dir():
                shutil.rmtree(result)
            else:
                result.unlink()
            return seconds

        return once

    race = Race({name: contender(name) for name in BACKENDS}, rounds)
    if len(set(checksums.values())) != 1:
        raise RuntimeError(f"the back ends disagree: {checksums}")
    speed = race.speed("default", "CPU")
    times = ", ".join(f"{name} {race.seconds(name):.2f} s" for name in BACKENDS)
    report.row(
        f"{title}, {source.suffix[1:]}, {CORES} CPUs",
        f"{times}; the default took {places['default']}, at {speed:.2f} times the CPU's speed",
        "never slower" if target == 1 else f"{target:g} times",
        speed >= (1 - NOISE if target == 1 else target),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2, help="of float32 cells in the input")
    parser.add_argument("--rounds", type=int, default=3, help="after a warm-up, which also fills the kernel cache")
    parser.add_argument("--directory", help="where the files go ($TMPDIR)")
    options = parser.parse_args()
    report = Report()
    for suffix in (".npy", ".zarr"):
        with tempfile.TemporaryDirectory(dir=options.directory) as folder:
            source = Path(folder, "in").with_suffix(suffix)
            write_input(source, math.isqrt(int(options.gigabytes * 1e9 / 4)))
            for title in FILTERS:
                measure(report, source, title, options.rounds)
    raise SystemExit(1 if report.missed else 0)


if __name__ == "__main__":
    main()
