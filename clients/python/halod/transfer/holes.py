"""Converts missing cells between the server's markers and NumPy's and xarray's NaNs and masks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidArgument


def without_marker(cells: NDArray[Any], marker: str) -> NDArray[Any]:
    """Floats get NaN in their holes, and integers that have some are masked."""
    value = cells.dtype.type(float(marker) if cells.dtype.kind == "f" else int(marker))
    missing = cells == value
    if cells.dtype.kind == "f":
        cells[missing] = np.nan
    return np.ma.MaskedArray(cells, missing, fill_value=value) if cells.dtype.kind != "f" and missing.any() else cells


def as_bool(cells: NDArray[np.uint8], out: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
    """Converts bytes to bool in place; `out` may be a view of them. Holes come out masked, and false."""
    data, missing = np.ma.getdata(cells), np.ma.getmask(cells)
    if missing is not np.ma.nomask:
        data[missing] = 0
    truths = np.minimum(data, 1, out=data).view(bool) if out is None else np.not_equal(data, 0, out=out)
    return truths if missing is np.ma.nomask else np.ma.MaskedArray(truths, missing, fill_value=False)


def unmasked(cells: NDArray[Any]) -> NDArray[Any]:
    """Gives floats with NaN in place of a mask, which np.asarray would drop."""
    if not isinstance(cells, np.ma.MaskedArray):
        return cells
    filled: NDArray[Any] = np.ma.filled(cells.astype(np.promote_types(cells.dtype, np.float32)), np.nan)
    return filled


class _MaskingReader:
    """Masks an xarray array's slabs as they are read."""

    def __init__(self, source: Any, markers: list[Any], least: float, most: float) -> None:
        self._source, self._markers, self._least, self._most = source, markers, least, most
        self.shape, self.chunks = source.shape, source.chunks

    def __getitem__(self, key: slice) -> NDArray[Any]:
        cells = np.asarray(self._source[key])
        missing = np.isin(cells, self._markers) | (cells < self._least) | (cells > self._most)
        return np.ma.MaskedArray(cells, missing)


def _valid_range(source: Any) -> tuple[float, float]:
    """Gives the range in the cells' units. The attributes stay in stored units after xarray has unpacked the cells,
    except that floats beside packed integers are physical already."""
    attrs, encoding = source.attrs, source.encoding
    ends = attrs.get("valid_range", [attrs.get("valid_min", -np.inf), attrs.get("valid_max", np.inf)])
    scale, offset = encoding.get("scale_factor", 1), encoding.get("add_offset", 0)
    is_packed = (scale, offset) != (1, 0) and np.dtype(encoding.get("dtype", float)).kind != "f"
    if is_packed and all(np.isinf(end) or np.asarray(end).dtype.kind != "f" for end in ends):
        ends = sorted((float(end) + half) * scale + offset for end, half in zip(ends, (-0.5, 0.5), strict=True))
    elif source.dtype.kind == "f":
        ends = np.asarray(ends, source.dtype)
    return float(ends[0]), float(ends[1])


def _of_xarray(source: Any) -> tuple[Any, float | None]:
    is_float, (least, most) = source.dtype.kind == "f", _valid_range(source)
    given = [marker for name in ("_FillValue", "missing_value") for marker in np.ravel(source.attrs.get(name, []))]
    markers = list(dict.fromkeys(np.asarray(given).astype(source.dtype).tolist()))
    if len(markers) <= 1 and (least, most) == (-np.inf, np.inf):
        return source, markers[0] if markers else np.nan if is_float else None
    if is_float or markers:
        return _MaskingReader(source, markers, least, most), np.nan if is_float else markers[0]
    return _MaskingReader(source.astype(np.promote_types(source.dtype, np.float32)), markers, least, most), np.nan


def with_marker(source: Any, nodata: float | None) -> tuple[Any, float | None]:
    """Gives the cells to send and their marker. Masked cells, and any that xarray's attrs call missing, are holes."""
    if nodata is None and hasattr(source, "encoding") and hasattr(source, "attrs") and source.dtype.kind in "iuf":
        return _of_xarray(source)
    if not (isinstance(source, np.ma.MaskedArray) and np.ma.is_masked(source)):
        return source, nodata
    if nodata is None:
        nodata = np.nan if source.dtype.kind == "f" else source.fill_value.astype(source.dtype).item()
        if np.ma.filled(source == nodata, False).any():
            raise InvalidArgument(f"the fill_value {nodata} is also a cell's value; give another marker", "nodata")
    return source.filled(nodata), nodata
