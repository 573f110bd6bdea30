"""Arrays that pass between halod and its client's GPU: a simulated one, or under tests/on-gpu.sh a real one."""

import ctypes
import os
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from borrowers import CLIENT, borrower, memory_used
from halod import Client, InvalidArgument, ndimage
from halod.lending import cuda, dlpack, transfers
from halod.lending.view import View, dense_strides
from harness import Halod, eventually
from naive import assert_same, sample
from simulated import LIBRARIES, Simulated, needs_simulator, variables

IS_REAL = bool(os.environ.get("HALOD_TEST_HARDWARE"))
pytestmark = [] if IS_REAL else [needs_simulator, pytest.mark.release_only]
needs_hardware = pytest.mark.skipif(not IS_REAL, reason="needs a real GPU")
LARGE = (2101, 2003)  # As float32: several blocks and windows, with padded rows.


@contextmanager
def serving(home, workers, *flags):
    if IS_REAL:
        server = Halod(home, workers, *flags)
    else:
        ctypes.CDLL(LIBRARIES / "libcuda.so.1")
        server = Simulated(home, workers, f"--devices={','.join('0' * workers)}", *flags, path="ucx-pinned")
    with server, Client(server.url) as client:
        yield server, client


@pytest.fixture(scope="module")
def one(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("one"), 1) as (_, client):
        yield client


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("two"), 2) as (_, client):
        yield client


def free(address):
    with cuda.on(0):
        cuda._call("cuMemFree_v2", address)


class OnGPU:
    """The least that an array library has."""

    def __init__(self, cells, arrange=lambda cells: cells):
        address, seen = ctypes.c_uint64(), arrange(cells)
        with cuda.on(0):
            cuda._call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(cells.nbytes))
        weakref.finalize(self, free, address)
        whole = View(
            address.value, cells.shape, dense_strides(cells.shape, cells.dtype.name), cells.dtype.name, 0, None
        )
        transfers.from_numpy(whole, cells)
        first = address.value + seen.ctypes.data - cells.ctypes.data
        self.view = replace(whole, address=first, shape=seen.shape, strides=seen.strides)

        self.shape, self.ndim, self.dtype = seen.shape, seen.ndim, seen.dtype

    def __array_namespace__(self):
        return SimpleNamespace(empty=lambda shape, dtype: OnGPU(np.empty(shape, dtype)), from_dlpack=lambda lent: lent)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None):
        return dlpack.export(replace(self.view, owner=self), True)


def on_host(array):
    return transfers.to_numpy(dlpack.view_of(array, "array"))


@pytest.fixture
def http_bodies(monkeypatch):
    """A list of the times that cells went through HTTP."""
    from halod.transfer import streams as transfer

    calls = []
    for name in ("array_body", "read_array"):
        real = getattr(transfer, name)
        monkeypatch.setattr(transfer, name, lambda *a, real=real, **k: calls.append(real) or real(*a, **k))
    return calls


@pytest.mark.parametrize(
    "shape, dtype, options",
    [
        (LARGE, "float32", {}),
        ((40, 1001, 303), "uint8", {"dims": "zyx", "split_axis": "y"}),
        ((3, 1801, 1801, 3), "uint8", {"split_axis": 2, "durable": True}),
        ((1, 7), "bool", {"split_axis": 0}),
    ],
)
def test_cells_go_from_gpu_to_gpu_and_back(two, http_bodies, shape, dtype, options):
    cells = np.random.default_rng(1).integers(0, 200, shape, "u1").astype(dtype)
    array = two.upload(OnGPU(cells), **{name: list(v) if name == "dims" else v for name, v in options.items()})
    assert_same(on_host(array.compute(OnGPU(np.zeros_like(cells)))), cells)
    for shard in array.shards():
        assert_same(on_host(shard), cells[shard.region])
    assert not http_bodies
    assert_same(array[..., ::5].compute(), cells[..., ::5])


@pytest.mark.parametrize("arrange", [lambda x: x, lambda x: x.T, lambda x: x[::-1, 5:].astype(">f4")])
def test_numpy_goes_through_windows(two, http_bodies, arrange):
    cells = arrange(sample(LARGE, "float32"))
    cells[7, 9] = -1
    array, want = two.upload(cells, nodata=-1), np.where(cells == -1, np.nan, cells).astype("float32")
    assert_same(array.compute(), want)
    assert_same(array.compute(np.empty(cells.shape[::-1], "float32").T), want)
    assert not http_bodies


def test_what_cannot_be_shared_goes_over_http(tmp_path, http_bodies):
    cells = sample((3000, 1500))
    with serving(tmp_path, 1, "--device-memory-limit=70MB") as (_, client):
        assert_same(on_host(client.upload(OnGPU(cells)).compute(OnGPU(cells * 0))), cells)
        assert len(http_bodies) == 1
        scattered = OnGPU(cells[:9], lambda x: x[::-2, 3::7].T)
        assert_same(client.upload(scattered).compute(), cells[:9][::-2, 3::7].T)
        with pytest.raises(InvalidArgument, match="contiguous"):
            client.upload(scattered).compute(scattered)


