"""Loans and halo slabs, in the host's memory."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from borrowers import borrower, memory_used
from halod import (
    Client,
    DeadlineExceeded,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    ResourceExhausted,
    Unavailable,
    ndimage,
)
from halod.lending.lender import Elsewhere, Link
from harness import Halod, eventually
from naive import assert_same, sample

SIDE = 1500  # Several blocks.


@pytest.fixture
def alone(single):
    with Client(single.url) as connected:
        yield connected


class OnlyDLPack:
    def __init__(self, cells):
        self.__dlpack__, self.__dlpack_device__ = cells.__dlpack__, cells.__dlpack_device__


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float16", "float64"])
def test_from_dlpack_gives_the_cells_and_cannot_change_them(alone, dtype):
    cells = sample((3, 37, 5), dtype)
    lent = np.from_dlpack(alone.upload(cells))
    assert_same(lent, cells)
    assert not lent.flags.writeable


def test_a_lazy_array_runs_and_a_mask_is_false_in_holes(alone):
    cells = np.array([[1.0, np.nan, 3], [4, 0, np.nan]])
    assert_same(np.from_dlpack(alone.upload(cells).T), cells.T)
    assert_same(np.from_dlpack(alone.upload(cells) > 2), cells > 2)


@pytest.mark.parametrize("shape, split_axis", [((SIDE, SIDE), 1), ((2, 9), 0), ((4, 5, 6, 7, 8), 2)])
def test_shards_tile_the_array(client, shape, split_axis):
    cells = sample(shape)
    array = client.upload(cells, split_axis=split_axis)
    whole, shards = np.full(shape, np.nan), array.shards()
    for shard in shards:
        whole[shard.region] = np.from_dlpack(shard)
    assert_same(whole, cells)
    assert sum(np.prod(shard.shape) for shard in shards) == cells.size
    with pytest.raises(BufferError, match=r"shards\(\)"):
        np.from_dlpack(array)


def test_any_dlpack_array_is_uploaded_and_filled(client):
    cells, out = sample((40, 30), "float32"), np.zeros((30, 40), "float32")
    client.upload(OnlyDLPack(cells[::-1, ::-1].T)).compute(OnlyDLPack(out))
    assert_same(out, cells[::-1, ::-1].T)
    ndimage.median_filter(OnlyDLPack(cells.T), 3, output=OnlyDLPack(out))
    assert_same(out, ndimage.median_filter(cells.T, 3))
    with pytest.raises(InvalidArgument, match=r"out: it is float32 of shape \(30, 40\)"):
        client.upload(cells).compute(OnlyDLPack(out))
    with pytest.raises(InvalidArgument, match="holes that 7 marks"):
        client.upload(np.ones((30, 40), "int32"), nodata=7).compute(OnlyDLPack(out.view("int32")))
    with pytest.raises(InvalidArgument, match="complex64"):
        client.upload(OnlyDLPack(cells.view("complex64")))


def test_a_loan_counts_against_the_limit_until_its_last_borrower_is_gone(tmp_path):
    with Halod(tmp_path, 1, "--memory-limit=100MB") as halod, Client(halod.url) as client:
        client.full((SIDE, 2 * SIDE), 7.0).persist("x", durable=False)
        lent, size = np.from_dlpack(client["x"]), client["x"].nbytes
        with borrower(halod.url, "kept = np.from_dlpack(client['x'])"):
            client.delete("x")
            eventually(lambda: size <= memory_used(halod) < 1.1 * size)
            other = client.random((SIDE, 5 * SIDE)).persist()
            with pytest.raises(ResourceExhausted, match="let go of other loans"):
                np.from_dlpack(other)
            assert other.mean(size=3).stats()["count"] == other.size and (lent == 7).all()
            del lent, other
            eventually(lambda: size <= memory_used(halod) < 1.1 * size)
        eventually(lambda: memory_used(halod) == 0)


def test_a_loan_outlives_its_worker_and_the_server(tmp_path):
    cells = sample((SIDE, SIDE))
    with Halod(tmp_path, 1) as halod, Client(halod.url, retry_for=20) as client:
        array = client.upload(cells, "x")
        first = np.from_dlpack(array)
        os.kill(halod.workers()[0]["pid"], signal.SIGKILL)
        second = np.from_dlpack(array)
        halod.kill()
    assert_same(first, cells)
    assert_same(second, cells)
    with Halod(tmp_path, 1) as halod, Client(halod.url) as client:
        assert_same(np.from_dlpack(client["x"]), cells)


def test_a_forked_child_neither_ends_a_loan_nor_prolongs_it(tmp_path):
    code = """
import os
kept = np.from_dlpack(client.full((999, 999), 1.0))
if os.fork() == 0:
    del kept
    os._exit(0)
os.wait()
hold = os.pipe()
if os.fork() == 0:
    os.close(hold[1])
    os.read(hold[0], 1)
    os._exit(0)
