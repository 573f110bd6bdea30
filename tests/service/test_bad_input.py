import numpy as np
import pytest
from harness import MEAN, STATS, Halod, as_npy
from naive import sample

SOURCE = {"op": "random", "shape": [4, 4]}
GOOD_NPY = as_npy(sample((3, 4)))


@pytest.mark.parametrize(
    "step, field, hint",
    [
        ({"op": "blur"}, "op", "mean"),
        ({"size": 3}, "op", "missing"),
        (SOURCE, "op", "first step"),
        ({**MEAN, "window": 3}, "window", "size"),
        ({**MEAN, "size": 0}, "size", "1 to 8191"),
        ({**MEAN, "size": "3"}, "size", "whole number"),
        ({**MEAN, "size": [3, 8192]}, "size[1]", "8192"),
        ({**MEAN, "size": [3]}, "size", "2 filtered axes"),
        ({**MEAN, "boundary": "none"}, "boundary", "rim"),
        ({**MEAN, "boundary": ["wrap", "edge"]}, "boundary[1]", "nearest"),
        ({**MEAN, "axes": []}, "axes", "1 to 2"),
        ({**MEAN, "axes": [1, -1]}, "axes", "twice"),
        ({**MEAN, "axes": [-3]}, "axes[0]", "-2 to 1"),
        ({**MEAN, "axes": ["y"]}, "axes[0]", "dims"),
        ({**MEAN, "repeat": 1_000_001}, "repeat", "1000000"),
        ({**MEAN, "cval": "zero"}, "cval", "NaN"),
        ({**MEAN, "dtype": "double"}, "dtype", "float64"),
        ({**MEAN, "nan": "omit"}, "nan", "skip"),
        ({**MEAN, "size": 3, "footprint": [[1]]}, "size", "remove one"),
        ({**MEAN, "footprint": [[0, 0]]}, "footprint", "all zero"),
        ({**MEAN, "footprint": [1, 1]}, "footprint[0]", "give axes"),
        ({"op": "median", "size": 257}, "size", "65536"),
        ({"op": "percentile"}, "percentile", "missing"),
        ({"op": "percentile", "percentile": -1}, "percentile", "0 to 100"),
        ({"op": "gaussian"}, "sigma", "missing"),
        ({"op": "gaussian", "sigma": [1, -1]}, "sigma[1]", "negative"),
        ({"op": "gaussian", "sigma": 1024}, "sigma", "8191"),
        ({"op": "gaussian", "sigma": 1, "order": 1, "nan": "skip"}, "nan", "negative weights"),
        ({"op": "correlate", "weights": [[1, 2], [3]]}, "weights[1]", "2 items"),
        ({"op": "convolve", "weights": [[1, "NaN"]]}, "weights[0][1]", "finite"),
        ({"op": "sobel", "axes": [0], "axis": 1}, "axis", "add it to axes"),
        ({"op": "add"}, "value", "array"),
        ({"op": "cast"}, "dtype", "missing"),
        ({"op": "cast", "dtype": "uint8", "nodata": -1}, "nodata", "uint8"),
        ({"op": "cast", "dtype": "int8", "nodata": "NaN"}, "nodata", "int8"),
        ({"op": "transpose", "axes": [0, 0]}, "axes", "once"),
        ({"op": "transpose", "axes": [1]}, "axes", "2 axes"),
        ({"op": "slice", "region": "1,1"}, "region", "no axis"),
        ({"op": "slice", "region": "::0"}, "region", "slice"),
        ({"op": "export", "uri": "out.doc"}, "uri", "npy"),
    ],
)
def test_a_bad_step_names_its_field_and_the_fix(halod, step, field, hint):
    error = halod.refuse(SOURCE, step, output="never")
    assert (error["status"], error["field"]) == ("INVALID_ARGUMENT", f"steps[1].{field}")
    assert hint in error["message"]


