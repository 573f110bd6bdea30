import base64
import pickle
import re
import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import halod as package
import numpy as np
import pytest
from halod import AlreadyExists, Cancelled, Client, FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from harness import ENDLESS, STATS, fresh_name
from scipy import ndimage

pytestmark = pytest.mark.release_only

TYPES = ["bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
CELLS = np.random.default_rng(1).random((12, 10, 7))
equal = np.testing.assert_array_equal


def newest_job(client):
    return next(client.jobs())


def jobs_run(client, work):
    """Gives what `work` gives, and the steps of each job that it ran."""
    client.full(1, 0).stats()
    before = newest_job(client).id
    outcome, ran = work(), []
    for job in client.jobs():
        if job.id == before:
            return outcome, ran[::-1]
        ran.append([step["op"] for step in job.document["request"]["steps"]])


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_comes_back_and_a_lazy_array_knows_the_type_that_it_will_have(client, dtype):
    cells = (CELLS * 3).astype(int).astype(dtype)
    x = client.upload(cells)
    equal(x.compute(), cells, strict=True)
    other = client.upload(CELLS.astype(np.int32))
    for lazy in (
        x.mean(size=2),
        x.median(size=3),
        x + 1,
        x * other,
        2 / x,
        x - x.maximum(size=3),
        x.laplace(dtype="i2"),
    ):
        assert lazy.dtype == lazy.compute().dtype


LARGE = np.arange(700 * 1100, dtype=np.float64).reshape(700, 1100)
LAYOUTS = {
    "large": LARGE,
    "fortran": np.asfortranarray(LARGE),
    "strided": LARGE[::-1, ::3],
    "column": LARGE[:, 5],
    "big-endian": CELLS.astype(">f4")[:, ::2],
    "broadcast": np.broadcast_to(np.arange(5), (4, 5)),
    "empty": np.zeros((0, 3)),
    "lists": [[1, 2], [3, 4]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_goes_up_and_comes_down_into_any_other(client, layout):
    x = client.upload(LAYOUTS[layout])
    equal(x.compute(), LAYOUTS[layout])
    out = np.zeros([2 * extent for extent in x.shape], x.dtype, order="F")[(slice(None, None, 2),) * x.ndim]
    assert x.compute(out) is out
    equal(out, LAYOUTS[layout])


def test_transfers_make_no_whole_copy(client, tmp_path):
    cells = np.ones((2000, 1000))
    tracemalloc.start()
    try:
        client.upload(cells[:, ::-1])
        x = client.upload(cells)
        x.compute(cells)
        x.save(tmp_path / "x.npy")
        client.upload(tmp_path / "x.npy")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < cells.nbytes / 4


def test_an_array_that_is_not_in_memory_is_read_in_whole_chunks(client):
    class Chunked:
        shape, chunks, dims, asked = (9, 1 << 20), (2, 4096), ("row", "column"), []

        def __getitem__(self, rows):
            self.asked.append((rows.start, rows.stop))
            return np.broadcast_to(np.arange(9.0)[rows, None], (len(range(9)[rows]), 1 << 20))

    x = client.upload(Chunked())
    assert Chunked.asked == [(None, 0), (0, 4), (4, 8), (8, 12)] and x.dims == Chunked.dims
    equal(x[:, -1], np.arange(9))


def test_the_masks_of_an_array_that_is_not_in_memory_become_holes(client):
    class Masked:
        shape = (4,)

        def __init__(self, dtype):
            self.cells = np.ma.array([1, 2, 99, 4], dtype, mask=[0, 0, 1, 0])

        def __getitem__(self, rows):
            return self.cells[rows]

    equal(client.upload(Masked(float)), [1, 2, np.nan, 4])
    stats = client.upload(Masked(int), nodata=-1).stats()
    assert (stats["missing"], stats["sum"]) == (1, 7)
    with pytest.raises(InvalidArgument, match="nodata: .* masked"):
        client.upload(Masked(int))


def test_files_go_up_and_come_down(client, tmp_path):
    np.save(tmp_path / "in put.npy", LARGE)
    x = client.upload(str(tmp_path / "in put.npy"), dims=["y", "x"])
    assert (x.shape, x.dims, x.nbytes, len(x)) == (LARGE.shape, ("y", "x"), LARGE.nbytes, 700)
    (x + 1).save(tmp_path / "out.npy")
    equal(np.load(tmp_path / "out.npy"), LARGE + 1)
    x[:2, :3].save(tmp_path / "corner.CSV")
    equal(np.loadtxt(tmp_path / "corner.CSV", delimiter=","), LARGE[:2, :3])
    with pytest.raises(InvalidArgument, match="export"):
        x.save(tmp_path / "out.zarr")
    x.save(tmp_path / "new/out.npy")
    equal(np.load(tmp_path / "new/out.npy"), LARGE)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corner.CSV", "in put.npy", "new", "out.npy"]


def test_the_servers_own_files_stream_through_one_job(client, halod):
    np.save(halod.files / "python-in.npy", CELLS)
    chain = client.open("python-in.npy")[1:].maximum(size=3)
    _, ran = jobs_run(client, lambda: chain.export("python-out.npy", overwrite=True))
    assert ran == [["import", "slice", "maximum", "export"]]
    equal(np.load(halod.files / "python-out.npy"), ndimage.maximum_filter(CELLS[1:], 3))
    assert chain.shape == (11, 10, 7) and client.open("python-in.npy")[1, 2, 3] == CELLS[1, 2, 3]


KEYS = np.s_[3, -1, 2:9, ::-2, (), ..., (..., 2), (1, ..., np.int64(-2)), (slice(5, 2), 0), (0, slice(None, None, 3))]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_slices_are_numpys(client, key):
    x = client.upload(CELLS, dims=["z", "y", "x"])
    cells, ran = jobs_run(client, x[key].compute)
    equal(cells, CELLS[key], strict=True)
    assert ran == []
    lazy = (x * 2)[key]
    resident = lazy.persist()
    assert (lazy.shape, lazy.dims) == (resident.shape, resident.dims)
    equal(resident, CELLS[key] * 2)


def test_one_cell_is_a_scalar_and_other_indices_are_refused(client):
    x = client.upload(CELLS)
    assert x[3, -1, 0] == CELLS[3, -1, 0] and type(x[0][0][0]) is np.float64
    for key in (12, (0, 0, 0, 0), [1, 2], None, True, 1.5, np.s_[0.5:], CELLS > 0.5, (..., ...)):
        with pytest.raises(IndexError):
            x[key]


def test_a_chain_is_lazy_and_becomes_one_job(client):
    x = client.upload(CELLS, dims=["z", "y", "x"])
    chain, ran = jobs_run(client, lambda: (x.gaussian(1.5).median(size=3, axes="x") * 2).transpose("x", 0, 1)[1:])
    assert (ran, chain.shape, chain.dims, chain.name) == ([], (6, 12, 10), ("x", "z", "y"), None)
    cells, ran = jobs_run(client, chain.compute)
    assert ran == [["gaussian", "median", "map", "transpose", "slice"]]
    expected = 2 * ndimage.median_filter(ndimage.gaussian_filter(CELLS, 1.5), (1, 1, 3))
    np.testing.assert_allclose(cells, expected.transpose(2, 0, 1)[1:], rtol=1e-13)


def test_each_method_reaches_its_filter(client):
    x, weights, cross = client.upload(CELLS[0]), np.arange(6).reshape(2, 3), np.eye(3, dtype=bool)
    pairs = [
        (x.mean(size=(3, 2), boundary="wrap"), ndimage.uniform_filter(CELLS[0], (3, 2), mode="wrap")),
        (x.sum(footprint=cross), ndimage.generic_filter(CELLS[0], np.sum, footprint=cross)),
        (x.stddev(size=3), ndimage.generic_filter(CELLS[0], np.std, 3)),
        (x.minimum(size=3, repeat=2), ndimage.minimum_filter(CELLS[0], 5)),
        (x.percentile(30, size=4), ndimage.percentile_filter(CELLS[0], 30, 4)),
        (x.gaussian(1, order=(0, 1), truncate=2), ndimage.gaussian_filter(CELLS[0], 1, (0, 1), truncate=2)),
        (x.correlate(weights), ndimage.correlate(CELLS[0], weights)),
        (x.convolve(weights), ndimage.convolve(CELLS[0], weights)),
        (x.sobel(0), ndimage.sobel(CELLS[0], 0)),
    ]
    for lazy, expected in pairs:
        np.testing.assert_allclose(lazy, expected, rtol=0, atol=1e-13)
    for reduction in (x.mean, x.sum, lambda: np.mean(x)):
        with pytest.raises(TypeError):
            reduction()


def test_arithmetic_is_numpys(client):
    a, b = CELLS[0, :7], CELLS[1, :7]
    x, y = client.upload(a), client.upload(b)
    for formula in (
        lambda p, q: (p + q) * (p - q) / (q + 1),
        lambda p, q: 1 - p * np.float32(3) + 2 / q,
        lambda p, q: b[0] - p + a / q,
        lambda p, q: -p / p.T + True,
    ):
        equal(formula(x, y).compute(), formula(a, b))
    cells, ran = jobs_run(client, (x - x.T).compute)
    equal(cells, a - a.T)
    assert len(ran) == 1
    with pytest.raises(InvalidArgument, match="shapes"):
        x + y[1:]


def test_a_shared_chain_runs_once_and_a_long_one_is_cut(client):
    doubled = client.full(3, 1)
    for _ in range(8):
        doubled = doubled.T + doubled
    cells, ran = jobs_run(client, doubled.compute)
    assert cells.tolist() == [256] * 3 and len(ran) == 9
    counted = client.full(3, 0)
    for _ in range(600):
        counted += 1
    assert counted.stats()["max"] == 600


def test_holes_and_numbers_that_json_lacks(client):
    masked = np.ma.array([[1, 2, 3], [4, 5, 6]], np.int16, mask=[[0, 1, 0], [0, 0, 0]], fill_value=-9)
    x = client.upload(masked)
    assert (x.nodata, x.stats()["missing"], x.stats()["sum"]) == (-9, 1, 19)
    assert x[0, 1] is np.ma.masked
    equal(x.astype("int32", nodata=-1).compute().data, [[1, -1, 3], [4, 5, 6]])
    assert x.mean(size=3, nan="skip", boundary="constant", cval=np.nan)[0, 1] == np.float32(19 / 5)
    assert np.isnan(client.upload(masked.astype(float)).nodata)
    assert client.full(2, 2**64 - 1, "uint64").stats()["max"] == 2**64 - 1
    assert client.full(2, -np.inf).stats()["min"] == -np.inf
    with pytest.raises(InvalidArgument, match="nodata"):
        client.upload(np.ma.array([1, 2], mask=[0, 1], fill_value=1))


def test_the_reference_job(client, halod):
    x = client.random((90, 80), seed=1).persist()
    steps = {"op": "random", "shape": [90, 80], "seed": 1}, {"op": "mean", "size": 3, "boundary": "rim"}
    assert x.mean(size=3, boundary="rim").checksum() == halod.checksum(*steps)


def test_an_unnamed_array_goes_with_its_last_reference_and_a_named_one_stays(halod):
    name = fresh_name()
    with Client(halod.url) as client, Client(halod.url) as watcher:
        before = set(watcher)
        x = client.upload(CELLS)
        temporary, lazy = x.name, x + 1
        del x
        lazy.persist(name), lazy.compute(), (lazy / lazy).stats()
        assert set(watcher) - before == {temporary, name}
        del lazy
        kept = client.upload(CELLS)
        assert set(watcher) - before == {name, kept.name}
        client.close()
        assert set(watcher) - before == {name}
        equal(watcher[name], CELLS + 1)
        watcher[name].delete()
        assert name not in watcher and "a/b" not in watcher
        with pytest.raises(FailedPrecondition, match="closed"):
            kept.compute()


def test_errors_are_typed_and_name_their_field(client):
    x = client.upload(CELLS, fresh_name())
    for kind, field, work in (
        (InvalidArgument, "steps[0].boundary", x.mean(size=3, boundary="none").compute),
        (InvalidArgument, "steps[0].sise", x.laplace(sise=3).compute),
        (InvalidArgument, "out", lambda: x.compute(np.zeros(3))),
        (InvalidArgument, None, lambda: client.upload(np.array([1j]))),
        (InvalidArgument, "body", lambda: client.upload(5)),
        (InvalidArgument, "id", lambda: client.upload(CELLS, "a b?c")),
        (InvalidArgument, "id", lambda: client.upload(CELLS, "scans/a")),
        (InvalidArgument, "id", lambda: client[f"{x.name}/data"]),
        (InvalidArgument, "id", lambda: client.job("job-000001:cancel")),
        (AlreadyExists, "output", lambda: (x + 1).persist(x.name)),
        (PermissionDenied, "steps[0].uri", client.open("../outside.npy").stats),
    ):
        with pytest.raises(kind) as caught:
            work()
        assert caught.value.field == field
    with pytest.raises(NotFound, match="absent") as caught:
        client["absent"]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert isinstance(caught.value, package.HalodError)


def test_a_large_upload_hears_why_it_is_refused(client):
    taken = client.upload(CELLS, fresh_name()).name
    with pytest.raises(AlreadyExists):
        client.upload(np.broadcast_to(np.uint8(1), (10_000, 10_000)), taken)
    equal(client[taken], CELLS)


def test_jobs_can_be_queued_waited_for_and_cancelled(client):
    endless = client.submit({"steps": [*ENDLESS, STATS]})
    name = fresh_name()
    queued = client.full(4, 7).submit(name, priority=-1)
    with pytest.raises(TimeoutError):
        endless.result(timeout=0.02)
    client.job(endless.id).cancel()
    with pytest.raises(Cancelled, match=endless.id):
        endless.result()
    assert queued.wait().state == "succeeded" and queued.metrics["run_seconds"] > 0
    assert client[name].compute().tolist() == [7] * 4
    assert endless.id in [job.id for job in client.jobs("cancelled")]


def test_an_interrupt_cancels_the_job(client):
    def interrupt(label, fraction):
        raise KeyboardInterrupt

    client.progress = interrupt
    with pytest.raises(KeyboardInterrupt):
        client.run({"steps": [*ENDLESS, STATS]})
    client.progress = False
    assert newest_job(client).wait(60).state == "cancelled"


def test_progress_goes_to_a_bar_or_a_function(client, capsys):
    client.upload(LARGE).laplace().compute()
    assert capsys.readouterr().err == ""
    client.progress = True
    x = client.upload(LARGE)
    assert re.search(r"\rupload \[#{30}\] 100% .*\n$", capsys.readouterr().err)
    heard = []
    client.progress = lambda *report: heard.append(report)
    x.mean(size=3, repeat=20).compute()
    assert heard[-1] == ("download", 1) and 0 < heard[-2][1] < 1


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: (client.upload(CELLS) + n).compute(), range(12))
    for n, cells in enumerate(results):
        equal(cells, CELLS + n)


def test_the_notebook_view_keeps_names_as_text_and_runs_nothing(client):
    x = client.upload(CELLS[0], dims=["<b>", "x"])
    (lazy, resident), ran = jobs_run(client, lambda: (x.laplace()._repr_html_(), x._repr_html_()))
    assert ran == [] and "laplace" in lazy and "<img" not in lazy
    assert "&lt;b&gt;: 10 × x: 7" in resident and "<b>" not in resident + lazy
    assert base64.b64decode(re.search(r'src="data:image/png;base64,(.*?)"', resident)[1]) == x.preview(256)
    assert struct.unpack(">4s12xII", x[:4].preview()[:24]) == (b"\x89PNG", 7, 4)
    assert repr(x.laplace()) == f"<halod.Array {x.name} | laplace: (10, 7) float64>"
    assert client._repr_html_().count("ready") == len(client.workers()) == 3
