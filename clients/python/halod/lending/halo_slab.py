"""Halo exchange in place, between processes that each compute on one slab of a split array."""

import hmac
import json
import math
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import DeadlineExceeded, FailedPrecondition, InvalidArgument, Unavailable
from ..wire import HELD_TYPES, Json
from . import cuda, dlpack
from .lender import Elsewhere, Lenders, Link
from .loans import Loan, gpu_of_worker
from .transfers import new_buffer_id
from .view import View, dense_strides, item_size, start_copy

if TYPE_CHECKING:
    from typing_extensions import Self


def _type_name(dtype: Any) -> str:
    with suppress(TypeError):
        name = dlpack.type_name(dtype)
        if name == "bfloat16" or name in HELD_TYPES:
            return name
    raise InvalidArgument(f"it is {dtype}; give bool, an integer, bfloat16, or a float of up to 64 bits", "dtype")


def _check(rank: int, ranks: int, shape: tuple[int, ...], halo: int, axis: int) -> None:
    if not 0 <= rank < ranks:
        raise InvalidArgument(f"it is {rank}; with {ranks} ranks, give 0 to {ranks - 1}", "rank")
    if min(shape, default=0) < 1:
        raise InvalidArgument(f"it is {shape}; give at least one cell along each axis", "shape")
    if not -len(shape) <= axis < len(shape):
        raise InvalidArgument(f"it is {axis}, and the shape has {len(shape)} axes", "axis")
    if not 1 <= halo <= shape[axis]:
        raise InvalidArgument(f"it is {halo}; give 1 to {shape[axis]}, the slab's length along the axis", "halo")


def _own_worker(links: list[Link], rank: int) -> Link:
    if not links:
        raise Elsewhere("none of the server's workers is on this host")
    current = cuda.current_gpu() if links[0].lender["gpu"] else None
    if current is None:
        return links[rank % len(links)]
    here = [link for link in links if cuda.gpu_with_uuid(link.lender["gpu"]) == current]
    if not here:
        raise FailedPrecondition(f"no worker is on GPU {current}, this process's current one; start one on it")
    return here[rank % len(here)]


def _along(view: View, axis: int, start: int, count: int) -> View:
    return view[
        tuple(slice(start, start + count) if n == axis else slice(0, size) for n, size in enumerate(view.shape))
    ]


