import contextlib
import json
import os
import pty
import re
import signal
import sqlite3
import subprocess

import numpy as np
import pytest
from harness import ENDLESS, PROGRAM, STATS, command
from naive import assert_near, sample
from scipy import ndimage


@pytest.mark.parametrize(
    "flags, options",
    [
        ([], {"size": 3}),
        (
            ["--size", "5,2", "--axes=-1,0", "--boundary", "nearest", "--workers=2"],
            {"size": (2, 1, 5), "mode": "nearest"},
        ),
        (["--op=mean", "--boundary=constant", "--cval", "-1.5"], {"size": 3, "mode": "constant", "cval": -1.5}),
    ],
)
def test_smooth_gives_scipys_answer_and_leaves_nothing_else(tmp_path, flags, options):
    cells = sample((20, 30, 40))
    np.save(tmp_path / "in.npy", cells)
    ran = command("smooth", "in.npy", "out.npy", *flags, cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    assert (ran.returncode, ran.stderr) == (0, "")
    assert re.fullmatch(r"Wrote out\.npy in [\d.]+ s, on (the CPU|the GPU|2 GPUs)\n", ran.stdout)
    assert_near(np.load(tmp_path / "out.npy"), ndimage.uniform_filter(cells, **options), epsilons=64)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "out.npy"]


def test_sigma_alone_means_gaussian_and_holes_keep_their_marker(tmp_path):
    cells = np.full((9, 9), 40, "i2")
    cells[4, 4] = -9999
    np.save(tmp_path / "in.npy", cells)
    ran = command("smooth", "in.npy", "out.npy", "--sigma", "1,2", "--nodata", "-9999", "--json", cwd=tmp_path)
    assert json.loads(ran.stdout)["request"]["steps"][1]["op"] == "gaussian"
    assert_near(np.load(tmp_path / "out.npy"), cells, "f4")


def test_a_files_name_stays_on_its_line_and_a_failure_prints_the_job_only_as_json(tmp_path):
    np.save(tmp_path / "in.npy", np.zeros((300, 300)))
    assert command("map", "in.npy", "a\n\x1b[2J.npy", "x", cwd=tmp_path).stdout.startswith("Wrote a??[2J.npy in ")
    words = "smooth", "in.npy", "out.npy", "--op=median", "--repeat=1000000", "--timeout=10ms", "--backend=cpu"
    plain, as_json = command(*words, cwd=tmp_path), command(*words, cwd=tmp_path, env={"HALOD_JSON": "true"})
    assert (plain.returncode, plain.stdout, as_json.returncode) == (1, "", 1)
    assert json.loads(as_json.stdout)["error"]["status"] == "DEADLINE_EXCEEDED"


def test_smooth_overwrites_only_when_told(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(3.0))
    assert "overwrite" in command("smooth", "x.npy", "x.npy", cwd=tmp_path).stderr
    assert command("smooth", "--overwrite", "x.npy", "x.npy", "--size=2", cwd=tmp_path).returncode == 0
    assert np.load(tmp_path / "x.npy").tolist() == [0, 0.5, 1.5]


@pytest.mark.parametrize(
    "words, env, blamed",
    [
        (["smooth", "in.npy", "out.npy", "--size", "0"], {}, "--size: "),
        (["smooth", "in.npy", "out.npy", "--sise", "3"], {}, "--sise: "),
        (["smooth", "in.npy", "out.npy", "--size"], {}, "--size: "),
        (["smooth", "absent.npy", "out.npy"], {}, "IN: "),
        (["smooth", "in.npy", "in.npy/out.npy"], {}, "OUT: "),
        (["smooth", "in.npy"], {}, "usage"),
        (["smooth", "in.npy", "out.npy"], {"HALOD_THREADS": "many"}, "HALOD_THREADS: "),
        (["smooth", "in.npy", "out.npy"], {"HALOD_ISA": "mmx"}, "--isa: "),
        (["smooth", "in.npy", "out.npy", "--workers=2", "--transport=ucx"], {"UCX_TLS": "nonesuch"}, "UCX"),
        (["run", "in.npy"], {}, "in.npy: "),
        (["serve", "--memory-limit", "lots"], {}, "--memory-limit: "),
        (["serve", "--port=1"], {}, "--port"),
        (["serve", "--listen=127.0.0.1:0", "--files-root=absent"], {}, "--files-root: "),
        (["serve", "--listen=127.0.0.1:0", "--token-file=in.npy"], {}, "--token-file: "),
        (["serve", "--listen=0.0.0.0:0"], {}, "--token-file"),
        (["smoothe"], {}, "unknown command"),
    ],
)
def test_a_mistake_is_named_in_the_last_line(tmp_path, words, env, blamed):
    np.save(tmp_path / "in.npy", np.zeros(3))
    ran = command(*words, cwd=tmp_path, env=env | {"XDG_DATA_HOME": str(tmp_path)})
    last_line = ran.stderr.splitlines()[-1]
    assert ran.returncode in (1, 2) and last_line.startswith("halod: ") and blamed in last_line
    assert not (tmp_path / "out.npy").exists()


def test_run_reads_stdin_and_a_flag_wins_over_its_variable():
    job = json.dumps({"steps": [{"op": "fill", "shape": [9], "value": 2}, STATS]})
    ran = command("run", "-", "--threads=1", input="\ufeff" + job, env={"HALOD_THREADS": "many"})
    assert (ran.returncode, json.loads(ran.stdout)["result"]["sum"]) == (0, 18)


def test_a_failed_job_is_printed_and_fails_the_command():
    ran = command("run", "-", input=json.dumps({"steps": [*ENDLESS, STATS], "timeout": "50ms"}))
    assert (ran.returncode, json.loads(ran.stdout)["error"]["status"]) == (1, "DEADLINE_EXCEEDED")


def test_a_terminal_shows_progress_and_ctrl_c_cleans_up(tmp_path):
    (tmp_path / "job.json").write_text(json.dumps({"steps": [*ENDLESS, {"op": "export", "uri": "out.npy"}]}))
    screen, terminal = pty.openpty()
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}, "start_new_session": True}
    with subprocess.Popen([PROGRAM, "run", "job.json"], stdout=subprocess.PIPE, stderr=terminal, **options) as process:
        os.close(terminal)
        shown = b""
        try:
            while shown.count(b"%") < 5:
                shown += os.read(screen, 1000)
        finally:
            os.killpg(process.pid, signal.SIGINT)
        assert json.load(process.stdout)["state"] == "cancelled"
    os.close(screen)
    assert b"\r[---" in shown and [path.name for path in tmp_path.iterdir()] == ["job.json"]


def test_a_data_directory_and_a_port_take_one_server(halod, tmp_path):
    assert "another halod" in command("serve", "--listen=127.0.0.1:0", "--data-dir", halod.home / "data").stderr
    assert "in use" in command("serve", f"--listen=127.0.0.1:{halod.port}", "--data-dir", tmp_path).stderr
    assert (halod.home / "server.json").stat().st_mode & 0o777 == 0o600


def test_a_later_releases_catalog_is_refused_untouched(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "catalog.db")) as catalog:
        catalog.execute("PRAGMA user_version = 99")
    before = (tmp_path / "catalog.db").read_bytes()
    assert "format 99" in command("serve", "--listen=127.0.0.1:0", "--data-dir", tmp_path).stderr
    assert (tmp_path / "catalog.db").read_bytes() == before
