"""A loan's memory, mapped into this process."""

import mmap
import os
import threading
import time
import weakref
from contextlib import suppress

import numpy as np

from ..errors import HalodError
from ..wire import Json
from . import cuda
from .lender import PAGES_IN_ANSWER, Link

_REQUESTS_AHEAD = 4  # The worker exports the next pages while these are mapped.
_IDLE_SECONDS = 1.0


def _unmap(pages: cuda.PageRange, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(HalodError):
            pages.close()


class Mapping:
    """The memory stays mapped while something refers to this object."""

    def __init__(self, link: Link, loan: Json, gpu: int | None, writable: bool) -> None:
        if gpu is None:
            self._map_file(link, loan, writable)
        else:
            self._map_pages(link, loan, gpu, writable)

    def _map_file(self, link: Link, loan: Json, writable: bool) -> None:
        # PyTorch ignores a read-only flag. Its writes then go to private copies of the pages.
        access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_COPY
        link.send("pages", first=0)
        with link.answer() as (_, descriptors):
            self._bytes = np.frombuffer(mmap.mmap(descriptors[0], loan["page_bytes"], access=access), np.uint8)
        self.address = self._bytes.ctypes.data

    def _map_pages(self, link: Link, loan: Json, gpu: int, writable: bool) -> None:
        pages = cuda.PageRange(gpu, loan["page_bytes"], loan["pages"], writable)
        weakref.finalize(self, _unmap, pages, os.getpid()).atexit = False
        self.address = pages.address
        firsts = range(0, loan["pages"], PAGES_IN_ANSWER)
        for first in firsts[:_REQUESTS_AHEAD]:
            link.send("pages", first=first)
        for ahead in range(_REQUESTS_AHEAD, _REQUESTS_AHEAD + len(firsts)):
            if ahead < len(firsts):
                link.send("pages", first=firsts[ahead])
            with link.answer() as (_, descriptors):
                pages.append(descriptors)


class _RecentMappings:
    """Caches mappings, since mapping costs more than copying and a loop gets the same pages again and again.
    A mapping keeps its pages from being freed, so each is held only for a moment."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[object, tuple[Mapping, float]] = {}
        self._is_watched = False

    def find(self, key: object) -> Mapping | None:
        return self._held.get(key, (None,))[0]

    def keep(self, key: object, mapping: Mapping) -> None:
        with self._lock:
            self._held[key] = mapping, time.monotonic() + _IDLE_SECONDS
            if not self._is_watched:
                threading.Thread(target=self._watch, name="halod-mappings", daemon=True).start()
                self._is_watched = True

    def _watch(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS / 4)
            with self._lock:
                now = time.monotonic()
                expired = [self._held.pop(key) for key, (_, end) in list(self._held.items()) if end < now]
                self._is_watched = goes_on = bool(self._held)
            del expired  # Unmapping takes a while, so it is done outside the lock.
            if not goes_on:
                return


_recent = _RecentMappings()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recent.reset)


def map_loan(link: Link, loan: Json, gpu: int | None, writable: bool) -> Mapping:
    """`gpu` is the one that will touch the cells, which may be a peer of the one that holds them."""
    if gpu is None:
        return Mapping(link, loan, gpu, writable)
    key = link.lender["socket"], loan["memory"], gpu, writable
    mapping = _recent.find(key) or Mapping(link, loan, gpu, writable)
    _recent.keep(key, mapping)
    return mapping
