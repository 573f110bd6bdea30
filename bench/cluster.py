"""Measures halod's links beside ucx_perftest, a job's fixed cost, and the reference job across a link with delay. It
needs root, for network namespaces, 6 GB of memory, and Debian's iproute2 and ucx-utils. scaling.py reads what it saves.

links      ucx_perftest sends one way. sendrecv moves as much in both directions at once on the same cores, and the
           ratio counts one direction. Over TCP on one machine the cores set the speed, so a ratio of 0.5 is as many
           bytes for each core as ucx_perftest moves. halod's defaults for UCX bear on this: it lets one process copy
           straight from another while it watches for dead peers, and it sends TCP in segments of 256 KiB.
fixed      A 3 x 3 mean of 128 x 32 cells, on workers that all share the machine's cores. The server's share is its CPU
           time for that job and for deleting the result.
reference  The 3 x 3 mean in float64. The server and one worker are on one host, and the second worker is behind a
           delay line (delay_line.c), which is there at zero delay too.
"""

import argparse
import functools
import json
import os
import subprocess
import time
from pathlib import Path

from harness import BUILD, Contender, Halod, Json, Race, Report
from hosts import CPU_HALVES, DelayLine, Host, Network, two_hosts

MEAN = {"op": "mean", "size": 3, "boundary": "rim"}
THREADS = len(CPU_HALVES[0].split(","))
SAVED = BUILD / "cluster.json"


def local(workers: int, threads: int = THREADS) -> Halod:
    return Halod("--backend=cpu", f"--workers={workers}", f"--threads={threads}", "--block-dir=none")


def benchmark_row(halod: Halod, kind: str, size: int, iterations: int) -> Json:
    step = {"op": "benchmark", "kind": kind, "min_bytes": size, "max_bytes": size, "iterations": iterations}
    row: Json = halod.run(step)["result"]["rows"][0]
    if row["wrong"]:
        raise RuntimeError(f"values arrived wrong: {row}")
    return row


def sendrecv_seconds(halod: Halod, size: int, iterations: int) -> float:
    return float(benchmark_row(halod, "sendrecv", size, iterations)["seconds"])


