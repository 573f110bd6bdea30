"""HTTP to one server: kept-alive connections, its errors as exceptions, and retries."""

import http.client
import json
import math
import os
import random
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

from . import errors
from .wire import Json, to_json

T = TypeVar("T")
Response = http.client.HTTPResponse

_BROKEN = (ConnectionError, TimeoutError, ssl.SSLError, http.client.HTTPException)
_PROXY_ERRORS = {401: errors.Unauthenticated, 403: errors.PermissionDenied, 413: errors.ResourceExhausted}


@dataclass(frozen=True)
class Body:
    """A request's body that is streamed. `send` is called again for each retry."""

    size: int
    send: Callable[[socket.socket], object]


class _TryAgain(Exception):
    def __init__(self, error: errors.HalodError, pause: float = 0) -> None:
        self.error, self.pause = error, pause


class Connection:
    """Threads may share a Connection. It retries, so every request must be safe to repeat."""

    def __init__(self, url: str, token: str | None, ca_file: str | None, timeout: float, retry_for: float) -> None:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise ValueError(f"url is {url!r}; write it as http://HOST:PORT or https://HOST:PORT")
        if token and not (token.isascii() and token.isprintable()):
            raise ValueError("token must be one line of ASCII")
        self.url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
        self._host, self._prefix = parts.hostname, parts.path.rstrip("/")
        self._port = parts.port or (443 if parts.scheme == "https" else 80)
        self._tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "https" else None
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.timeout, self._retry_for = timeout, retry_for
        self._idle: deque[http.client.HTTPConnection] = deque()
        self._pid = os.getpid()
        self._has_answered = self.closed = False

    def close(self) -> None:
        self.closed = True
        self._drop_idle()

    def call(self, method: str, path: str, document: Json | None = None, retry: bool = True) -> Json:
        body = None if document is None else json.dumps(to_json(document)).encode()
        return self.request(method, path, self.read_json, body, retry)

    def read_json(self, response: Response) -> Json:
        try:
            answer: Json = json.loads(response.read())
        except ValueError:
            raise errors.HalodError(f"{self.url} did not answer in JSON; is that halod's address?") from None
        return answer

    def request(
        self,
        method: str,
        path: str,
        read: Callable[[Response], T],
        body: bytes | Body | None = None,
        retry: bool = True,
    ) -> T:
        """Gives a successful answer to `read`, which is called again if the answer breaks off."""
        if self.closed:
            raise errors.FailedPrecondition("the client is closed; make another, or do this inside its with block")
        give_up, backoff = math.inf, 0.0
        while True:
            try:
                return self._attempt(method, path, read, body)
            except _TryAgain as failure:
                give_up = min(give_up, time.monotonic() + (self._retry_for if retry else 0))
                pause = max(failure.pause, backoff * random.uniform(0.5, 1))
                # The server may have closed an idle connection, so the retry without a pause is always made.
                if pause and time.monotonic() + pause >= give_up:
                    raise failure.error from failure.__cause__
            time.sleep(pause)
            backoff = min(max(2 * backoff, 0.05), 2)

    def _attempt(self, method: str, path: str, read: Callable[[Response], T], body: bytes | Body | None) -> T:
        link = self._take_idle_or_connect()
        try:
            whole = self._send(link, method, path, body)
            response = link.getresponse()
            self._has_answered = True
            if response.length is None and not response.chunked:
                raise http.client.IncompleteRead(b"")  # http.client does not notice truncated headers.
            if response.status >= 300:
                raise self._refusal(response)
            answer = read(response)
            response.read()
        except _BROKEN as cause:
            link.close()
            self._drop_idle()
            raise self._unreachable(cause) from cause
        except BaseException:
            link.close()
            raise
        if whole and link.sock and not self.closed:
            self._idle.append(link)
        else:
            link.close()
        return answer

    def _take_idle_or_connect(self) -> http.client.HTTPConnection:
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self._drop_idle()
        try:
            return self._idle.pop()
        except IndexError:
            pass
        link = (
            http.client.HTTPSConnection(self._host, self._port, timeout=self.timeout, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._host, self._port, timeout=self.timeout)
        )
        try:
            link.connect()
        except OSError as cause:
            link.close()
            raise self._unreachable(cause) from cause
        return link

    def _drop_idle(self) -> None:
        idle, self._idle = self._idle, deque()
        for link in list(idle):
            link.close()

    def _send(self, link: http.client.HTTPConnection, method: str, path: str, body: bytes | Body | None) -> bool:
        """Says whether the whole body was sent."""
        if not isinstance(body, Body):
            link.request(method, self._prefix + path, body, self._headers)
            return True
        link.request(method, self._prefix + path, headers={**self._headers, "Content-Length": str(body.size)})
        try:
            body.send(link.sock)
        except (ConnectionError, ssl.SSLError):
            return False  # The server may have refused a large body unread. Its answer says why.
        return True

    def _unreachable(self, cause: Exception) -> Exception:
        """Retries only a server that has answered before: otherwise a wrong address is likelier than a restart."""
        if isinstance(cause, ssl.SSLCertVerificationError):
            return errors.Unavailable(f"the certificate of {self.url} is not trusted ({cause}); give ca_file")
        if not self._has_answered:
            return errors.Unavailable(f"no answer from {self.url} ({cause}); start halod serve, or use LocalCluster()")
        return _TryAgain(errors.Unavailable(f"lost the connection to {self.url} ({cause!r})"))

    def _refusal(self, response: Response) -> Exception:
        text = response.read()
        try:
            error = errors.from_document(json.loads(text)["error"])
        except (ValueError, LookupError, TypeError):
            message = f"{self.url} answered {response.status} {response.reason}, which is not one of halod's errors"
            kind = errors.Unavailable if response.status in (502, 503, 504) else errors.HalodError
            error = _PROXY_ERRORS.get(response.status, kind)(message)
        after = response.getheader("Retry-After", "")
        if after or isinstance(error, errors.Unavailable):
            return _TryAgain(error, int(after) if after.isdecimal() else 0.1)
        return error
