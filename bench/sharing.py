"""What sharing the workers costs a small job, a long job alone, and many clients whose workers die.

It needs only Python and a built halod, and exits with 1 if a target is missed.
"""

import argparse
import math
import os
import random
import signal
import socket
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import PROGRAM, Halod, Json, Race, Report, timed

MAIN: Json = {"op": "mean", "size": 3, "boundary": "rim"}
STATS: Json = {"op": "stats"}
CHECKSUM: Json = {"op": "checksum"}
CLIENTS, KILL_SECONDS, CHUNKS = 32, 20, 25_000


def noise(side: int, dtype: str = "float32", seed: int = 1) -> Json:
    return {"op": "random", "shape": [side, side], "dtype": dtype, "seed": seed}


def export(uri: str, **fields: object) -> Json:
    return {"op": "export", "uri": uri, "overwrite": True, **fields}


def submit(halod: Halod, *steps: Json, **fields: object) -> str:
    """Gives the job's path."""
    job = halod.call("POST", "/v1/jobs", {"steps": steps, **fields})
    if "id" not in job:
        raise RuntimeError(f"a job was refused: {job}")
    return f"/v1/jobs/{job['id']}"


def cancel(halod: Halod, path: str) -> Json:
    halod.call("POST", f"{path}:cancel")
    return halod.call("GET", f"{path}?wait=1h")


