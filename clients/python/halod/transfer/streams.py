"""Streams cells between an HTTP socket and an array or a file, with no whole copy on the way."""

import http.client
import io
import math
import os
import socket
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..connection import Body, Response
from ..errors import InvalidArgument
from ..progress import Report
from ..wire import HELD_TYPES
from . import holes

Parts = Callable[[], Iterable[NDArray[Any]]]

_SLAB_BYTES = 32 << 20
_BYTES_PER_CALL = 4 << 20
_BUFFER_BYTES = 512 << 10  # Small enough to stay in cache between its read and its write.


def _as_bytes(cells: NDArray[Any]) -> memoryview:
    return cells.reshape(-1).view(np.uint8).data


def _buffered(cells: NDArray[Any], mode: Any) -> Iterator[NDArray[Any]]:
    """Yields the cells in C order, a buffer at a time. What is written to a buffer reaches the array."""
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    modes: Any = [[mode, "contig"]]
    runs: Any = np.nditer(cells, flags, modes, order="C", buffersize=_BUFFER_BYTES // cells.itemsize)
    with runs:
        yield from runs


def _byte_views(cells: NDArray[Any], mode: str) -> Iterator[memoryview]:
    if not cells.flags.c_contiguous:
        return map(_as_bytes, _buffered(cells, mode))
    whole = _as_bytes(cells)
    return (whole[start : start + _BYTES_PER_CALL] for start in range(0, len(whole), _BYTES_PER_CALL))


def _npy_header(shape: tuple[int, ...], dtype: np.dtype[Any], fortran: bool) -> bytes:
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": fortran, "shape": shape})
    return header.getvalue()


def header_body(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Body:
    """An npy header alone, for cells that the workers have already."""
    header = _npy_header(shape, dtype, False)
    return Body(len(header), lambda link: link.sendall(header))


def _npy_body(shape: tuple[int, ...], dtype: np.dtype[Any], fortran: bool, parts: Parts, report: Report) -> Body:
    if dtype.name not in HELD_TYPES:
        raise InvalidArgument(f"the cells are {dtype}; halod holds bool, integers, and floats of up to 64 bits")
    header, size = _npy_header(shape, dtype, fortran), math.prod(shape) * dtype.itemsize

    def send(link: socket.socket) -> None:
        link.sendall(header)
        sent = 0
        for part in parts():
            for view in _byte_views(part, "readonly"):
                link.sendall(view)
                sent += len(view)
                report(sent / size)
        if sent != size:
            raise InvalidArgument(f"the array gave {sent} bytes, where its shape {shape} promised {size}")

    return Body(len(header) + size, send)


def _filled(slab: Any, nodata: float | None) -> Any:
    """netCDF4 and Dask give masked slabs. The request has gone out by then, so it is too late to choose a marker."""
    if not (isinstance(slab, np.ma.MaskedArray) and np.ma.is_masked(slab)):
        return slab
    if nodata is None and slab.dtype.kind != "f":
        raise InvalidArgument(f"some of the {slab.dtype} cells are masked; give the value that marks them", "nodata")
    return slab.filled(np.nan if nodata is None else nodata)


def array_body(source: Any, nodata: float | None, report: Report) -> Body:
    """An array that is not in memory, such as one of Dask, Zarr or HDF5, is read a slab at a time."""
    if isinstance(source, np.ndarray) or not (getattr(source, "shape", ()) and hasattr(source, "__getitem__")):
        cells = np.asarray(source)
        fortran = not cells.flags.c_contiguous and cells.flags.f_contiguous
        return _npy_body(cells.shape, cells.dtype, fortran, lambda: [cells.T if fortran else cells], report)
    shape, dtype = tuple(map(int, source.shape)), np.asarray(source[:0]).dtype
    # A slab has whole chunks, so that none is computed or decoded twice.
    chunks = getattr(source, "chunks", None)
    chunk_rows = max(int(np.max(chunks[0])), 1) if isinstance(chunks, tuple) else 1
    rows = chunk_rows * max(_SLAB_BYTES // max(chunk_rows * math.prod(shape[1:]) * dtype.itemsize, 1), 1)

    def slabs() -> Iterator[NDArray[Any]]:
        return (np.asarray(_filled(source[start : start + rows], nodata), dtype) for start in range(0, shape[0], rows))

    return _npy_body(shape, dtype, False, slabs, report)


def file_body(file: BinaryIO, report: Report) -> Body:
    about = os.fstat(file.fileno())
    if not stat.S_ISREG(about.st_mode):
        raise InvalidArgument(f"{file.name} is not a regular file, so it could not be sent again; copy it to one")
    size = about.st_size

    def send(link: socket.socket) -> None:
        for start in range(0, size, _BYTES_PER_CALL):
            count = min(_BYTES_PER_CALL, size - start)
            file.seek(start)
            if link.sendfile(file, start, count) < count:
                raise InvalidArgument(f"{file.name} shrank while it was sent; upload it once it is written")
            report((start + count) / size)

    return Body(size, send)


def prefixed(prefix: bytes, body: Body) -> Body:
    def send(link: socket.socket) -> None:
        link.sendall(prefix)
        body.send(link)

    return Body(len(prefix) + body.size, send)


def _fill(response: Response, view: memoryview) -> None:
    while view:
        count = response.readinto(view)
        if not count:
            raise http.client.IncompleteRead(b"", len(view))
        view = view[count:]


def check_out(out: NDArray[Any], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if out.shape != shape or out.dtype != dtype or not out.flags.writeable:
        raise InvalidArgument(
            f"it is {out.dtype} of shape {out.shape}; give a writable {dtype} of shape {shape}", "out"
        )


def read_array(response: Response, out: NDArray[Any] | None, report: Report) -> NDArray[Any]:
    preamble = memoryview(bytearray(10))
    _fill(response, preamble)
    header = memoryview(bytearray(int.from_bytes(preamble[8:], "little")))
    _fill(response, header)
    shape, _, dtype = npy.read_array_header_1_0(io.BytesIO(bytes(preamble[8:]) + bytes(header)))
    if out is None:
        out = np.empty(shape, dtype)
    check_out(out, shape, dtype)
    received = 0
    for view in _byte_views(np.asarray(out), "writeonly"):
        _fill(response, view)
        received += len(view)
        report(received / out.nbytes)
    marker = response.getheader("Halod-Nodata")
    return out if marker is None else holes.without_marker(out, marker)


def read_to_file(response: Response, path: Path, report: Report) -> None:
    """The file appears whole or not at all."""
    size, buffer = response.length, memoryview(bytearray(_BUFFER_BYTES))
    partial = path.with_name(f".halod-{uuid.uuid4().hex}")
    try:
        with partial.open("xb") as file:
            while count := response.readinto(buffer):
                file.write(buffer[:count])
                report(file.tell() / size if size else 0)
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
