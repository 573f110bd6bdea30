import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import requests
from harness import ENDLESS, MEAN, STATS, Halod, eventually, fresh_name
from naive import assert_same, sample


def fill(value):
    return {"op": "fill", "shape": [4, 4], "value": value}


def test_an_answer_is_202_until_the_job_has_ended(halod):
    answer = halod.expect("POST", "/v1/jobs?wait=20ms", json={"steps": [*ENDLESS, STATS]})
    assert (answer.status_code, answer.json()["done"]) == (202, False)
    eventually(lambda: 0 < halod.get(answer.headers["Location"])["progress"] < 1)
    cancelled = halod.cancel(answer.json()["id"])
    assert (cancelled["state"], cancelled["error"]["status"]) == ("cancelled", "CANCELLED")
    answer = halod.expect("POST", "/v1/jobs?wait=60", json={"steps": [fill(1), STATS]})
    job = answer.json()
    assert (answer.status_code, job["progress"], job["error"]) == (200, 1, None)
    assert job["create_time"] <= job["start_time"] <= job["end_time"]
    assert halod.cancel(job["id"]) == job


def test_higher_priority_runs_first_and_equals_start_in_order(halod):
    busy = halod.occupy(priority=9)
    slow = ({"op": "random", "shape": [200, 200]}, {**MEAN, "repeat": 60}, STATS)
    low, first, high, second = (halod.submit(*slow, priority=priority) for priority in (-1, 0, 5, 0))
    halod.cancel(busy)
    high, first, second, low = map(halod.ended, (high, first, second, low))
    assert high["end_time"] <= first["start_time"] <= second["start_time"]
    assert max(first["end_time"], second["end_time"]) <= low["start_time"]


def test_a_long_job_yields_to_an_urgent_one_and_goes_on(halod):
    busy = halod.occupy()
    halod.run(fill(1), STATS, priority=2)
    progress = halod.job(busy)["progress"]
    eventually(lambda: halod.job(busy)["progress"] > progress)
    halod.cancel(busy)


def test_names_bind_when_a_job_is_submitted(halod):
    busy, x, y = halod.occupy(priority=9), halod.upload(np.full((4, 4), 1.0)), fresh_name()
    sees_upload = halod.submit(STATS, input=x)
    halod.submit(fill(2), output=x, overwrite=True)
    sees_job = halod.submit(MEAN, STATS, input=x, output=y, priority=5)
    last = halod.submit(fill(3), output=x, overwrite=True, priority=1)
    halod.delete(x)
    assert halod.refuse(fill(0), output=y)["status"] == "ALREADY_EXISTS"
    assert sees_job in halod.refusal("GET", f"/v1/arrays/{y}")["message"]
    halod.cancel(busy)
    assert [halod.ended(job_id)["result"].get("mean") for job_id in (sees_upload, sees_job, last)] == [1, 2, None]
    assert_same(halod.download(x), np.full((4, 4), 3.0))


def test_concurrent_updates_of_one_name_are_all_applied(halod):
    cells = sample((30, 30))
    name = halod.upload(cells)
    body = {"input": name, "output": name, "overwrite": True, "steps": [MEAN]}

    def update(_):
        with requests.Session() as session:
            session.trust_env = False
            return session.post(halod.url + "/v1/jobs?wait=60", json=body, timeout=90).json()["state"]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(update, range(40))) == {"succeeded"}
    assert_same(halod.download(name), halod.filter(cells, {**MEAN, "repeat": 40}))


def test_a_failure_passes_down_the_chain_and_changes_nothing(halod):
    x, y = halod.upload(np.zeros(2)), fresh_name()
    busy = halod.occupy(output=x, overwrite=True)
    chain = [halod.submit(MEAN, input=x, output=y), halod.submit(STATS, input=y)]
    halod.cancel(busy)
    assert [halod.ended(job_id)["error"]["status"] for job_id in chain] == ["FAILED_PRECONDITION"] * 2
    assert_same(halod.download(x), np.zeros(2))
    halod.run(fill(1), output=y)


def test_a_timeout_counts_from_the_start_and_not_from_submission(halod):
    busy = halod.occupy()
    patient = halod.submit(*ENDLESS, output=fresh_name(), timeout="100ms")
    time.sleep(0.3)
    assert halod.job(patient)["state"] == "queued"
    halod.cancel(busy)
    job = halod.ended(patient)
    assert (job["state"], job["error"]["status"]) == ("failed", "DEADLINE_EXCEEDED")
    assert job["metrics"]["run_seconds"] >= 0.1


