"""A job in the server's queue."""

import math
import time

from . import errors
from .connection import Connection
from .progress import Progress, reporting, silent
from .wire import Json, number_from_json, route, with_query

_STATISTICS = ("sum", "mean", "stddev", "min", "max")


class Job:
    """`document` is the job as the server last described it. `refresh`, `wait` and `result` ask again."""

    def __init__(self, connection: Connection, document: Json, progress: Progress) -> None:
        self._connection, self.document, self._progress = connection, document, progress

    @property
    def id(self) -> str:
        return str(self.document["id"])

    @property
    def state(self) -> str:
        """queued, running, succeeded, failed or cancelled."""
        return str(self.document["state"])

    @property
    def done(self) -> bool:
        return bool(self.document["done"])

    @property
    def progress(self) -> float:
        return float(self.document["progress"])

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.document.get("labels", {}))

    @property
    def metrics(self) -> Json:
        return dict(self.document["metrics"])

    def refresh(self, wait: float = 0) -> "Job":
        """Waits up to `wait` seconds for the job to end."""
        self.document = self._connection.call("GET", with_query(route("jobs", self.id), wait=f"{wait * 1000:.0f}ms"))
        return self

    def wait(self, timeout: float | None = None) -> "Job":
        """Waits for the job to end in any way. After `timeout` seconds it raises TimeoutError, and the job goes on."""
        give_up = time.monotonic() + (math.inf if timeout is None else timeout)
        with reporting(self._progress, self.id) as report:
            longest = min(20 if report is silent else 0.2, self._connection.timeout / 2)
            while not self.done:
                left = max(give_up - time.monotonic(), 0)
                report(self.refresh(min(left, longest)).progress)
                if not left and not self.done:
                    raise TimeoutError(f"{self.id} is still {self.state} after {timeout} s")
        return self

    def result(self, timeout: float | None = None) -> Json:
        """Waits, and gives what `stats` or `checksum` found. A job that did not succeed raises its error."""
        if self.wait(timeout).state != "succeeded":
            raise errors.from_document(self.document["error"], self.id)
        return {
            name: number_from_json(value) if name in _STATISTICS else value
            for name, value in self.document["result"].items()
        }

    def cancel(self) -> "Job":
        self.document = self._connection.call("POST", route("jobs", self.id, ":cancel"))
        return self

    def __repr__(self) -> str:
        return f"<halod.Job {self.id}: {self.state}, {self.progress:.0%}>"
