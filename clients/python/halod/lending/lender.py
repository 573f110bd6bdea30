"""Connections to the Unix sockets on which workers lend their memory."""

import hmac
import json
import os
import socket
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .. import errors
from ..connection import Connection
from ..wire import Json

_LONGEST_ANSWER = 4096
PAGES_IN_ANSWER = 16


class Elsewhere(errors.FailedPrecondition):
    """The worker is on another host, or is gone."""


def _disconnect(link: socket.socket, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            link.shutdown(socket.SHUT_RDWR)  # A forked child's copy would keep the loan alive.
    link.close()


class Link:
    """A connection to a worker, which carries at most one loan. `lender` is the worker as the server lists it."""

    def __init__(self, lender: Json, timeout: float) -> None:
        self.lender = lender
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.close = weakref.finalize(self, _disconnect, self._socket, os.getpid())
        self._socket.settimeout(timeout)
        try:
            # The prefix keeps a server from sending this client to another program's socket.
            self._socket.connect("\0halod-" + lender["socket"].removeprefix("halod-"))
        except OSError:
            raise Elsewhere(f"worker {lender['worker']} is not on this host, or is in another container") from None

    def send(self, op: str, **fields: Any) -> None:
        try:
            self._socket.send(json.dumps({"op": op, "key": self.lender["key"], **fields}).encode(), socket.MSG_NOSIGNAL)
        except OSError as cause:
            raise self._lost(cause) from None

    @contextmanager
    def answer(self) -> Iterator[tuple[Json, list[int]]]:
        """The next result, and its file descriptors, which are closed afterwards."""
        try:
            packet, descriptors, flags, _ = socket.recv_fds(self._socket, _LONGEST_ANSWER, PAGES_IN_ANSWER)
        except OSError as cause:
            raise self._lost(cause) from None
        try:
            if not packet:
                raise self._lost("it closed the connection")
            if flags & socket.MSG_CTRUNC:
                raise errors.ResourceExhausted("this process has too many open files; let go of loans, or raise ulimit")
            document = json.loads(packet)
            if not hmac.compare_digest(str(document.get("proof")).encode(), self.lender["proof"].encode()):
                raise Elsewhere(f"another program answers at the socket of worker {self.lender['worker']}")
            if "error" in document:
                raise errors.from_document(document["error"])
            yield document.get("result", {}), descriptors
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def call(self, op: str, **fields: Any) -> Json:
        self.send(op, **fields)
        with self.answer() as (result, _):
            return result

    def _lost(self, cause: object) -> errors.Unavailable:
        return errors.Unavailable(f"lost the connection to worker {self.lender['worker']} ({cause})")


class Lenders:
    """Caches the server's list of its workers, by rank."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.listed: list[Json] = []

    def refresh(self) -> list[Json]:
        self.listed = listed = list(self.connection.call("GET", "/v1/lenders")["lenders"])
        return listed

    def have_windows(self) -> bool:
        return all(lender["windows"] for lender in self.listed or self.refresh())

    def link(self, lender: Json) -> Link:
        return Link(lender, self.connection.timeout)

    def local_links(self, listed: list[Json]) -> list[Link]:
        links = []
        for lender in listed:
            with suppress(Elsewhere):
                links.append(self.link(lender))
        return links
