"""The limits that bound the server's memory, and clients that misbehave."""

import contextlib
import json
import resource
import socket
import struct
from pathlib import Path

import harness
import pytest
from harness import MEAN, STATS, Halod, eventually
from wire import begin, hear, metrics, status_figure

SMALL = {"op": "fill", "shape": [2, 2], "value": 1}
LARGEST_BODY = 4 << 20


@pytest.fixture
def clients():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        yield stack


def waiting(halod):
    return metrics(halod)[("halod_waiting_clients",)]


def ones(rows, columns):
    return [[1] * columns] * rows


@pytest.mark.parametrize(
    "most, over, field",
    [
        ([MEAN] * 254, [MEAN] * 255, "steps"),
        ([{**MEAN, "repeat": 1_000_000}], [{**MEAN, "repeat": 1_000_001}], "steps[1].repeat"),
        ([{**MEAN, "size": [1, 8191]}], [{**MEAN, "size": [1, 8192]}], "steps[1].size[1]"),
        ([{"op": "median", "size": 256}], [{"op": "median", "size": [256, 257]}], "steps[1].size"),
        ([{**MEAN, "footprint": ones(256, 256)}], [{**MEAN, "footprint": ones(257, 256)}], "steps[1].footprint"),
        (
            [{"op": "correlate", "weights": ones(256, 256)}],
            [{"op": "correlate", "weights": ones(256, 257)}],
            "steps[1].weights",
        ),
    ],
    ids=range(6),
)
def test_a_limit_can_be_reached_but_not_passed(halod, most, over, field):
    busy = halod.occupy()
    assert halod.cancel(halod.submit(SMALL, *most, STATS))["state"] == "cancelled"
    error = halod.refuse(SMALL, *over, STATS)
    halod.cancel(busy)
    assert (error["status"], error["field"]) == ("INVALID_ARGUMENT", field)


def test_a_body_of_the_largest_size_is_run_and_waited_for(halod):
    body = json.dumps({"steps": [SMALL, {**MEAN, "repeat": 2000}, STATS]}).ljust(LARGEST_BODY)
    assert halod.expect("POST", "/v1/jobs?wait=1h", data=body).json()["result"]["sum"] == 4
    assert halod.refusal("POST", "/v1/jobs", data=body + " ")["code"] == 413


@pytest.mark.parametrize("size", [LARGEST_BODY + 1, 10**15])
@pytest.mark.parametrize("more", [(), ("Expect: 100-continue",)])
def test_a_body_that_is_too_large_is_refused_from_its_headers(halod, size, more):
    with begin(halod, "POST /v1/jobs", f"Content-Length: {size}", *more) as client:
        assert hear(client)[1]["error"]["code"] == 413


@pytest.mark.release_only
def test_an_endless_body_is_answered_and_cut_off_in_bounded_memory(tmp_path):
    with Halod(tmp_path, 0) as halod, begin(halod, "POST /v1/jobs", "Transfer-Encoding: chunked") as client:
        before = status_figure(halod, "VmHWM")
        chunk = b"100000\r\n" + b" " * 0x100000 + b"\r\n"
        client.sendall(chunk * 5)
        assert hear(client)[0].status == 413
        with pytest.raises(ConnectionError):
            eventually(lambda: client.sendall(chunk))
        assert status_figure(halod, "VmHWM") - before < 32_000