print("ready", flush=True)
input()
del kept
"""
    with Halod(tmp_path, 1) as halod, borrower(halod.url, code) as process:
        eventually(lambda: 999 * 999 * 8 <= memory_used(halod) < 999 * 999 * 9)
        print(file=process.stdin, flush=True)
        eventually(lambda: memory_used(halod) == 0)


def test_the_socket_wants_the_key_that_only_the_server_gives(tmp_path):
    (token := tmp_path / "token").write_text("s" * 32)
    with Halod(tmp_path, 1, f"--token-file={token}") as halod:
        assert halod.refusal("GET", "/v1/lenders")["status"] == "UNAUTHENTICATED"
        assert halod.refusal("POST", "/v1/arrays/x:lend")["status"] == "UNAUTHENTICATED"
        with Client(halod.url, token_file=token) as client:
            (lender,) = client._lenders.refresh()
    with Halod(tmp_path, 1) as halod:
        (fresh,) = halod.get("/v1/lenders")["lenders"]
        for packet in (b'{"op": "window"}', b'{"op": "window", "key": "%s"}' % lender["key"].encode(), b"{"):
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
                link.connect("\0" + fresh["socket"])
                link.send(packet)
                answer = link.recv(4096)
                assert b'"error"' in answer and fresh["proof"].encode() not in answer and link.recv(1) == b""
        with pytest.raises(Elsewhere, match="another program"):
            Link(fresh | {"proof": "other"}, 30).call("join", buffer=1)


BUFFER = {"buffer": 5, "shape": [4, 4], "dtype": "uint8", "rank": 0, "ranks": 1}


@pytest.mark.parametrize(
    "op, fields, error, field",
    [
        ("steal", {}, InvalidArgument, "op"),
        ("pages", {"first": 0}, InvalidArgument, "op"),
        ("borrow", {"array": 2**62}, NotFound, None),
        ("join", {"buffer": 77}, FailedPrecondition, "buffer"),
        ("window", {}, FailedPrecondition, None),
        ("create", BUFFER | {"shape": [4, 0]}, InvalidArgument, "shape[1]"),
        ("create", BUFFER | {"shape": [2**40, 2**40]}, InvalidArgument, "shape"),
        ("create", BUFFER | {"shape": [2**21, 2**21]}, ResourceExhausted, None),
        ("create", BUFFER | {"rank": 1}, InvalidArgument, "rank"),
    ],
)
def test_a_bad_request_names_its_field(single, op, fields, error, field):
    with pytest.raises(error) as refusal:
        Link(single.get("/v1/lenders")["lenders"][0], 30).call(op, **fields)
    assert refusal.value.field == field


def in_ranks(count, work):
    with ThreadPoolExecutor(count) as pool:
        return [task.result() for task in [pool.submit(work, rank) for rank in range(count)]]


@pytest.mark.parametrize("axis", [1, 2, -1])
def test_an_exchange_fills_margins_from_neighbours(client, axis):
    cells, cuts, halo = sample((2, 12, 12, 12), "float32"), [0, 2, 7, 12], 2
    padded = np.pad(cells, [(halo, halo) if n == axis % 4 else (0, 0) for n in range(4)])

    def work(rank):
        own = cells.take(range(*cuts[rank : rank + 2]), axis)
        with client.halo_slab(f"x{axis}", rank, 3, own.shape, own.dtype, halo=halo, axis=axis) as slab:
            array = np.from_dlpack(slab)
            for factor in range(1, 30):
                array[slab.inside] = own * factor
                slab.exchange()
                assert_same(array, padded.take(range(cuts[rank], cuts[rank + 1] + 2 * halo), axis) * factor)

    in_ranks(3, work)


def test_a_rank_that_is_missing_different_or_dead_is_named(single, alone):
    def slab(name, rank, shape=(4, 6), **options):
        return alone.halo_slab(name, rank, 2, shape, "float32", **{"halo": 1, "axis": 0} | options)

    for rank in (0, 1):
        with pytest.raises(DeadlineExceeded, match=f"rank {1 - rank} of 'late'"):
            slab("late", rank, timeout=0.05)
    with pytest.raises(InvalidArgument, match=r"shape: .* \[6\] here and \[7\] in rank 1"):
        in_ranks(2, lambda rank: slab("unlike", rank, (4, 6 + rank)))
    for options, field in (({"halo": 5}, "halo"), ({"axis": 2}, "axis"), ({"shape": (4, 0)}, "shape")):
        with pytest.raises(InvalidArgument, match=f"^{field}: "):
            slab("bad", 0, **options)
    with ThreadPoolExecutor(1) as pool:
        making = pool.submit(slab, "dies", 0)
        with borrower(single.url, "slab = client.halo_slab('dies', 1, 2, (9, 6), 'f4', halo=1, axis=0)"):
            survivor = making.result()
    with pytest.raises(Unavailable, match="rank 1 of 'dies'"):
        survivor.exchange()
    with pytest.raises(FailedPrecondition, match="closed"):
        survivor.exchange()
