"""halod on the UCX that scripts/fetch-ucx.sh brings, whose defaults are not those of Debian's older one."""

import contextlib
import json
import subprocess
from pathlib import Path

import namespaces
import pytest
from harness import MEAN, PROGRAM, Halod, command, eventually
from hosts import Workers, settle
from namespaces import INTERFACE, ip

LIBRARIES = PROGRAM.parent / "ucx/lib"
needs_ucx = pytest.mark.skipif(not LIBRARIES.exists(), reason="needs scripts/fetch-ucx.sh")
pytestmark = pytest.mark.release_only
STEPS = {"op": "random", "shape": [600, 500], "seed": 8}, {**MEAN, "repeat": 20}, {"op": "transpose"}


def test_ucx_says_nothing_of_signals_that_it_has_not_taken() -> None:
    """NVIDIA's builds take none, and would warn on standard output."""
    ran = command("devices", "--json", env={"UCX_ERROR_SIGNALS": ""})
    assert ran.stderr == "" and "transports" in json.loads(ran.stdout)


@needs_ucx
@pytest.mark.skipif(not namespaces.available(), reason="needs root and iproute2")
def test_halos_cross_hosts_whose_address_is_a_bridges(
    tmp_path: Path, single: Halod, monkeypatch: pytest.MonkeyPatch
) -> None:
    want = single.checksum(*STEPS)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(LIBRARIES))
    with contextlib.ExitStack() as stack:
        network = stack.enter_context(namespaces.Network(2))
        for host in network.hosts:
            ip("-n", host.namespace, "address", "flush", "dev", INTERFACE)
            ip("-n", host.namespace, "link", "add", "br0", "up", "type", "bridge")
            ip("-n", host.namespace, "link", "set", INTERFACE, "master", "br0")
            ip("-n", host.namespace, "address", "add", f"{host.address}/24", "dev", "br0")
        eventually(lambda: all("state UP" in ip("-n", host.namespace, "link", "show", "br0") for host in network.hosts))
        head = stack.enter_context(network.hosts[0])
        halod = stack.enter_context(Halod(tmp_path, 0, f"--listen={head.address}:8787", "--insecure"))
        for host in network.hosts:
            stack.enter_context(Workers(tmp_path / host.name, f"--server={halod.url}", "--backend=cpu", host=host))
        settle(halod, 2)
        assert halod.checksum(*STEPS) == want
        for worker in halod.workers():
            assert worker["transports"] == ["tcp"] and str(LIBRARIES) in Path(f"/proc/{worker['pid']}/maps").read_text()


@needs_ucx
def test_workers_may_stage_device_memory_and_those_on_the_cpu_leave_the_driver_alone(single: Halod) -> None:
    """UCX itself says which variables it has read, and which modules it tries."""
    job = json.dumps({"steps": [*STEPS, {"op": "checksum"}]})
    env = {"LD_LIBRARY_PATH": str(LIBRARIES), "UCX_LOG_LEVEL": "info", "UCX_LOG_FILE": "stderr", "LD_DEBUG": "files"}
    ran = command("run", "-", "--workers=2", "--backend=cpu", input=job, env=env)
    assert json.loads(ran.stdout)["result"]["checksum"] == single.checksum(*STEPS)
    read = [line for line in ran.stderr.splitlines() if "UCX_* env variable" in line]
    assert len(read) == 2 and all("UCX_RNDV_PIPELINE_ERROR_HANDLING=y" in line for line in read)
    assert "libuct_cma" in ran.stderr and "libcuda.so" not in ran.stderr


@needs_ucx
def test_its_modules_need_nothing_but_the_driver_and_this_systems_rdma() -> None:
    modules = sorted((LIBRARIES / "ucx").iterdir())
    assert {"libuct_cuda.so.0", "libuct_ib_mlx5.so.0"} <= {module.name for module in modules}
    found = subprocess.run(["ldd", *modules], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    missing = {line.split()[0] for line in found.splitlines() if "not found" in line}
    assert missing <= {"libcuda.so.1", "libnvidia-ml.so.1"}
