"""How arrays and clusters look in a notebook."""

import math
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from typing import Protocol

from .errors import HalodError
from .form import Form
from .wire import Json

_PREVIEW_PIXELS = 256


class Resident(Protocol):
    def describe(self) -> Json: ...
    def preview(self, size: int) -> bytes: ...


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5 or unit == "TB":
            break
        count /= 1000
    return f"{count:.3g} {unit}"


def _table(rows: Iterable[Sequence[object]]) -> str:
    def row(label: object, *values: object) -> str:
        return f"<tr><th>{escape(str(label))}</th>{''.join(f'<td>{escape(str(value))}</td>' for value in values)}</tr>"

    return f"<table>{''.join(row(*items) for items in rows)}</table>"


def array_view(outline: list[str], form: Form | None, resident: Resident | None) -> str:
    """Showing a lazy array runs nothing, so only a resident one has a picture."""
    rows: list[tuple[str, object]] = [("lazy" if resident is None else "array", " | ".join(outline))]
    if form:
        names = [f"{name}: " for name in form.dims] if form.dims else [""] * len(form.shape)
        rows += [
            ("shape", " × ".join(f"{name}{extent:,}" for name, extent in zip(names, form.shape, strict=True))),
            ("dtype", form.dtype),
            ("size", _size(math.prod(form.shape) * form.dtype.itemsize)),
        ]
    picture = ""
    try:
        if resident is not None:
            about = resident.describe()
            rows += [("nodata", about["nodata"])] if about["nodata"] is not None else []
            rows += [("shards", ", ".join(f"{shard['worker']} ({shard['residence']})" for shard in about["shards"]))]
            png = b64encode(resident.preview(_PREVIEW_PIXELS)).decode()
            picture = (
                f'<img alt="Preview" src="data:image/png;base64,{png}" style="width:{_PREVIEW_PIXELS}px;'
                f'max-height:{_PREVIEW_PIXELS}px;object-fit:contain;image-rendering:pixelated">'
            )
    except HalodError as error:
        rows.append(("no preview", error))
    return f'<div style="display:flex;gap:1em;align-items:center">{_table(rows)}{picture}</div>'


def cluster_view(url: str, workers: list[Json]) -> str:
    rows = ([worker[name] for name in ("id", "host", "device", "state")] for worker in workers)
    return f'<div>halod at <a href="{escape(url)}/" target="_blank">{escape(url)}</a>{_table(rows)}</div>'
