"""The man page, the completion and /etc/default/halod, held to the program's table of settings."""

import re
import subprocess

import pytest
from harness import PROGRAM, ROOT, command

pytestmark = pytest.mark.release_only

COMMANDS = ["serve", "worker", "run", "smooth", "map", "bench", "devices"]


def flags_of(name):
    return dict(re.findall(r"^  (--[a-z-]+)(?: \S+)?  +(.*)", command(name, "--help").stdout, re.MULTILINE))


def completions(*words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _halod "$1"; echo "${COMPREPLY[*]}"'
    line = ["bash", "-c", script, ROOT / "deploy/debian/completion.bash", PROGRAM, *words]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()


def test_the_man_page_and_the_completion_know_every_command_and_flag():
    page = subprocess.run(["man", "-E", "ascii", "-l", PROGRAM.parent / "halod.1.gz"], capture_output=True, text=True)
    sections = dict(re.findall(r"^   halod (\w+) (.*?)(?=^   halod |^EXIT)", page.stdout, re.MULTILINE | re.DOTALL))
    assert sorted(sections) == sorted(COMMANDS) and set(completions("")) == {*COMMANDS, "--help", "--version"}
    for name in COMMANDS:
        flags, section = flags_of(name), "".join(sections[name].split())
        offered = {flag for flag in completions(name, "--") if not flag.startswith("--no-")}
        assert flags and offered == {*flags, "--help"}
        assert "Examples:#" in section
        for flag, text in flags.items():
            assert re.search(f"{flag}[A-Z:=]*{re.escape(''.join(text.split()))}", section), flag


def test_completion_offers_a_flags_choices_and_leaves_files_to_the_shell():
    assert completions("serve", "--backend", "") == ["auto", "cuda", "cpu"]
    assert completions("serve", "--transport", "=") == ["auto", "ucx", "nccl"]
    assert completions("serve", "--log-level", "=", "w") == ["warning"]
    assert completions("serve", "--insecure", "--no-t") == ["--no-tcp"]
    assert completions("smooth", "a", "b", "--op", "s") == ["sum", "stddev", "sobel"]
    assert completions("smooth", "--nan", "") == ["propagate", "skip", "preserve", "fill"]
    assert completions("smooth", "--how", "m") == ["mean", "min", "max", "mode"]
    assert completions("map", "a", "b", "x", "--boundary", "k") == ["keep"]
    for words in (("smooth", ""), ("serve", "--block-dir", ""), ("serve", "--devices", ""), ("absent", "x")):
        assert completions(*words) == []
    for words in (("map", "--array", ""), ("map", "--array", "red", "=", "")):
        assert completions(*words) == []


def test_examples_and_the_units_settings_name_real_flags():
    for name in COMMANDS:
        examples = "".join(re.findall(r"^  halod .*\n", command(name, "--help").stdout, re.MULTILINE))
        assert set(re.findall(r"--[a-z-]+", examples)) <= set(flags_of(name))
    variables = {f"HALOD_{flag[2:].upper().replace('-', '_')}" for flag in flags_of("serve") | flags_of("worker")}
    for file in ("halod.default", "halod.service", "halod-worker.service"):
        assert set(re.findall(r"HALOD_\w+", (ROOT / "deploy/debian" / file).read_text())) <= variables
