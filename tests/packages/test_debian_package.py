"""The .deb, installed over a private view of this system."""

import configparser
import json
import os
import re
import shutil
import subprocess

import pytest
from harness import PROGRAM, ROOT, command

pytestmark = pytest.mark.release_only


def try_deb(folder, *deb):
    words = [ROOT / "tests/packages/try-deb.sh", *deb]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    words = [ROOT / "scripts/package.sh", PROGRAM.parent, tmp_path_factory.mktemp("deb")]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def test_it_installs_runs_the_main_job_from_its_units_and_leaves_the_data_when_purged(deb, single, tmp_path):
    fields = subprocess.run(["dpkg-deb", "--field", deb], capture_output=True, text=True, check=True).stdout
    assert f"Version: {command('--version').stdout.split()[1]}\n" in fields and "libmicrohttpd" in fields
    if (PROGRAM.parent / "kernel_headers.c").exists() and shutil.which("micromamba"):
        listed = subprocess.run(["dpkg-deb", "--contents", deb], capture_output=True, text=True, check=True).stdout
        assert "/usr/lib/halod/ucx/libuct_cuda.so.0\n" in listed and "libibverbs1" in fields and "libucx" not in fields
    if try_deb(tmp_path).returncode:
        pytest.skip("it needs a mount namespace with overlays")
    ran = try_deb(tmp_path, deb)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    reference = {"op": "random", "shape": [300, 300], "seed": 1}, {"op": "mean", "boundary": "rim"}
    assert json.loads((tmp_path / "job.json").read_text())["result"]["checksum"] == single.checksum(*reference)
    assert "halod smooth dem.tif smooth.tif --sigma 2" in (tmp_path / "man.txt").read_text()
    assert (tmp_path / "man-warnings.txt").read_text() == ""
    left = (tmp_path / "left.txt").read_text().split()
    assert left and all(path.startswith("/var/lib/halod/") for path in left)


def test_cmake_installs_nothing_outside_its_prefix(tmp_path):
    words = ["cmake", "--install", PROGRAM.parent, "--prefix", "/opt/halod"]
    subprocess.run(words, env=os.environ | {"DESTDIR": str(tmp_path)}, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["opt"]
    if (PROGRAM.parent / "kernel_headers.c").exists():
        # The simulated driver, with the NVRTC that was installed.
        (tmp_path / "libcuda.so.1").symlink_to(PROGRAM.parent / "tests/simulated/libcuda.so.1")
        env = {"LD_LIBRARY_PATH": str(tmp_path), "LD_DEBUG": "libs"}
        ran = subprocess.run([tmp_path / "opt/halod/bin/halod", "devices"], env=env, capture_output=True, text=True)
        assert "simulated GPU" in ran.stdout and re.search(r"calling init: \S*/lib/halod/libnvrtc.so", ran.stderr)
        own_ucx = re.search(r"calling init: \S*/lib/halod/libucp.so", ran.stderr)
        assert bool(own_ucx) == (PROGRAM.parent / "ucx").exists()
    version = subprocess.run([tmp_path / "opt/halod/bin/halod", "--version"], capture_output=True, text=True).stdout
    assert re.fullmatch(r"halod \d+\.\d+\.\d+\n", version)


def test_a_refused_worker_is_started_again_and_each_unit_has_time_to_stop():
    server, worker = units = [configparser.ConfigParser(interpolation=None) for _ in range(2)]
    server.read(ROOT / "deploy/debian/halod.service")
    worker.read(ROOT / "deploy/debian/halod-worker.service")
    assert worker["Service"]["Restart"] == "on-failure" and "RestartPreventExitStatus" not in worker["Service"]
    assert [unit["Service"]["TimeoutStopSec"] for unit in units] == ["10min"] * 2
