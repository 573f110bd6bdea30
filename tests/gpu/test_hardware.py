"""What only a real GPU can show. tests/on-gpu.sh runs these."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cases import random_pipeline, strip_jobs
from harness import GPUS, MEAN, PROGRAM, STATS, Halod, environment
from kernel_jobs import KERNEL_JOBS
from turns import run_interrupted

pytestmark = pytest.mark.skipif(not os.environ.get("HALOD_TEST_HARDWARE"), reason="needs a real GPU")
WORKERS = max(len(GPUS), 3)


def checksums(halod, jobs):
    found = []
    for source, steps in jobs:
        halod.run(*source, output="x", overwrite=True, durable=False)
        halod.run(*steps, input="x", output="y", overwrite=True, durable=False)
        found.append(halod.checksum(input="y"))
    halod.delete("x", "y")
    return found


def seeded_jobs(count):
    for seed in range(count):
        shape, steps = random_pipeline(np.random.default_rng([7, seed]))
        yield [{"op": "random", "shape": shape, "seed": seed}], steps


@pytest.mark.parametrize("seed, shape", list(enumerate([(3001, 4099), (4096, 2048), (70_001, 131), (203, 7, 3001)])))
def test_strips_give_the_cpus_bits(halod, single, seed, shape):
    assert checksums(halod, strip_jobs(seed, shape)) == checksums(single, strip_jobs(seed, shape))


@pytest.mark.parametrize("job", KERNEL_JOBS, ids=lambda job: job.name)
def test_each_kernel_gives_the_cpus_bits(halod, single, job):
    jobs = [
        (
            job.source(scale={1: 301, 2: 17}.get(sum(length > 24 for length in job.shape), 7)),
            job.steps(boundary_shift=1),
        )
    ]
    assert checksums(halod, jobs) == checksums(single, jobs)


@pytest.mark.parametrize("shape", [(66_001, 65_537), (4_400_000_003,)])
def test_more_cells_than_32_bits_can_number(tmp_path, single, shape):
    source = [{"op": "random", "shape": shape, "high": 250}, {"op": "cast", "dtype": "uint8"}]
    steps = [{"op": "maximum", "size": 3}]
    with Halod(tmp_path, 1, "--block-dir=none") as halod:
        assert checksums(halod, [(source, steps)]) == [single.checksum(*source, *steps)]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("code", ["x", "7.999 - abs(x) / 1e9", "sign(x) * exp(9 * x)"])
def test_stats_are_exact_with_as_many_cells_as_a_thread_may_take(tmp_path, single, dtype, code):
    source = [
        {"op": "random", "shape": [1 << 15, 1 << 15], "distribution": "normal", "dtype": dtype},
        {"op": "map", "code": code},
    ]
    with Halod(tmp_path, 1, "--block-dir=none") as halod:
        halod.run(*source, output="x")
        assert halod.run(STATS, input="x")["result"] == single.run(*source, STATS)["result"]


@pytest.mark.parametrize("workers", [1, WORKERS])
@pytest.mark.parametrize(
    "step", [{"op": "median", "size": 101}, {"op": "gaussian", "sigma": 1000}, MEAN | {"repeat": 300}]
)
def test_turns_change_no_bit_of_a_long_pass(tmp_path, workers, step):
    with Halod(tmp_path, workers, "--block-dir=none") as halod:
        halod.run({"op": "random", "shape": [9001, 8003], "dtype": "float32"}, output="x")
        halod.run(step, input="x", output="alone")
        run_interrupted(halod, step, input="x", output="shared")
        assert halod.checksum(input="shared") == halod.checksum(input="alone")


def ucx_with_cuda():
    folder = os.environ.get("HALOD_TEST_UCX")
    names = ("ucm", "ucs", "uct", "ucp") if folder else ()
    return {"LD_PRELOAD": " ".join(str(Path(folder, f"lib{name}.so.0")) for name in names)}


@pytest.mark.parametrize(
    "path, flag, env",
    [("nccl", "nccl", {}), ("ucx", "ucx", ucx_with_cuda()), ("ucx-pinned", "ucx", {"UCX_TLS": "self,sm,tcp"})],
)
def test_each_halo_path_gives_the_cpus_bits(tmp_path, single, path, flag, env):
    large = [{"op": "random", "shape": [5000, 3001]}]
    jobs = [*seeded_jobs(12), (large, [MEAN | {"boundary": "wrap", "repeat": 25}]), (large, [{"op": "transpose"}])]
    with Halod(tmp_path, WORKERS, f"--transport={flag}", env=env) as halod:
        taken = {worker["halo_path"] for worker in halod.workers()}
        if path == "ucx" and not env["LD_PRELOAD"] and taken == {"ucx-pinned"}:
            pytest.skip("this UCX has no CUDA support; set HALOD_TEST_UCX")
        assert taken == {path}
        assert checksums(halod, jobs) == checksums(single, jobs)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="compute-sanitizer is not on the PATH")
def test_compute_sanitizer_finds_nothing(tmp_path, single, tool):
    """One job that takes its cells through every template."""
    steps = [
        {"op": "random", "shape": [301, 1003]},
        MEAN,
        {"op": "transpose"},
        {"op": "gaussian", "sigma": 2, "dtype": "float32", "boundary": "wrap"},
        {"op": "slice", "region": "::-1"},
        {"op": "mean", "size": 41, "boundary": "mirror"},
        {"op": "transpose"},
        {"op": "median", "size": 7},
        {"op": "mean", "size": [130, 3]},
        {"op": "slice", "region": ":40,:50"},
        {"op": "correlate", "weights": np.ones((111, 111)).tolist()},
        {"op": "stats"},
    ]
    sanitizer = ["compute-sanitizer", f"--tool={tool}", "--target-processes=all", "--error-exitcode=9"]
    words = [*sanitizer, f"--log-file={tmp_path}/log", PROGRAM, "run", "-", "--workers=1"]
    job = json.dumps({"steps": steps})
    ran = subprocess.run(words, input=job, env=environment(1, {}), capture_output=True, text=True, timeout=600)
    log = (tmp_path / "log").read_text()
    assert ran.returncode == 0 and " 0 errors" in log.replace("(", " "), log + ran.stderr
    assert json.loads(ran.stdout)["result"] == single.run(*steps)["result"]