def test_cancelling_in_mid_exchange_does_not_spoil_the_next_job(halod):
    source = {"op": "random", "shape": [600, 600]}
    want = halod.checksum(source, {**MEAN, "size": 41, "repeat": 2})
    for turn in range(8):
        job_id = halod.submit(source, {**MEAN, "size": 41, "repeat": 100_000}, STATS)
        time.sleep(0.007 * turn)
        halod.cancel(job_id)
        assert halod.checksum(source, {**MEAN, "size": 41, "repeat": 2}) == want


def test_a_client_that_leaves_cancels_nothing_and_costs_nothing(halod):
    busy = halod.occupy()

    def threads():
        return {path.name for path in Path(f"/proc/{halod.process.pid}/task").iterdir()}

    before = threads()
    with socket.create_connection(("127.0.0.1", halod.port)) as client:
        client.sendall(f"GET /v1/jobs/{busy}?wait=1h HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        waiting = eventually(lambda: threads() - before)
    eventually(lambda: not threads() & waiting)
    assert halod.job(busy)["state"] == "running"
    halod.cancel(busy)


def test_jobs_are_listed_newest_first_by_state_and_in_pages(tmp_path):
    with Halod(tmp_path, 1) as halod:
        done, forgotten = (halod.run(fill(n), STATS)["id"] for n in range(2))
        busy = halod.occupy()
        queued, cancelled = (halod.submit(fill(n), STATS) for n in range(2))
        halod.cancel(cancelled)
        halod.expect("DELETE", f"/v1/jobs/{forgotten}")
        assert halod.refusal("GET", f"/v1/jobs/{forgotten}")["status"] == "NOT_FOUND"
        assert halod.refusal("DELETE", f"/v1/jobs/{busy}")["status"] == "FAILED_PRECONDITION"

        def listed(**query):
            page = halod.get("/v1/jobs", **query)
            return [job["id"] for job in page["jobs"]], page["next_page_token"]

        first, token = listed(page_size=2)
        assert (first, listed(page_size=2, page_token=token)) == ([cancelled, queued], ([busy, done], ""))
        assert [listed(state=state)[0] for state in ("queued", "running", "succeeded")] == [[queued], [busy], [done]]


def test_a_request_id_is_checked_first_and_kept_across_restarts(tmp_path):
    request = {"steps": [fill(1)], "output": "x", "request_id": 'it\'s "quoted"; --'}
    with Halod(tmp_path, 1) as halod:
        first = halod.expect("POST", "/v1/jobs?wait=60", json=request).json()
        halod.expect("DELETE", f"/v1/jobs/{first['id']}")
        halod.kill()
    with Halod(tmp_path, 1) as halod:
        reordered = json.dumps(dict(reversed(request.items())), indent=2)
        assert halod.expect("POST", "/v1/jobs", data=reordered).json() == first
        error = halod.refusal("POST", "/v1/jobs", json=request | {"steps": "nonsense"})
        assert (error["status"], error["field"]) == ("ALREADY_EXISTS", "request_id")
        assert halod.run(fill(1), STATS)["id"] > first["id"]


def test_unfinished_jobs_resume_after_a_restart_if_their_input_can_be_had(tmp_path):
    with Halod(tmp_path, 2) as halod:
        busy = halod.occupy()
        orphan = halod.submit(STATS, input=halod.upload(np.zeros(2), durable="false"))
        halod.submit(fill(4), output="x")
        dependent = halod.submit(STATS, input="x")
    with Halod(tmp_path, 1) as halod:
        halod.cancel(busy)
        assert halod.ended(dependent)["result"]["mean"] == 4
        assert halod.ended(orphan)["error"]["status"] == "DATA_LOSS"


@pytest.mark.release_only
def test_a_full_queue_says_when_to_retry(tmp_path):
    with Halod(tmp_path, 0) as halod, socket.create_connection(("127.0.0.1", halod.port)) as client:
        body = json.dumps({"steps": [fill(1), STATS]})
        post = f"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        answers = client.makefile("rb")
        for _ in range(100):
            client.sendall(post * 100)
            for _ in range(100):
                assert answers.readline().startswith(b"HTTP/1.1 202")
                next(line for line in answers if line.startswith(b"{"))
        answer = halod.request("POST", "/v1/jobs", data=body)
        assert (answer.status_code, answer.headers["Retry-After"]) == (429, "1")
