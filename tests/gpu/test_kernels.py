"""The kernels, on simulated devices."""

import json

import numpy as np
import pytest
from cases import random_pipeline, strip_jobs
from harness import MEAN, STATS
from kernel_jobs import KERNEL_JOBS
from naive import BOUNDARIES, DTYPES, assert_same, assert_same_bits, sample
from simulated import HALO_PATHS, Simulated, needs_simulator

pytestmark = needs_simulator
CLUSTERS = [(1, "nccl"), *((workers, path) for workers in (2, 4) for path in HALO_PATHS)]


@pytest.fixture(scope="module")
def gpus(tmp_path_factory):
    with Simulated(tmp_path_factory.mktemp("gpus"), 2) as server:
        yield server


@pytest.mark.parametrize("workers, path", CLUSTERS)
def test_every_cluster_and_halo_path_gives_the_cpus_checksums(tmp_path, single, workers, path):
    with Simulated(tmp_path, workers, path=path, seed=workers) as halod:
        assert {worker["halo_path"] for worker in halod.workers()} == {path if workers > 1 else None}
        for seed in range(5):
            rng = np.random.default_rng([workers, len(path), seed])
            shape, steps = random_pipeline(rng)
            source = {"op": "random", "shape": shape, "seed": seed, "distribution": "normal"}
            halod.run(source, output="x", overwrite=True, split_axis=int(rng.integers(len(shape))))
            got = halod.checksum(*steps, input="x", split_axis=int(rng.integers(len(shape))))
            assert got == halod.checksum(source, *steps) == single.checksum(source, *steps), steps


@pytest.mark.release_only
@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("shape, dtype", [((1, 1), "f4"), ((2, 3), "f8"), ((37, 241), "f8"), ((2, 5, 1030), "f4")])
def test_any_number_of_3x3_steps_in_one_launch(gpus, single, shape, dtype, boundary):
    cells = sample(shape, dtype)
    for repeat in (1, 2, 9):
        step = {**MEAN, "axes": [-2, -1], "boundary": boundary, "cval": 0.1, "repeat": repeat}
        assert_same(gpus.filter(cells, step, split_axis=-(repeat % 2) - 1), single.filter(cells, step))


@pytest.mark.parametrize("seed, shape", list(enumerate([(97, 331), (640, 128), (61, 2, 257), (130, 1025)])))
def test_strips_meet_their_frame_at_every_boundary(gpus, single, seed, shape):
    for source, steps in strip_jobs(seed, shape):
        cells = single.make(*source)
        for halod in (gpus, single):
            halod.upload(cells, "x", overwrite="true", split_axis=-(seed % 2))
        assert_same(gpus.make(*steps, input="x"), single.make(*steps, input="x"))


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    home = tmp_path_factory.mktemp("watched")
    with Simulated(home, 1, "--block-dir=none", launches=home / "launches") as server:
        yield server, home / "launches"


@pytest.mark.parametrize("job", KERNEL_JOBS, ids=lambda job: job.name)
def test_each_kernel_takes_its_jobs_and_gives_the_cpus_bits(watched, gpus, single, job):
    halod, launches = watched
    for server in (halod, single):
        server.run(*job.source(), output="x", overwrite=True)
    launches.write_text("")
    halod.run(*job.steps(), input="x", output="y", overwrite=True)
    assert [name for name in launches.read_text().split() if name != "copy_words"] == job.kernels.replace(
        "+", ""
    ).split()
    assert_same_bits(halod.download("y"), single.make(*job.steps(), input="x"))
    gpus.run(*job.source(), output="x", overwrite=True, split_axis=len(job.name) % len(job.shape))
    assert_same_bits(gpus.make(*job.steps(), input="x"), single.make(*job.steps(), input="x"))


@pytest.mark.parametrize("nan", ["skip", "preserve"])
@pytest.mark.parametrize("op", ["mean", "sum"])
def test_3x3_with_holes_has_the_bits_of_the_cpus_own_kernel(gpus, single, op, nan):
    cells, step = sample((9, 600), "f4"), {"op": op, "nan": nan}
    cells[np.random.default_rng(0).random(cells.shape) < 0.5] = np.nan
    assert_same(gpus.filter(cells, step), single.filter(cells, step))


@pytest.mark.parametrize("size", [[1, 16], [17, 17], [40, 3], [3, 150], [130, 200], [600, 700]])
def test_each_box_kernel(gpus, single, size):
    steps = (
        {"op": "random", "shape": [90, 333], "dtype": "float32"},
        {"op": "mean", "size": size, "boundary": "mirror"},
    )
    assert gpus.checksum(*steps) == single.checksum(*steps)


