"""The shards of a resident array, as this process borrows them."""

import os
import weakref
from contextlib import suppress
from typing import Any

from ..errors import HalodError, NotFound, Unavailable
from ..wire import Json, route
from . import cuda, dlpack
from .lender import Lenders, Link
from .mappings import Mapping, map_loan
from .view import Region, View, shape_of

_TRIES = 4


def gpu_of_worker(lender: Json) -> int | None:
    if lender["gpu"] is None:
        return None
    gpu = cuda.gpu_with_uuid(lender["gpu"])
    if gpu is None:
        raise BufferError(f"the cells are on {lender['gpu']}, which this process cannot see; set CUDA_VISIBLE_DEVICES")
    return gpu


def _end(link: Link, mappings: dict[int | None, Mapping], owner: int) -> None:
    """Waits first for kernels that may still read the cells, since the worker will reuse the memory at once."""
    if os.getpid() == owner:
        for gpu in mappings:
            with suppress(HalodError):
                cuda.synchronize(gpu)
    link.close()


class Loan:
    """Borrowed memory. The loan lasts while something refers to this object, as each of its views does."""

    def __init__(self, link: Link, terms: Json, dtype: str, writable: bool) -> None:
        self.link, self.terms, self.dtype, self.writable = link, terms, dtype, writable
        self.region: Region = tuple(map(slice, terms["start"], terms["stop"]))
        self.shape = shape_of(self.region)
        self.keep_alive: object = None  # Anything that must last as long as the loan.
        self._mappings: dict[int | None, Mapping] = {}
        self.end = weakref.finalize(self, _end, link, self._mappings, os.getpid())
        self.end.atexit = False

    def view(self, gpu: int | None) -> View:
        """Maps the memory for use by `gpu`, which is None for a loan of host memory."""
        if gpu not in self._mappings:
            self._mappings[gpu] = map_loan(self.link, self.terms, gpu, self.writable)
        return View(self._mappings[gpu].address, self.shape, tuple(self.terms["strides"]), self.dtype, gpu, self)


class Shard:
    """The part of an array that one worker on this host holds, for any library's from_dlpack. It is read-only.

    `region` is its place in the array, as a tuple of slices."""

    def __init__(self, loan: Loan) -> None:
        self._loan = loan
        self.region, self.shape = loan.region, loan.shape

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_of(gpu_of_worker(self._loan.link.lender))

    def __dlpack__(self, **options: Any) -> Any:
        return dlpack.export(self._loan.view(gpu_of_worker(self._loan.link.lender)), self._loan.writable, **options)

    def __repr__(self) -> str:
        region = ", ".join(f"{part.start}:{part.stop}" for part in self.region)
        return f"<halod.Shard [{region}] {self._loan.dtype}>"


def first_device(lenders: Lenders) -> tuple[int, int]:
    """The DLPack device of the first worker, which holds any array of one shard."""
    return dlpack.device_of(gpu_of_worker((lenders.listed or lenders.refresh())[0]))


def ask_to_lend(lenders: Lenders, name: str) -> Json:
    return lenders.connection.call("POST", route("arrays", name, ":lend"))


def borrow_offered(lenders: Lenders, offer: Json, writable: bool = False) -> list[Loan]:
    """Borrows those of the offered shards that are on this host."""
    links = lenders.local_links(offer["lenders"])
    return [Loan(link, link.call("borrow", array=offer["handle"]), offer["array"]["dtype"], writable) for link in links]


def borrow(lenders: Lenders, name: str) -> tuple[list[Loan], int]:
    """Gives the loans of this host's shards, and the number of shards on all hosts.
    It retries, since the array may move between the offer and the loan."""
    offer, tries = ask_to_lend(lenders, name), 1
    while True:
        try:
            loans = borrow_offered(lenders, offer)
            if len(loans) == len(offer["lenders"]):
                return loans, len(loans)
            failure = None
        except (NotFound, Unavailable) as error:
            failure = error
        # A worker that has just died looks like one on another host, until the server notices.
        before, offer, tries = offer, ask_to_lend(lenders, name), tries + 1
        if failure is None and (tries > _TRIES or before["lenders"] == offer["lenders"]):
            return loans, len(before["lenders"])
        if failure is not None and tries > _TRIES:
            raise failure