def test_a_loan_is_the_array_itself_and_stays_through_spill_and_delete(tmp_path):
    cells, pages = sample(LARGE, "float32"), 128 << 20 if IS_REAL else 0
    with serving(tmp_path, 1, f"--device-memory-limit={100_000_000 + pages}") as (halod, client):
        array = client.upload(OnGPU(cells), "x", durable=False)
        before = eventually(lambda: memory_used(halod))
        lent = dlpack.view_of(array.shards()[0], "x")
        env = {} if IS_REAL else variables()
        with borrower(halod.url, "kept = client['x'].__dlpack__()", env):
            assert memory_used(halod) == before
            client.delete("x")
            others = [client.upload(OnGPU(cells + n)) for n in range(12 if IS_REAL else 6)]
            assert_same(others[0].compute(), cells)
            assert_same(transfers.to_numpy(lent), cells)
            del lent, others
            eventually(lambda: memory_used(halod) == before)
        eventually(lambda: memory_used(halod) == 0)


def test_transfers_and_loans_outlive_a_worker_and_the_server(tmp_path, http_bodies):
    cells = sample(LARGE, "float32")
    with serving(tmp_path, 1) as (halod, client):
        array = client.upload(OnGPU(cells), "x")
        lent, pid = dlpack.view_of(array.shards()[0], "x"), halod.workers()[0]["pid"]
        os.kill(pid, signal.SIGKILL)
        assert_same(client.upload(OnGPU(cells + 1), "y").compute(), cells + 1)
        http_bodies.clear()
        assert_same(on_host(array.compute(OnGPU(cells * 0))), cells)
        assert_same(client.upload(cells, "z").compute(), cells)
        assert not http_bodies
        halod.kill()
    assert_same(transfers.to_numpy(lent), cells)


@pytest.mark.parametrize("width, least, is_copy", [(2048, 1 << 30, True), (2003, 1, True), (2048, 1, False)])
def test_a_large_dense_result_of_ndimage_is_handed_over(one, monkeypatch, width, least, is_copy):
    monkeypatch.setattr(transfers, "LEAST_BYTES_TO_TAKE_OVER", least)
    cells = sample((17000 if IS_REAL else 1100, width), "float32")  # Enough pages to be lent in place.
    with Client(one.url):
        result = ndimage.uniform_filter(OnGPU(cells), 1, output="float64")
    assert isinstance(result, OnGPU) == is_copy and not list(one)
    assert_same(on_host(result), cells.astype("float64"))
    transfers.from_numpy(dlpack.view_of(result, "result"), np.ones(cells.shape))
    assert (on_host(result) == 1).all()


@pytest.mark.parametrize("axis", [2, 3])
def test_slabs_exchange_halos_on_the_gpu(one, axis):
    cells = sample((2, 3, 10, 10), "float16")
    padded = np.pad(cells, [(1, 1) if n == axis else (0, 0) for n in range(4)])

    def work(rank):
        own = np.ascontiguousarray(cells.take(range(5 * rank, 5 * rank + 5), axis))
        with one.halo_slab(f"s{axis}", rank, 2, own.shape, own.dtype, halo=1, axis=axis) as slab:
            inside = tuple(slice(*part.indices(size)[:2]) for part, size in zip(slab.inside, slab.shape, strict=True))
            transfers.from_numpy(dlpack.view_of(slab, "slab")[inside], own)
            slab.exchange()
            assert_same(on_host(slab), padded.take(range(5 * rank, 5 * rank + 7), axis))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))


def library_array(library, cells):
    if library == "jax":
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        return pytest.importorskip("jax").numpy.asarray(cells)
    module = pytest.importorskip(library.removesuffix("-cpu"))
    return module.asarray(cells, **({"device": "cuda"} if library == "torch" else {}))


@needs_hardware
@pytest.mark.parametrize("library", ["cupy", "torch", "torch-cpu", "jax"])
@pytest.mark.parametrize("shape", [LARGE, (9000, 8192)])
def test_ndimage_gives_the_callers_kind_of_array(one, library, shape):
    cells = sample(shape, "float32")
    for function in (
        lambda x: ndimage.gaussian_filter(x, 2),
        lambda x: ndimage.median_filter(x.T[3:], 3),
        lambda x: ndimage.gaussian_gradient_magnitude(x, 1, output="float16"),
        lambda x: ndimage.binary_dilation(x > 0.9, mask=x > 0.1),
    ):
        array = library_array(library, cells)
        result = function(array)
        assert type(result) is type(array) and result.device == array.device
        assert_same(on_host(result), function(cells))


@needs_hardware
def test_an_upload_waits_for_the_callers_stream(one):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(LARGE, device="cuda", requires_grad=True)
        torch.cuda._sleep(200_000_000)
        assert one.upload(tensor + 1).stats()["min"] == 1


@needs_hardware
def test_a_spilled_slab_of_more_words_than_a_launch_counts_is_lent_whole(tmp_path):
    torch = pytest.importorskip("torch")
    with serving(tmp_path, 1, "--device-memory-limit=6GB") as (_, client):
        tensor = torch.randint(0, 255, (50001, 50001), dtype=torch.uint8, device="cuda")
        array, others = client.upload(tensor), [client.upload(tensor + 1) for _ in range(2)]
        eventually(lambda: others and array.describe()["shards"][0]["residence"] != "device")
        assert torch.equal(torch.from_dlpack(array), tensor)


@needs_hardware
def test_the_example_splits_a_convolution(one):
    pytest.importorskip("torch")
    words = [sys.executable, CLIENT / "examples/split_convolution.py", "--url", one.url]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(CLIENT)})
    assert done.returncode == 0 and done.stdout.count("matches the unsplit result") == 8, done.stdout + done.stderr
