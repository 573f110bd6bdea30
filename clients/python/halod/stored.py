"""The name of an array on the server, and the lifetime of one that the user did not name."""

import os
import threading
import uuid
import weakref
from contextlib import suppress

from .connection import Connection
from .errors import HalodError
from .wire import route, with_query

_RENEWALS_IN_A_TTL = 4
_LONGEST_PAUSE = 300


def _delete(connection: Connection, name: str, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(HalodError):
            connection.call("DELETE", route("arrays", name), retry=False)


class Stored:
    """An array's name. If it is temporary, the array is deleted once nothing refers to this object."""

    def __init__(self, connection: Connection, name: str, temporary: bool = False, ttl: float | None = None) -> None:
        self.name, self.temporary, self.ttl = name, temporary, ttl
        self._cleanup = weakref.finalize(self, _delete, connection, name, os.getpid()) if temporary else None

    def release(self) -> None:
        if self._cleanup:
            self._cleanup()


def _keep_renewing(connection: Connection, prefix: str, ttl: float, stopped: threading.Event) -> None:
    while not stopped.wait(min(ttl / _RENEWALS_IN_A_TTL, _LONGEST_PAUSE)):
        with suppress(HalodError, OSError):
            connection.call("POST", with_query("/v1/arrays:renew", prefix=prefix), retry=False)


class Temporaries:
    """A client's arrays without a name. A thread renews their `ttl`, so they expire only if this process is gone."""

    def __init__(self, connection: Connection, ttl: float | None) -> None:
        if ttl is not None and not (isinstance(ttl, int | float) and ttl > 0):
            raise ValueError(f"temporary_ttl is {ttl!r}; give seconds above zero, or None")
        self._connection, self._ttl = connection, ttl
        self._held: weakref.WeakSet[Stored] = weakref.WeakSet()
        # The prefix of the names and the event that stops their thread, by process id, since a fork loses the thread.
        self._renewals: dict[int, tuple[str, threading.Event]] = {}

    def reserve(self) -> Stored:
        fresh = f"py-{uuid.uuid4().hex[-12:]}-", threading.Event()
        prefix, stopped = renewal = self._renewals.setdefault(os.getpid(), fresh)
        if renewal is fresh and self._ttl:
            weakref.finalize(self, stopped.set)
            arguments = self._connection, prefix, self._ttl, stopped
            threading.Thread(target=_keep_renewing, args=arguments, name="halod-renewal", daemon=True).start()
        stored = Stored(self._connection, prefix + uuid.uuid4().hex[-16:], temporary=True, ttl=self._ttl)
        self._held.add(stored)
        return stored

    def release(self) -> None:
        if renewal := self._renewals.get(os.getpid()):
            renewal[1].set()
        for stored in list(self._held):
            stored.release()
