"""Converts an xarray array's name, attributes and coordinates to the server's labels, and back."""

import json
import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..wire import HELD_TYPES, Json, number_from_json, to_json, without_none
from . import holes

_MARKERS = ("_FillValue", "missing_value")
_RANGES = ("valid_range", "valid_min", "valid_max")
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def is_labelled(source: Any) -> bool:
    return all(hasattr(source, name) for name in ("dims", "coords", "attrs", "encoding"))


def _as_json(attrs: Mapping[Hashable, Any]) -> Json:
    """What JSON has no form for, such as a date, becomes text."""
    copy: Json = json.loads(json.dumps(to_json({str(name): value for name, value in attrs.items()}), default=str))
    return copy


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _from_json(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_from_json(item) for item in value]
    return number_from_json(value) if value in _NOT_FINITE else value


def _encoded(variable: Any, name: Hashable) -> Any:
    """Converts dates and durations to CF's numbers, in their file's units if they had one."""
    from xarray import conventions

    bare = variable.to_base_variable().copy(deep=False)
    bare.encoding = {key: bare.encoding[key] for key in ("units", "calendar") if key in bare.encoding}
    if bare.dtype.kind not in "MmO" or (bare.size and isinstance(bare.values.flat[0], str)):
        return bare
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # xarray warns when it chooses finer units.
        return conventions.encode_cf_variable(bare, name=name)


def _coordinate(variable: Any, renamed: Mapping[Hashable, str]) -> Json | None:
    values = np.asarray(variable.values)
    form = {"dims": [renamed[dim] for dim in variable.dims], "attrs": _as_json(variable.attrs)}
    if values.dtype.name in HELD_TYPES:
        cells = values.astype(values.dtype.newbyteorder("<"), copy=False)
        return form | {"dtype": values.dtype.name, "shape": values.shape, "hex": cells.tobytes().hex()}
    texts = values.reshape(-1).tolist()
    if values.ndim <= 1 and all(isinstance(text, str) for text in texts):
        return form | {"dtype": "str", "values": texts}
    return None


def of_xarray(source: Any, dims: Sequence[str]) -> bytes:
    """Gives the labels as JSON. `dims` are the axes' names on the server."""
    renamed, coordinates, undecoded = dict(zip(source.dims, dims, strict=False)), {}, []
    for name, given_coordinate in source.coords.items() if len(dims) == len(source.dims) else ():
        coordinate = _coordinate(_encoded(given_coordinate.variable, name), renamed)
        if coordinate is None:
            warnings.warn(f"halod cannot hold the coordinate {name!r}, and leaves it out", stacklevel=4)
            continue
        coordinates[renamed.get(name, str(name))] = coordinate
        if given_coordinate.dtype.kind in "iuf" and "units" in coordinate["attrs"]:
            undecoded.append(renamed.get(name, str(name)))
    attrs = _as_json(source.attrs)
    # These attributes describe the cells as their file stored them, so no export may repeat them.
    is_unpacked = "scale_factor" in source.encoding or "add_offset" in source.encoding
    aside = {name: attrs.pop(name) for name in (*_MARKERS, *(_RANGES if is_unpacked else ())) if name in attrs}
    own = {"undecoded": undecoded, "attrs": aside, "encodes_mapping": "grid_mapping" not in attrs}
    attrs = without_none(grid_mapping=source.encoding.get("grid_mapping")) | attrs
    name = None if source.name is None else str(source.name)
    return json.dumps(
        without_none(variable=name) | {"attrs": attrs, "coordinates": coordinates, "xarray": own}
    ).encode()


def _values_of(coordinate: Json) -> NDArray[Any]:
    if coordinate["dtype"] == "str":
        values = np.array(coordinate["values"], str)
    elif "hex" in coordinate:
        dtype = np.dtype(coordinate["dtype"]).newbyteorder("<")
        return np.frombuffer(bytearray.fromhex(coordinate["hex"]), dtype).reshape(coordinate["shape"])
    else:
        values = np.array([number_from_json(value) for value in coordinate["values"]], coordinate["dtype"])
    return values if coordinate["dims"] else values.reshape(())


def _with_markers(cells: NDArray[Any], attrs: Json) -> NDArray[Any]:
    """Holes are NaN, as xarray has them, unless the array came with a marker of its own that its type still holds."""
    marker = next((np.ravel(attrs[name])[0] for name in _MARKERS if name in attrs), None)
    if marker is None or (cells.dtype.kind != "f" and not np.ma.is_masked(cells)):
        return holes.unmasked(cells)
    if cells.dtype.kind == "f":
        cells[np.isnan(cells)] = marker
        return cells
    if np.ma.MaskedArray(cells).fill_value == marker:
        filled: NDArray[Any] = np.ma.filled(cells)
        return filled
    for name in _MARKERS:
        attrs.pop(name, None)
    return holes.unmasked(cells)


def to_xarray(cells: NDArray[Any], dims: Sequence[str] | None, labels: Json) -> Any:
    import xarray

    own = labels.get("xarray", {})
    # Bounds have an axis of their own, for which a DataArray has no room.
    coordinates = {
        name: xarray.Variable(coordinate["dims"], _values_of(coordinate), _from_json(coordinate.get("attrs", {})))
        for name, coordinate in labels["coordinates"].items()
        if set(coordinate["dims"]) <= set(dims or ())
    }
    encoded = {name: one for name, one in coordinates.items() if name not in own.get("undecoded", ())}
    decoded = xarray.decode_cf(xarray.Dataset(encoded), mask_and_scale=False, decode_coords=False).variables
    attrs = _from_json(labels["attrs"] | own.get("attrs", {}))
    cells = _with_markers(cells, attrs)
    array = xarray.DataArray(cells, {**coordinates, **decoded}, dims, labels.get("variable"), attrs)
    if "grid_mapping" in attrs and own.get("encodes_mapping", True):
        array.encoding["grid_mapping"] = array.attrs.pop("grid_mapping")
    return array
