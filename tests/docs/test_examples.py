"""Runs the examples of the manual and of --help. CONTRIBUTING.md has the rules that a page follows."""

import ast
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
import rasterio
import sample_files
import tifffile
from halod import Client
from harness import PROGRAM, ROOT, Halod, command
from manual import blocks_of, text_of
from scipy import ndimage

pytestmark = pytest.mark.release_only

NAMES = "api dask deployment file-types formats install map operations python recipes running security"
PAGES = [f"docs/{name}.md" for name in NAMES.split()]

# The page's server is running already, so another only shows that it can start with those flags.
HALOD = """#!/bin/sh
if [ "$1" = serve ]; then
    exec </dev/null
    set -- "$@" --listen 127.0.0.1:0 --data-dir "$(mktemp -d)" --stop-with-stdin
fi
"$HALOD" "$@" || { echo "halod $*" >>"$TMPDIR/failed"; exit 1; }
"""
CURL = f'#!/bin/sh\nexec {shutil.which("curl")} --fail-with-body "$@"\n'


class Desk:
    """Where a reader tries a page: a folder of files, and a server that holds the arrays x and y."""

    def __init__(self, server):
        self.server, self.folder, programs = server, server.files, server.files / "build"
        programs.mkdir()
        for name, script in (("halod", HALOD), ("curl", CURL)):
            (programs / name).write_text(script)
            (programs / name).chmod(0o755)
        (self.folder / "clients").symlink_to(ROOT / "clients")
        self.env = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "HALOD": str(PROGRAM),
            "HALOD_URL": server.url,
            "HALOD_BACKEND": "cpu",
            "TMPDIR": str(server.home),
            "no_proxy": "127.0.0.1",
        }
        for name in "xy":
            server.upload(sample_files.PLANE[:, :120], name)

    def localise(self, code):
        code = re.sub(r"(localhost|127\.0\.0\.1|0\.0\.0\.0):8787", f"127.0.0.1:{self.server.port}", code)
        code = re.sub(r"\b(16_?000|80_?000)\b", "200", code)
        commands = re.sub(r"(^|\s)#.*", "", code).replace(f"127.0.0.1:{self.server.port}", "HERE")
        elsewhere = re.search(
            r"\b(\w+://(?!HERE)\S+|[\w.]+:8787|sudo|ssh|kubectl|gcloud|sbatch|docker|apt)\b", commands
        )
        assert not elsewhere, f"{elsewhere[0]} reaches beyond the test; start its block with '# Needs ...'"
        return code

    def shell(self, script):
        words = ["bash", "-euo", "pipefail", "-c", f"{self.localise(script)}\nwait"]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
        ran = subprocess.run(words, cwd=self.folder, env=os.environ | self.env, timeout=300, **options)
        assert ran.returncode == 0 and not (self.server.home / "failed").exists(), ran.stdout[-2000:] + ran.stderr

    def python(self, code):
        names = {}
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.folder)
            for name, value in self.env.items():
                patch.setenv(name, value)
            try:
                exec(self.localise(code), names)
            finally:
                for value in names.values():
                    if isinstance(value, Client):
                        value.close()

    def job(self, request):
        """Pages show jobs one by one, so they may write a name or a file again."""
        request = json.loads(self.localise(json.dumps(request)))
        steps = [step | {"overwrite": True} if step["op"] == "export" else step for step in request.pop("steps")]
        self.server.run(*steps, **request | ({"overwrite": True} if "output" in request else {}))

    def check_jobs(self):
        for job in self.server.get("/v1/jobs")["jobs"]:
            assert self.server.ended(job["id"])["state"] != "failed", job


@contextmanager
def desk_for(text, home):
    with Halod(home, 2, "--backend=cpu") as server:
        sample_files.write_those_named(text, server.files)
        desk = Desk(server)
        yield desk
        desk.check_jobs()


def documents_in(code):
    while code := code.strip():
        document, end = json.JSONDecoder().raw_decode(code)
        yield document
        code = code[end:]


def follow(page, desk):
    shell, python = blocks_of(page, "sh"), blocks_of(page, "python")
    for block in shell:
        subprocess.run(["bash", "-n"], input=block.code, text=True, check=True)
    for block in python:
        ast.parse(block.code)
    desk.shell("".join(block.code for block in shell if block.runs))
    desk.python("".join(block.code for block in python if block.runs))
    for block in blocks_of(page, "json"):
        for document in documents_in(block.code):
            if "steps" in document and "://" not in json.dumps(document):
                desk.job(document)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_work(page, tmp_path):
    assert any(blocks_of(page, language) for language in ("sh", "python", "json"))
    with desk_for(text_of(page), tmp_path) as desk:
        follow(page, desk)


def test_the_readme_does_what_it_says(tmp_path):
    with desk_for(text_of("README.md"), tmp_path) as desk:
        follow("README.md", desk)
        with rasterio.open(desk.folder / "dem.tif") as rough, rasterio.open(desk.folder / "smooth.tif") as smooth:
            assert (smooth.crs, smooth.transform, smooth.nodata) == (rough.crs, rough.transform, rough.nodata)
            before, after = rough.read(1, masked=True), smooth.read(1, masked=True)
        assert np.array_equal(before.mask, after.mask) and after.min() > 300 and after.std() < before.std() / 4


def test_the_tour_needs_no_files_and_does_what_it_says(tmp_path):
    with desk_for("", tmp_path) as desk:
        follow("docs/tour.md", desk)
        reference = {"op": "random", "shape": [200, 200], "seed": 1}, {"op": "mean", "boundary": "rim"}
        assert desk.server.checksum(input="smoothed") == desk.server.checksum(*reference)
        noise, hills, detail = (tifffile.imread(desk.folder / f"{name}.tif") for name in ("noise", "hills", "detail"))
        np.testing.assert_allclose(hills, ndimage.gaussian_filter(noise, 8), rtol=1e-13)
        np.testing.assert_allclose(detail, hills - ndimage.gaussian_filter(hills, 20), rtol=0, atol=1e-13)


@pytest.mark.parametrize("name", ["run", "smooth", "map", "bench", "devices"])
def test_the_examples_in_help_work(name, tmp_path):
    examples = re.search(r"Examples:\n(.*?)\n\n", command(name, "--help").stdout, re.DOTALL)[1]
    with desk_for(examples, tmp_path) as desk:
        desk.shell(examples)


def test_a_broken_example_is_noticed(tmp_path):
    with Halod(tmp_path, 1, "--backend=cpu") as server:
        desk = Desk(server)
        for script in ("curl localhost:8787/v1/absent", "curl http://head:8787/", "halod serve --absent &"):
            with pytest.raises(AssertionError):
                desk.shell(script)
