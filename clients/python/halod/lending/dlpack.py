"""DLPack, by which array libraries hand each other memory."""

import ctypes
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from ..errors import InvalidArgument
from ..wire import HELD_TYPES
from . import cuda
from .view import View, dense_strides, item_size

_CPU, _CUDA, _PINNED, _CUDA_MANAGED = 1, 2, 3, 13
_TYPE_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
_READ_ONLY = 1


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (("header", ctypes.c_uint64 * 3), ("flags", ctypes.c_uint64), ("tensor", _Tensor))


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class NotForeign:
    """The base of halod.Array, which is never taken by DLPack: even asking for its device would call the server."""


def device_of(gpu: int | None) -> tuple[int, int]:
    return (_CPU, 0) if gpu is None else (_CUDA, gpu)


def export(
    view: View,
    writable: bool,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: Any = None,
    copy: bool | None = None,
) -> object:
    """Takes the keywords of __dlpack__. The cells are complete, so no stream has to wait.

    NumPy makes the capsule, so that its deleter is C and is safe in any thread. Its device, type and flags are then
    overwritten."""
    if copy or (dl_device is not None and tuple(dl_device) != device_of(view.gpu)):
        raise BufferError("halod lends cells where they lie; copy them afterwards, or use compute()")
    carrier: Any = view.as_numpy().view(f"u{item_size(view.dtype)}")
    if max_version and max_version[0] >= 1 and np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        capsule = carrier.__dlpack__(max_version=(1, 0))
        versioned = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        versioned.flags, tensor = 0 if writable else _READ_ONLY, versioned.tensor
    else:
        capsule = carrier.__dlpack__()
        tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    tensor.device[:], tensor.code = device_of(view.gpu), _TYPE_CODES[view.dtype.rstrip("0123456789")]
    return capsule


def gpu_of(source: object) -> int | None:
    """The GPU that holds another library's array. None if it is on the host, or cannot say."""
    with suppress(AttributeError, BufferError, TypeError):
        kind, number = source.__dlpack_device__()  # type: ignore[attr-defined]
        return int(number) if kind in (_CUDA, _CUDA_MANAGED) else None
    return None


def is_tensor(source: object) -> bool:
    return hasattr(source, "new_empty") and hasattr(source, "__dlpack__")


def is_foreign(source: object) -> bool:
    """Whether the array is taken by DLPack: it is a tensor, is on a GPU, or has no other way to NumPy."""
    if isinstance(source, np.ndarray | NotForeign) or not hasattr(source, "__dlpack__"):
        return False
    return is_tensor(source) or gpu_of(source) is not None or not hasattr(source, "__array__")


def type_name(dtype: Any) -> str:
    """The name of a NumPy or PyTorch type."""
    name = str(dtype)
    return name.removeprefix("torch.") if name.startswith("torch.") or name == "bfloat16" else np.dtype(dtype).name


def view_of(source: Any, field: str) -> View:
    """Views another library's array. On a GPU, this makes the default stream wait for the caller's."""
    gpu = gpu_of(source)
    source = source.detach() if is_tensor(source) else source
    with cuda.on(gpu):
        capsule = source.__dlpack__() if gpu is None else source.__dlpack__(stream=cuda.DEFAULT_STREAM)
    tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    kind = next((name for name, code in _TYPE_CODES.items() if code == tensor.code), f"type {tensor.code} of ")
    dtype, shape = kind if kind == "bool" else f"{kind}{tensor.bits}", tuple(tensor.shape[: tensor.ndim])
    if dtype not in HELD_TYPES or tensor.bits != 8 * item_size(dtype) or tensor.lanes != 1:
        raise InvalidArgument(f"the cells are {dtype}; halod holds bool, integers, and float16 to float64", field)
    if gpu is None and tensor.device[0] not in (_CPU, _PINNED):
        raise InvalidArgument("it is on a device that is not CUDA's; copy it to the host", field)
    steps = tensor.strides[: tensor.ndim] if tensor.strides else None
    strides = tuple(step * item_size(dtype) for step in steps) if steps else dense_strides(shape, dtype)
    return View(tensor.data + tensor.offset, shape, strides, dtype, gpu, capsule)


def view_to_copy(source: Any, field: str) -> View:
    """As view_of, but a strided array on a GPU is first made dense by its library, which is faster than the driver."""
    view = view_of(source, field)
    gather = getattr(source, "contiguous", None) or getattr(source, "copy", None)
    if view.gpu is None or view.is_dense or gather is None:
        return view
    with cuda.on(view.gpu):
        return view_of(gather(), field)


def library_of(source: Any) -> Any:
    """The module with the array's from_dlpack and empty."""
    if hasattr(source, "__array_namespace__"):
        return source.__array_namespace__()
    modules = [sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(source).__mro__]
    return next(module for module in modules[::-1] if hasattr(module, "from_dlpack"))


def empty_like(source: Any, dtype: np.dtype[Any]) -> Any:
    """A new array in C order, of the same library and on the same device."""
    library = library_of(source)
    if is_tensor(source):
        return source.new_empty(source.shape, dtype=getattr(library, dtype.name))
    with cuda.on(gpu_of(source)):  # CuPy allocates on the current GPU.
        out = library.empty(source.shape, dtype=dtype)
    return out if gpu_of(out) == gpu_of(source) else out.to_device(source.device)
