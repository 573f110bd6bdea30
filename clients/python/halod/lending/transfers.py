"""Uploads and downloads that bypass HTTP: from GPU to GPU, or between NumPy and a GPU through pinned windows.

Each gives up when a worker is elsewhere, lacks room or is lost. Its caller then uses HTTP, which always works."""

import itertools
import math
import mmap
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import FailedPrecondition, HalodError
from ..progress import Report
from ..wire import Json
from . import cuda
from .lender import Lenders, Link
from .loans import Loan, Shard, borrow_offered
from .view import Region, View, dense_strides, item_size, shape_of, start_copy

LEAST_BYTES = 16 << 20  # Below this size, HTTP is as quick as windows.
LEAST_BYTES_TO_TAKE_OVER = 256 << 20  # A loan holds a socket and whole pages, so smaller results are copied.
_MOST_THREADS = 8

Put = Callable[[int], Json]  # Makes an array of the buffer with that number.
Move = Callable[[Link, NDArray[Any], Region, Json], None]  # Takes the window, and the region as slices and as JSON.


def new_buffer_id() -> int:
    return secrets.randbelow(2**63 - 1) + 1


def _chunks(slab: Region, most_cells: int) -> Iterator[Region]:
    steps = []
    for part in slab[::-1]:
        steps.append(min(part.stop - part.start, max(most_cells, 1)))
        most_cells //= part.stop - part.start
    cuts = (
        [slice(start, min(start + step, part.stop)) for start in range(part.start, part.stop, step)]
        for part, step in zip(slab, steps[::-1], strict=True)
    )
    return itertools.product(*cuts)


