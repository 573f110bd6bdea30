"""An array's cells, sent to the server by the quickest way."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..connection import Body
from ..form import Axis
from ..lending import dlpack, transfers
from ..lending.lender import Lenders
from ..progress import Report
from ..wire import Json, given
from . import streams


def send_cells(
    lenders: Lenders | None,
    cells: Any,
    nodata: float | None,
    split_axis: Axis | None,
    is_private: bool,
    put: Callable[[Body, int | None], Json],
    report: Report,
) -> Json:
    """`put` makes the request, with a body and a buffer's number, and gives the new array's description."""
    split = given(split_axis=split_axis)
    if dlpack.is_foreign(cells):
        view = dlpack.view_to_copy(cells, "source")
        if lenders and view.gpu is not None and view.is_dense:
            header = streams.header_body(view.shape, np.dtype(view.dtype))
            if array := transfers.upload_from_gpu(lenders, view, split, lambda buffer: put(header, buffer), is_private):
                return array
        cells = transfers.to_numpy(view)
    is_large = isinstance(cells, np.ndarray) and cells.nbytes >= transfers.LEAST_BYTES
    if lenders and is_large and cells.dtype.kind in "biuf" and lenders.have_windows():
        cells, header = np.asarray(cells), streams.header_body(cells.shape, np.dtype(cells.dtype.name))
        if array := transfers.upload_from_host(lenders, cells, split, lambda buffer: put(header, buffer), report):
            return array
    return put(streams.array_body(cells, nodata, report), None)
