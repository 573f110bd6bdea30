"""CUDA and NCCL errors, and lost peers."""

import os
import signal
import time

import pytest
from harness import MEAN, STATS, as_npy, eventually
from naive import assert_same, sample
from simulated import HALO_PATHS, Simulated, gpu_id, needs_simulator

pytestmark = needs_simulator
STEPS = ({"op": "random", "shape": [60, 60]}, {**MEAN, "repeat": 25})
INVALID_VALUE, ILLEGAL_ADDRESS, NCCL_SYSTEM_ERROR = 1, 700, 2


def pids(halod):
    return {worker["pid"] for worker in halod.workers()}


@pytest.mark.parametrize("path", ["nccl", "ucx-pinned"])
def test_a_passing_error_fails_the_job_by_name_and_loses_nothing(tmp_path, single, path):
    cells = sample((20, 20))
    with Simulated(tmp_path, 2, path=path) as halod:
        name, before = halod.upload(cells), pids(halod)
        for call in [
            "cuMemAlloc",
            "cuLaunchKernel",
            "cuMemcpyHtoDAsync",
            "cuMemcpyDtoHAsync",
            "cuEventCreate",
            "cuEventRecord",
        ]:
            halod.fail_next(call, INVALID_VALUE)
            message = halod.ended(halod.submit(*STEPS, STATS))["error"]["message"]
            assert call in message and "CUDA_ERROR_INVALID_VALUE" in message and "simulated GPU (GPU-0" in message
            assert halod.checksum(*STEPS) == single.checksum(*STEPS)
        for method, path, body in [("PUT", "other", as_npy(cells)), ("GET", name, None)]:
            halod.fail_next("cuLaunchKernel", INVALID_VALUE)
            assert "cuLaunchKernel" in halod.refusal(method, f"/v1/arrays/{path}/data", data=body)["message"]
        assert pids(halod) == before
        assert_same(halod.download(name), cells)


@pytest.mark.parametrize("path", HALO_PATHS)
@pytest.mark.parametrize("call", ["cuLaunchKernel", "cuEventQuery", "cuStreamSynchronize"])
def test_a_sticky_error_restarts_that_worker_and_the_job(tmp_path, single, call, path):
    with Simulated(tmp_path, 2, path=path) as halod:
        before = pids(halod)
        halod.fail_next(call, ILLEGAL_ADDRESS)
        assert halod.checksum(*STEPS) == single.checksum(*STEPS)
        assert len(pids(halod) - before) == 1 and {worker["halo_path"] for worker in halod.workers()} == {path}
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in halod.log.read_text()


def test_a_job_that_loses_its_input_to_a_sticky_error_says_so(tmp_path):
    with Simulated(tmp_path, 1) as halod:
        name = halod.upload(sample((9, 9)), durable="false")
        halod.fail_next("cuLaunchKernel", ILLEGAL_ADDRESS)
        error = halod.ended(halod.submit(MEAN, STATS, input=name))["error"]
    assert (
        error["status"] == "DATA_LOSS"
        and "cuLaunchKernel of tiles" in error["message"]
        and gpu_id(0) in error["message"]
    )


def test_a_sticky_error_in_an_upload_restarts_the_worker_too(tmp_path):
    with Simulated(tmp_path, 1) as halod:
        before = pids(halod)
        halod.fail_next("cuLaunchKernel", ILLEGAL_ADDRESS)
        assert halod.refusal("PUT", "/v1/arrays/x/data", data=as_npy(sample(9)))["status"] == "UNAVAILABLE"
        eventually(lambda: pids(halod) - before)
        halod.upload(sample(9), "x")


@pytest.mark.parametrize("call", ["ncclSend", "ncclRecv", "ncclCommGetAsyncError"])
def test_an_nccl_error_gets_a_new_communicator_and_another_try(tmp_path, single, call):
    with Simulated(tmp_path, 3) as halod:
        before = pids(halod)
        halod.fail_next(call, NCCL_SYSTEM_ERROR)
        assert halod.checksum(*STEPS) == single.checksum(*STEPS) and pids(halod) == before
    assert "runs again: NCCL failed" in halod.log.read_text()


def test_peers_that_wait_in_nccl_for_a_dead_worker_are_freed(tmp_path, single):
    with Simulated(tmp_path, 4) as halod:
        victim = halod.workers()[2]["pid"]
        name = halod.upload(sample((3, 60)), split_axis=1, durable="false")
        survivors = pids(halod) - {victim}
        os.kill(victim, signal.SIGSTOP)
        job_id = halod.submit(MEAN, STATS, input=name)
        time.sleep(0.3)
        os.kill(victim, signal.SIGKILL)
        assert halod.ended(job_id)["error"]["status"] == "DATA_LOSS"
        assert halod.checksum(*STEPS) == single.checksum(*STEPS) and survivors < pids(halod)


def test_auto_falls_back_to_ucx_if_nccl_does_not_start(tmp_path):
    (tmp_path / "faults").mkdir()
    (tmp_path / "faults/ncclCommInitRankConfig").write_text(str(NCCL_SYSTEM_ERROR))
    with Simulated(tmp_path, 2) as halod:
        assert {worker["halo_path"] for worker in halod.workers()} == {"ucx-pinned"}
    assert "ncclCommInitRankConfig" in halod.log.read_text()