@pytest.mark.parametrize(
    "changes, field",
    [
        ({"steps": [{**SOURCE, "shape": [2**30] * 2}]}, "steps[0].shape"),
        ({"steps": [{**SOURCE, "shape": [1] * 6}]}, "steps[0].shape"),
        ({"steps": [{**SOURCE, "shape": [-1]}]}, "steps[0].shape[0]"),
        ({"steps": [{**SOURCE, "low": 2}]}, "steps[0].high"),
        ({"steps": [{**SOURCE, "stddev": 2}]}, "steps[0].stddev"),
        ({"steps": [{"op": "fill", "shape": [1], "dtype": "uint8", "value": 256}]}, "steps[0].value"),
        ({"steps": [SOURCE, STATS, MEAN]}, "steps[1].op"),
        ({"steps": [SOURCE, 3]}, "steps[1]"),
        ({"steps": [SOURCE] + [MEAN] * 256}, "steps"),
        ({"steps": [MEAN]}, "steps[0].op"),
        ({"output": None}, "output"),
        ({"output": "../x"}, "output"),
        ({"outptu": "x"}, "outptu"),
        ({"split_axis": 2}, "split_axis"),
        ({"timeout": "soon"}, "timeout"),
        ({"priority": "high"}, "priority"),
        ({"durable": "no"}, "durable"),
        ({"request_id": ""}, "request_id"),
    ],
)
def test_a_bad_job_names_its_field_and_makes_no_job(halod, changes, field):
    newest = halod.get("/v1/jobs", page_size=1)
    error = halod.refusal("POST", "/v1/jobs", json={"steps": [SOURCE], "output": "never"} | changes)
    assert (error["status"], error["field"]) == ("INVALID_ARGUMENT", field)
    assert halod.get("/v1/jobs", page_size=1) == newest


