"""What every benchmark needs: a halod to call, the copy to compare with, and fair timing.

- halod's time runs from the HTTP request to its answer, on a warm server, with the input resident and the result left
  resident. The last result is deleted first, so the pool supplies pages that have been touched.
- Beside a peer the result is not durable, since the peer's is not, and it would be written during the peer's turn.
- Contenders take turns. A time is the median of the rounds, 7 unless a benchmark says otherwise, and a ratio is the
  median of the ratios within a round.
- Peak memory is the sum of VmHWM over the server and its workers.
"""

import copy
import ctypes
import http.client
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parent.parent / "build"
PROGRAM = os.environ.get("HALOD", BUILD / "halod")
CORES = len(os.sched_getaffinity(0))

Json = dict[str, Any]
Contender = Callable[[], float]  # Does the work once, and gives the seconds that count.


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class Race:
    """Contenders take turns, after a warm-up. Ratios are taken within a round, since a machine's speed drifts."""

    def __init__(self, contenders: Mapping[str, Contender], rounds: int) -> None:
        self.rounds = [{name: contender() for name, contender in contenders.items()} for _ in range(rounds + 1)][1:]

    def seconds(self, name: str) -> float:
        return statistics.median(times[name] for times in self.rounds)

    def speed(self, name: str, against: str) -> float:
        return statistics.median(times[against] / times[name] for times in self.rounds)

    def winner(self) -> str:
        names = list(self.rounds[0])
        return max(names, key=lambda name: self.speed(name, names[0]))


class Report:
    """A Markdown table, printed row by row."""

    def __init__(self) -> None:
        self.missed = 0
        print("| measure | result | target | |\n|---|---|---|---|", flush=True)

    def row(self, measure: str, result: str, target: str = "", met: bool | None = None) -> None:
        self.missed += met is False
        print(f"| {measure} | {result} | {target} | {'' if met is None else 'met' if met else 'MISSED'} |", flush=True)


class Halod:
    """A server of our own, called on one kept-alive connection."""

    def __init__(self, *flags: str, program: str | Path = PROGRAM, env: Mapping[str, str] | None = None) -> None:
        self.home = tempfile.TemporaryDirectory()
        server_file = Path(self.home.name) / "server.json"
        own = ["--listen", "127.0.0.1:0", "--server-file", str(server_file), "--data-dir", self.home.name]
        words = [str(program), "serve", "--log-level", "warning", *own, *flags]
        self.process = subprocess.Popen(words, env={**os.environ, **(env or {})})
        self._until(server_file.exists)
        self.address = json.loads(server_file.read_text())["url"].removeprefix("http://")
        self.connection = http.client.HTTPConnection(self.address)
        self.last_call = time.monotonic()
        self._until(lambda: "error" not in self.call("GET", "/readyz"))

    def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self.process.poll() is not None:
                raise RuntimeError("halod did not start")
            time.sleep(0.01)

    def __enter__(self) -> "Halod":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()
        self.home.cleanup()

    def another_client(self) -> "Halod":
        """The same server on a connection of its own, for another thread."""
        client = copy.copy(self)
        client.connection = http.client.HTTPConnection(self.address)
        return client

    def fetch(self, method: str, path: str, body: bytes | None = None) -> bytes:
        if time.monotonic() - self.last_call > 30:  # The server closes idle connections.
            self.connection.close()
        self.connection.request(method, path, body)
        answer = self.connection.getresponse().read()
        self.last_call = time.monotonic()
        return answer

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        answer: Json = json.loads(self.fetch(method, path, None if body is None else json.dumps(body).encode()))
        return answer

    def run(self, *steps: Json, **fields: object) -> Json:
        job = self.call("POST", "/v1/jobs?wait=1h", {"steps": steps, **fields})
        if job.get("state") != "succeeded":
            raise RuntimeError(f"the job failed: {job}")
        return job

    def await_stored(self) -> None:
        """Until nothing is left to write behind."""
        while b"\nhalod_unstored_arrays 0\n" not in self.fetch("GET", "/metrics"):
            time.sleep(0.05)

    def contender(self, *steps: Json, durable: bool = False, **fields: object) -> Contender:
        """Times a job that leaves its result resident, from the request to its answer. A durable one would be
        written behind in a slow peer's time."""
        self.await_stored()

        def once() -> float:
            self.call("DELETE", "/v1/arrays/result")
            return timed(lambda: self.run(*steps, output="result", durable=durable, **fields))

        return once

    def pids(self) -> list[int]:
        return [self.process.pid] + [worker["pid"] for worker in self.call("GET", "/v1/cluster")["workers"]]

    def _bytes(self, field: str, pids: list[int] | None) -> int:
        lines = (line for pid in pids or self.pids() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))

    def peak_bytes(self) -> int:
        return self._bytes("VmHWM", None)

    def resident_bytes(self, pids: list[int] | None = None) -> int:
        return self._bytes("VmRSS", pids)

    def cpu_seconds(self, pids: list[int] | None = None) -> float:
        threads = (path for pid in pids or self.pids() for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


class Copy:
    """The fastest of bench/copy.c's ways to copy `size` bytes on all usable cores."""

    def __init__(self, size: int) -> None:
        self.library = ctypes.CDLL(str(BUILD / "libbench_copy.so"))
        self.library.copy_allocate.restype = ctypes.c_void_p
        self.size = ctypes.c_size_t(size)
        self.source, self.target = (ctypes.c_void_p(self.library.copy_allocate(self.size, byte)) for byte in (1, 2))
        if not (self.source and self.target):
            raise MemoryError
        ways = {f"{n} streams of streaming stores" if n else "memcpy": self._way(n) for n in (0, 1, 2, 4, 8)}
        self.way = Race(ways, 7).winner()
        self.once = ways[self.way]
        if ctypes.CDLL(None).memcmp(self.source, self.target, self.size):
            raise RuntimeError("the copy is wrong")

    def reading(self) -> Contender:
        """The fastest way only to read as many bytes."""
        ways = {str(n): self._way(n, writes=False) for n in (1, 2, 4, 8)}
        return ways[Race(ways, 7).winner()]

    def _way(self, streams: int, writes: bool = True) -> Contender:
        def once() -> None:
            if self.library.copy_bytes(self.target if writes else None, self.source, self.size, streams):
                raise RuntimeError("cannot start the copy's threads")

        return lambda: timed(once)

    def __enter__(self) -> "Copy":
        return self

    def __exit__(self, *_: object) -> None:
        for memory in (self.source, self.target):
            ctypes.CDLL(None).free(memory)
