"""An array on the server, or the steps that would make one."""

import math
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import holes, notebook, transfer
from .connection import Response
from .errors import InvalidArgument
from .form import Axis, Form, Term, as_region, linear_type, region_text
from .job import Job
from .progress import reporting
from .steps import Filters
from .stored import Stored
from .wire import Json, given, number, plain, route, with_query

if TYPE_CHECKING:
    from typing_extensions import Self

    from .client import Client

_MOST_STEPS = 255  # Of the 256 in a job, which leaves room for a sink.
_DOWNLOAD_FORMATS = {".npy": "npy", ".raw": "raw", ".json": "json", ".csv": "csv", ".tif": "tiff", ".tiff": "tiff"}


class Array(Filters):
    """Filters, arithmetic and slices are lazy: they give a new Array, and run nothing. The whole chain runs as one job
    on `compute`, `persist`, `save`, `export`, `stats` or `checksum`. A Client makes the first Array of a chain."""

    __array_ufunc__ = None  # So that ndarray + Array comes here, and downloads nothing.

    def __init__(
        self,
        client: "Client",
        form: Form | None,
        steps: Sequence[Json] = (),
        origin: "Array | None" = None,
        stored: Stored | None = None,
    ) -> None:
        self.client = client
        self._known_form, self._steps, self._origin, self._stored = form, tuple(steps), origin, stored

    # What it is

    @property
    def _form(self) -> Form:
        """Only the server can tell what is in a file, so asking that of an imported array persists it."""
        if self._known_form is None:
            resident = self.persist()
            self._known_form, self._steps, self._origin, self._stored = resident._form, (), None, resident._stored
        return self._known_form

    @property
    def shape(self) -> tuple[int, ...]:
        return self._form.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._form.dtype

    @property
    def dims(self) -> tuple[str, ...] | None:
        return self._form.dims

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def name(self) -> str | None:
        """Its id on the server; None if it is lazy."""
        return self._stored.name if self._stored else None

    @property
    def nodata(self) -> float | None:
        """The value that marks a resident array's holes."""
        marker: float | None = number(self.describe()["nodata"])
        return marker

    def describe(self) -> Json:
        """The server's description of a resident array, with its shards and attributes."""
        return self.client._connection.call("GET", route("arrays", self._resident_name()))

    def _resident_name(self) -> str:
        if self._stored is None:
            raise InvalidArgument("this array is lazy, so the server does not hold it; call persist() first")
        return self._stored.name

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("an Array is neither true nor false; compute() it, or compare it with None")

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("iterating would run a job for each row; compute() the array, or slice it")

    def _chain(self) -> list[str]:
        first = (self._origin._chain() if self._origin is not None else []) if self.name is None else [self.name]
        return first + [step["op"] for step in self._steps]

    def __repr__(self) -> str:
        form = self._known_form
        return f"<halod.Array {' | '.join(self._chain())}{f': {form.shape} {form.dtype}' if form else ''}>"

    def _repr_html_(self) -> str:
        return notebook.array_view(self._chain(), self._known_form, self if self._stored else None)

    # Lazy steps

    def _then(self, step: Json, form: Form | None) -> "Self":
        if self._stored or len(self._steps) >= _MOST_STEPS:
            return type(self)(self.client, form, [step], self)
        return type(self)(self.client, form, [*self._steps, step], self._origin)

    def apply(self, op: str, **fields: Any) -> "Self":
        """Adds a filter by its name in the API, as in x.apply("mean", size=3)."""
        if op in ("slice", "transpose") or "array" in fields:
            raise InvalidArgument("write this step as x[...], x.transpose() or x + y", "op")
        if fields.get("dtype") is not None:
            fields["dtype"] = np.dtype(fields["dtype"])
        step = plain(given(op=op, **fields))
        return self._then(step, self._known_form and self._known_form.filtered(step))

    def astype(self, dtype: DTypeLike, *, nodata: float | None | EllipsisType = ...) -> "Self":
        """Rounds and saturates. `nodata` gives holes a marker, and None clears it."""
        step = plain({"op": "cast", "dtype": np.dtype(dtype)} | ({} if nodata is ... else {"nodata": nodata}))
        return self._then(step, self._known_form and self._known_form.filtered(step))

    def transpose(self, *axes: Axis | Sequence[Axis]) -> "Self":
        order = [axis for item in plain(axes) for axis in (item if isinstance(item, list) else [item])]
        return self._then(
            given(op="transpose", axes=order or None), self._known_form and self._known_form.transposed(order)
        )

    @property
    def T(self) -> "Self":
        return self.transpose()

    @overload
    def __getitem__(self, key: slice | EllipsisType | tuple[slice | EllipsisType, ...]) -> "Self": ...
    @overload
    def __getitem__(self, key: SupportsIndex | tuple[Term, ...]) -> Any: ...
    def __getitem__(self, key: Term | tuple[Term, ...]) -> Any:
        """NumPy's basic indexing. It is lazy, but for a single cell, which comes back as a scalar."""
        region = as_region(key)
        form = self._known_form if any(isinstance(term, slice) for term in region) else self._form
        form = form and form.sliced(region)
        if form and not form.shape:
            return self[tuple(slice(n, n + 1 or None) for n in region if isinstance(n, int))].compute().flat[0]
        return self._then({"op": "slice", "region": region_text(region)}, form)

    def _as_operand(self, other: "Array | ArrayLike") -> "Array":
        if not isinstance(other, Array):
            return self.client.upload(np.broadcast_to(other, self.shape))
        if other.client.url != self.client.url:
            raise InvalidArgument(f"the arrays are on two servers, {self.client.url} and {other.client.url}")
        if self._known_form and other._known_form and self.shape != other.shape:
            raise InvalidArgument(f"the shapes {self.shape} and {other.shape} differ; slice or transpose one to match")
        return other

    def _combine(self, op: str, other: "Array | ArrayLike") -> "Array":
        if not isinstance(other, Array) and np.ndim(other) == 0:
            value = np.asarray(other).item()
            return self.apply(op, value=int(value) if isinstance(value, bool) else value)
        operand = self._as_operand(other)
        # A job's operand must be resident, so x - f(x) stays one job as -f(x) + x, which has the same bits.
        if op != "divide" and self._stored and operand._origin is self and operand.dims == self.dims:
            if op != "subtract":
                return operand._combine(op, self)
            return (-operand)._combine("add", self)
        step = {"op": op, "array": operand}
        form = self._known_form and operand._known_form and self._known_form.filtered(step, operand._known_form)
        return self._then(step, form)

    def __add__(self, other: "Array | ArrayLike") -> "Array":
        return self._combine("add", other)

    def __sub__(self, other: "Array | ArrayLike") -> "Array":
        return self._combine("subtract", other)

    def __mul__(self, other: "Array | ArrayLike") -> "Array":
        return self._combine("multiply", other)

    def __truediv__(self, other: "Array | ArrayLike") -> "Array":
        return self._combine("divide", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Array":
        return self * -1

    def __rsub__(self, other: ArrayLike) -> "Array":
        return -self + other

    def __rtruediv__(self, other: ArrayLike) -> "Array":
        if np.ndim(other):
            return self._as_operand(other) / self
        return self.client.full(self.shape, float(np.asarray(other)), linear_type(self.dtype)) / self

    # Running

    def _request(self, made: dict[int, "Array"]) -> Json:
        """`made` keeps the other chains that this one reads, each run once, until the job has bound their names."""

        def name_of(array: Array) -> str:
            if id(array) not in made:
                made[id(array)] = array if array._stored else array._persist(made, None, {})
            return made[id(array)]._resident_name()

        origin = self if self._stored else self._origin
        steps = [step | {"array": name_of(step["array"])} if "array" in step else step for step in self._steps]
        return given(input=None if origin is None else name_of(origin), steps=steps)

    def _run(self, sink: Json, fields: Json) -> Json:
        made: dict[int, Array] = {}
        request = self._request(made)
        return self.client.run(request | fields | {"steps": [*request["steps"], sink]})

    def _persist(self, made: dict[int, "Array"], name: str | None, fields: Json) -> "Array":
        stored = self.client._reserve(name)
        durable = self.client._durability(stored, fields.get("durable"))
        self.client.run(self._request(made) | given(**fields) | {"output": stored.name, "durable": durable})
        return self.client._resident(stored)

    def persist(self, name: str | None = None, **fields: Any) -> "Array":
        """Runs the chain, and leaves its result on the server. Without a name, that lasts as long as the Array does.
        `fields` are the job's: overwrite, durable, split_axis, priority, timeout and request_id."""
        return self if self._stored and name is None and not fields else self._persist({}, name, fields)

    def submit(self, name: str, **fields: Any) -> Job:
        """As `persist`, without waiting. Once the job has succeeded, client[name] is its result."""
        made: dict[int, Array] = {}
        durable = self.client._durability(self.client._reserve(name), fields.get("durable"))
        return self.client.submit(self._request(made) | given(**fields) | {"output": name, "durable": durable})

    def stats(self, **fields: Any) -> Json:
        """`missing`, and `count`, `sum`, `mean`, `stddev`, `min` and `max` of the other cells."""
        return self._run({"op": "stats"}, fields)

    def checksum(self, **fields: Any) -> str:
        """Depends only on the shape, the type, and the bits of each cell."""
        return str(self._run({"op": "checksum"}, fields)["checksum"])

    def export(self, uri: str | os.PathLike[str], **fields: Any) -> None:
        """Has the server write a file under its files root, or to a bucket. `fields` are those of the export step."""
        self._run({"op": "export", "uri": uri, **fields}, {})

    def _for_download(self) -> tuple["Array", str | None]:
        """A resident array, and a region of it. A slice of a resident array needs no job."""
        origin = self._origin
        if origin is not None and origin._stored and [step["op"] for step in self._steps] == ["slice"]:
            return origin, self._steps[0]["region"]
        return self.persist(), None

    def compute(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Runs the chain, and streams its result into a new NumPy array, or into `out`. Holes are NaN in floats, and
        masked in integers."""
        resident, region = self._for_download()
        path = with_query(route("arrays", resident._resident_name(), "/data"), region=region)
        with reporting(self.client.progress, "download") as report:
            return self.client._connection.request("GET", path, partial(transfer.read_array, out=out, report=report))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("the cells are on the server, so they cannot be had without a copy")
        return np.asarray(holes.as_plain(self.compute()), dtype)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Runs the chain, and streams its result into a file here. The extension tells the format."""
        target = Path(path).expanduser()
        format = format or _DOWNLOAD_FORMATS.get(target.suffix.lower())
        if format is None:
            raise InvalidArgument(f"end it in one of {', '.join(_DOWNLOAD_FORMATS)}; export() has more formats", "path")
        if not target.parent.is_dir():
            raise FileNotFoundError(f"there is no folder {target.parent}")
        resident, region = self._for_download()
        source = with_query(route("arrays", resident._resident_name(), "/data"), format=format, region=region)
        with reporting(self.client.progress, "download") as report:
            self.client._connection.request("GET", source, partial(transfer.read_to_file, path=target, report=report))

    def preview(self, size: int = 512) -> bytes:
        """A PNG of at most `size` pixels a side, reduced on the workers."""
        resident, region = self._for_download()
        path = with_query(route("arrays", resident._resident_name(), "/preview.png"), size=size, region=region)
        return self.client._connection.request("GET", path, Response.read)

    def delete(self) -> None:
        """Deletes a resident array from the server."""
        self.client.delete(self._resident_name())
