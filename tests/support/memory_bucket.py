"""S3 in memory, on loopback. It is quick and exact where rclone caches, and takes any signature."""

import hashlib
import io
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import zarr
from zarr.core.buffer.cpu import Buffer
from zarr.storage import MemoryStore

PAGE = 7


def etag(content):
    return f'"{hashlib.sha1(content).hexdigest()}"'


def error(code):
    return f"<Error><Code>{code}</Code><Message>made up</Message></Error>".encode()


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        size, url = int(self.headers.get("Content-Length", 0)), urlsplit(self.path)
        self.body = self.rfile.read(size)
        self.key, self.query = unquote(url.path).removeprefix("/data").lstrip("/"), dict(parse_qsl(url.query, True))
        if len(self.body) == size:
            self.server.seen.append((self.command, self.key))
            if not self.server.meddle(self):
                self.answer(*self.carry_out())

    def carry_out(self):
        with self.server.lock:
            outcome = getattr(self, self.command.lower())(self.server.objects)
            if self.command != "GET":
                self.server.watch()
        return outcome

    def get(self, objects):
        if "list-type" in self.query:
            return self.listing(objects) if self.server.listable else (403, error("AccessDenied"))
        if self.key not in objects:
            return (404, error("NoSuchKey")) if self.server.listable else (403, error("AccessDenied"))
        content = objects[self.key]
        if self.headers.get("If-Match", etag(content)) != etag(content):
            return 412, error("PreconditionFailed")
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        part = range(len(content))[slice(int(first), int(last) + 1) if first else slice(-int(last), None)]
        headers = {"ETag": etag(content), "Content-Range": f"bytes {part.start}-{part.stop - 1}/{len(content)}"}
        return (206, content[part.start : part.stop], headers) if part else (416, error("InvalidRange"))

    def listing(self, objects):
        prefix, after = self.query["prefix"], self.query.get("continuation-token", "")
        folder = re.compile(re.escape(prefix) + "[^/]*/" if "delimiter" in self.query else "$^")
        names = {found[0] if (found := folder.match(key)) else key for key in objects if key.startswith(prefix)}
        names = sorted(name for name in names if name > after)
        entries = [
            f"<Contents><Key>{name}</Key><ETag>{etag(objects[name])}</ETag></Contents>"
            if name in objects
            else f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"
            for name in names[:PAGE]
        ]
        more = f"<NextContinuationToken>{names[PAGE - 1]}</NextContinuationToken>" if len(names) > PAGE else ""
        return 200, f"<ListBucketResult>{''.join(entries)}{more}</ListBucketResult>".encode()

    def write(self, objects, content):
        if self.headers.get("If-None-Match") and self.key in objects:
            return 412, error("PreconditionFailed")
        objects[self.key] = content
        return 200, b"<Result/>"

    def put(self, objects):
        if "partNumber" in self.query:
            self.server.parts[self.key][int(self.query["partNumber"])] = self.body
            return 200, b"", {"ETag": etag(self.body)}
        if source := self.headers.get("x-amz-copy-source"):
            content = objects.get(unquote(source).removeprefix("/data/"))
            return (404, error("NoSuchKey")) if content is None else self.write(objects, content)
        return self.write(objects, self.body)

    def post(self, objects):
        if "uploads" in self.query:
            self.server.parts[self.key] = {}
            return 200, b"<UploadId>one</UploadId>"
        if not (parts := self.server.parts.pop(self.key, None)):
            return 404, error("NoSuchUpload")
        return self.write(objects, b"".join(parts[number] for number in sorted(parts)))

    def delete(self, objects):
        (self.server.parts if "uploadId" in self.query else objects).pop(self.key, None)
        return 204, b""

    def answer(self, code, body=b"", headers=None):
        self.send_response(code)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def log_message(self, *_):
        pass

    do_GET = do_PUT = do_POST = do_DELETE = serve


class MemoryBucket(ThreadingHTTPServer):
    """s3://data. `meddle(request)` may answer in its place, and `watch()` is called after each change."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.objects, self.parts, self.seen, self.lock, self.listable = {}, {}, [], threading.RLock(), True
        self.meddle, self.watch = lambda _: False, lambda: None
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"AWS_ENDPOINT_URL_S3": self.url, "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "made up"}
        self.env |= {"AWS_SESSION_TOKEN": "", "no_proxy": "*"}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed in mid-request."""

    def put_tree(self, prefix, directory):
        files = (path for path in directory.rglob("*") if path.is_file())
        self.objects |= {f"{prefix}/{path.relative_to(directory)}": path.read_bytes() for path in files}

    def under(self, prefix):
        with self.lock:
            return {
                key[len(prefix) + 1 :]: value for key, value in self.objects.items() if key.startswith(prefix + "/")
            }

    def store(self, prefix):
        return MemoryStore({key: Buffer.from_bytes(value) for key, value in self.under(prefix).items()}, read_only=True)

    def cells(self, key):
        if key.endswith(".npy"):
            return np.load(io.BytesIO(self.objects[key]))
        return zarr.open_array(self.store(key), mode="r")[...]
