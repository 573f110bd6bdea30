"""s3:// and gs://, against rclone's S3 server on loopback, which checks signatures."""

import base64
import http.client
import http.server
import json
import os
import re
import shutil
import subprocess
import threading
import time
from urllib.parse import parse_qsl

import numpy as np
import pytest
import tifffile
import xarray
import zarr
from astropy.io import fits
from harness import ENDLESS, MEAN, STATS, Halod, command, drafts, eventually, fresh_name
from naive import assert_same, sample
from rasters import without_history
from test_zarr import failure, load, save, sea

pytestmark = [
    pytest.mark.skipif(not shutil.which("rclone"), reason="rclone is not installed"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "made/up+for the test"}
NO_KEYS = dict.fromkeys(
    [*KEYS, "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_ENDPOINT_URL_S3"]
    + ["AWS_ENDPOINT_URL_STS", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"]
    + ["CLOUDSDK_AUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "GOOGLE_OAUTH_ACCESS_TOKEN"]
    + ["GOOGLE_APPLICATION_CREDENTIALS", "GS_ACCESS_KEY_ID", "GS_SECRET_ACCESS_KEY"],
    "",
)


class Gateway(http.server.BaseHTTPRequestHandler):
    """Passes requests on as they are, notes them, and lets `server.meddle` answer in their place."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        size = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(size)
        if len(self.body) < size:
            return
        if not self.server.seen:
            time.sleep(0.06)  # Until rclone has forgotten its listing, and so sees the files that the test wrote.
        self.server.seen.append((self.command, self.path, self.headers))
        if self.server.meddle(self):
            return
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        upstream.request(self.command, self.path, self.body or None, dict(self.headers))
        answer = upstream.getresponse()
        kept = {name: answer.headers[name] for name in ("ETag", "Content-Range") if name in answer.headers}
        self.answer(answer.status, answer.read(), **kept)
        upstream.close()

    def answer(self, code, body=b"", **headers):
        self.send_response(code)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def hang(self, begun):
        """Says nothing until the client leaves."""
        begun.set()
        self.close_connection = True
        return self.rfile.read(1) == b""

    def log_message(self, *_):
        pass

    do_GET = do_PUT = do_POST = do_DELETE = relay


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    home = tmp_path_factory.mktemp("store")
    (home / "buckets/data/open").mkdir(parents=True)
    (home / "buckets/data/open/keep").touch()  # rclone removes a directory with its last object.
    log = home / "log"
    words = ["rclone", "serve", "s3", home / "buckets", "--addr=127.0.0.1:0", "--dir-cache-time=50ms", "--config="]
    with log.open("w") as output:
        rclone = subprocess.Popen([*words, "--auth-key", ",".join(KEYS.values())], stderr=output)
    gateway = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Gateway, bind_and_activate=False)
    try:
        gateway.request_queue_size = 128
        gateway.server_bind()
        gateway.server_activate()
        gateway.upstream_port = int(eventually(lambda: re.search(r"127\.0\.0\.1:(\d+)", log.read_text()))[1])
        gateway.seen, gateway.meddle, gateway.files = [], lambda _: False, home / "buckets/data/open"
        gateway.url = f"http://127.0.0.1:{gateway.server_port}"
        own = {"AWS_ENDPOINT_URL": gateway.url, "STORAGE_EMULATOR_HOST": gateway.url}
        gateway.env = NO_KEYS | own | {"no_proxy": "*", "HOME": str(home)}
        threading.Thread(target=gateway.serve_forever, args=[0.02], daemon=True).start()
        yield gateway
        gateway.shutdown()
    finally:
        gateway.server_close()
        rclone.terminate()
        rclone.wait()


@pytest.fixture(autouse=True)
def unmeddled(store, cloud):
    """The last test's failed export may still be sending requests to take back what it had uploaded."""
    store.meddle = lambda _: False
    eventually(lambda: not drafts(cloud.home))
    store.seen.clear()


@pytest.fixture(scope="module")
def cloud(store, tmp_path_factory):
    google = {name.replace("AWS", "GS"): value for name, value in KEYS.items()}
    allowed = ["--allow-bucket=s3://data/open/", "--allow-bucket=gs://data/open,s3://absent"]
    with Halod(tmp_path_factory.mktemp("cloud"), 2, *allowed, env=store.env | KEYS | google) as server:
        yield server


@pytest.mark.parametrize("scheme, order", [("s3", "C"), ("gs", "F")])
def test_a_large_npy_is_read_in_ranges_and_written_in_parts(cloud, store, scheme, order):
    cells, name = np.asarray(sample((1500, 1450)), order=order), f"{scheme} a+b&\u00e9%41"
    np.save(store.files / f"{name}.npy", cells)
    cloud.run(load(f"{scheme}://data/open/{name}.npy"), save(f"{scheme}://data/open/{name} copy?.npy"))
    assert_same(np.load(store.files / f"{name} copy?.npy"), cells)
    reads = [headers["Range"] for method, _, headers in store.seen if method == "GET"]
    looks = reads.count("bytes=0-0")  # Whether an object is there, and which version.
    assert all(reads) and len(reads) - looks < 16 and looks < 8
    assert sum("partNumber" in path for _, path, _ in store.seen) == 2
    assert_same(cloud.make(load(f"{scheme}://data/open/{name} copy?.npy")), cells)


@pytest.mark.parametrize(
    "suffix, write, read",
    [
        ("tif", lambda path, cells: tifffile.imwrite(path, cells, tile=(64, 128), compression="zlib"), tifffile.imread),
        ("fits", fits.writeto, fits.getdata),
        (
            "csv",
            lambda path, cells: np.savetxt(path, cells, delimiter=","),
            lambda path: np.loadtxt(path, delimiter=","),
        ),
    ],
)
def test_single_files_there_and_back(cloud, store, suffix, write, read):
    cells = sample((130, 300))
    write(store.files / f"in.{suffix}", cells)
    cloud.run(load(f"s3://data/open/in.{suffix}"), MEAN, save(f"s3://data/open/out.{suffix}"))
    np.testing.assert_array_equal(read(store.files / f"out.{suffix}"), cloud.filter(cells, MEAN))
    assert cloud.refuse(ENDLESS[0], save(f"s3://data/open/out.{suffix}"))["status"] == "ALREADY_EXISTS"
    eventually(lambda: not drafts(cloud.home))


@pytest.mark.parametrize("options", [{"zarr_format": 2}, {"shards": (8, 20)}])
def test_zarr_with_absent_chunks(cloud, store, options):
    cells, name = sample((14, 25)), fresh_name()
    cells[:8, :20] = cells[8:12, :10] = 0
    zarr.create_array(store.files / name, data=cells, chunks=(4, 10), **options)
    assert_same(cloud.make(load(f"s3://data/open/{name}")), cells)


def is_metadata(path):
    return path.endswith(("zarr.json", ".zarray", ".zgroup", ".zmetadata"))


def requested(store, wanted):
    return [path for method, path, _ in store.seen if method == wanted]


def objects(directory):
    return sorted(path for path in directory.rglob("*") if path.is_file())


def test_a_group_is_replaced_with_no_metadata_beside_chunks_that_are_incomplete(cloud, store):
    data, uri = sea(), "s3://data/open/sea.zarr"
    data.to_zarr(store.files / "sea.zarr", zarr_format=2)
    assert cloud.refuse(load(uri), save(uri))["status"] == "ALREADY_EXISTS"
    cloud.run(load(uri), save(uri, overwrite=True, chunks=[2, 8, 5]))
    xarray.testing.assert_identical(without_history(xarray.open_zarr(store.files / "sea.zarr", chunks=None)), data)
    assert not list((store.files / "sea.zarr").rglob(".z*"))
    deleted, put = ([path for path in requested(store, method) if ".halod" not in path] for method in ("DELETE", "PUT"))
    assert deleted == sorted(deleted, key=is_metadata, reverse=True) and put == sorted(put, key=is_metadata)
    assert put[-1] == "/data/open/sea.zarr/zarr.json"


def test_a_variable_without_its_group_is_a_store_too(cloud, store):
    name, cells = fresh_name(), sample((4, 4))
    zarr.create_array(store.files / name / "v", data=cells + 1, zarr_format=2)
    (store.files / name / "notes").write_text("kept")
    export, source = save(f"s3://data/open/{name}", format="zarr", variable="v"), cloud.upload(cells)
    assert cloud.refuse(export, input=source)["status"] == "ALREADY_EXISTS"
    cloud.run(export | {"overwrite": True}, input=source)
    assert_same(zarr.open_array(store.files / name / "v")[...], cells)
    assert not (store.files / name / "v/.zarray").exists() and (store.files / name / "notes").exists()


@pytest.mark.parametrize("suffix, shape, held", [("npy", [1500, 1450], "partNumber=2"), ("zarr", [8, 8], "/c/1/1")])
def test_a_cancel_takes_back_an_upload_that_hangs(cloud, store, suffix, shape, held):
    name, hanging = f"{fresh_name()}.{suffix}", threading.Event()
    store.meddle = lambda request: request.command == "PUT" and held in request.path and request.hang(hanging)
    export = save(f"s3://data/open/{name}", **({"chunks": 4} if suffix == "zarr" else {}))
    job_id = cloud.submit({"op": "random", "shape": shape}, export)
    eventually(hanging.is_set)
    cloud.cancel(job_id)
    assert cloud.ended(job_id)["state"] == "cancelled"
    eventually(lambda: not drafts(cloud.home))
    assert sum(held in path for path in requested(store, "PUT")) == 1
    assert not (store.files / name).is_file() and not objects(store.files / name)
    assert any("uploadId" in path for path in requested(store, "DELETE")) == (suffix == "npy")


def test_a_cancel_ends_an_import_that_hangs_and_costs_no_worker(cloud, store):
    name, hanging, workers = f"{fresh_name()}.zarr", threading.Event(), [worker["pid"] for worker in cloud.workers()]
    zarr.create_array(store.files / name, data=sample((1, 1)))
    store.meddle = lambda request: f"{name}/c/" in request.path and request.hang(hanging)
    job_id = cloud.submit(load(f"s3://data/open/{name}"), {"op": "stats"})
    eventually(hanging.is_set)
    cloud.cancel(job_id)
    assert cloud.ended(job_id)["state"] == "cancelled"
    assert sum(f"{name}/c/" in path for path in requested(store, "GET")) == 1
    assert [worker["pid"] for worker in cloud.workers()] == workers


def test_a_store_whose_metadata_is_refused_is_taken_back(cloud, store):
    name = fresh_name()
    root = f"{name}/zarr.json"
    store.meddle = lambda request: request.command == "PUT" and request.path.endswith(root) and request.answer(403)
    export = save(f"s3://data/open/{name}", format="zarr", variable="v", chunks=4)
    assert failure(cloud, {"op": "random", "shape": [8, 8]}, export)["status"] == "PERMISSION_DENIED"
    eventually(lambda: not drafts(cloud.home))
    assert len(requested(store, "PUT")) == 6 and not objects(store.files / name)


def test_an_old_store_that_cannot_be_listed_is_left_whole(cloud, store):
    name, cells = f"{fresh_name()}.zarr", sample((4, 4))
    zarr.create_array(store.files / name, data=cells)
    store.meddle = lambda request: "list-type" in request.path and request.answer(403)
    assert failure(cloud, ENDLESS[0], save(f"s3://data/open/{name}", overwrite=True))["status"] == "PERMISSION_DENIED"
    assert_same(zarr.open_array(store.files / name)[...], cells)


@pytest.mark.parametrize(
    "uri, status",
    [
        ("s3://data/closed/x.npy", "PERMISSION_DENIED"),
        ("s3://data/opener/x.npy", "PERMISSION_DENIED"),
        ("s3://absent-too/x.npy", "PERMISSION_DENIED"),
        ("gs://absent/x.npy", "PERMISSION_DENIED"),
        ("s3://data/open/../closed/x.npy", "INVALID_ARGUMENT"),
        ("s3://data/open//x.npy", "INVALID_ARGUMENT"),
        ("s3://data", "INVALID_ARGUMENT"),
    ],
)
def test_only_allowed_prefixes_are_touched(cloud, store, uri, status):
    assert cloud.refuse(load(uri), STATS)["status"] == cloud.refuse(ENDLESS[0], save(uri))["status"] == status
    assert not store.seen


def test_what_is_absent_or_empty_is_named(cloud, store):
    (store.files / "empty").touch()
    assert cloud.refuse(load("s3://data/open/nothing.tif"), STATS)["status"] == "NOT_FOUND"
    assert "bucket" in cloud.refuse(load("s3://absent/x.npy"), STATS)["message"]
    assert "empty" in cloud.refuse(load("s3://data/open/empty"), STATS)["message"]


def test_passing_faults_are_tried_again(cloud, store):
    cells, name, tried = sample((8, 8)), fresh_name(), set()
    zarr.create_array(store.files / name, data=cells, chunks=(4, 4))

    def fail_once(request):
        if "/c/" not in request.path or request.path in tried:
            return False
        tried.add(request.path)
        request.close_connection = True
        return request.answer(206, b"cut", **{"Content-Length": 99}) if len(tried) % 2 else request.answer(503)

    store.meddle = fail_once
    cloud.run(load(f"s3://data/open/{name}"), save(f"s3://data/open/{name}.zarr", chunks=4))
    assert_same(zarr.open_array(store.files / f"{name}.zarr")[...], cells)
    assert len(tried) == 8


@pytest.mark.parametrize(
    "code, headers, status, cause",
    [
        (403, {}, "PERMISSION_DENIED", "credentials"),
        (301, {"x-amz-bucket-region": "eu-north-1"}, "FAILED_PRECONDITION", "set AWS_REGION to eu-north-1"),
        (206, {"Content-Range": "bytes 5-7/8"}, "FAILED_PRECONDITION", "did not send the range"),
    ],
)
def test_a_chunk_that_is_refused_is_not_taken_for_absent(cloud, store, code, headers, status, cause):
    name = fresh_name()
    zarr.create_array(store.files / name, data=sample((8, 8)))
    store.meddle = lambda request: "/c/" in request.path and request.answer(code, b"abc", **headers)
    error = failure(cloud, load(f"s3://data/open/{name}"), STATS)
    assert error["status"] == status and cause in error["message"]


def test_an_object_that_changes_while_it_is_read_fails_the_job(cloud, store):
    np.save(store.files / "moving.npy", sample((300, 300)))
    store.meddle = lambda request: "If-Match" in request.headers and request.answer(412)
    assert "changed while it was read" in failure(cloud, load("s3://data/open/moving.npy"), STATS)["message"]


@pytest.mark.release_only
def test_a_store_that_stays_down_is_unavailable(store, tmp_path):
    store.meddle = lambda request: request.answer(500)
    with Halod(tmp_path, 1, "--allow-bucket=s3://data", env=store.env | KEYS | {"AWS_MAX_ATTEMPTS": "3"}) as halod:
        assert halod.refuse(load("s3://data/open/x.npy"), STATS)["status"] == "UNAVAILABLE"
    assert len(store.seen) == 3


def test_credentials_come_from_a_profile_and_wrong_ones_are_refused(store, tmp_path):
    np.save(store.files / "small.npy", sample((4, 4)))
    lines = ["[default]", "aws_access_key_id = tester", "aws_secret_access_key = wrong", "[ mine ]"]
    lines += [f"{name.lower()}={value}" for name, value in KEYS.items()] + ["aws_session_token = for/now"]
    (tmp_path / "credentials").write_text("\r\n".join(lines))
    words = "smooth", "s3://data/open/small.npy", tmp_path / "out.npy"
    env = store.env | {"AWS_SHARED_CREDENTIALS_FILE": os.fspath(tmp_path / "credentials")}
    assert "SignatureDoesNotMatch" in command(*words, env=env).stderr
    assert "no keys" in command(*words, env=env | {"AWS_PROFILE": "other"}).stderr
    assert command(*words, env=env | {"AWS_PROFILE": "mine"}).returncode == 0
    assert store.seen[-1][2]["x-amz-security-token"] == "for/now"


def test_a_web_identity_is_traded_for_keys_once(store, tmp_path):
    np.save(store.files / "role.npy", sample((4, 4)))
    (tmp_path / "identity").write_text("made.up+token\n")
    forms, (key, secret) = [], KEYS.values()

    def grant(request):
        forms.append(dict(parse_qsl(request.body.decode())))
        keys = (
            f"<SessionToken>t</SessionToken><SecretAccessKey>{secret}</SecretAccessKey><AccessKeyId>{key}</AccessKeyId>"
        )
        return request.answer(200, f"<Credentials>{keys}</Credentials>".encode())

    store.meddle = lambda request: request.command == "POST" and grant(request)
    env = store.env | {"AWS_WEB_IDENTITY_TOKEN_FILE": os.fspath(tmp_path / "identity"), "AWS_ROLE_ARN": "arn:aws:a/b"}
    assert command("smooth", "s3://data/open/role.npy", tmp_path / "out.npy", "--workers=1", env=env).returncode == 0
    assert [(form["WebIdentityToken"], form["RoleArn"]) for form in forms] == [("made.up+token", "arn:aws:a/b")] * 2


def from_base64(text):
    return base64.urlsafe_b64decode(text + "==")


@pytest.mark.parametrize("kind", ["token", "authorized_user", "service_account"])
def test_google_gets_a_bearer_token(store, tmp_path, kind):
    path, key, forms = tmp_path / "credentials", tmp_path / "key", []
    subprocess.run(["openssl", "genpkey", "-algorithm", "RSA", "-out", key], check=True, capture_output=True)
    account = {"client_email": "a@example.org", "private_key": key.read_text(), "refresh_token": "1//x"}
    account |= {"type": kind, "token_uri": store.url + "/token"}
    path.write_text("made.up\n" if kind == "token" else json.dumps(account))

    def serve(request):
        if request.path != "/token":
            return request.answer(404 if request.command == "GET" else 200)
        forms.append(dict(parse_qsl(request.body.decode())))
        return request.answer(200, b'{"access_token": "made.up", "expires_in": 3599}')

    store.meddle = serve
    np.save(tmp_path / "in.npy", sample((4, 4)))
    variable = "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE" if kind == "token" else "GOOGLE_APPLICATION_CREDENTIALS"
    ran = command("smooth", tmp_path / "in.npy", "gs://data/out.npy", env=store.env | {variable: os.fspath(path)})
    assert ran.returncode == 0, ran.stderr
    assert {headers["Authorization"] for _, url, headers in store.seen if url != "/token"} == {"Bearer made.up"}
    assert store.seen[-1][2]["x-goog-if-generation-match"] == "0"
    assert len(forms) == (kind != "token")
    if kind == "authorized_user":
        assert (forms[0]["grant_type"], forms[0]["refresh_token"]) == ("refresh_token", "1//x")
    if kind == "service_account":
        statement, signature = forms[0]["assertion"].rsplit(".", 1)
        claims = json.loads(from_base64(statement.split(".")[1]))
        assert (claims["iss"], claims["aud"]) == (account["client_email"], account["token_uri"])
        signed = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", key], input=statement.encode())
        assert from_base64(signature) == signed


def test_each_chunk_is_fetched_once_whatever_the_halo(store, tmp_path):
    """A band of these chunks is more than the cache holds under this limit."""
    cells, name = np.zeros((2048, 5 * 1024), "f4"), fresh_name()
    zarr.create_array(store.files / name, data=cells, chunks=(1024, 1024), fill_value=1)
    words = f"s3://data/open/{name}", tmp_path / "out.zarr", "--sigma=2", "--workers=1", "--memory-limit=80MB"
    assert command("smooth", *words, "--threads=1", "--chunks=256", env=store.env | KEYS).returncode == 0
    assert sum("/c/" in path for _, path, _ in store.seen) == 10
