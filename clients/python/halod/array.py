"""An array on the server, or the steps that would make one."""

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
from .connection import Response
from .errors import InvalidArgument
from .expressions.formulas import Formula
from .expressions.nodes import Node
from .expressions.operators import Operators
from .form import Axis, Form, Term, as_region, keeps_type, region_text
from .job import Job
from .lending import dlpack, loans
from .lending.loans import Shard
from .lending.transfers import LEAST_BYTES
from .progress import reporting
from .steps import Filters, MapOptions
from .stored import Stored
from .transfer import download, holes, streams, xarray_labels
from .wire import Json, given, number, plain, route, with_query

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from .client import Client

_Out = TypeVar("_Out")

_MOST_STEPS = 255  # Of the 256 in a job, which leaves room for a sink.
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


class Array(Filters, Operators):
    """Filters, arithmetic and slices are lazy: they give a new Array, and run nothing. The whole chain runs as one job
    on `compute`, `persist`, `save`, `export`, `stats` or `checksum`. A Client makes the first Array of a chain."""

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
        # A masked array's operators ask the instance, and would download it otherwise. Ufuncs ask the class.
        vars(self)["__array_ufunc__"] = None
        self._expression: Node | None = None  # What its last step computes, if more operators can join that.
        self._is_bare = False  # It was a NumPy operand, so it has no attributes to pass on.
        self._is_mask = False  # Its cells are bool here, and float32 on the server, whose bool cannot have holes.

    # What it is

    @property
    def _form(self) -> Form:
        """Only the server can tell what is in a file, so asking that of an imported array persists it."""
        if self._known_form is None:
            resident = self.persist()
            self._known_form, self._steps, self._origin, self._stored = resident._form, (), None, resident._stored
            self._expression = None
        return self._known_form

    @property
    def shape(self) -> tuple[int, ...]:
        return self._form.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool) if self._is_mask else self._form.dtype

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

    @property
    def labels(self) -> dict[str, str]:
        """Those that a resident array was given."""
        return dict(self.describe()["labels"])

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
        raise TypeError("an Array is neither true nor false; compute() it, or use numpy.where, & and |")

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("iterating would run a job for each row; compute() the array, or slice it")

    def _chain(self) -> list[str]:
        first = (self._origin._chain() if self._origin is not None else []) if self.name is None else [self.name]
        return first + [step["op"] for step in self._steps]

    @property
    def _shown_form(self) -> Form | None:
        return self._known_form and replace(self._known_form, dtype=self.dtype)

    def __repr__(self) -> str:
        form = self._shown_form
        return f"<halod.Array {' | '.join(self._chain())}{f': {form.shape} {form.dtype}' if form else ''}>"

    def _repr_html_(self) -> str:
        return notebook.array_view(self._chain(), self._shown_form, self if self._stored else None)

    # Lazy steps

    def _then(self, step: Json, form: Form | None) -> "Self":
        starts_a_job = self._stored or len(self._steps) >= _MOST_STEPS
        steps, origin = ([step], self) if starts_a_job else ([*self._steps, step], self._origin)
        result = type(self)(self.client, form, steps, origin)
        result._is_mask = self._is_mask and keeps_type(step)
        return result

    def apply(self, op: str, **fields: Any) -> "Self":
        """Adds a step by its name in the API, as in x.apply("mean", size=3)."""
        if op in ("slice", "transpose") or "array" in fields:
            raise InvalidArgument("write this step as x[...], x.transpose() or x + y", "op")
        if op == "map":
            return self.map(fields.pop("code", None), **fields)
        if fields.get("dtype") is not None:
            fields["dtype"] = np.dtype(fields["dtype"])
        elif self._is_mask and (op, fields.get("how")) == ("reduce", "sum"):
            fields["dtype"] = np.float64  # As for any bool, since float32 cannot count far.
        step = plain(given(op=op, **fields))
        return self._then(step, self._known_form and self._known_form.after(step))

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
        fields = given(params=params, **options)
        if callable(function):
            return cast("Self", map_steps.of_function(self, function, others, arrays or {}, fields))
        if not isinstance(function, str):
            raise TypeError(f"{function!r:.60} is neither a function nor code; give one, as in x.map('x[0, 1] - x')")
        if others:
            raise TypeError("code knows other arrays by name; pass them as in x.map('x - b', arrays={'b': other})")
        return cast("Self", map_steps.of_code(self, function, arrays or {}, fields))

    def _evaluate(self, formula: Formula, *operands: Any) -> "Self":
        return cast("Self", map_steps.of_formula(self, formula, operands))

    def astype(self, dtype: DTypeLike, *, nodata: float | None | EllipsisType = ...) -> "Self":
        """Rounds and saturates. `nodata` gives holes a marker, and None clears it."""
        step = plain({"op": "cast", "dtype": np.dtype(dtype)} | ({} if nodata is ... else {"nodata": nodata}))
        return self._then(step, self._known_form and self._known_form.after(step))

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

    # Running

    def _request(self, made: dict[int, "Array"]) -> Json:
        """`made` keeps the other chains that this one reads, each run once, until the job has bound their names."""

        def name_of(array: Array) -> str:
            if id(array) not in made:
                made[id(array)] = array if array._stored else array._persist(made, None, {})
            return made[id(array)]._resident_name()

        origin = self if self._stored else self._origin
        steps = [
            step | {"arrays": {name: name_of(array) for name, array in step["arrays"].items()}}
            if "arrays" in step
            else step
            for step in self._steps
        ]
        return given(input=None if origin is None else name_of(origin), steps=steps)

    def _run(self, sink: Json, fields: Json) -> Json:
        made: dict[int, Array] = {}
        request = self._request(made)
        return self.client.run(request | fields | {"steps": [*request["steps"], sink]})

    def _store(
        self, made: dict[int, "Array"], name: str | None, fields: Json, meanwhile: Callable[[], object] | None = None
    ) -> Stored:
        stored = self.client._reserve(name)
        durable = self.client._durability(stored, fields.get("durable"))
        request = self._request(made) | given(ttl=stored.ttl) | given(**fields)
        self.client._run(request | {"output": stored.name, "durable": durable}, meanwhile)
        return stored

    def _persist(self, made: dict[int, "Array"], name: str | None, fields: Json) -> "Array":
        resident = self.client._resident(self._store(made, name, fields))
        resident._is_mask = self._is_mask
        return resident

    def persist(self, name: str | None = None, **fields: Any) -> "Array":
        """Runs the chain, and leaves its result on the server. Without a name, that lasts as long as the Array does.
        `fields` are the job's: overwrite, durable, split_axis, priority, timeout, labels, ttl and request_id."""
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
        self._for_output()._run({"op": "export", "uri": uri, **fields}, {})

    def _for_output(self) -> "Array":
        return self.astype(np.uint8, nodata=_HOLE_IN_MASK) if self._is_mask else self

    def _for_download(self) -> tuple[Stored, str | None]:
        """A resident array, and a region of it. A slice of a resident array needs no job."""
        origin = self._origin
        if origin is not None and origin._stored and [step["op"] for step in self._steps] == ["slice"]:
            return origin._stored, self._steps[0]["region"]
        return self._resident_cells(), None

    def _resident_cells(self) -> Stored:
        return self._stored or self._store({}, None, {})

    @overload
    def compute(self, out: None = None) -> NDArray[Any]: ...
    @overload
    def compute(self, out: _Out) -> _Out: ...
    def compute(self, out: Any = None) -> Any:
        """Runs the chain, and streams its result into a new NumPy array, or into `out`, which may also be a tensor or
        an array on a GPU. Holes are NaN in floats, and masked in NumPy's integers and bool."""
        if dlpack.is_foreign(out):
            stored = self._for_sharing()._resident_cells()
            download.to_dlpack(self.client._lenders, stored.name, out)
            return out
        if self._is_mask:
            if out is not None and out.dtype != bool:
                raise InvalidArgument(f"it is {out.dtype}, and the array is bool", "out")
            return holes.as_truths(self._for_output().compute(None if out is None else out.view(np.uint8)), out)
        stored, region = self._for_download()
        with reporting(self.client.progress, "download") as report:
            if region is None and (self._known_form is None or self.nbytes >= LEAST_BYTES):
                return download.to_numpy(self.client._lenders, stored.name, out, report)
            return download.over_http(self.client._lenders, stored.name, region, out, report)

    def _compute_like(self, like: Any, meanwhile: Callable[[], object]) -> Any:
        """Gives an array of the same library as `like`, on its device."""
        stored = self._for_sharing()._store({}, None, {}, meanwhile)
        return download.to_new_like(self.client._lenders, stored, like)

    def _for_sharing(self) -> "Array":
        """Other libraries have no masked bool, so a comparison with a hole is false there."""
        return (
            cast(Array, self._for_output().astype(np.uint8, nodata=None) == 1).astype(bool) if self._is_mask else self
        )

    def shards(self) -> list[Shard]:
        """Runs the chain, and borrows each part of its result that a worker on this host holds."""
        return self._borrow()[0]

    def _borrow(self) -> tuple[list[Shard], int]:
        stored = self._for_sharing()._resident_cells()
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
        return np.asarray(holes.as_plain(self.compute()), dtype)

    def to_xarray(self) -> Any:
        """Runs the chain, and gives an xarray.DataArray with the result's name, coordinates and attributes."""
        resident = self.persist()
        described = self.client._connection.call("GET", route("arrays", resident._resident_name(), "/labels"))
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
        stored, region = self._for_output()._for_download()
        source = with_query(route("arrays", stored.name, "/data"), format=format, region=region)
        with reporting(self.client.progress, "download") as report:
            self.client._connection.request("GET", source, partial(streams.read_to_file, path=target, report=report))

    def preview(self, size: int = 512) -> bytes:
        """A PNG of at most `size` pixels a side, reduced on the workers."""
        stored, region = self._for_download()
        path = with_query(route("arrays", stored.name, "/preview.png"), size=size, region=region)
        return self.client._connection.request("GET", path, Response.read)

    def delete(self) -> None:
        """Deletes a resident array from the server."""
        self.client.delete(self._resident_name())
