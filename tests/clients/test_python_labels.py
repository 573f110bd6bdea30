"""Labels and ttl in the Python client, and what a killed client leaves."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from halod import Client, InvalidArgument
from harness import ROOT, eventually, fresh_name

HOLDER = """
import sys, halod
client = halod.Client(sys.argv[1], temporary_ttl=1)
held = client.upload([1.0]), client.full(4, 1).persist()
print(*(array.name for array in held), flush=True)
input()
"""


def test_labels_go_up_and_filter_the_lists(client):
    stem = f"{fresh_name()}."
    labels = {"run": stem, "note": "a=b & c"}
    x = client.upload(np.ones(4), stem + "x", labels=labels, ttl="1h")
    y = x.mean(size=3).persist(stem + "y", labels={"run": stem}, ttl=60)
    assert (x.labels, x.describe()["ttl"], y.describe()["ttl"]) == (labels, 3600, 60)
    assert [array.name for array in client.arrays(prefix=stem)] == [x.name, y.name]
    assert [(array.name, array.shape) for array in client.arrays(labels=labels)] == [(x.name, (4,))]
    assert [job.labels for job in client.jobs(prefix=stem, labels={"run": stem})] == [{"run": stem}]
    assert client.renew(labels={"run": stem}) == 2


@pytest.mark.parametrize("labels", [{"a": "1,b=2"}, {"a=1": "2"}, {"a": 1}])
def test_labels_that_a_query_would_garble_are_refused(client, labels):
    with pytest.raises(InvalidArgument, match="no comma"):
        client.upload(np.ones(4), labels=labels)


def test_only_arrays_without_a_name_get_a_ttl(halod, client):
    assert client.upload([1]).describe()["ttl"] == client.full(4, 1).persist().describe()["ttl"] == 24 * 3600
    assert client.full(4, 1).persist(fresh_name()).describe()["ttl"] is None
    with Client(halod.url, temporary_ttl=None) as patient:
        assert patient.upload([1]).describe()["ttl"] is None
    with pytest.raises(ValueError, match="temporary_ttl is 0"):
        Client(halod.url, temporary_ttl=0)


def test_the_renewing_thread_ends_with_its_client(halod):
    before = set(threading.enumerate())
    closed, dropped = Client(halod.url), Client(halod.url)
    closed.upload([1]), dropped.upload([1])
    threads = set(threading.enumerate()) - before
    closed.close()
    del dropped
    assert len(threads) == 2
    eventually(lambda: not any(thread.is_alive() for thread in threads))


@pytest.mark.release_only
def test_temporaries_are_renewed_until_their_client_is_killed(halod, client):
    words, pipes = [sys.executable, "-c", HOLDER, halod.url], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(words, cwd=ROOT / "clients/python", text=True, **pipes) as holder:
        first = {name: client[name].describe()["expire_time"] for name in holder.stdout.readline().split()}
        assert len(first) == 2
        eventually(lambda: all(client[name].describe()["expire_time"] > time for name, time in first.items()))
        holder.kill()
    eventually(lambda: not any(name in client for name in first))
