"""Python's and NumPy's values as the API spells them."""

import json
import math
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

import numpy as np

from .errors import InvalidArgument

Json = dict[str, Any]

HELD_TYPES = frozenset(np.dtype(code).name for code in "?bBhHiIqQefd")  # The types that the server has, by name.

_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


def to_json(value: Any) -> Any:
    """Converts a value to what `json` can write. Integers beyond int64, NaN and the infinities become strings."""
    if value is None or type(value) is str or (type(value) in (bool, int, float) and abs(value) < 2**63):
        return value  # Most values are these, and the checks below are slow.
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: to_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_json(item) for item in value]
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, int) and value >= 2**63:
        return str(value)
    return value


def number_from_json(value: Any) -> Any:
    """The reverse of `to_json`, for a value that is known to be a number."""
    if not isinstance(value, str):
        return value
    return _NOT_FINITE[value] if value in _NOT_FINITE else int(value)


def without_none(**fields: Any) -> Json:
    """Leaves out the fields that are None, so that the server's defaults hold."""
    return {name: value for name, value in fields.items() if value is not None}


def as_text(value: Any) -> str:
    """Spells a value for a query or a flag."""
    value = to_json(value)
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    return value if isinstance(value, str) else json.dumps(value)


def label_text(labels: Mapping[str, str] | None) -> str | None:
    """Spells labels for a query. The server checks them, but could not see that a stray comma or = split one."""
    for key, value in (labels or {}).items():
        if not (isinstance(key, str) and isinstance(value, str)) or "," in key + value or "=" in key:
            raise InvalidArgument(f"{key!r} is {value!r}; use strings with no comma, and a key with no =", "labels")
    return ",".join(map("=".join, labels.items())) if labels else None


def route(collection: str, name: str, rest: str = "") -> str:
    # The server undoes the quoting before it finds the route, so a slash or a colon would lead to another route.
    if not name or "/" in name or ":" in name:
        raise InvalidArgument(f"it is {name!r}; use letters, digits, dots, dashes and underscores", "id")
    return f"/v1/{collection}/{quote(name, safe='')}{rest}"


def with_query(path: str, **query: Any) -> str:
    text = urlencode({name: as_text(value) for name, value in without_none(**query).items()}, quote_via=quote)
    return f"{path}?{text}" if text else path