def perftest_seconds(receiver: Host, sender: Host, transports: str, size: int, iterations: int) -> float:
    """For one message of its tag_bw test, with UCX's defaults, and one end on each half of the cores."""
    env = os.environ | {"UCX_TLS": transports}
    server = receiver.start("taskset", "-c", CPU_HALVES[0], "ucx_perftest", env=env, stdout=subprocess.DEVNULL)
    while not receiver.run("ss", "-Hltn", "sport = :13337").stdout and server.poll() is None:
        time.sleep(0.01)
    test = ["-t", "tag_bw", "-s", size, "-n", iterations, "-w", iterations // 10 + 1, "-f"]
    ran = sender.run("taskset", "-c", CPU_HALVES[1], "ucx_perftest", receiver.address, *test, env=env, check=True)
    server.wait()
    return float(ran.stdout.splitlines()[-1].split()[3]) / 1e6


def race_links(
    report: Report, name: str, halod: Halod, peer: "functools.partial[float]", options: argparse.Namespace
) -> None:
    for size in (1 << 20,) if options.quick else (1 << 20, 8 << 20, 64 << 20):
        iterations = (20 << 20 if options.quick else 512 << 20) // size
        contenders: dict[str, Contender] = {
            "halod": functools.partial(sendrecv_seconds, halod, size, iterations),
            "peer": functools.partial(peer, size, iterations),
        }
        race = Race(contenders, options.rounds)
        ratio, ours, theirs = race.speed("halod", "peer"), *(size / race.seconds(n) / 1e9 for n in contenders)
        result = f"{ours:.1f} GB/s each way at once; {ratio:.2f} of `ucx_perftest`'s {theirs:.1f} GB/s one way"
        report.row(f"`sendrecv`, {name}, {size >> 20} MiB", result, "at least 0.9", ratio >= 0.9)


def measure_links(report: Report, options: argparse.Namespace) -> Json:
    with Network(2) as network:
        first, second = network.hosts
        with local(2) as halod:
            race_links(report, "shared memory", halod, functools.partial(perftest_seconds, first, first, "sm"), options)
        with two_hosts(network) as halod:
            race_links(report, "TCP", halod, functools.partial(perftest_seconds, first, second, "tcp"), options)
    return {}


def server_seconds(halod: Halod) -> float:
    threads = Path(f"/proc/{halod.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def measure_fixed(report: Report, options: argparse.Namespace) -> Json:
    rows = []
    for workers in (1, 2, 4) if options.quick else (1, 2, 4, 8, 16, 32, 64):
        with local(workers, 1) as halod:
            halod.run({"op": "random", "shape": [128, 32]}, output="x", durable=False)
            jobs, before = 40 * options.rounds, server_seconds(halod)
            seconds = Race({"job": halod.contender(MEAN, input="x", durable=False)}, jobs).seconds("job")
            server = (server_seconds(halod) - before) / (jobs + 1)
        rows.append({"workers": workers, "seconds": seconds, "server_seconds": server})
        target = ("under 10 ms", seconds < 0.01) if workers == 16 else ("", None)
        result = f"{seconds * 1e3:.2f} ms; the server works for {server * 1e3:.2f} ms"
        report.row(f"fixed cost of a job, {workers} worker{'s' * (workers > 1)}", result, *target)
    return {"fixed": rows}


def reference_runs(halod: Halod, side: int, rounds: int, line: DelayLine | None = None) -> tuple[list[Json], Race]:
    """The job's time at each delay, with what the model needs to predict it, none of which comes from the job."""
    workers = len(halod.call("GET", "/v1/cluster")["workers"])
    halod.run({"op": "random", "shape": [side, side]}, output="x", durable=False, overwrite=True)
    job, share = halod.contender(MEAN, input="x", durable=False), min(side * side * 8 // workers, 1 << 29)
    delays = (0, 1e-3, 5e-3) if line else (0,)

    def at(delay: float, work: Contender) -> float:
        if line:
            line.set(delay)
        return work()

    contenders: dict[str, Contender] = {str(delay): functools.partial(at, delay, job) for delay in delays}

    def copy_bandwidth() -> float:
        return float(benchmark_row(halod, "copy", share, 10)["bus_bandwidth"])

    # On both sides of the race, since a machine's speed drifts.
    copy = at(0, copy_bandwidth) / 2
    race = Race(contenders, 5 * rounds)
    copy += at(0, copy_bandwidth) / 2
    link = benchmark_row(halod, "sendrecv", 1 << 20, 100)["algorithm_bandwidth"]
    common = {"side": side, "workers": workers, "hosts": 2 if line else 1, "memory_bandwidth": copy, "link": link}
    latencies = {delay: at(delay, line.latency) if line else 0 for delay in delays}
    at(0, lambda: 0)
    return [common | {"delay": d, "latency": latencies[d], "seconds": race.seconds(str(d))} for d in delays], race


def measure_reference(report: Report, options: argparse.Namespace) -> Json:
    sides, runs = (500, 2000) if options.quick else (8000, 16_000), []
    for workers in (1, 2):
        with local(workers) as halod:
            for side in sides:
                runs += reference_runs(halod, side, options.rounds)[0]
    with Network(2) as network, DelayLine(network) as line, two_hosts(network) as halod:
        delayed, race = reference_runs(halod, sides[-1], 2 * options.rounds, line)
    measure, loss = f"reference job, {sides[-1]:,} x {sides[-1]:,}, two hosts", race.speed("0", "0.001") - 1
    report.row(measure, f"{race.seconds('0') * 1e3:.1f} ms")
    result = f"{race.seconds('0.001') * 1e3:.1f} ms, {loss:.1%} slower"
    report.row("the same, with 1 ms of delay each way", result, "under 5%", loss < 0.05)
    return {"runs": runs + delayed}


SUITES = {"links": measure_links, "fixed": measure_fixed, "reference": measure_reference}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="small sizes, which only show that it works")
    parser.add_argument("--save", type=Path, default=SAVED, help="gets the measurements")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}; use {', '.join(SUITES)}")
    report, measured = Report(), {}
    for name in options.suites or SUITES:
        measured.update(SUITES[name](report, options))
    options.save.write_text(json.dumps(measured, indent=1))
    raise SystemExit(1 if report.missed else 0)


if __name__ == "__main__":
    main()
