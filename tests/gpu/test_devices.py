"""Choosing devices, placing workers near them, and their memory."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MEAN, ROOT, STATS, command, eventually
from naive import sample
from simulated import Simulated, gpu_id, needs_simulator, variables

pytestmark = needs_simulator
# Any other small job would take the CPU without asking the driver.
JOB = json.dumps({"steps": [{"op": "benchmark", "kind": "copy", "max_bytes": 8}]})


def listed(*flags, env=None, **settings):
    ran = command("devices", "--json", *flags, env=variables(**settings) | (env or {}))
    return json.loads(ran.stdout)["devices"]


def run_job(*flags, env=None, **settings):
    return command("run", "-", "--log-level=info", *flags, input=JOB, env=variables(**settings) | (env or {}))


@pytest.mark.parametrize(
    "visible, flags, want",
    [
        (None, [], [0, 1, 2, 3]),
        ("3,1", [], [3, 1]),
        (f"{gpu_id(2)}, GPU-00", [], [2, 0]),
        ("1,7,2", [], [1]),
        ("", [], []),
        ("-1", [], []),
        ("0", ["--devices", "2 3,GPU-01"], [2, 3, 1]),
    ],
)
def test_devices_are_picked_by_index_or_uuid_in_any_order(visible, flags, want):
    devices = listed(*flags, env={} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    assert [(device["index"], device["id"]) for device in devices] == [(n, gpu_id(n)) for n in want]


def test_each_worker_owns_one_device_and_the_server_none(tmp_path):
    with Simulated(tmp_path, 2, env={"CUDA_VISIBLE_DEVICES": "3,0,1"}) as halod:
        workers = halod.workers()
        assert [(w["backend"], w["device_id"]) for w in workers] == [("cuda", gpu_id(3)), ("cuda", gpu_id(0))]
        assert all("simulated" in worker["device"] for worker in workers)
        name = halod.upload(sample((4, 4)))
        assert {shard["residence"] for shard in halod.get(f"/v1/arrays/{name}")["shards"]} == {"device"}
        pids = [halod.process.pid, *(worker["pid"] for worker in workers)]
        assert ["libcuda" in Path(f"/proc/{pid}/maps").read_text() for pid in pids] == [False, True, True]
        seen = Path(f"/proc/{pids[2]}/environ").read_text().split("\0")
        assert f"CUDA_VISIBLE_DEVICES={gpu_id(0)},{gpu_id(3)}" in seen


@pytest.mark.parametrize(
    "settings, reason",
    [
        ({"devices": 0}, "CUDA_ERROR_NO_DEVICE"),
        ({"version": 11040}, "supports CUDA 11.4"),
        ({"capability": 61}, "compute capability 6.1"),
        ({"env": {"CUDA_VISIBLE_DEVICES": ""}}, "hides every device"),
        pytest.param(
            {"env": {"LD_LIBRARY_PATH": ""}},
            "no NVIDIA driver",
            marks=pytest.mark.skipif(os.path.exists("/proc/driver/nvidia"), reason="this machine has a driver"),
        ),
    ],
)
def test_auto_says_why_it_takes_the_cpu_and_cuda_fails_for_that_reason(settings, reason):
    auto, forced = run_job(**settings), run_job("--backend=cuda", **settings)
    assert auto.returncode == 0 and "the CPU, since" in auto.stderr and reason in auto.stderr
    assert forced.returncode == 1 and reason in forced.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "flags, settings, complaint",
    [
        (["--workers=5"], {}, "--workers: 5 workers need as many devices, and there are 4"),
        (["--devices=0,4"], {}, '--devices: "4" names no device'),
        (["--devices=GPU-0"], {}, "more than one"),
        (["--devices=0,"], {}, '"" names no device'),
        (["--device-memory-limit=5GB"], {}, "--managed-memory"),
        (["--pool-size=4GB"], {}, "--pool-size"),
        (["--transport=nccl"], {"nccl_version": 21200}, "older than 2.14"),
        ([f"--devices={gpu_id(0, 0)},{gpu_id(1, 0)}", "--transport=nccl"], {"mig": 2}, "MIG slice"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(flags, settings, complaint):
    ran = run_job(*flags, **settings)
    assert ran.returncode != 0 and complaint in ran.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "ids, settings, limit",
    [
        ([gpu_id(1, 1), gpu_id(1, 0)], {"mig": 2}, 400e6),
        ([gpu_id(2)] * 2, {}, 400e6),
        ([gpu_id(0), gpu_id(1)], {"nccl_version": 1}, 800e6),
    ],
)
def test_where_nccl_cannot_serve_halos_go_through_pinned_memory(tmp_path, single, ids, settings, limit):
    steps = ({"op": "random", "shape": [50, 50]}, {**MEAN, "repeat": 25})
    with Simulated(tmp_path, 2, "--devices", ",".join(ids), memory="1GB", **settings) as halod:
        described = [(w["device_id"], w["halo_path"], w["memory"]["device"]["limit"]) for w in halod.workers()]
        assert described == [(device, "ucx-pinned", limit) for device in ids]
        assert halod.checksum(*steps) == single.checksum(*steps)


def test_workers_that_share_a_device_take_nccl_only_when_asked(tmp_path, single):
    steps = ({"op": "random", "shape": [50, 50]}, {**MEAN, "repeat": 25})
    with Simulated(tmp_path, 2, "--devices=0,0", "--transport=nccl") as halod:
        assert {worker["halo_path"] for worker in halod.workers()} == {"nccl"}
        assert halod.checksum(*steps) == single.checksum(*steps)


def dgx_topology(adapters_on_switch, unplugged=()):
    """Two packages of four CPUs. Each has two PCI switches, with two GPUs and some adapters on each."""

    def sets(cpus, nodes):
        return f'cpuset="{cpus:#x}" complete_cpuset="{cpus:#x}" nodeset="{nodes:#x}" complete_nodeset="{nodes:#x}"'

    def card(bus, kind, inside=""):
        pci = f'pci_busid="0000:{bus:02x}:00.0" pci_type="{kind} [10de:20b0] [10de:134f] a1"'
        return f'<object type="PCIDev" {pci}>{inside}</object>'

    def bridge(kind, first, last, inside, at=""):
        buses = f'bridge_pci="0000:[{first:02x}-{last:02x}]"'
        return f'<object type="Bridge" bridge_type="{kind}-1" depth="{kind}" {buses} {at}>{inside}</object>'

    def switch(n):
        first, cards = 0x19 + 0x20 * n, ""
        for bus in (first + 1, first + 0x11):
            cards += card(bus, "0302")
        for k in range(sum(adapters_on_switch[:n]), sum(adapters_on_switch[: n + 1])):
            state = f'<info name="Port1State" value="{1 if k in unplugged else 4}"/>'
            cards += card(
                first + 0x12 + k, "0207", f'<object type="OSDev" name="mlx5_{k}" osdev_type="3">{state}</object>'
            )
        at = f'pci_busid="0000:{first - 1:02x}:00.0" pci_type="0604 [1000:c010] [0000:0000] b0"'
        return bridge(0, first - 1, first + 0x1E, bridge(1, first, first + 0x1E, cards, at))

    def package(p):
        own = sets(0xF << 4 * p, 1 << p)
        cpus = "".join(f'<object type="PU" os_index="{c}" {sets(1 << c, 1 << p)}/>' for c in range(4 * p, 4 * p + 4))
        node = f'<object type="NUMANode" os_index="{p}" {own} local_memory="1000000000"/>'
        return f'<object type="Package" os_index="{p}" {own}>{node}{cpus}{switch(2 * p)}{switch(2 * p + 1)}</object>'

    machine = f'<object type="Machine" os_index="0" {sets(0xFF, 3)} allowed_cpuset="0xff" allowed_nodeset="0x3">'
    head = '<?xml version="1.0"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n<topology version="2.0">\n'
    return f"{head}{machine}{package(0)}{package(1)}</object></topology>\n"


@pytest.mark.parametrize(
    "adapters_on_switch, unplugged, want",
    [
        ([1, 1, 1, 1], (), [0, 0, 1, 1, 2, 2, 3, 3]),
        ([2, 2, 2, 2], (), [0, 1, 2, 3, 4, 5, 6, 7]),
        ([1, 0, 0, 1], (), [0, 0, 0, 0, 1, 1, 1, 1]),
        ([1, 1, 1, 1], (1, 2), [0, 0, 0, 0, 3, 3, 3, 3]),
    ],
)
def test_each_gpu_gets_the_nearest_cpus_and_adapter(tmp_path, adapters_on_switch, unplugged, want):
    (tmp_path / "dgx.xml").write_text(dgx_topology(adapters_on_switch, unplugged))
    env = {"HWLOC_XMLFILE": str(tmp_path / "dgx.xml")}
    places = [("0-3" if gpu < 4 else "4-7", f"mlx5_{adapter}:1") for gpu, adapter in enumerate(want)]
    assert [(device["cpus"], device["adapter"]) for device in listed(env=env, devices=8)] == places
    with Simulated(tmp_path, 2, "--devices=6,0", env=env, devices=8) as halod:
        assert [(worker["cpus"], worker["adapter"]) for worker in halod.workers()] == [places[6], places[0]]


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")
def test_a_worker_is_really_bound(tmp_path):
    # The second package's GPUs, with its CPUs and the first's exchanged for real ones.
    topology = dgx_topology([0] * 4)
    for made_up, real in {"0xff": "0x3", "0xf0": "0x2", "0xf": "0x1"}.items():
        topology = topology.replace(f'cpuset="{made_up}"', f'cpuset="{real}"')
    for cpu in (1, 2, 3, 5, 6, 7):
        start = topology.index(f'<object type="PU" os_index="{cpu}"')
        topology = topology[:start] + topology[topology.index("/>", start) + 2 :]
    (tmp_path / "small.xml").write_text(topology.replace('"0x10"', '"0x2"').replace('os_index="4"', 'os_index="1"'))
    env = {"HWLOC_XMLFILE": str(tmp_path / "small.xml"), "HWLOC_THISSYSTEM": "1"}
    with Simulated(tmp_path, 2, "--devices=5,0", env=env, devices=8) as halod:
        assert [os.sched_getaffinity(worker["pid"]) for worker in halod.workers()] == [{1}, {0}]


def fill(megabytes):
    return {"op": "fill", "shape": [megabytes, 125_000], "value": 1}


def test_a_device_that_is_full_before_its_limit_spills_too(tmp_path):
    with Simulated(tmp_path, 1, "--device-memory-limit=100MB", "--block-dir=none", memory="100MB") as halod:
        assert halod.run(fill(99), output="x")["metrics"]["spilled_bytes"] > 0
        assert halod.run({"op": "slice", "region": "::100"}, STATS, input="x")["result"]["mean"] == 1


def test_managed_memory_may_exceed_the_device(tmp_path):
    with Simulated(tmp_path, 1, "--managed-memory", "--device-memory-limit=300MB", memory="64MB") as halod:
        assert halod.workers()[0]["memory"]["pool"] == "managed"
        halod.run(fill(100), output="x")
        assert halod.download("x", region="-1,-2:").tolist() == [1, 1]


def test_a_pool_is_taken_at_the_start_and_allocations_are_logged(tmp_path):
    with Simulated(tmp_path, 1, "--pool-size=64MB", f"--allocation-log={tmp_path}/logs") as halod:
        halod.fail_next("cuMemAlloc", 2)
        halod.delete(halod.upload(sample((10, 10))))
        assert (halod.faults / "cuMemAlloc").exists()

        def rows():
            return list(csv.DictReader((tmp_path / "logs/w0.csv").read_text().splitlines()))

        eventually(lambda: len(rows()) == 2)
    assert [(row["action"], row["bytes"]) for row in rows()] == [("allocate", "800"), ("free", "800")]


@pytest.mark.release_only
def test_the_benchmark_for_real_nodes_runs_and_says_what_it_ran_on():
    words = [
        sys.executable,
        ROOT / "bench/gpu.py",
        "--side=100",
        "--rounds=1",
        "main_jobs",
        "edges",
        "latency",
        "sharing",
    ]
    env = os.environ | variables(devices=1) | {"LD_LIBRARY_PATH": str(ROOT / "build/tests/simulated")}
    ran = subprocess.run(
        words, env=env | {"HALOD": str(ROOT / "build/halod")}, capture_output=True, text=True, timeout=300
    )
    assert ran.stdout.startswith("simulated GPU") and ran.stdout.count(" ms, ") == 6, ran.stderr
    assert "two workers on the card" in ran.stdout, ran.stderr