def _through_windows(
    slabs: Sequence[tuple[Callable[[], Link], Region]], dtype: np.dtype[Any], move: Move, report: Report
) -> None:
    """One thread copies far more slowly than the bus does, so several share each slab."""
    total = sum(math.prod(shape_of(slab)) for _, slab in slabs) * dtype.itemsize
    threads = min(_MOST_THREADS, len(os.sched_getaffinity(0)), total // LEAST_BYTES + 1)
    shares, moved = -(-threads // len(slabs)), [0]

    def work(connect: Callable[[], Link], slab: Region, share: int) -> None:
        link = connect()
        try:
            link.send("window")
            with link.answer() as (about, descriptors):
                memory = mmap.mmap(descriptors[0], about["bytes"], mmap.MAP_SHARED | mmap.MAP_POPULATE)
            window = np.frombuffer(memory, dtype)
            chunks = list(_chunks(slab, window.size))
            for region in chunks[len(chunks) * share // shares : len(chunks) * (share + 1) // shares]:
                shape = shape_of(region)
                corners = {"start": [part.start for part in region], "stop": [part.stop for part in region]}
                move(link, window[: math.prod(shape)].reshape(shape), region, corners)
                moved[0] += math.prod(shape) * dtype.itemsize
        finally:
            link.close()

    with ThreadPoolExecutor(shares * len(slabs), "halod-window") as pool:
        for task in [pool.submit(work, *slab, share) for slab in slabs for share in range(shares)]:
            task.result()
            report(moved[0] / total)


def _make_buffers(lenders: Lenders, buffer: int, form: Json, needs: str) -> list[Loan]:
    """Borrows a new buffer for each slab. Gives none if a worker fails, or lacks the ability that `needs` names."""
    for is_fresh in (False, True) if lenders.listed else (True,):
        try:
            listed, loans = lenders.refresh() if is_fresh else lenders.listed, []
            for rank, lender in enumerate(listed if all(lender[needs] for lender in listed) else []):
                link = lenders.link(lender)
                if terms := link.call("create", buffer=buffer, rank=rank, ranks=len(listed), **form):
                    loans.append(Loan(link, terms, form["dtype"], True))
            return loans
        except HalodError:
            lenders.listed = []
    return []


def _adopt(lenders: Lenders, put: Put, buffer: int) -> Json | None:
    try:
        return put(buffer)
    except FailedPrecondition as error:
        if error.field != "buffer":
            raise
        lenders.listed = []  # The workers have changed.
        return None


def upload_from_gpu(lenders: Lenders, source: View, split: Json, put: Put, is_private: bool) -> Json | None:
    """With `is_private`, nobody reads the array before this returns, so the server may adopt it during the copy."""
    buffer = new_buffer_id()
    loans = _make_buffers(lenders, buffer, {"shape": source.shape, "dtype": source.dtype, **split}, "gpu")
    try:
        try:
            with cuda.on(source.gpu):
                for loan in loans:
                    start_copy(loan.view(source.gpu), source[loan.region])
        except HalodError:
            return None
        if not (is_private and all(loan.terms["in_place"] for loan in loans)):
            cuda.synchronize(source.gpu)
        return _adopt(lenders, put, buffer) if loans else None
    finally:
        for loan in loans:
            loan.end()


def upload_from_host(lenders: Lenders, source: NDArray[Any], split: Json, put: Put, report: Report) -> Json | None:
    buffer, dtype = new_buffer_id(), np.dtype(source.dtype.name)
    loans = _make_buffers(lenders, buffer, {"shape": source.shape, "dtype": dtype.name, **split}, "windows")

    def connector(lender: Json) -> Callable[[], Link]:
        def connect() -> Link:
            link = lenders.link(lender)
            link.call("join", buffer=buffer)
            return link

        return connect

    def write(link: Link, window: NDArray[Any], region: Region, corners: Json) -> None:
        if dtype.kind == "b":
            np.not_equal(source[region].view(np.uint8), 0, out=window)  # NumPy lets any byte be true.
        else:
            window[...] = source[region]
        link.call("write", **corners)

    try:
        if not loans:
            return None
        try:
            _through_windows([(connector(loan.link.lender), loan.region) for loan in loans], dtype, write, report)
        except HalodError:
            return None
        return _adopt(lenders, put, buffer)
    finally:
        for loan in loans:
            loan.end()


def to_numpy(source: View) -> NDArray[Any]:
    """Copies a GPU's cells to the host, with the same strides. The host's own cells are not copied."""
    if source.gpu is None or 0 in source.shape:
        return source.as_numpy()
    reaches = [(size - 1) * stride for size, stride in zip(source.shape, source.strides, strict=True)]
    lowest = sum(min(reach, 0) for reach in reaches)
    span = np.empty(sum(map(abs, reaches)) + item_size(source.dtype), np.uint8)
    with cuda.on(source.gpu):
        cuda.copy_rows(span.ctypes.data, 0, source.address + lowest, 0, span.size, 1)
    cuda.synchronize(source.gpu)
    return np.ndarray(source.shape, source.dtype, span, -lowest, source.strides)


def from_numpy(target: View, cells: NDArray[Any]) -> None:
    with cuda.on(target.gpu):
        start_copy(target, View.of(cells))
    cuda.synchronize(target.gpu)


def take_over(lenders: Lenders, offer: Json, gpu: int, keep_alive: object) -> Shard | None:
    """Borrows for writing an array that nobody else will read, if it is large, dense, and whole on `gpu`."""
    if offer["array"]["bytes"] < LEAST_BYTES_TO_TAKE_OVER or len(offer["lenders"]) > 1:
        return None
    with suppress(HalodError):
        uuid = offer["lenders"][0]["gpu"]
        for loan in borrow_offered(lenders, offer, writable=True) if uuid and cuda.gpu_with_uuid(uuid) == gpu else []:
            if tuple(loan.terms["strides"]) == dense_strides(loan.shape, loan.dtype):
                loan.view(gpu)
                loan.keep_alive = keep_alive
                return Shard(loan)
    return None


def download_to_gpu(lenders: Lenders, offer: Json, target: View) -> bool:
    loans = []
    try:
        if all(lender["gpu"] for lender in offer["lenders"]):
            loans = borrow_offered(lenders, offer)
        if len(loans) < len(offer["lenders"]):
            return False
        with cuda.on(target.gpu):
            for loan in loans:
                start_copy(target[loan.region], loan.view(target.gpu))
        return True
    except HalodError:
        return False
    finally:
        for loan in loans:
            loan.end()


def download_to_host(lenders: Lenders, offer: Json, target: NDArray[Any], report: Report) -> bool:
    array, workers = offer["array"], offer["lenders"]
    if not all(lender["windows"] for lender in workers):
        return False

    def read(link: Link, window: NDArray[Any], region: Region, corners: Json) -> None:
        link.call("read", array=offer["handle"], **corners)
        target[region] = window

    def slab(lender: Json, shard: Json) -> tuple[Callable[[], Link], Region]:
        region = [slice(0, size) for size in target.shape]
        region[array["split_axis"]] = slice(shard["start"], shard["stop"])
        return lambda: lenders.link(lender), tuple(region)

    try:
        _through_windows(list(map(slab, workers, array["shards"])), target.dtype, read, report)
    except HalodError:
        return False
    return True