def filled(pattern, item):
    """A body of nearly the largest size, in which `item` is repeated in place of the star."""
    return pattern.replace("*", ",".join([item] * ((LARGEST_BODY - len(pattern)) // (len(item) + 1))))


@pytest.mark.release_only
def test_more_values_than_a_job_can_have_are_refused_before_they_are_parsed(tmp_path):
    window = '{"steps": [{"op": "stats"}, {"op": "correlate", "weights": [*]}]}'
    cases = [
        *(('{"steps": [*]}', item, "steps") for item in ("{}", "[]", "1", '{"a":[1,1,1,1,1,1,1,1]}')),
        *((window, item, "steps[1].weights") for item in ("1", "{}", "[]", '""', "[[[[[]]]]]", "[[[[[1]]]]]")),
        ('{"output": "\\"[{", "cells": [*]}', "[1,2]", "cells"),
        ("[*]", "null", "body"),
    ]
    with Halod(tmp_path, 0) as halod:
        before = status_figure(halod, "VmHWM")
        for pattern, item, field in cases:
            error = halod.refusal("POST", "/v1/jobs", data=filled(pattern, item))
            assert (error["status"], error["field"]) == ("INVALID_ARGUMENT", field) and "65536" in error["message"]
        assert status_figure(halod, "VmHWM") - before < 32_000


@pytest.mark.release_only
def test_the_jobs_with_the_most_values_pass(tmp_path):
    source = {"op": "fill", "shape": [1] * 5, "value": 1}
    gaussian = {"op": "gaussian", "axes": [*"01234"], "boundary": ["wrap"] * 5, "sigma": [1] * 5, "order": [0] * 5}
    gaussian |= {"truncate": [1] * 5, "cval": "NaN", "nan": "skip", "dtype": "float64", "repeat": 1}
    deepest = {"op": "correlate", "weights": [[[[[1]]]] * 256] * 256}
    flattest = {"op": "correlate", "axes": [0, 1], "weights": ones(256, 256)}
    with Halod(tmp_path, 0) as halod:
        for steps in ([*[gaussian] * 253, deepest], [flattest] * 31):
            body = json.dumps({"steps": [source, *steps, STATS]}, separators=(",", ":"))
            assert halod.request("POST", "/v1/jobs", data=body).status_code == 202


@pytest.mark.release_only
def test_a_page_of_large_jobs_ends_early_and_leads_to_the_rest(tmp_path):
    windows = [{"op": "correlate", "weights": ones(256, 256)}] * 4
    with Halod(tmp_path, 0) as halod:
        ids = [halod.submit(SMALL, *windows, STATS) for _ in range(5)]
        first = halod.get("/v1/jobs")
        rest = halod.get("/v1/jobs", page_token=first["next_page_token"])
        assert [job["id"] for job in first["jobs"] + rest["jobs"]] == ids[::-1]
        assert rest["jobs"] and not rest["next_page_token"]


@pytest.mark.release_only
def test_bodies_that_swell_when_parsed_take_turns_and_give_their_memory_back(tmp_path):
    body = json.dumps({"steps": [{"weights": [[[[[1]]]]] * 65536}] * 3, "input": 0})
    with Halod(tmp_path, 0) as halod, contextlib.ExitStack() as stack:
        before = status_figure(halod, "VmRSS")
        headers = "POST /v1/jobs", f"Content-Length: {len(body)}"
        senders = [stack.enter_context(begin(halod, *headers, body=body.encode())) for _ in range(4)]
        assert {hear(sender)[1]["error"]["field"] for sender in senders} == {"input"}
        assert status_figure(halod, "VmHWM") - before < 400_000 and status_figure(halod, "VmRSS") - before < 100_000


@pytest.mark.release_only
def test_the_queue_is_full_once_its_windows_take_a_gibibyte(tmp_path):
    body = {"steps": [SMALL, *[{"op": "median", "size": 256}] * 100, STATS]}
    with Halod(tmp_path, 0) as halod:
        answers = [halod.request("POST", "/v1/jobs", json=body) for _ in range(7)]
        assert [answer.status_code for answer in answers] == [202] * 6 + [429] and answers[-1].headers["Retry-After"]
        halod.submit(SMALL, STATS)
        halod.cancel(answers[0].json()["id"])
        halod.submit(*body["steps"])


def test_stalled_bodies_share_one_budget_and_small_jobs_pass_them(tmp_path, clients):
    with Halod(tmp_path, 1) as halod:
        padded = json.dumps({"steps": [SMALL, STATS]}).ljust(LARGEST_BODY)

        def refusals_after_one_more():
            header = f"Content-Length: {LARGEST_BODY}"
            clients.enter_context(begin(halod, "POST /v1/jobs", header, body=padded[:-1].encode()))
            probe = halod.request("POST", "/v1/jobs", data=padded)
            return [] if probe.ok else [probe]

        (answer,) = eventually(refusals_after_one_more)
        assert status_figure(halod, "Threads") > 31
        assert answer.json()["error"]["status"] == "UNAVAILABLE" and answer.headers["Retry-After"]
        halod.run(SMALL, STATS)
        clients.close()
        eventually(lambda: halod.request("POST", "/v1/jobs", data=padded).ok)


@pytest.mark.release_only
def test_unread_answers_share_one_budget_and_small_ones_pass_them(tmp_path, clients):
    with Halod(tmp_path, 1) as halod:
        halod.run({"op": "fill", "shape": [10**6, 1, 1, 1, 1], "dtype": "int64", "value": 1 - 2**63}, output="x")
        ended = halod.run(SMALL, {**MEAN, "footprint": ones(256, 256)}, {**MEAN, "footprint": ones(256, 256)}, STATS)
        large = ["/v1/arrays/x/data?format=json", f"/v1/jobs/{ended['id']}", f"/v1/jobs/{ended['id']}/events"]
        for _ in range(9):  # Of 30 MB each.
            assert clients.enter_context(begin(halod, f"GET {large[0]}")).recv(12) == b"HTTP/1.1 200"
        assert [halod.refusal("GET", path)["status"] for path in large] == ["UNAVAILABLE"] * 3
        assert halod.refusal("POST", "/v1/jobs", json=ended["request"])["status"] == "UNAVAILABLE"
        assert halod.run(STATS, input="x")["result"]["count"] == halod.download("x").size
        clients.close()
        eventually(lambda: all(halod.request("GET", path).ok for path in large))


@pytest.mark.release_only
def test_1200_clients_wait_at_once_and_all_hear_the_end(halod, clients):
    busy = halod.occupy()
    waiters = [clients.enter_context(begin(halod, f"GET /v1/jobs/{busy}?wait=1h")) for _ in range(1200)]
    eventually(lambda: waiting(halod) == len(waiters))
    halod.run(SMALL, STATS, priority=2)
    halod.cancel(busy)
    assert {hear(client)[1]["state"] for client in waiters} == {"cancelled"}
    eventually(lambda: waiting(halod) == 0)


def test_waiters_leave_connections_for_probes_and_descriptors_for_the_catalog(tmp_path, clients, monkeypatch):
    limited = tmp_path / "limited"
    limited.write_text(f'#!/bin/sh\nexec prlimit --nofile=128 "{harness.PROGRAM}" "$@"\n')
    limited.chmod(0o755)
    monkeypatch.setattr(harness, "PROGRAM", limited)
    with Halod(tmp_path, 0) as halod:
        job_id = halod.submit(SMALL, STATS)
        for _ in range(84):
            clients.enter_context(begin(halod, f"GET /v1/jobs/{job_id}?wait=1h"))
        eventually(lambda: waiting(halod) == 84)
        for path in (f"/v1/jobs/{job_id}?wait=1s", f"/v1/jobs/{job_id}/events"):
            answer = halod.request("GET", path)
            assert (answer.status_code, answer.headers["Connection"].lower()) == (503, "close")
        assert halod.cancel(job_id)["state"] == "cancelled"


def test_stalled_and_vanished_clients_cost_a_connection_and_nothing_else(tmp_path, clients):
    with Halod(tmp_path, 2) as halod:

        def held():
            return status_figure(halod, "Threads"), len(list(Path(f"/proc/{halod.process.pid}/fd").iterdir()))

        busy = halod.occupy()
        before = held()
        halod.run({"op": "random", "shape": [2000, 2000]}, output="x", durable=False, priority=2)
        stalled = [
            socket.create_connection(("127.0.0.1", halod.port)),
            begin(halod, "POST /v1/jobs", "Content-Length: 99", body=b"{"),
            begin(halod, "PUT /v1/arrays/y/data", "Content-Length: 9999", body=b"\x93NUMPY"),
            begin(halod, "GET /v1/arrays/x/data"),
            begin(halod, f"GET /v1/jobs/{busy}?wait=1h"),
            begin(halod, f"GET /v1/jobs/{busy}/events"),
        ]
        stalled[0].sendall(b"GET /heal")
        assert stalled[3].recv(12) == b"HTTP/1.1 200"
        eventually(lambda: waiting(halod) == 2)
        assert halod.run(STATS, input="x", priority=2)["result"]["count"] == 4_000_000
        halod.delete("x")
        for client in stalled:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.close()
        eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))
        assert waiting(halod) == 0 and halod.job(busy)["state"] == "running"
        halod.run(SMALL, output="y", priority=2)


@pytest.mark.parametrize(
    "line, header", [("GET /" + "a" * 300_000, "A: b"), ("GET /healthz", "A: " + "b" * 300_000)], ids=["path", "header"]
)
def test_oversized_headers_end_only_their_connection(halod, line, header):
    with contextlib.suppress(ConnectionError), begin(halod, line, header) as client:
        assert client.recv(12) in (b"HTTP/1.1 414", b"HTTP/1.1 431", b"")
    halod.expect("GET", "/healthz")
