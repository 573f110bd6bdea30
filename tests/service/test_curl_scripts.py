import json
import os
import subprocess

import naive
import numpy as np
from harness import ROOT
from naive import assert_near, sample


def script(halod, name, *words):
    env = os.environ | {"HALOD_URL": halod.url, "no_proxy": "127.0.0.1"}
    return subprocess.run([ROOT / "clients/curl" / name, *words], env=env, capture_output=True, text=True, timeout=120)


def test_the_reference_job_at_any_size(halod):
    for boundary in ("rim", "reflect"):
        assert json.loads(script(halod, "reference-job.sh", "90", boundary).stdout)["state"] == "succeeded"
        assert_near(halod.download("smoothed"), naive.mean(halod.download("reference"), [3, 3], [boundary] * 2))
    refused = script(halod, "reference-job.sh", "9000000")
    assert refused.returncode != 0 and "limit" in refused.stderr


def test_smoothing_a_file(halod, tmp_path):
    cells, source, target = sample((500, 400)), tmp_path / "my [1] data.npy", tmp_path / "out.npy"
    np.save(source, cells)
    assert script(halod, "smooth-file.sh", source, target, "4").returncode == 0
    assert_near(np.load(target), naive.mean(cells, [4, 4], ["reflect"] * 2))
    refused = script(halod, "smooth-file.sh", source, tmp_path / "never.npy", "0")
    assert refused.returncode != 0 and "size" in refused.stderr and not (tmp_path / "never.npy").exists()


def test_following_a_job(halod, tmp_path):
    job = tmp_path / "job.json"
    job.write_text((ROOT / "clients/curl/streamed-reference.json").read_text().replace("80000", "500"))
    followed = script(halod, "follow-job.sh", job)
    assert (followed.returncode, json.loads(followed.stdout)["result"]["count"]) == (0, 250_000)
    job.write_text("{}")
    assert script(halod, "follow-job.sh", job).returncode != 0
