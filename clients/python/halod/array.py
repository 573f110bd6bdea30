"""The Array that users see. Its state is a Chain."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar, cast, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import map_steps, notebook
from .chain import Chain
from .connection import Response
from .errors import InvalidArgument
from .expressions.formulas import Formula
from .expressions.operators import Operators
from .form import Axis, Form, Term, as_region, region_text
from .job import Job
from .lending import dlpack, loans
from .lending.loans import Shard
from .lending.transfers import LEAST_BYTES
from .progress import reporting
from .steps import Filters, MapOptions
from .transfer import download, holes, streams, xarray_labels
from .transfer.upload import upload
from .wire import Json, number_from_json, route, to_json, with_query, without_none

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_Out = TypeVar("_Out")

_HOLE_IN_MASK = 255
_EXTENSIONS = {
    "cog": (".cog.tif", ".cog.tiff", ".cog"),
    "tiff": (".tif", ".tiff"),
    "netcdf": (".nc", ".nc4", ".h5", ".hdf5"),
    "fits": (".fits", ".fit", ".fts"),
    "jpeg": (".jpg", ".jpeg"),
    "erdas": (".img",),
    **{name: (f".{name}",) for name in ("png", "jp2", "npy", "raw", "json", "csv")},
}


def _unwrapped(value: Any) -> Any:
    return value._chain if isinstance(value, Array) else value


class Array(Filters, Operators, dlpack.NotForeign):
    """Filters, arithmetic and slices are lazy: they give a new Array, and run nothing. The whole chain runs as one job
    on `compute`, `persist`, `save`, `export`, `stats` or `checksum`. A Client makes the first Array of a chain."""

    def __init__(self, chain: Chain) -> None:
        self._chain, self.client = chain, chain.client
        # With this on the instance, a masked array's operators defer to ours and do not download the Array.
        # Ufuncs look at the class, so they still work.
        vars(self)["__array_ufunc__"] = None

    # Shape, type and name

    @property
    def shape(self) -> tuple[int, ...]:
        return self._chain.resolved_form().shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool) if self._chain.is_mask else self._chain.resolved_form().dtype

    @property
    def dims(self) -> tuple[str, ...] | None:
        return self._chain.resolved_form().dims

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
        """The array's id on the server, or None if it is lazy."""
        return self._chain.stored.name if self._chain.stored else None

    @property
    def nodata(self) -> float | None:
        """The value that marks a resident array's holes."""
        marker: float | None = number_from_json(self.describe()["nodata"])
        return marker

    @property
    def labels(self) -> dict[str, str]:
        """The labels that a resident array was given."""
        return dict(self.describe()["labels"])

    def describe(self) -> Json:
        """The server's description of a resident array, with its shards and attributes."""
        return self.client._connection.call("GET", route("arrays", self._chain.resident_name()))

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("an Array is neither true nor false; compute() it, or use numpy.where, & and |")

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("iterating would run a job for each row; compute() the array, or slice it")

    @property
    def _shown_form(self) -> Form | None:
        return self._chain.form and replace(self._chain.form, dtype=self.dtype)

    def __repr__(self) -> str:
        form = self._shown_form
        return f"<halod.Array {' | '.join(self._chain.outline())}{f': {form.shape} {form.dtype}' if form else ''}>"

    def _repr_html_(self) -> str:
        return notebook.array_view(self._chain.outline(), self._shown_form, self if self._chain.stored else None)

    # Lazy steps

    def _then(self, step: Json, form: Form | None) -> "Self":
        return type(self)(self._chain.then(step, form))

    def apply(self, op: str, **fields: Any) -> "Self":
        """Adds a step by its name in the API, as in x.apply("mean", size=3)."""
        if op in ("slice", "transpose") or "array" in fields:
            raise InvalidArgument("write this step as x[...], x.transpose() or x + y", "op")
        if op == "map":
            return self.map(fields.pop("code", None), **fields)
        if fields.get("dtype") is not None:
            fields["dtype"] = np.dtype(fields["dtype"])
        elif self._chain.is_mask and (op, fields.get("how")) == ("reduce", "sum"):
            fields["dtype"] = np.float64  # Like any sum of bool: float32 cannot count past 2^24.
        step = to_json(without_none(op=op, **fields))
        return self._then(step, self._chain.form and self._chain.form.after(step))

    def map(
        self,
        function: Callable[..., Any] | str,
        *others: "Array | ArrayLike",
        arrays: Mapping[str, "Array | ArrayLike"] | None = None,
        params: Mapping[str, float] | None = None,
        **options: "Unpack[MapOptions]",
    ) -> "Self":
        """Your own stencil: a function, or the `code` of a map step.

        The function is called once, here, with a stand-in for this array and for each of `others`. These take offsets,
        as in numba.stencil, and record the operators and ufuncs that are applied to them. It gets `arrays` and `params`
        as keywords."""
        fields = without_none(params=params, **options)
        named = {name: _unwrapped(value) for name, value in (arrays or {}).items()}
        if callable(function):
            return type(self)(map_steps.of_function(self._chain, function, [*map(_unwrapped, others)], named, fields))
        if not isinstance(function, str):
            raise TypeError(f"{function!r:.60} is neither a function nor code; give one, as in x.map('x[0, 1] - x')")
        if others:
            raise TypeError("code knows other arrays by name; pass them as in x.map('x - b', arrays={'b': other})")
        return type(self)(map_steps.of_code(self._chain, function, named, fields))

    def _evaluate(self, formula: Formula, *operands: Any) -> "Self":
        return type(self)(map_steps.of_formula(self._chain, formula, [*map(_unwrapped, operands)]))

    def _on_same_server(self, value: "Array | ArrayLike") -> "Array":
        """Uploads `value`, unless it is an Array already."""
        return value if isinstance(value, Array) else Array(upload(self.client, value))

    def astype(self, dtype: DTypeLike, *, nodata: float | None | EllipsisType = ...) -> "Self":
        """Rounds and saturates. `nodata` gives holes a marker, and None clears it."""
        step = to_json({"op": "cast", "dtype": np.dtype(dtype)} | ({} if nodata is ... else {"nodata": nodata}))
        return self._then(step, self._chain.form and self._chain.form.after(step))

    def transpose(self, *axes: Axis | Sequence[Axis]) -> "Self":
        order = [axis for item in to_json(axes) for axis in (item if isinstance(item, list) else [item])]
        return self._then(
            without_none(op="transpose", axes=order or None), self._chain.form and self._chain.form.transposed(order)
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
        form = self._chain.form if any(isinstance(term, slice) for term in region) else self._chain.resolved_form()
        form = form and form.sliced(region)
        if form and not form.shape:
            return self[tuple(slice(n, n + 1 or None) for n in region if isinstance(n, int))].compute().flat[0]
        return self._then({"op": "slice", "region": region_text(region)}, form)

    # Running

    def persist(self, name: str | None = None, **fields: Any) -> "Array":
        """Runs the chain, and leaves its result on the server. Without a name, it lasts as long as the Array does.
        `fields` are the job's: overwrite, durable, split_axis, priority, timeout, labels, ttl and request_id."""
        is_done = self._chain.stored and name is None and not fields
        return self if is_done else Array(self._chain.persist(name, fields))

    def submit(self, name: str, **fields: Any) -> Job:
        """As `persist`, without waiting. Once the job has succeeded, client[name] is its result."""
        return self._chain.submit(name, fields)

    def stats(self, **fields: Any) -> Json:
        """`missing`, and `count`, `sum`, `mean`, `stddev`, `min` and `max` of the other cells."""
        return self._chain.run({"op": "stats"}, fields)

    def checksum(self, **fields: Any) -> str:
        """A hash that depends only on the shape, the type, and the bits of each cell."""
        return str(self._chain.run({"op": "checksum"}, fields)["checksum"])

    def export(self, uri: str | os.PathLike[str], **fields: Any) -> None:
        """Has the server write a file under its files root, or to a bucket. `fields` are those of the export step."""
        self._for_output()._chain.run({"op": "export", "uri": uri, **fields}, {})

    def _for_output(self) -> "Array":
        """A mask leaves the server as uint8, with a marker in its holes."""
        return self.astype(np.uint8, nodata=_HOLE_IN_MASK) if self._chain.is_mask else self

    @overload
    def compute(self, out: None = None) -> NDArray[Any]: ...
    @overload
    def compute(self, out: _Out) -> _Out: ...
    def compute(self, out: Any = None) -> Any:
        """Runs the chain, and streams its result into a new NumPy array, or into `out`, which may also be a tensor or
        an array on a GPU. Holes are NaN in floats, and masked in NumPy's integers and bool."""
        if dlpack.is_foreign(out):
            stored = self._for_sharing()._chain.store_if_lazy()
            download.to_dlpack(self.client._lenders, stored.name, out)
            return out
        if self._chain.is_mask:
            if out is not None and out.dtype != bool:
                raise InvalidArgument(f"it is {out.dtype}, and the array is bool", "out")
            return holes.as_bool(self._for_output().compute(None if out is None else out.view(np.uint8)), out)
        stored, region = self._chain.for_download()
        with reporting(self.client.progress, "download") as report:
            if region is None and (self._chain.form is None or self.nbytes >= LEAST_BYTES):
                return download.to_numpy(self.client._lenders, stored.name, out, report)
            return download.over_http(self.client._lenders, stored.name, region, out, report)

    def _compute_like(self, like: Any, on_queued: Callable[[], object]) -> Any:
        """Runs the chain into a new array of the same library as `like`, on the same device."""
        stored = self._for_sharing()._chain.store(on_queued=on_queued)
        return download.to_new_like(self.client._lenders, stored, like)

    def _for_sharing(self) -> "Array":
        """Other libraries have no masked bool, so a comparison with a hole is false there."""
        if not self._chain.is_mask:
            return self
        return cast(Array, self._for_output().astype(np.uint8, nodata=None) == 1).astype(bool)

    def shards(self) -> list[Shard]:
        """Runs the chain, and borrows each part of its result that a worker on this host holds."""
        return self._borrow()[0]

    def _borrow(self) -> tuple[list[Shard], int]:
        stored = self._for_sharing()._chain.store_if_lazy()
        borrowed, count = loans.borrow(self.client._lenders, stored.name)
        return [Shard(loan) for loan in borrowed], count

    def __dlpack_device__(self) -> tuple[int, int]:
        return loans.first_device(self.client._lenders)

    def __dlpack__(self, **options: Any) -> Any:
        """Runs the chain, and lends its result's own memory, read-only, to from_dlpack."""
        shards, count = self._borrow()
        if count > 1:
            raise BufferError(f"the array is split between {count} workers; use shards(), or compute(out=...)")
        if count == 0:
            raise BufferError("the array has no cells, so there is no memory to lend; use compute()")
        if not shards:
            raise BufferError("the array's worker is not on this host, or is in another container; use compute()")
        return shards[0].__dlpack__(**options)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("the cells are on the server, so they cannot be had without a copy")
        return np.asarray(holes.unmasked(self.compute()), dtype)

    def to_xarray(self) -> Any:
        """Runs the chain, and gives an xarray.DataArray with the result's name, coordinates and attributes."""
        resident = self.persist()
        described = self.client._connection.call("GET", route("arrays", resident._chain.resident_name(), "/labels"))
        return xarray_labels.to_xarray(resident.compute(), resident.dims, described)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Runs the chain, and streams its result into a file here, whose folders it makes. The extension tells the
        format."""
        target = Path(path).expanduser()
        format = format or next(
            (name for name, ends in _EXTENSIONS.items() if target.name.lower().endswith(ends)), None
        )
        if format is None:
            usual = ", ".join(ends[0] for ends in _EXTENSIONS.values())
            raise InvalidArgument(f"end it in one of {usual}; export() also writes Zarr and ENVI", "path")
        target.parent.mkdir(parents=True, exist_ok=True)
        stored, region = self._for_output()._chain.for_download()
        source = with_query(route("arrays", stored.name, "/data"), format=format, region=region)
        with reporting(self.client.progress, "download") as report:
            self.client._connection.request("GET", source, partial(streams.read_to_file, path=target, report=report))

    def preview(self, size: int = 512) -> bytes:
        """A PNG of at most `size` pixels a side, reduced on the workers."""
        stored, region = self._chain.for_download()
        path = with_query(route("arrays", stored.name, "/preview.png"), size=size, region=region)
        return self.client._connection.request("GET", path, Response.read)

    def delete(self) -> None:
        """Deletes a resident array from the server."""
        self.client.delete(self._chain.resident_name())
