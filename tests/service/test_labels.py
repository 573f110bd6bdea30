"""Labels, the filters of lists, and arrays that expire."""

import json

import numpy as np
import pytest
from harness import MEAN, STATS, Halod, as_npy, eventually, fresh_name

FILL = {"op": "fill", "shape": [4, 4], "value": 1}
CELLS = np.ones((4, 4))


def listed(halod, collection, **query):
    ids, token = [], None
    while token != "":
        page = halod.get(f"/v1/{collection}", page_size=2, page_token=token, **query)
        ids, token = ids + [item["id"] for item in page[collection]], page["next_page_token"]
    return ids


def test_arrays_are_listed_by_prefix_and_labels(halod):
    stem = f"{fresh_name()}.x"
    labels = {"": "team=ocean", "1": "team=land,run=7", "2": "team=ocean,run=7", "3": None, "4": "run=7,team=océan=1"}
    for ending, label in labels.items():
        halod.upload(CELLS, stem + ending, label=label)
    halod.run(MEAN, input=stem, output=stem + "5", labels={"run": "7"})
    neighbours = [halod.upload(CELLS, stem[:-1] + letter, label="run=7") for letter in "wy"]

    def endings(**query):
        return [name.removeprefix(stem) for name in listed(halod, "arrays", prefix=stem, **query)]

    assert endings() == ["", "1", "2", "3", "4", "5"]
    assert endings(label="run=7") == ["1", "2", "4", "5"]
    assert (endings(label="run=7,team=ocean"), endings(label="team=océan=1"), endings(label="run=")) == (
        ["2"],
        ["4"],
        [],
    )
    assert [halod.get(f"/v1/arrays/{stem}{n}")["labels"] for n in (1, 3)] == [{"team": "land", "run": "7"}, {}]
    halod.delete(*neighbours, *listed(halod, "arrays", prefix=stem))


def test_ended_and_unfinished_jobs_are_listed_by_prefix_and_labels(halod):
    stem = f"{fresh_name()}."
    mine = {"halod.test/run": stem}
    ended = halod.run(FILL, output=stem + "a", labels=mine | {"note": 'it\'s "so"'})
    for _ in range(140):  # More than the catalog searches at once.
        halod.submit(FILL, STATS)
    unnamed, other = halod.run(FILL, STATS, labels=mine)["id"], halod.run(FILL, output=stem + "b")["id"]
    busy = halod.occupy(labels=mine)
    queued = halod.submit(FILL, output=stem + "c", labels=mine)
    label = f"halod.test/run={stem}"
    assert listed(halod, "jobs", label=label) == [queued, busy, unnamed, ended["id"]]
    assert listed(halod, "jobs", prefix=stem) == [queued, other, ended["id"]]
    assert listed(halod, "jobs", prefix=stem, label=label, state="succeeded") == [ended["id"]]
    assert halod.get("/v1/jobs", label=label + ',note=it\'s "so"')["jobs"] == [ended]
    assert (halod.job(queued)["labels"], halod.job(other)["labels"]) == (mine, {})
    halod.cancel(queued)
    halod.cancel(busy)
    halod.delete(stem + "a", stem + "b")


def test_an_upload_takes_labels_beside_its_coordinates(halod):
    prefix = json.dumps({"variable": "depth"}).encode()
    name = halod.upload(prefix + as_npy(CELLS), labels=len(prefix), label="team=ocean", dims="y,x")
    assert halod.get(f"/v1/arrays/{name}/labels")["variable"] == "depth"
    assert halod.get(f"/v1/arrays/{name}")["labels"] == {"team": "ocean"}


def test_a_repeated_upload_must_have_the_same_labels_and_ttl(halod):
    name = fresh_name()
    query = {"request_id": name, "label": "a=1", "ttl": "1h"}
    for _ in range(2):
        halod.upload(CELLS, name, **query)
    for change in ({"label": "a=2"}, {"ttl": "2h"}):
        error = halod.refusal("PUT", f"/v1/arrays/{name}/data", params=query | change, data=as_npy(CELLS))
        assert error["field"] == "request_id"


