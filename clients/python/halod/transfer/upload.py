"""Uploads a file or an array, by the quickest way that works."""

import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..base_client import BaseClient
from ..chain import Chain
from ..connection import Body
from ..form import Axis
from ..lending import dlpack, transfers
from ..lending.lender import Lenders
from ..progress import Report, reporting
from ..wire import HELD_TYPES, Json, label_text, route, with_query, without_none
from . import holes, streams, xarray_labels


def _send_cells(
    lenders: Lenders | None,
    cells: Any,
    nodata: float | None,
    split_axis: Axis | None,
    is_private: bool,
    put: Callable[[Body, int | None], Json],
    report: Report,
) -> Json:
    """Gives the new array's description. `put` makes the HTTP request, from a body and a lent buffer's id or None."""
    split = without_none(split_axis=split_axis)
    if dlpack.is_foreign(cells):
        view = dlpack.view_to_copy(cells, "source")
        if lenders and view.gpu is not None and view.is_dense:
            header = streams.header_body(view.shape, np.dtype(view.dtype))
            if array := transfers.upload_from_gpu(lenders, view, split, lambda buffer: put(header, buffer), is_private):
                return array
        cells = transfers.to_numpy(view)
    is_large = isinstance(cells, np.ndarray) and cells.nbytes >= transfers.LEAST_BYTES
    if lenders and is_large and cells.dtype.name in HELD_TYPES and lenders.have_windows():
        cells, header = np.asarray(cells), streams.header_body(cells.shape, np.dtype(cells.dtype.name))
        if array := transfers.upload_from_host(lenders, cells, split, lambda buffer: put(header, buffer), report):
            return array
    return put(streams.array_body(cells, nodata, report), None)


def upload(
    client: BaseClient,
    source: Any,
    name: str | None = None,
    *,
    dims: Sequence[str] | None = None,
    nodata: float | None = None,
    split_axis: Axis | None = None,
    overwrite: bool = False,
    durable: bool | None = None,
    labels: Mapping[str, str] | None = None,
    ttl: float | str | None = None,
    request_id: str | None = None,
    **query: Any,
) -> Chain:
    """Takes the arguments of Client.upload. Those in `query` go to the server as they are."""
    if dims is None and isinstance(names := getattr(source, "dims", None), tuple):  # As in xarray.
        dims = [str(name) for name in names]
    prefix = xarray_labels.of_xarray(source, dims or ()) if xarray_labels.is_labelled(source) else b""
    stored, connection = client._reserve(name), client._connection
    durable = client._durability(stored, durable)

    def put(body: Body, buffer: int | None = None) -> Json:
        path = with_query(
            route("arrays", stored.name, "/data"),
            dims=dims,
            nodata=nodata,
            **query,
            labels=len(prefix) or None,
            split_axis=split_axis,
            overwrite=overwrite,
            durable=durable,
            label=label_text(labels),
            ttl=stored.ttl if ttl is None else ttl,
            request_id=request_id or str(uuid.uuid4()),
            buffer=buffer,
        )
        return connection.request("PUT", path, connection.read_json, streams.prefixed(prefix, body) if prefix else body)

    with reporting(client.progress, "upload") as report:
        if isinstance(source, str | os.PathLike):
            with Path(source).expanduser().open("rb") as file:
                return Chain.resident(client, stored, put(streams.file_body(file, report)))
        cells, nodata = holes.with_marker(source, nodata)
        axis = dims.index(split_axis) if dims and isinstance(split_axis, str) and split_axis in dims else split_axis
        # The server recognises a repeated request by its cells, which it sees only over HTTP.
        lenders = None if request_id else client._lenders
        is_private = stored.temporary and not durable
        return Chain.resident(client, stored, _send_cells(lenders, cells, nodata, axis, is_private, put, report))
