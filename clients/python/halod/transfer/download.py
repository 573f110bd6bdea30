"""Downloads a resident array into the caller's, by the quickest way that works."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidArgument
from ..lending import cuda, dlpack, transfers
from ..lending.lender import Lenders
from ..lending.loans import ask_to_lend
from ..progress import Report, silent
from ..stored import Stored
from ..wire import Json, route, with_query
from . import holes, streams


def over_http(
    lenders: Lenders, name: str, region: str | None, out: NDArray[Any] | None, report: Report
) -> NDArray[Any]:
    path = with_query(route("arrays", name, "/data"), region=region)
    return lenders.connection.request("GET", path, partial(streams.read_array, out=out, report=report))


def to_numpy(lenders: Lenders, name: str, out: NDArray[Any] | None, report: Report) -> NDArray[Any]:
    """Tries the workers' windows first, which pays off only for a large array."""
    if not lenders.have_windows():
        return over_http(lenders, name, None, out, report)
    return _offered_to_numpy(lenders, ask_to_lend(lenders, name), out, report)


def _offered_to_numpy(lenders: Lenders, offer: Json, out: NDArray[Any] | None, report: Report) -> NDArray[Any]:
    array = offer["array"]
    cells = np.empty(array["shape"], array["dtype"]) if out is None else out
    streams.check_out(cells, tuple(array["shape"]), np.dtype(array["dtype"]))
    if not transfers.download_to_host(lenders, offer, np.asarray(cells), report):
        return over_http(lenders, array["id"], None, out, report)
    return cells if array["nodata"] in (None, "NaN") else holes.without_marker(cells, str(array["nodata"]))


def _offer_without_marker(lenders: Lenders, name: str) -> Json:
    offer = ask_to_lend(lenders, name)
    if (marker := offer["array"]["nodata"]) not in (None, "NaN"):
        fix = "first use astype with nodata=numpy.nan, or with nodata=None to keep the markers as values"
        raise InvalidArgument(f"it cannot show the holes that {marker} marks; {fix}", "out")
    return offer


def _fill(lenders: Lenders, offer: Json, out: Any) -> None:
    target, array = dlpack.view_of(out, "out"), offer["array"]
    streams.check_out(target.as_numpy(), tuple(array["shape"]), np.dtype(array["dtype"]))
    if target.gpu is None:
        _offered_to_numpy(lenders, offer, target.as_numpy(), silent)
    elif not target.is_dense:
        raise InvalidArgument(f"its strides are {target.strides} bytes; give a contiguous array in C order", "out")
    elif not transfers.download_to_gpu(lenders, offer, target):
        transfers.from_numpy(target, _offered_to_numpy(lenders, offer, None, silent))


def to_dlpack(lenders: Lenders, name: str, out: Any) -> None:
    """Downloads into a tensor, or an array on a GPU."""
    _fill(lenders, _offer_without_marker(lenders, name), out)


def to_new_like(lenders: Lenders, stored: Stored, like: Any) -> Any:
    """Downloads into a new array of the same library as `like`, on the same device.
    Nobody else may use `stored`, since the new array may take over its memory."""
    offer, gpu = _offer_without_marker(lenders, stored.name), dlpack.gpu_of(like)
    if gpu is not None and (shard := transfers.take_over(lenders, offer, gpu, stored)):
        with cuda.on(gpu):
            return dlpack.library_of(like).from_dlpack(shard)
    out = dlpack.empty_like(like, np.dtype(offer["array"]["dtype"]))
    _fill(lenders, offer, out)
    return out