class StalledBucket(ThreadingHTTPServer):
    """An empty S3 bucket on loopback that answers no PUT."""

    class Request(BaseHTTPRequestHandler):
        server: "StalledBucket"

        def do_GET(self) -> None:
            body = b"<ListBucketResult/>" if "list-type" in self.path else b"<Error><Code>NoSuchKey</Code></Error>"
            self.send_response(200 if "list-type" in self.path else 404)
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_DELETE = do_GET

        def do_PUT(self) -> None:
            self.server.stalls.set()
            self.rfile.read()  # Until halod hangs up.

        def log_message(self, *_: object) -> None:
            """Keeps the table clean."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), self.Request)
        self.stalls = threading.Event()
        keys = {"AWS_ACCESS_KEY_ID": "bench", "AWS_SECRET_ACCESS_KEY": "bench", "AWS_SESSION_TOKEN": ""}
        self.env = keys | {"AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{self.server_port}", "no_proxy": "*"}
        threading.Thread(target=self.serve_forever, daemon=True).start()


@contextmanager
def repeating(halod: Halod, *steps: Json, **fields: object) -> Iterator[None]:
    """Keeps one such job running, and starts the next when it ends."""
    client, over = halod.another_client(), threading.Event()

    def repeat() -> None:
        while not over.is_set():
            path = submit(client, *steps, **fields)
            while not (job := client.call("GET", f"{path}?wait=200ms"))["done"] and not over.is_set():
                continue
            if job["error"]:
                raise RuntimeError(f"the long job failed: {job['error']}")
            cancel(client, path)

    with ThreadPoolExecutor(1) as pool:
        repeats = pool.submit(repeat)
        try:
            time.sleep(1)
            yield
        finally:
            over.set()
        repeats.result()


@contextmanager
def stalled_export(halod: Halod, bucket: StalledBucket) -> Iterator[None]:
    with repeating(halod, noise(64), export("s3://data/out.npy")):
        if not bucket.stalls.wait(60):
            raise RuntimeError("the export never came to its upload")
        yield


@contextmanager
def stalled_client(halod: Halod) -> Iterator[None]:
    """Sends a tenth of an array."""
    host, port = halod.address.rsplit(":", 1)
    header = b"\x93NUMPY\x01\x00\x76\x00" + b"{'descr':'|u1','fortran_order':False,'shape':(10000,10000)}".ljust(118)
    request = f"PUT /v1/arrays/slow/data HTTP/1.1\r\nHost: {halod.address}\r\nContent-Length: {128 + 10**8}\r\n\r\n"
    with socket.create_connection((host, int(port))) as client:
        client.sendall(request.encode() + header + bytes(10**7))
        yield
        client.setblocking(False)
        try:
            raise RuntimeError(f"the upload did not last: {client.recv(4096)!r}")
        except BlockingIOError:
            return


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.on_gpu = options, options.backend == "cuda"
        self.scratch = tempfile.TemporaryDirectory()
        self.files = Path(self.scratch.name) / "files"
        self.files.mkdir()
        self.report = Report()

    def server(self, *flags: str, workers: int, program: str | Path = PROGRAM, env: Json | None = None) -> Halod:
        own = [f"--backend={self.options.backend}", f"--workers={workers}", f"--files-root={self.files}"]
        if self.on_gpu:
            own += [f"--devices={','.join('0' * workers)}", f"--kernel-cache={self.scratch.name}/kernels"]
            own += [f"--device-memory-limit={32 // workers}GB"]
        return Halod(*own, *flags, program=program, env=env)

    def small_jobs(self, halod: Halod, behind: str, other: AbstractContextManager[None]) -> None:
        """The pauses are random, so that the small jobs meet every phase of the other."""
        times = []
        with other:
            for _ in range(self.options.probes):
                time.sleep(random.uniform(0.01, 0.05))
                times.append(timed(lambda: halod.run(MAIN, input="small", output="y", overwrite=True, durable=False)))
        p99 = statistics.quantiles(times, n=100)[-1]
        result = (
            f"median {statistics.median(times) * 1e3:.1f} ms, p99 {p99 * 1e3:.1f} ms, most {max(times) * 1e3:.1f} ms"
        )
        self.report.row(f"64 x 64 job behind {behind}", result, "p99 under 50 ms", p99 < 0.05)

    def latency(self) -> None:
        bucket = StalledBucket()
        with self.server("--allow-bucket=s3://data", workers=self.options.workers, env=bucket.env) as halod:
            halod.run(noise(64), output="small", durable=False)
            halod.run(noise(30_000 if self.on_gpu else 8000), output="x", durable=False)
            halod.run(MAIN, input="small", output="y", durable=False)
            others = {
                "a median of 101": repeating(halod, {"op": "median", "size": 101}, STATS, input="x"),
                "a Gaussian of sigma 1,000": repeating(halod, {"op": "gaussian", "sigma": 1000}, STATS, input="x"),
                "a CSV export": repeating(halod, noise(4000), export("out.csv")),
                "a stalled upload to a bucket": stalled_export(halod, bucket),
                "a client's stalled upload": stalled_client(halod),
            }
            for behind, other in others.items():
                self.small_jobs(halod, behind, other)

    def cancelling(self) -> None:
        with self.server(workers=self.options.workers) as halod:
            path = submit(halod, noise(16_000), export("out.zarr", chunks=32))
            while sum(len(names) for _, _, names in os.walk(self.files)) <= CHUNKS:
                if (job := halod.call("GET", path))["done"]:
                    raise RuntimeError(f"the export ended early: {job}")
            os.sync()
            seconds = timed(lambda: cancel(halod, path))
        self.report.row(f"cancel, with over {CHUNKS:,} chunks written", f"{seconds:.2f} s", "under 1 s", seconds < 1)

    def alone(self) -> None:
        if not self.options.baseline:
            self.report.row("a job alone", "not measured: it needs --baseline")
            return
        side, workers, rounds = 40_000 if self.on_gpu else 16_000, self.options.workers, self.options.rounds
        cases: list[tuple[str, Json, Json, int]] = [
            ("the main job", noise(side, "float64"), MAIN, 7 * rounds),
            ("it with `repeat` 100", noise(side // 4, "float64"), {**MAIN, "repeat": 100}, rounds),
            ("a median of 101", noise(side // 8), {"op": "median", "size": 101}, rounds),
            ("a 64 x 64 job", noise(64), MAIN, 300 * rounds),
        ]
        with (
            self.server(workers=workers) as ours,
            self.server(workers=workers, program=self.options.baseline) as theirs,
        ):
            for name, source, step, count in cases:
                for halod in (ours, theirs):
                    halod.call("DELETE", "/v1/arrays/result")
                    halod.run(source, output="x", overwrite=True, durable=False)
                new, old = (halod.contender(step, input="x") for halod in (ours, theirs))
                race = Race({"new": new, "old": old, "old again": old, "new again": new}, count)
                # Each goes first and second, which matters for a short job.
                more = math.sqrt(race.speed("old again", "new") * race.speed("old", "new again")) - 1
                result = f"{race.seconds('new again') * 1e3:.2f} ms: {more:+.1%}"
                self.report.row(f"{name} alone, against the baseline", result, "within 2%", more <= 0.02)

    def soak(self) -> None:
        with self.server("--log-level=error", workers=2) as halod:
            Soak(halod, 4 if self.on_gpu else 1).run(self.report, 60 * self.options.minutes)


class Soak:
    """Clients run a mix of jobs, and compare each checksum with that of the same job on the idle server."""

    def __init__(self, halod: Halod, scale: int) -> None:
        self.halod, self.over = halod, threading.Event()
        halod.run(noise(1000 * scale), output="x")
        halod.run(noise(64), output="small")
        sum_with_x = {"op": "map", "code": "x[-1, 0] + b[1, 1]", "arrays": {"b": "x"}}
        self.jobs: list[tuple[str, Sequence[Json]]] = [
            ("small", [MAIN]),
            ("small", [{"op": "median", "size": 5}]),
            ("x", [{"op": "median", "size": 21}]),
            ("x", [{"op": "gaussian", "sigma": 40, "boundary": "wrap"}]),
            ("x", [{**MAIN, "repeat": 60}]),
            ("x", [{"op": "transpose"}, sum_with_x, {"op": "reduce", "how": "sum", "axes": [0]}]),
        ]
        self.checksums = [self.checksum(halod, *steps, input=name) for name, steps in self.jobs]
        self.ways = [self.streamed, self.streamed, self.kept, self.through_a_file, self.cancelled]

    @staticmethod
    def checksum(client: Halod, *steps: Json, **fields: object) -> str:
        return str(client.run(*steps, CHECKSUM, **fields)["result"]["checksum"])

    def streamed(self, client: Halod, name: str, steps: Sequence[Json], **fields: object) -> str | None:
        return self.checksum(client, *steps, labels={"client": name}, **fields)

    def kept(self, client: Halod, name: str, steps: Sequence[Json], **fields: object) -> str | None:
        client.run(*steps, output=name, overwrite=True, ttl="1h", **fields)
        checksum = self.checksum(client, input=name)
        client.call("DELETE", f"/v1/arrays/{name}")
        return checksum

    def through_a_file(self, client: Halod, name: str, steps: Sequence[Json], **fields: object) -> str | None:
        uri = name + random.choice([".npy", ".zarr"])
        client.run(*steps, export(uri), **fields)
        return self.checksum(client, {"op": "import", "uri": uri})

    def cancelled(self, client: Halod, name: str, steps: Sequence[Json], **fields: object) -> str | None:
        """None if the cancel came in time."""
        path = submit(client, *steps, CHECKSUM, **fields)
        time.sleep(random.uniform(0, 0.3))
        job = cancel(client, path)
        if job["state"] == "failed":
            raise RuntimeError(f"the job failed: {job}")
        return str(job["result"]["checksum"]) if job["state"] == "succeeded" else None

    def be_a_client(self, number: int) -> Counter[str]:
        client = self.halod.another_client()
        outcomes: Counter[str] = Counter()
        while not self.over.is_set():
            which = random.randrange(len(self.jobs))
            (source, steps), priority = self.jobs[which], int(random.random() < 0.1)
            try:
                checksum = random.choice(self.ways)(client, f"c{number}", steps, input=source, priority=priority)
                outcomes[
                    "cancelled" if not checksum else "right" if checksum == self.checksums[which] else "wrong"
                ] += 1
            except RuntimeError as error:
                print(error)
                outcomes["failed"] += 1
        return outcomes

    def kill_workers(self, seconds: float) -> list[tuple[int, int]]:
        """Gives the memory of the server, and of all processes, before each kill."""
        samples = []
        spared = self.halod.pids()[:2]  # The server, and a worker in which a leak would show.
        while True:
            time.sleep(KILL_SECONDS)
            pids = self.halod.pids()
            samples.append((self.halod.resident_bytes(pids[:1]), self.halod.resident_bytes(pids)))
            if len(samples) * KILL_SECONDS >= seconds:
                return samples
            os.kill(next(pid for pid in pids if pid not in spared), signal.SIGKILL)

    def run(self, report: Report, seconds: float) -> None:
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self.be_a_client, number) for number in range(CLIENTS)]
            try:
                samples = self.kill_workers(seconds)
            finally:
                self.over.set()
            outcomes = sum((client.result() for client in clients), Counter[str]())
        report.row(
            f"{CLIENTS} clients for {seconds / 60:g} minutes, with {len(samples) - 1} workers killed",
            ", ".join(f"{outcomes[name]:,} {name}" for name in ("right", "cancelled", "wrong", "failed")),
            "none wrong or failed",
            outcomes["wrong"] + outcomes["failed"] == 0,
        )
        third = max(len(samples) // 3, 1)
        for at, whose in enumerate(("the server", "all processes")):
            thirds = samples[-2 * third :][:third], samples[-third:]
            middle, last = (statistics.median(sample[at] for sample in part) for part in thirds)
            result = f"{middle / 1e6:,.0f} MB, {last / 1e6:,.0f} MB"
            report.row(
                f"memory of {whose}, in the middle third and the last", result, "within 10%", last <= 1.1 * middle
            )


MEASURES: dict[str, Callable[[Bench], None]] = {
    "latency": Bench.latency,
    "cancel": Bench.cancelling,
    "alone": Bench.alone,
    "soak": Bench.soak,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)} (all)")
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu", help="cuda needs 64 GB on the first GPU")
    parser.add_argument("--baseline", metavar="PROGRAM", help="another build of halod, which `alone` compares with")
    parser.add_argument("--workers", type=int, default=1, help="the soak always has two")
    parser.add_argument("--probes", type=int, default=500, help="small jobs behind each long one")
    parser.add_argument("--rounds", type=int, default=5, help="of a long job alone; short ones take more")
    parser.add_argument("--minutes", type=float, default=10, help="of the soak")
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"there is no measure {unknown.pop()}; use {', '.join(MEASURES)}")
    if options.baseline and not os.access(options.baseline, os.X_OK):
        parser.error(f"--baseline {options.baseline} is not a program; give the path of a built halod")
    bench = Bench(options)
    for name in options.measures or MEASURES:
        MEASURES[name](bench)
    raise SystemExit(1 if bench.report.missed else 0)


if __name__ == "__main__":
    main()
