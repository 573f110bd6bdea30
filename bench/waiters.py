"""What waiting clients, and a long run of jobs, cost the server."""

import argparse
import contextlib
import resource
import socket
import statistics
import time

from harness import Halod, Json, Report, timed

TINY: tuple[Json, ...] = ({"op": "fill", "shape": [8, 8], "value": 1}, {"op": "mean"}, {"op": "stats"})
LONG: list[Json] = [{"op": "random", "shape": [4000, 4000]}, {"op": "mean", "repeat": 1_000_000}, {"op": "stats"}]
PROBES = 2000
BATCH = 50  # Jobs in the queue at once. Each holds about 12 kB, which is not the growth that is looked for.


def send_get(halod: Halod, path: str) -> socket.socket:
    host, port = halod.address.rsplit(":", 1)
    client = socket.create_connection((host, int(port)))
    client.sendall(f"GET {path} HTTP/1.1\r\nHost: {halod.address}\r\n\r\n".encode())
    return client


def hear_ok(client: socket.socket) -> None:
    with client:
        if not client.recv(4096).startswith(b"HTTP/1.1 200"):
            raise RuntimeError("a request was refused")


def probe_seconds(halod: Halod) -> float:
    """On a new connection, as a kubelet or a load balancer does it. The pause spreads probes over several seconds."""
    time.sleep(0.002)
    return timed(lambda: hear_ok(send_get(halod, "/healthz")))


def measure_waiters(report: Report, count: int) -> None:
    with Halod() as halod, contextlib.ExitStack() as clients:
        jobs = [halod.call("POST", "/v1/jobs", {"steps": LONG})["id"] for _ in range(10)]
        waiters = [clients.enter_context(send_get(halod, f"/v1/jobs/{jobs[n % 10]}?wait=1h")) for n in range(count)]
        while f"halod_waiting_clients {count}\n".encode() not in halod.fetch("GET", "/metrics"):
            time.sleep(0.05)
        times = [probe_seconds(halod) for _ in range(PROBES)]
        p99 = statistics.quantiles(times, n=100)[-1]
        report.row(
            f"`/healthz` while a job runs and {count:,} clients wait",
            f"median {statistics.median(times) * 1e3:.2f} ms, p99 {p99 * 1e3:.2f} ms",
            "p99 under 20 ms",
            p99 < 0.02,
        )
        started = time.perf_counter()
        for job in reversed(jobs):
            halod.call("POST", f"/v1/jobs/{job}:cancel")
        for client in waiters:
            hear_ok(client)
        report.row("cancelling their 10 jobs and telling them all", f"{time.perf_counter() - started:.2f} s")


def run_jobs(halod: Halod, count: int) -> None:
    for number in range(1, count + 1):
        if number % BATCH == 0 or number == count:
            halod.run(*TINY)
        elif "id" not in (answer := halod.call("POST", "/v1/jobs", {"steps": TINY})):
            raise RuntimeError(f"a job was refused: {answer}")


def measure_memory(report: Report, count: int) -> None:
    with Halod("--workers", "2") as halod:
        seconds = timed(lambda: run_jobs(halod, count // 10))
        early = halod.resident_bytes()
        seconds += timed(lambda: run_jobs(halod, count - count // 10))
        late = halod.resident_bytes()
        if f'halod_jobs_ended_total{{state="succeeded"}} {count}\n'.encode() not in halod.fetch("GET", "/metrics"):
            raise RuntimeError("not every job succeeded")
    report.row(
        f"resident memory of all processes after {count // 10:,} jobs, and after {count:,}",
        f"{early / 1e6:.1f} MB, {late / 1e6:.1f} MB",
        "grows by under 2 MB",
        late - early < 2e6,
    )
    report.row("small jobs from one client", f"{count / seconds:,.0f} a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=100_000)
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    report = Report()
    measure_waiters(report, options.clients)
    measure_memory(report, options.jobs)
    raise SystemExit(1 if report.missed else 0)


if __name__ == "__main__":
    main()
