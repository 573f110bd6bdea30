"""The part of Client that arrays use: it names them, runs their jobs and deletes them."""

import uuid
from collections.abc import Callable
from contextlib import suppress

from .connection import Connection
from .errors import HalodError, NotFound
from .job import Job
from .lending.lender import Lenders
from .progress import Progress
from .stored import Stored, Temporaries
from .wire import Json, route, with_query


def _with_request_id(request: Json) -> Json:
    return request | {"request_id": request.get("request_id") or str(uuid.uuid4())}


class BaseClient:
    _durable_by_default = True

    def __init__(self, connection: Connection, temporary_ttl: float | None, progress: Progress) -> None:
        self._connection = connection
        self._temporaries = Temporaries(connection, temporary_ttl)
        self._lenders = Lenders(connection)
        self.progress = progress

    @property
    def url(self) -> str:
        """The server's address, which is also the dashboard's."""
        return self._connection.url

    def _reserve(self, name: str | None) -> Stored:
        return self._temporaries.reserve() if name is None else Stored(self._connection, name)

    def _durability(self, stored: Stored, asked: bool | None) -> bool:
        return self._durable_by_default and not stored.temporary if asked is None else asked

    def delete(self, name: str) -> None:
        """Deletes an array, if it is there."""
        with suppress(NotFound):
            self._connection.call("DELETE", route("arrays", name))

    def submit(self, request: Json) -> Job:
        """Queues a job that is written as the API takes it."""
        return self._submit(_with_request_id(request), None)

    def _submit(self, request: Json, wait: str | None, retry: bool = True) -> Job:
        document = self._connection.call("POST", with_query("/v1/jobs", wait=wait), request, retry)
        return Job(self._connection, document, self.progress)

    def run(self, request: Json) -> Json:
        """Runs a job to its end, and gives its result. An interrupt cancels it."""
        return self._run(request, None)

    def _run(self, request: Json, on_queued: Callable[[], object] | None) -> Json:
        """Calls `on_queued` once the job has bound its arrays. Without that, a quick job takes only one request."""
        request, job = _with_request_id(request), None
        try:
            job = self._submit(request, None if self.progress or on_queued else "100ms")
            if on_queued:
                on_queued()
            return job.result()
        except KeyboardInterrupt:
            with suppress(HalodError):
                job = job or self._submit(request, None, retry=False)  # The repeated request_id finds the same job.
                self._connection.call("POST", route("jobs", job.id, ":cancel"), retry=False)
            raise
