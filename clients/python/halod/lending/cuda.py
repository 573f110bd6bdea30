"""The few calls of CUDA's driver that sharing needs. A GPU is its number in this process, as in CuPy and PyTorch."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any

from ..errors import FailedPrecondition

LONGEST_PITCH = 2**31 - 1
DEFAULT_STREAM = 1  # DLPack's number for the stream on which every copy here runs.

_FILE_DESCRIPTOR = _ON_DEVICE = _READ = 1
_READ_WRITE = 3
_UNIFIED = 4


class _Side(ctypes.Structure):
    _fields_ = (
        ("x", c_size_t),
        ("y", c_size_t),
        ("kind", c_int),
        ("host", c_void_p),
        ("address", c_uint64),
        ("array", c_void_p),
        ("pitch", c_size_t),
    )


class _RowCopy(ctypes.Structure):
    _fields_ = (("source", _Side), ("target", _Side), ("width", c_size_t), ("height", c_size_t))


@cache
def _driver() -> ctypes.CDLL:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as cause:
        raise FailedPrecondition(f"this process cannot load CUDA's driver ({cause})") from None
    driver.cuInit(0)  # If it fails, so does the next call.
    return driver


def _call(name: str, *arguments: Any) -> None:
    if code := getattr(_driver(), name)(*arguments):
        reason = c_char_p(b"an unknown error")
        _driver().cuGetErrorName(code, byref(reason))
        raise FailedPrecondition(f"{name} failed in this process with {(reason.value or b'').decode()}")


@cache
def gpu_with_uuid(uuid: str) -> int | None:
    """Gives None if CUDA_VISIBLE_DEVICES hides that GPU."""
    count, found = c_int(), ctypes.create_string_buffer(16)
    _call("cuDeviceGetCount", byref(count))
    for gpu in range(count.value):
        _call("cuDeviceGetUuid_v2", found, gpu)
        if uuid.replace("-", "").endswith(found.raw.hex()):
            return gpu
    return None


def current_gpu() -> int | None:
    gpu = c_int()
    return None if _driver().cuCtxGetDevice(byref(gpu)) else gpu.value


@cache
def _primary_context(gpu: int) -> c_void_p:
    context = c_void_p()
    _call("cuDevicePrimaryCtxRetain", byref(context), gpu)
    return context


@contextmanager
def on(gpu: int | None) -> Iterator[None]:
    """Makes the GPU current, for the calls below and for array libraries."""
    if gpu is None:
        yield
        return
    before = c_void_p()
    _call("cuCtxGetCurrent", byref(before))
    _call("cuCtxSetCurrent", _primary_context(gpu))
    try:
        yield
    finally:
        _call("cuCtxSetCurrent", before)


def synchronize(gpu: int | None) -> None:
    """Waits for all that this process has given the GPU to do."""
    if gpu is not None:
        with on(gpu):
            _call("cuCtxSynchronize")


def copy_rows(target: int, target_pitch: int, source: int, source_pitch: int, width: int, height: int) -> None:
    if height == 1:
        _call("cuMemcpyAsync", c_uint64(target), c_uint64(source), c_size_t(width), None)
        return
    sides = (_Side(kind=_UNIFIED, address=a, pitch=p) for a, p in ((source, source_pitch), (target, target_pitch)))
    _call("cuMemcpy2DAsync_v2", byref(_RowCopy(*sides, width, height)), None)


def clear(address: int, size: int) -> None:
    _call("cuMemsetD8_v2", c_uint64(address), 0, c_size_t(size))


class PageRange:
    """Addresses on a GPU, which are filled from the start with another process's pages."""

    def __init__(self, gpu: int, page_bytes: int, count: int, writable: bool) -> None:
        self._gpu, self._page_bytes, self._size, self._mapped = gpu, page_bytes, page_bytes * count, 0
        self._access = (c_int * 3)(_ON_DEVICE, gpu, _READ_WRITE if writable else _READ)
        address = c_uint64()
        with on(gpu):
            _call("cuMemAddressReserve", byref(address), c_size_t(self._size), c_size_t(0), c_uint64(0), c_uint64(0))
        self.address = address.value

    def append(self, descriptors: Sequence[int]) -> None:
        start, page, size = self._mapped, c_uint64(), c_size_t(self._page_bytes)
        with on(self._gpu):
            for descriptor in descriptors:
                _call("cuMemImportFromShareableHandle", byref(page), c_void_p(descriptor), _FILE_DESCRIPTOR)
                try:
                    _call("cuMemMap", c_uint64(self.address + self._mapped), size, c_size_t(0), page, c_uint64(0))
                    self._mapped += self._page_bytes
                finally:
                    _call("cuMemRelease", page)
            added = c_uint64(self.address + start), c_size_t(self._mapped - start)
            _call("cuMemSetAccess", *added, self._access, c_size_t(1))

    def close(self) -> None:
        with on(self._gpu):
            if self._mapped:
                _call("cuMemUnmap", c_uint64(self.address), c_size_t(self._mapped))
            _call("cuMemAddressFree", c_uint64(self.address), c_size_t(self._size))
