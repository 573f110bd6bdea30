"""A model of the reference job's time. It prints how well that fits the runs that bench/cluster.py has saved, and then
projects it to clusters of GPUs. For a square array of side S in float64, on N workers:

    time = fixed(N) + 2 x latency + 16 S^2 / (N x memory bandwidth) + 2 x 8 S / link speed

fixed(N)  The request, the catalog, and one command and one reply for each worker. Only this term grows with N.
latency   The command's way out and the reply's way back. The halo's own trips pass while the interior is computed.
memory    Each cell is read once and written once.
link      One row for each neighbour, of which a worker has two at most, since an array is cut into slabs. It overlaps
          with the interior too, so this term is an upper bound.

No input is fitted to the runs that the model is checked against: memory bandwidth comes from the copy benchmark, link
speed from sendrecv, latency from a byte's round trip, and the fixed cost from a small job.

The projection's GPU and network are assumptions, and it takes the kernel to run at the speed of a copy, as it does on
one card. On a real cluster each worker has cores of its own, so only the server's part of the fixed cost should add
up; the last column adds up all of it, as happens on one small machine. Both extend a straight line from 64 workers.
For your own cluster, give it what halod bench copy and halod bench sendrecv measure at their largest sizes.
"""

import argparse
import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cluster import SAVED
from harness import Json

CELL_BYTES = 8
PROJECTED = ((80_000, 2), (80_000, 8), (80_000, 64), (80_000, 1024), (400_000, 64), (400_000, 1024), (1_600_000, 1024))


@dataclass(frozen=True)
class Prediction:
    """The model's terms, in seconds."""

    fixed: float
    latency: float
    memory: float
    halo: float

    @property
    def total(self) -> float:
        return self.fixed + self.latency + self.memory + self.halo


def predict(side: int, workers: int, fixed: float, memory_bandwidth: float, link: float, latency: float) -> Prediction:
    row = side * CELL_BYTES
    return Prediction(
        fixed, 2 * latency, 2 * row * side / (workers * memory_bandwidth), min(workers - 1, 2) * row / link
    )


def cost_of_a_worker(fixed: Sequence[Json], field: str) -> float:
    return statistics.linear_regression([row["workers"] for row in fixed], [row[field] for row in fixed]).slope


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 1}f} ms"


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    print("".join(f"| {' | '.join(row)} |\n" for row in rows))


def print_check(measured: Json) -> None:
    fixed, rows = {row["workers"]: row["seconds"] for row in measured["fixed"]}, []
    for run in measured["runs"]:
        inputs = run["memory_bandwidth"], run["link"], run["latency"]
        model = predict(run["side"], run["workers"], fixed[run["workers"]], *inputs).total
        where = [f"{run['side']:,}", str(run["workers"]), str(run["hosts"]), ms(run["latency"])]
        times = [ms(model), ms(run["seconds"]), f"{model / run['seconds'] - 1:+.0%}"]
        rows.append([*where, f"{run['memory_bandwidth'] / 1e9:.0f} GB/s", *times])
    print_table(["side", "workers", "hosts", "latency", "memory bandwidth", "model", "measured", "error"], rows)


def print_projection(fixed: Sequence[Json], gpu: argparse.Namespace) -> None:
    server, whole = cost_of_a_worker(fixed, "server_seconds"), cost_of_a_worker(fixed, "seconds")
    print(
        f"Assumed: {gpu.memory_bandwidth:,g} GB/s of memory bandwidth, a link of {gpu.link:g} GB/s for each GPU, and "
        f"{gpu.latency:g} µs of latency.\nMeasured: a fixed cost of {ms(fixed[0]['seconds'])}, and for each further "
        f"worker {server * 1e6:.0f} µs on the server, or {whole * 1e6:.0f} µs in all.\n"
    )
    rows = []
    for side, count in PROJECTED:
        inputs = gpu.memory_bandwidth * 1e9, gpu.link * 1e9, gpu.latency / 1e6
        likely, worst = (
            predict(side, count, fixed[0]["seconds"] + each * (count - 1), *inputs) for each in (server, whole)
        )
        terms = [likely.memory, likely.halo + likely.latency, likely.fixed, likely.total, worst.total]
        rows.append([f"{side:,}", f"{count:,}", f"{2 * CELL_BYTES * side**2 / count / 1e9:.1f} GB", *map(ms, terms)])
    headings = ["side", "GPUs", "held by each", "memory", "link", "fixed", "projected", "with all of the fixed cost"]
    print_table(headings, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measurements", nargs="?", type=Path, default=SAVED)
    parser.add_argument(
        "--memory-bandwidth", type=float, default=1600, help="busbw of halod bench copy, in GB/s (1600)"
    )
    parser.add_argument("--link", type=float, default=12.5, help="algbw of halod bench sendrecv, in GB/s (12.5)")
    parser.add_argument("--latency", type=float, default=50, help="from the server to a worker, in µs (50)")
    options = parser.parse_args()
    measured = json.loads(options.measurements.read_text()) if options.measurements.exists() else {}
    if not {"fixed", "runs"} <= measured.keys():
        parser.error(f"{options.measurements} lacks measurements; run bench/cluster.py fixed reference")
    print_check(measured)
    print_projection(measured["fixed"], options)


if __name__ == "__main__":
    main()