class HaloSlab:
    """A writable array, for any library's from_dlpack, with a margin at both ends of one axis. Client.halo_slab makes
    it. `shape` includes the margins, and `inside` indexes the cells between them."""

    def __init__(
        self,
        lenders: Lenders,
        name: str,
        rank: int,
        ranks: int,
        shape: Sequence[int],
        dtype: Any,
        halo: int,
        axis: int,
        timeout: float,
    ) -> None:
        inner = tuple(map(int, shape))
        _check(rank, ranks, inner, halo, axis)
        self._name, self._rank, self._timeout = name, rank, timeout
        self._axis, self._dtype = axis % len(inner), _type_name(dtype)
        self.shape = tuple(size + 2 * halo * (n == self._axis) for n, size in enumerate(inner))
        self.inside = tuple(slice(halo, -halo) if n == self._axis else slice(None) for n in range(len(inner)))
        self._neighbours: dict[int, socket.socket] = {}
        self._copies: list[tuple[View, View]] = []
        self._view: View | None = None

        listed = lenders.refresh()
        self._secret = listed[0]["key"].encode()
        link, buffer = _own_worker(lenders.local_links(listed), rank), new_buffer_id()
        self._gpu = gpu_of_worker(link.lender)
        size = math.prod(self.shape) * item_size(self._dtype)
        view = self._shaped(link, link.call("create", buffer=buffer, shape=[size], dtype="uint8", rank=0, ranks=1))
        if self._gpu is None:
            view.as_numpy().fill(0)
        else:
            with cuda.on(self._gpu):
                cuda.clear(view.address, size)
        across = [size for n, size in enumerate(inner) if n != self._axis]
        common = {"ranks": ranks, "shape": across, "dtype": self._dtype, "halo": halo, "axis": self._axis}
        own = {"common": common, "worker": link.lender["worker"], "buffer": buffer, "shape": self.shape}
        try:
            self._connect_neighbours(ranks)
            for other, theirs in self._handshake(own).items():
                link = lenders.link(next(lender for lender in listed if lender["worker"] == theirs["worker"]))
                slab = self._shaped(link, link.call("join", buffer=theirs["buffer"]), tuple(theirs["shape"]))
                last = self.shape[self._axis] - halo
                margin, edge = (0, slab.shape[self._axis] - 2 * halo) if other < rank else (last, halo)
                self._copies.append((_along(view, self._axis, margin, halo), _along(slab, self._axis, edge, halo)))
            self._view = view
            self._wait_for_neighbours()
        except BaseException:
            self.close()
            raise

    def _shaped(self, link: Link, terms: Json, shape: tuple[int, ...] | None = None) -> View:
        shape, flat = shape or self.shape, Loan(link, terms, "uint8", True).view(self._gpu)
        return replace(flat, shape=shape, strides=dense_strides(shape, self._dtype), dtype=self._dtype)

    def _sign(self, purpose: str, rank: int) -> str:
        """Gives a signature that only a client of the same server can work out."""
        return hmac.new(self._secret, f"{purpose} {rank} {self._name}".encode(), "sha256").hexdigest()

    def _connect_neighbours(self, ranks: int) -> None:
        """Each rank connects to the one before it, and listens for the next one."""
        rank, give_up = self._rank, time.monotonic() + self._timeout
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            try:
                listener.bind(f"\0halod-slab-{self._sign('socket', rank)}")
            except OSError:
                raise InvalidArgument(f"another process is rank {rank} of {self._name!r}", "rank") from None
            listener.listen()
            if rank > 0:
                self._neighbours[rank - 1] = before = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
                while before.connect_ex(f"\0halod-slab-{self._sign('socket', rank - 1)}"):
                    if time.monotonic() > give_up:
                        raise self._timeout_error(rank - 1)
                    time.sleep(0.002)
            if rank + 1 < ranks:
                listener.settimeout(max(give_up - time.monotonic(), 0.001))
                try:
                    self._neighbours[rank + 1] = listener.accept()[0]
                except TimeoutError:
                    raise self._timeout_error(rank + 1) from None
        for neighbour in self._neighbours.values():
            neighbour.settimeout(self._timeout)

    def _handshake(self, own: Json) -> dict[int, Json]:
        answers = self._send_and_receive(json.dumps(own | {"proof": self._sign("proof", self._rank)}).encode())
        found = {other: json.loads(answer) for other, answer in answers.items()}
        for other, theirs in found.items():
            if not hmac.compare_digest(str(theirs.get("proof")).encode(), self._sign("proof", other).encode()):
                raise FailedPrecondition(f"another program poses as rank {other} of {self._name!r}")
            for field, value in own["common"].items():
                if theirs["common"][field] != value:
                    what = "off the split axis it" if field == "shape" else "it"
                    message = f"{what} is {value} here and {theirs['common'][field]} in rank {other}; give the same"
                    raise InvalidArgument(message, field)
        return found

    def _timeout_error(self, other: int) -> DeadlineExceeded:
        return DeadlineExceeded(f"rank {other} of {self._name!r} did not make the same call within {self._timeout} s")

    def _send_and_receive(self, message: bytes) -> dict[int, bytes]:
        answers = {}
        try:
            for other in self._neighbours:
                self._neighbours[other].send(message, socket.MSG_NOSIGNAL)
            for other in self._neighbours:
                answers[other] = self._neighbours[other].recv(4096)
                if not answers[other]:
                    raise ConnectionError
        except TimeoutError:
            raise self._timeout_error(other) from None
        except ConnectionError:
            raise Unavailable(f"rank {other} of {self._name!r} has closed its slab, or has ended") from None
        return answers

    def _wait_for_neighbours(self) -> None:
        cuda.synchronize(self._gpu)
        self._send_and_receive(b".")

    def _open_view(self) -> View:
        if self._view is None:
            raise FailedPrecondition(f"the slab {self._name!r} is closed; make another in every rank")
        return self._view

    def exchange(self) -> None:
        """Fills the margins from the neighbours' insides, once their work on the GPU so far is done. Every rank calls
        it. The two outer margins stay as they are, at first zero."""
        self._open_view()
        try:
            self._wait_for_neighbours()
            with cuda.on(self._gpu):
                for margin, edge in self._copies:
                    start_copy(margin, edge)
            self._wait_for_neighbours()  # The inside must not change until they have copied from it.
        except BaseException:
            self.close()  # The ranks are out of step.
            raise

    def close(self) -> None:
        """The memory lasts until the arrays that were made of it are gone too."""
        for neighbour in self._neighbours.values():
            with suppress(OSError):
                neighbour.shutdown(socket.SHUT_RDWR)
            neighbour.close()
        self._neighbours, self._copies, self._view = {}, [], None

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_of(self._gpu)

    def __dlpack__(self, **options: Any) -> Any:
        return dlpack.export(self._open_view(), True, **options)