@pytest.mark.parametrize("dtype", DTYPES)
def test_stats_of_any_bits(gpus, single, dtype):
    cells = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, 40_000, "u1").view(dtype)
    cells = cells[~np.isinf(cells)]
    results = [halod.run(STATS, input=halod.upload(cells))["result"] for halod in (gpus, single)]
    assert results[0] == results[1]


@pytest.mark.parametrize("log_sigma", [0, 1, 40])
def test_stats_of_cells_that_grow_and_shrink(gpus, single, log_sigma):
    """Each thread takes many, so its sums meet new bounds, and cells too small for them."""
    rng = np.random.default_rng(log_sigma)
    cells = rng.normal(size=300_001) * np.exp(log_sigma * rng.normal(size=300_001))
    cells[::7] = np.nan
    results = [halod.run(STATS, input=halod.upload(cells))["result"] for halod in (gpus, single)]
    assert results[0] == results[1]


@pytest.mark.parametrize("size", [[3, 1], [5, 5], [7, 7], [15, 15], [6, 1]])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_mean_divides_any_sum_as_the_cpu_does(gpus, single, dtype, size):
    """Each cell is alone in its windows, among zeros of its sign."""
    bits = np.random.default_rng(0).integers(0, 256, (30, 30, np.dtype(dtype).itemsize), "u1")
    bits[:10, :, -2:] &= 0x80
    sums = bits.view(dtype)[..., 0]
    sums[-1, :4] = np.inf, -np.inf, -0.0, np.finfo(dtype).max
    cells = np.copysign(0, sums).repeat(size[0], 0).repeat(size[1], 1)
    cells[:: size[0], :: size[1]] = sums
    step = {"op": "mean", "size": size}
    assert_same_bits(gpus.filter(cells, step), single.filter(cells, step))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
@pytest.mark.parametrize("nodata", [{}, {"nodata": 0}, {"nodata": 127}])
def test_short_integers_to_float32_and_back(gpus, single, dtype, nodata):
    halves = np.r_[-300:300, 32_760:32_770, -32_770:-32_760, 65_530:65_540].repeat(2) + np.tile([0, 0.5], 630)
    cells = np.r_[halves, np.inf, -np.inf, 1e30, -0.0, [np.nan] * len(nodata)].astype("f4")
    steps = {"op": "cast", "dtype": np.dtype(dtype).name} | nodata, {"op": "sum", "size": 1, "nan": "propagate"}
    assert_same_bits(gpus.filter(cells, *steps), single.filter(cells, *steps))


@pytest.mark.release_only
def test_rows_of_channels_are_padded_to_words(watched, single):
    """Only an array of several blocks lies in one range of memory."""
    halod, launches = watched
    source, step = {"op": "fill", "shape": [700, 501, 3], "value": 1}, {"op": "sum", "axes": [0, 1]}
    places = {"op": "map", "code": "x + sin(index(0) * index(1) + index(2))"}
    halod.run(source, places, output="x", overwrite=True)
    launches.write_text("")
    halod.run(step, input="x", output="y", overwrite=True)
    assert launches.read_text().split() == ["strips", "tiles"]
    assert_same(halod.download("y"), single.make(source, places, step))


@pytest.mark.release_only
@pytest.mark.parametrize("dtype, cell_size", [("float64", 8), ("float32", 4)])
def test_a_3x3_mean_is_two_launches_that_store_each_cell_once_in_whole_sectors(tmp_path, dtype, cell_size):
    shape = [500, 4096 * 8 // cell_size]
    with Simulated(tmp_path, 1, "--block-dir=none", traffic=tmp_path / "traffic") as halod:
        halod.run({"op": "fill", "shape": shape, "dtype": dtype, "value": 1}, output="x")
        halod.run(MEAN, input="x", output="y")
    _, strips, frame = (json.loads(line) for line in (tmp_path / "traffic").read_text().splitlines())
    size = shape[0] * shape[1] * cell_size
    assert (strips["kernel"], frame["kernel"]) == ("strips", "tiles")
    assert strips["stored"] + frame["stored"] == size and frame["stored"] < size / 100
    assert 32 * strips["sectors_stored"] < 1.01 * size


def test_the_traffic_count_notices_scattered_requests(tmp_path):
    with Simulated(tmp_path, 1, "--block-dir=none", traffic=tmp_path / "traffic") as halod:
        halod.download(halod.upload(sample((64, 64))), region=":,::8")
    upload, download = (json.loads(line) for line in (tmp_path / "traffic").read_text().splitlines())
    assert (upload["scattered"], download["loaded"]) == (0, 64 * 8 * 8) and download["scattered"] > 0


def test_halods_own_waits_are_needed(tmp_path):
    cells = sample((30, 30))
    with Simulated(tmp_path, 1, skip_waits=1) as halod:
        first, _ = halod.upload(cells), halod.upload(cells + 1)
        assert not np.array_equal(halod.download(first), cells)
        halod.kill()
