"""Runs the halod that $HALOD names, and calls it as a client does."""

import io
import itertools
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import requests

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("HALOD", ROOT / "build/halod")).resolve()
# With a list of GPUs, real or simulated, the tests run on CUDA. More workers than that share them.
GPUS = [gpu for gpu in os.environ.get("HALOD_TEST_GPUS", "").split(",") if gpu]
MEAN = {"op": "mean"}
STATS = {"op": "stats"}
ENDLESS = ({"op": "random", "shape": [300, 300]}, *[{**MEAN, "repeat": 1_000_000}] * 50)
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error|simulated driver:")

_names = (f"a{n}" for n in itertools.count())


def fresh_name():
    return next(_names)


def as_npy(cells, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, cells, version)
    return stream.getvalue()


def from_npy(content):
    return np.load(io.BytesIO(content))


def eventually(condition, seconds=90):
    give_up = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.01)
    return outcome


def drafts(home):
    """The drafts of exports and the scratch files under `home`. A failed export's draft may outlast its job.
    Unlike rglob, os.walk passes over a folder that is removed meanwhile."""
    names = (name for _, folders, files in os.walk(home) for name in folders + files)
    return [name for name in names if name.startswith((".halod-draft-", "halod-scratch-"))]


def environment(workers, changes):
    devices = ",".join(itertools.islice(itertools.cycle(GPUS), workers))
    own = {"HALOD_BACKEND": "cuda" if GPUS else "cpu", "HALOD_DEVICES": devices, "HALOD_VM_CREDENTIALS": ""}
    return {"HALOD_KERNEL_CACHE": "none"} | os.environ | own | (changes or {})


def command(*words, env=None, **options):
    """Runs a subcommand to its end."""
    ran = subprocess.run(
        [PROGRAM, *map(str, words)],
        capture_output=True,
        text=True,
        timeout=120,
        env=environment(2, env),
        **options,
    )
    assert not SANITIZER_REPORT.search(ran.stderr), ran.stderr
    return ran


class Program:
    """A `process` that leads a group of its own."""

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self


class Halod(Program):
    """A server with everything under `home`. Leaving a `with` stops it, and checks that it ended well."""

    def __init__(self, home, workers=2, *flags, env=None):
        self.home, self.files, self.log = home, home / "files", home / "log"
        self.files.mkdir(parents=True, exist_ok=True)
        server_file = home / "server.json"
        server_file.unlink(missing_ok=True)
        own = {"listen": "127.0.0.1:0", "server-file": server_file, "data-dir": home / "data", "files-root": self.files}
        words = [
            PROGRAM,
            "serve",
            f"--workers={workers}",
            *(f"--{name}={value}" for name, value in own.items()),
            *flags,
        ]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(words, stderr=log, env=environment(workers, env), start_new_session=True)
        self.session = requests.Session()
        self.session.trust_env = False
        try:
            eventually(lambda: self._alive() and server_file.exists())
            self.url = json.loads(server_file.read_text())["url"]
            self.port = int(self.url.rsplit(":", 1)[1])
            if workers:
                self.await_ready()
        except BaseException:
            self.kill()
            raise

    def _alive(self):
        assert self.process.poll() is None, self.log.read_text()
        return True

    def await_ready(self):
        eventually(lambda: self._alive() and self.request("GET", "/readyz").ok)

    def __exit__(self, *_):
        killed = self.process.returncode == -signal.SIGKILL
        try:
            self.process.terminate()
            self.process.wait(30)
        finally:
            self.kill()
        log = self.log.read_text()
        assert (killed or self.process.returncode == 0) and not SANITIZER_REPORT.search(log), log[-6000:]

    def request(self, method, path, **options):
        return self.session.request(method, self.url + path, timeout=300, **options)

    def expect(self, method, path, **options):
        answer = self.request(method, path, **options)
        assert answer.ok, answer.text
        return answer

    def get(self, path, **query):
        return self.expect("GET", path, params=query).json()

    def refusal(self, method, path, **options):
        answer = self.request(method, path, **options)
        error = answer.json()["error"]
        assert answer.status_code == error["code"] >= 400
        return error

    def workers(self):
        return self.get("/v1/cluster")["workers"]

    def upload(self, cells, name=None, **query):
        name = name or fresh_name()
        body = as_npy(cells) if isinstance(cells, np.ndarray) else cells
        assert self.expect("PUT", f"/v1/arrays/{name}/data", params=query, data=body).status_code == 201
        return name

    def download(self, name, **query):
        return from_npy(self.expect("GET", f"/v1/arrays/{name}/data", params=query).content)

    def delete(self, *names):
        for name in names:
            self.expect("DELETE", f"/v1/arrays/{name}")

    def submit(self, *steps, **fields):
        return self.expect("POST", "/v1/jobs", json={"steps": steps, **fields}).json()["id"]

    def refuse(self, *steps, **fields):
        return self.refusal("POST", "/v1/jobs", json={"steps": steps, **fields})

    def job(self, job_id):
        return self.get(f"/v1/jobs/{job_id}")

    def ended(self, job_id):
        job = self.get(f"/v1/jobs/{job_id}", wait="4m")
        assert job["done"], job
        return job

    def cancel(self, job_id):
        return self.expect("POST", f"/v1/jobs/{job_id}:cancel").json()

    def occupy(self, priority=1, **fields):
        """Starts a job that runs until it is cancelled. Jobs of the default priority wait for it."""
        job_id = self.submit(*ENDLESS, STATS, priority=priority, **fields)
        eventually(lambda: self.job(job_id)["state"] == "running")
        return job_id

    def run(self, *steps, **fields):
        job = self.ended(self.submit(*steps, **fields))
        assert job["state"] == "succeeded", job["error"]
        return job

    def make(self, *steps, **fields):
        name = fresh_name()
        self.run(*steps, output=name, **fields)
        cells = self.download(name)
        self.delete(name)
        return cells

    def filter(self, cells, *steps, **query):
        name = self.upload(cells, **query)
        result = self.make(*steps, input=name)
        self.delete(name)
        return result

    def checksum(self, *steps, **fields):
        return self.run(*steps, {"op": "checksum"}, **fields)["result"]["checksum"]