@pytest.mark.parametrize(
    "body, code, hint",
    [
        (b"", 400, "empty"),
        (b'{"steps": [}', 400, "column 12"),
        (b"{'steps': []}", 400, "quotes"),
        (b'{"a": NaN}', 400, '"NaN"'),
        (b'{"a": 1, "a": 2}', 400, "duplicate"),
        (b"[]", 400, "object"),
        (b"[" * 33 + b"]" * 33, 400, "32 levels"),
        ('{"output": "é"}'.encode("latin-1"), 400, "UTF-8"),
        (b" " * (4 << 20) + b"{}", 413, "4 MiB"),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("chunked", [False, True])
def test_a_bad_body_is_explained(halod, body, code, hint, chunked):
    error = halod.refusal("POST", "/v1/jobs", data=iter([body]) if chunked else body)
    assert (error["code"], error["field"]) == (code, "body") and hint in error["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_body_with_a_byte_order_mark_is_read(halod, encoding):
    body = '\ufeff{"steps": [{"op": "fill", "shape": [3], "value": 2}, {"op": "stats"}]}'.encode(encoding)
    assert halod.request("POST", "/v1/jobs?wait=4m", data=body).json()["result"]["sum"] == 6


@pytest.mark.parametrize(
    "body, hint",
    [
        (b"", "empty"),
        (GOOD_NPY[:9], "cut short"),
        (GOOD_NPY[:50], "cut short"),
        (GOOD_NPY[:-1], "cut short"),
        (GOOD_NPY * 2, "several arrays"),
        (GOOD_NPY.replace(b"shape", b"shope"), "corrupt"),
        (GOOD_NPY[:6] + b"\x04" + GOOD_NPY[7:], "version 4.0"),
        (b"PK\x03\x04" + bytes(40), "unzip"),
        (as_npy(np.zeros(2, complex)), "c16"),
        (as_npy(np.zeros(2, "i4,f4")), "structured"),
        (as_npy(np.array(1.0)), "0 axes"),
        (as_npy(np.zeros([1] * 6)), "6 axes"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_explained_by_upload_and_by_import(halod, body, hint):
    (halod.files / "bad.npy").write_bytes(body)
    errors = [halod.refusal("PUT", "/v1/arrays/never/data", data=data) for data in (body, iter([body]))]
    errors.append(halod.refuse({"op": "import", "uri": "bad.npy"}, output="never"))
    assert [error["field"] for error in errors] == ["body", "body", "steps[0].uri"]
    assert all(error["status"] == "INVALID_ARGUMENT" and hint in error["message"] for error in errors), errors


def test_no_change_to_one_byte_of_a_header_upsets_the_server(halod):
    rng = np.random.default_rng(0)
    for at in range(128):
        damaged = GOOD_NPY[:at] + bytes([rng.choice(list(b"\0\xff9(),'-"))]) + GOOD_NPY[at + 1 :]
        answer = halod.request("PUT", "/v1/arrays/damaged/data?overwrite=1", data=damaged)
        assert answer.status_code == 400 or answer.json()["bytes"] == 96


@pytest.mark.parametrize(
    "method, path, code, field",
    [
        ("GET", "/v2/jobs", 404, ""),
        ("PATCH", "/v1/jobs", 405, "method"),
        ("GET", "/v1/jobs/job-1", 404, ""),
        ("POST", "/v1/jobs/job-999999:cancel", 404, ""),
        ("GET", "/v1/jobs?state=done", 400, "state"),
        ("GET", "/v1/jobs?page_token=x", 400, "page_token"),
        ("GET", "/v1/jobs?page_size=-1", 400, "page_size"),
        ("GET", "/v1/jobs?%ff=1", 400, "?"),
        ("GET", "/v1/jobs/job-000001?wait=2h", 400, "wait"),
        ("GET", "/v1/jobs/job-000001?wait", 400, "wait"),
        ("DELETE", "/v1/arrays/{x}%00z", 404, ""),
        ("GET", "/v1/arrays/{x}/data?region=1:2&region=1:3", 400, "region"),
        ("GET", "/v1/arrays/{x}/data?region=::0", 400, "region"),
        ("GET", "/v1/arrays/{x}/data?region=9", 400, "region"),
        ("GET", "/v1/arrays/{x}/data?region=:,:,:,:", 400, "region"),
        ("GET", "/v1/arrays/{x}/data?format=xls", 400, "format"),
        ("GET", "/v1/arrays/{x}/data?format=csv", 400, "format"),
        ("GET", "/v1/arrays/{x}/shards/3/data", 404, ""),
        ("GET", "/v1/arrays/{x}/shards/one/data", 400, "k"),
        ("GET", "/v1/arrays/{x}/shards/0/data?halo=-1", 400, "halo"),
        ("GET", "/v1/arrays/{x}/shards/0/data?cval=0.5", 400, "cval"),
        ("PUT", "/v1/arrays/-x/data", 400, "id"),
        ("PUT", "/v1/arrays/" + "x" * 300 + "/data", 400, "id"),
        ("PUT", "/v1/arrays/never/data?split_axis=2", 400, "split_axis"),
        ("PUT", "/v1/arrays/never/data?nodata=none", 400, "nodata"),
        ("PUT", "/v1/arrays/never/data?dims=y", 400, "dims"),
        ("PUT", "/v1/arrays/never/data?overwrite=maybe", 400, "overwrite"),
    ],
)
def test_a_bad_address_is_explained(halod, method, path, code, field):
    path = path.format(x=halod.upload(sample((3, 3, 3), "u1")))
    error = halod.refusal(method, path, data=GOOD_NPY if method == "PUT" else None)
    assert (error["code"], error["field"]) == (code, field)


def test_text_downloads_are_limited(halod):
    for shape in [(1001, 1000), (10**12, 0)]:
        name = halod.upload(np.zeros(shape, "u1"))
        assert "1000000" in halod.refusal("GET", f"/v1/arrays/{name}/data?format=json")["message"]


@pytest.mark.large
def test_what_does_not_fit_is_refused_with_sizes_and_streams_instead(tmp_path):
    with Halod(tmp_path, 2, "--memory-limit=200MB", "--device-memory-limit=100MB") as halod:
        error = halod.refuse({"op": "fill", "shape": [3_000_000, 10_000_000], "value": 1}, output="x")
        assert error["code"] == 429 and "240 TB" in error["message"] and "of spill space" in error["message"]
        large = {"op": "fill", "shape": [4000, 10_000], "value": 1}
        assert halod.run(large, STATS)["result"]["count"] == 40_000_000