@pytest.mark.parametrize(
    "fields, field, told",
    [
        ({"labels": ["a"]}, "labels", "object of strings"),
        ({"labels": {"run": 7}}, "labels", '"run" is not a string'),
        ({"labels": {"a b": "c"}}, "labels", '"a b"'),
        ({"labels": {"a": "b,c"}}, "labels", "no comma"),
        ({"labels": {"a": "b" * 256}}, "labels", "255"),
        ({"labels": {str(n): "" for n in range(33)}}, "labels", "at most 32"),
        ({"ttl": "1h"}, "ttl", "name an output"),
        ({"ttl": -1, "output": "never"}, "ttl", "-1"),
        ({"ttl": 1e9, "output": "never"}, "ttl", "at most"),
    ],
)
def test_bad_labels_or_ttl_of_a_job_are_refused(halod, fields, field, told):
    error = halod.refuse(FILL, STATS, **fields)
    assert error["field"] == field and told in error["message"]


@pytest.mark.parametrize(
    "field, value, told",
    [
        ("label", "team", "KEY=VALUE"),
        ("label", "a=1,a=2", "twice"),
        ("label", b"a=\xff", "UTF-8"),
        ("labels", "team=ocean", "label="),
        ("ttl", "0", "above zero"),
        ("ttl", "soon", '"soon"'),
    ],
)
def test_bad_labels_or_ttl_in_a_query_are_refused(halod, field, value, told):
    errors = [halod.refusal("PUT", "/v1/arrays/never/data", params={field: value}, data=as_npy(CELLS))]
    if field == "label":
        errors += [halod.refusal("GET", f"/v1/{kind}", params={field: value}) for kind in ("jobs", "arrays")]
    assert all(error["field"] == field and told in error["message"] for error in errors)


def test_an_array_expires_once_no_job_needs_it(halod):
    def exists(name):
        return halod.request("GET", f"/v1/arrays/{name}").ok

    busy, needed, kept = halod.occupy(), fresh_name(), halod.upload(CELLS, ttl="1h")
    halod.submit(FILL, output=needed, ttl="1ms", priority=2)
    job_id = halod.submit(STATS, input=needed)
    eventually(lambda: exists(needed))
    unused = halod.upload(CELLS, ttl="1ms")
    eventually(lambda: not exists(unused))
    assert exists(needed) and exists(kept)
    halod.cancel(busy)
    assert halod.ended(job_id)["result"]["sum"] == 16
    eventually(lambda: not exists(needed))


def test_use_and_renewal_start_the_ttl_anew(halod):
    name, forever = halod.upload(CELLS, f"{fresh_name()}.", ttl="1h"), halod.upload(CELLS)

    def expiry():
        return halod.get(f"/v1/arrays/{name}")["expire_time"]

    def renew(prefix=name):
        return halod.expect("POST", "/v1/arrays:renew", params={"prefix": prefix}).json()["renewed"]

    for use in (renew, lambda: halod.download(name), lambda: halod.run(STATS, input=name)):
        before = expiry()
        eventually(lambda use=use, before=before: [use()] and expiry() > before)
    assert (renew(), renew(name + "absent")) == (1, 0)
    assert [halod.get(f"/v1/arrays/{forever}")[field] for field in ("ttl", "expire_time")] == [None, None]


def test_labels_and_ttl_survive_a_restart(tmp_path):
    fields = {"labels": {"team": "ocean"}, "ttl": "2h"}
    with Halod(tmp_path, 1) as halod:
        halod.upload(CELLS, "uploaded", label="team=ocean", ttl="2h")
        ended = halod.run(MEAN, input="uploaded", output="made", **fields)["id"]
        busy, queued = halod.occupy(), halod.submit(FILL, output="queued", **fields)
        halod.upload(CELLS, "brief", ttl="300ms")
        halod.kill()
    with Halod(tmp_path, 1) as halod:
        halod.cancel(busy)
        halod.ended(queued)
        eventually(lambda: listed(halod, "arrays") == ["made", "queued", "uploaded"])
        assert [array["ttl"] for array in halod.get("/v1/arrays", label="team=ocean")["arrays"]] == [7200] * 3
        assert listed(halod, "jobs", label="team=ocean") == [queued, ended]
