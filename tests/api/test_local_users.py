"""A server without a token, and the other users of its host."""

import grp
import json
import os
import pwd
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from harness import MEAN, Halod, command

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
NOBODY = pwd.getpwnam("nobody")


def call_as_nobody(url, *words):
    words = ["curl", "-q", "-s", "--noproxy", "*", *words, url]
    ran = subprocess.run(words, user=NOBODY.pw_uid, group=NOBODY.pw_gid, cwd="/", capture_output=True, timeout=60)
    return json.loads(ran.stdout)


def connect_as_nobody(port, family=socket.AF_INET, host="127.0.0.1"):
    os.seteuid(NOBODY.pw_uid)
    try:
        connection = socket.socket(family)
    finally:
        os.seteuid(0)
    connection.settimeout(60)
    connection.connect((host, port))
    return connection


@as_root
@pytest.mark.parametrize(
    "flags, served",
    [
        ([], False),
        (["--allow-users=daemon,@root"], False),
        (["--allow-users=daemon,nobody"], True),
        ([f"--allow-users={NOBODY.pw_uid}"], True),
        ([f"--allow-users=@{grp.getgrgid(NOBODY.pw_gid).gr_name}"], True),
        (["--insecure"], True),
    ],
)
def test_another_user_is_served_only_on_purpose(tmp_path, flags, served):
    with Halod(tmp_path, 0, *flags) as halod:
        answer = call_as_nobody(halod.url + "/v1/arrays")
        assert "arrays" in answer if served else "--allow-users" in answer["error"]["message"]
        port = call_as_nobody(halod.url + "/healthz")["worker_port"]
        with connect_as_nobody(port) as worker:
            assert bool(worker.recv(1)) == served


@as_root
def test_a_token_lets_any_user_in(tmp_path):
    (tmp_path / "token").write_text("a token of the test's own")
    with Halod(tmp_path, 0, f"--token-file={tmp_path}/token") as halod:
        assert "arrays" in call_as_nobody(
            halod.url + "/v1/arrays", "-H", "Authorization: Bearer a token of the test's own"
        )


@as_root
def test_a_client_that_leaves_at_once_is_not_taken_for_root(tmp_path):
    body = json.dumps({"output": "x", "steps": [{"op": "random", "shape": [3]}]})
    with Halod(tmp_path, 0) as halod:
        for _ in range(20):
            with connect_as_nobody(halod.port) as connection:
                connection.sendall(f"POST /v1/jobs HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        assert call_as_nobody(halod.url + "/v1/jobs")["error"]["code"] == 403 and not halod.get("/v1/jobs")["jobs"]


@pytest.mark.skipif(not Path("/proc/net/if_inet6").exists(), reason="needs IPv6")
def test_the_owner_may_call_from_an_ipv6_socket(tmp_path):
    with Halod(tmp_path, 0) as halod, socket.socket(socket.AF_INET6) as connection:
        connection.connect(("::ffff:127.0.0.1", halod.port))
        connection.sendall(b"GET /v1/arrays HTTP/1.0\r\n\r\n")
        assert b" 200 " in connection.recv(99)


def test_an_unknown_user_is_named():
    assert 'no group "@nobody-at-all"' in command("serve", "--allow-users=root,@nobody-at-all").stderr


def listening_ports(pid):
    own = {os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir() if fd.exists()}
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


@pytest.mark.parametrize("flags, has_ucx_port", [([], False), (["--no-nvlink"], False), (["--tcp"], True)])
def test_local_workers_open_no_port_for_ucx_unless_asked(tmp_path, flags, has_ucx_port):
    with Halod(tmp_path, 2, *flags) as halod:
        halod.checksum({"op": "random", "shape": [99, 99]}, MEAN)
        assert {len(listening_ports(worker["pid"])) > 1 for worker in halod.workers()} == {has_ucx_port}


def test_the_catalog_is_private_also_if_it_was_not(tmp_path):
    (tmp_path / "data").mkdir(0o755)
    with Halod(tmp_path, 0) as halod:
        halod.kill()
    for path in (tmp_path / "data").glob("catalog.db*"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        path.chmod(0o644)
    with Halod(tmp_path, 0):
        files = [tmp_path / f"data/catalog.db{suffix}" for suffix in ("", "-wal", "-shm")]
        assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
