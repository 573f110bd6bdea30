"""A connection to a halod server, and where chains of arrays start."""

import json
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import notebook
from .array import Array
from .base_client import BaseClient
from .chain import Chain
from .connection import Connection
from .errors import DeadlineExceeded, HalodError, InvalidArgument, NotFound
from .form import Axis
from .job import Job
from .lending.halo_slab import HaloSlab
from .progress import Progress
from .stored import Stored
from .transfer.upload import upload
from .wire import Json, label_text, route, to_json, with_query

if TYPE_CHECKING:
    from typing_extensions import Self

FilePath = str | os.PathLike[str]

_open_clients: list["weakref.ref[Client]"] = []


def latest_client() -> "Client | None":
    """The open Client that was made last."""
    for reference in reversed(_open_clients):
        if (client := reference()) is not None:
            return client
    return None


class Client(BaseClient):
    """Calls the server at `url`: by default $HALOD_URL, or else http://127.0.0.1:8787. Threads may share a Client.

    server_file: Takes the url from the file that halod serve --server-file wrote.
    token, token_file: The bearer token; by default from the file that $HALOD_TOKEN_FILE names.
    ca_file: The certificates to trust for https, in place of the system's.
    timeout: Seconds of silence after which a connection counts as broken.
    retry_for: Seconds for which to retry, through a restart or a full queue. No retry does anything twice.
    temporary_ttl: Seconds for which arrays without a name outlast this process if it is killed. None is for ever.
    progress: A bar: True, False, None for slow work that someone watches, or a function of a label and a fraction.
    """

    def __init__(
        self,
        url: "str | Client | None" = None,
        *,
        server_file: FilePath | None = None,
        token: str | None = None,
        token_file: FilePath | None = None,
        ca_file: FilePath | None = None,
        timeout: float = 600,
        retry_for: float = 60,
        temporary_ttl: float | None = 24 * 3600,
        progress: Progress = None,
    ) -> None:
        self._cluster = url if isinstance(url, Client) else None  # Keeps a LocalCluster from stopping.
        if isinstance(url, Client):
            self._durable_by_default = url._durable_by_default
            token, ca_file = token or url._token, ca_file or url._ca_file
            url = url.url
        if server_file is not None:
            if url is not None:
                raise ValueError("url and server_file both name the server; give one")
            url = json.loads(Path(server_file).read_text())["url"]
        token_file = token_file or os.environ.get("HALOD_TOKEN_FILE")
        if token is None and token_file:
            token = Path(token_file).read_text("utf-8-sig")
        self._token: str | None = token and token.strip()
        self._ca_file: str | None = os.fspath(ca_file) if ca_file else None
        address = str(url or os.environ.get("HALOD_URL") or "http://127.0.0.1:8787")
        super().__init__(Connection(address, self._token, self._ca_file, timeout, retry_for), temporary_ttl, progress)
        _open_clients.append(weakref.ref(self, _open_clients.remove))

    def close(self) -> None:
        """Deletes the arrays that were given no name."""
        self._temporaries.release()
        self._connection.close()
        _open_clients[:] = [reference for reference in _open_clients if reference() is not self]

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<halod.{type(self).__name__} {self.url}>"

    def _repr_html_(self) -> str | None:
        with suppress(HalodError):
            return notebook.cluster_view(self.url, self._connection.call("GET", "/v1/cluster", retry=False)["workers"])
        return None

    # Arrays

    def upload(
        self,
        source: ArrayLike | FilePath,
        name: str | None = None,
        *,
        dims: Sequence[str] | None = None,
        nodata: float | None = None,
        variable: str | None = None,
        values: Literal["physical", "stored"] | None = None,
        palette: Literal["colours", "indices"] | None = None,
        header: bool | None = None,
        split_axis: Axis | None = None,
        overwrite: bool = False,
        durable: bool | None = None,
        labels: Mapping[str, str] | None = None,
        ttl: float | str | None = None,
        request_id: str | None = None,
    ) -> Array:
        """Sends the server an array, which may be on a GPU, or a file here in any format that halod reads. Without a
        name, it stays there as long as the Array lasts. An xarray array keeps its name, coordinates and attributes."""
        chain = upload(
            self,
            source,
            name,
            dims=dims,
            nodata=nodata,
            variable=variable,
            values=values,
            palette=palette,
            header=header,
            split_axis=split_axis,
            overwrite=overwrite,
            durable=durable,
            labels=labels,
            ttl=ttl,
            request_id=request_id,
        )
        return Array(chain)

    def halo_slab(
        self,
        name: str,
        rank: int,
        ranks: int,
        shape: Sequence[int],
        dtype: Any,
        *,
        halo: int,
        axis: int,
        timeout: float = 60,
    ) -> HaloSlab:
        """Borrows a slab of zeros on this process's GPU: `shape`, and `halo` more cells at both ends of `axis`. Each of
        `ranks` processes on this host makes the call with the same `name`, and waits up to `timeout` seconds for its
        neighbours."""
        return HaloSlab(self._lenders, name, rank, ranks, shape, dtype, halo, axis, timeout)

    def random(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = np.float64,
        *,
        seed: int = 0,
        distribution: Literal["uniform", "normal"] = "uniform",
        **parameters: float,
    ) -> Array:
        """Lazy random cells, which depend only on `seed`. `parameters` are low and high, or mean and stddev."""
        return Array(Chain.generated(self, "random", shape, dtype, seed=seed, distribution=distribution, **parameters))

    def full(self, shape: int | Sequence[int], value: float, dtype: DTypeLike = np.float64) -> Array:
        """A lazy array of one value."""
        return Array(Chain.generated(self, "fill", shape, dtype, value=value))

    def open(self, uri: FilePath | Sequence[FilePath], **fields: Any) -> Array:
        """A lazy array that the server reads from under its files root, or from a bucket: one file, or a pattern or
        a list of many. `fields` are those of the import step, such as variable, nodata, dims and join."""
        return Array(Chain(self, None, (to_json({"op": "import", "uri": uri, **fields}),)))

    def __getitem__(self, name: str) -> Array:
        return Array(Chain.resident(self, Stored(self._connection, name)))

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except (NotFound, InvalidArgument):
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        """The names of the server's arrays."""
        return (array["id"] for array in self._pages("arrays"))

    def arrays(self, *, prefix: str | None = None, labels: Mapping[str, str] | None = None) -> Iterator[Array]:
        """The server's arrays whose names start with `prefix`, and that have all of `labels`."""
        documents = self._pages("arrays", prefix=prefix, label=label_text(labels))
        return (Array(Chain.resident(self, Stored(self._connection, one["id"]), one)) for one in documents)

    def renew(self, *, prefix: str | None = None, labels: Mapping[str, str] | None = None) -> int:
        """Restarts the ttl of the arrays that `arrays` would list, and says how many have one."""
        path = with_query("/v1/arrays:renew", prefix=prefix, label=label_text(labels))
        return int(self._connection.call("POST", path)["renewed"])

    def _pages(self, collection: str, **query: Any) -> Iterator[Json]:
        token = None
        while token != "":
            page = self._connection.call("GET", with_query(f"/v1/{collection}", page_token=token, **query))
            yield from page[collection]
            token = page.get("next_page_token") or ""

    # Jobs

    def job(self, id: str) -> Job:
        return Job(self._connection, self._connection.call("GET", route("jobs", id)), self.progress)

    def jobs(
        self, state: str | None = None, *, prefix: str | None = None, labels: Mapping[str, str] | None = None
    ) -> Iterator[Job]:
        """The jobs in `state` whose output's name starts with `prefix`, and that have all of `labels`, newest first."""
        documents = self._pages("jobs", state=state, prefix=prefix, label=label_text(labels))
        return (Job(self._connection, document, self.progress) for document in documents)

    # Workers

    def workers(self) -> list[Json]:
        return list(self._connection.call("GET", "/v1/cluster")["workers"])

    def wait_for_workers(self, count: int, timeout: float = 60) -> None:
        """Returns once at least `count` workers are ready, or raises DeadlineExceeded."""
        path, longest = "/v1/cluster:waitForWorkers", min(self._connection.timeout / 2, 3600)
        while timeout > longest:  # A longer silence would count as a broken connection.
            with suppress(DeadlineExceeded):
                self._connection.call("POST", path, {"count": count, "timeout": longest})
                return
            timeout -= longest
        self._connection.call("POST", path, {"count": count, "timeout": timeout})

    def scale(self, workers: int) -> None:
        """Sets the number of the server's local workers. Every array is kept."""
        self._connection.call("POST", "/v1/cluster:scale", {"workers": workers})
