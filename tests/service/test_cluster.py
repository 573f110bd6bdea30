import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from harness import ENDLESS, MEAN, STATS, Halod, eventually
from naive import assert_same, sample


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.large
@pytest.mark.parametrize("allowed, reported", [(None, {"sysv", "posix", "cma"}), ("tcp", {"tcp"})])
def test_halos_travel_by_shared_memory_and_by_tcp(tmp_path, single, allowed, reported):
    cells = sample((900, 1500))
    with Halod(tmp_path, 3, "--transport=ucx", env={"UCX_TLS": allowed} if allowed else {}) as halod:
        for worker in halod.workers():
            assert worker["transports"] and set(worker["transports"]) <= reported
        name = halod.upload(cells)
        for size in (3, 401):  # UCX sends small and large messages in different ways.
            step = {"op": "mean", "size": [size, 3], "boundary": "wrap"}
            job = halod.run(step, input=name, output=f"y{size}")
            assert job["metrics"]["halo_bytes"] == 3 * (size - 1) * 1500 * 8
            assert_same(halod.download(f"y{size}"), single.filter(cells, step))


def test_a_loopback_server_listens_nowhere_else(tmp_path):
    with Halod(tmp_path, 2, "--transport=ucx", env={"UCX_TLS": "tcp"}) as halod:
        pids = [halod.process.pid] + [worker["pid"] for worker in halod.workers()]
        own = {os.readlink(fd) for pid in pids for fd in Path(f"/proc/{pid}/fd").iterdir()}
        rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
        listening = [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]
    assert len(listening) >= 6 and set(listening) == {"0100007F"}


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_worker_is_replaced_and_its_job_runs_again(tmp_path, blow):
    with Halod(tmp_path, 2) as halod:
        steps = ({"op": "random", "shape": [200, 200]}, {**MEAN, "repeat": 40})
        want, name = halod.checksum(*steps), halod.upload(np.zeros((4, 4)), durable="false")
        kept = halod.upload(np.eye(4))
        victim = halod.workers()[1]["pid"]
        os.kill(victim, signal.SIGSTOP)
        job_id = halod.submit(*steps, {"op": "checksum"})
        eventually(lambda: halod.job(job_id)["state"] == "running")
        os.kill(victim, blow)
        assert halod.ended(job_id)["result"] == {"checksum": want}
        assert not is_running(victim) and [worker["state"] for worker in halod.workers()] == ["ready"] * 2
        assert halod.refusal("GET", f"/v1/arrays/{name}/data")["status"] == "DATA_LOSS"
        assert halod.refuse(STATS, input=name)["status"] == "DATA_LOSS"
        assert_same(halod.download(kept), np.eye(4))


def test_a_job_that_keeps_losing_workers_fails_after_three_tries(tmp_path):
    with Halod(tmp_path, 1) as halod:
        job_id, killed = halod.submit(*ENDLESS, STATS), []
        while not halod.job(job_id)["done"]:
            for worker in halod.workers():
                used = max(tier["used"] for tier in worker["memory"].values() if isinstance(tier, dict))
                if used and worker["pid"] not in killed:
                    os.kill(worker["pid"], signal.SIGKILL)
                    killed.append(worker["pid"])
        # A loss between two commands costs no try.
        assert len(killed) >= 3 and halod.job(job_id)["error"]["status"] == "UNAVAILABLE"
        assert halod.log.read_text().count("runs again") == 2


def test_workers_do_not_outlive_their_server(tmp_path):
    with Halod(tmp_path, 2) as halod:
        halod.occupy()
        pids = [worker["pid"] for worker in halod.workers()]
        halod.process.kill()
        halod.process.wait()
        eventually(lambda: not any(map(is_running, pids)))


def test_without_workers_the_server_is_alive_but_not_ready(tmp_path):
    with Halod(tmp_path, 0) as halod:
        assert halod.get("/healthz")["status"] == "ok"
        answer = halod.request("GET", "/readyz")
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
        assert halod.job(halod.submit(*ENDLESS, STATS))["state"] == "queued"


def test_a_token_guards_all_but_the_probes(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf open sesame\r\n")
    with Halod(tmp_path, 1, f"--token-file={tmp_path}/token") as halod:
        for offered in [None, "Bearer", "Bearer open", "Bearer open sesame!", "Basic open sesame"]:
            assert halod.refusal("GET", "/v1/cluster", headers={"Authorization": offered})["code"] == 401
        halod.expect("GET", "/v1/cluster", headers={"Authorization": "Bearer open sesame"})
        halod.expect("GET", "/healthz")


def test_only_the_servers_own_pages_may_call_it(halod):
    for header in [{"Origin": "http://pages.example"}, {"Origin": "null"}, {"Host": "localhost.example:80"}]:
        assert halod.refusal("GET", "/v1/cluster", headers=header)["status"] == "PERMISSION_DENIED"
    for header in [{"Origin": halod.url}, {"Host": "localhost"}, {"Host": "[::1]:80"}]:
        halod.expect("GET", "/v1/cluster", headers=header)


def test_a_users_text_stays_on_its_line_of_the_log(tmp_path):
    with Halod(tmp_path, 1, "--log-format=json") as halod:
        uri = 'two\nlines "quoted".npy'
        np.save(halod.files / uri, np.zeros(1))
        busy = halod.occupy()
        job_id = halod.submit({"op": "import", "uri": uri}, STATS)
        (halod.files / uri).unlink()
        halod.cancel(busy)
        halod.ended(job_id)
    events = [json.loads(line) for line in halod.log.read_text().splitlines()]
    assert any(event.get("job") == job_id and uri in event["message"] for event in events)
