"""What is committed, built from nothing as the README says. It is also the build without any optional library."""

import os
import re
import subprocess

import pytest
from harness import ROOT

pytestmark = pytest.mark.release_only


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_a_clone_runs_the_main_job_through_quickstart(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), tmp_path / "clone"], check=True)
    optional = re.findall(r"^halod_optional\((\w+)", (ROOT / "cmake/formats.cmake").read_text(), re.MULTILINE)
    env = {name: value for name, value in os.environ.items() if not name.startswith("HALOD")}
    # Optimising would take most of the time, and the other tests run such a build.
    quick = "-DCMAKE_C_FLAGS_RELEASE=-O0 -DHALOD_CUDA=OFF"
    env["CMAKE_ARGS"] = f"{quick} -DHALOD_WERROR=ON -DHALOD_WITHOUT={';'.join(optional)};GDAL"
    options = {"cwd": tmp_path, "env": env, "capture_output": True, "text": True}

    ran = subprocess.run(["clone/quickstart.sh", "500"], **options)
    assert ran.returncode == 0, ran.stderr
    assert re.search(r"500 x 500 resident doubles:\n.*GB/s.*\n.*warm server: .*GB/s", ran.stdout)
    assert not subprocess.run(["git", "-C", "clone", "status", "--porcelain"], **options).stdout

    job = '{"steps": [{"op": "fill", "shape": [2, 2], "value": 1}, {"op": "export", "uri": "out.tif"}]}'
    refused = subprocess.run(["clone/build/halod", "run", "-"], input=job, **options)
    assert refused.returncode != 0 and "libtiff" in refused.stderr
