"""A server that lives as long as a Python object does."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from .client import Client, FilePath, latest_client
from .errors import HalodError, InvalidArgument, Unavailable
from .progress import Progress
from .wire import as_text, without_none

_START_SECONDS = 300
_STOP_SECONDS = 600

# The server stops when its stdin ends, however Python ends. The shell outlives both, to remove the folder.
_SHELL_WRAPPER = 'home=$1; shift; "$@"; status=$?; rm -rf -- "$home"; exit $status'

_server_stdins: "weakref.WeakSet[IO[bytes]]" = weakref.WeakSet()
_default_clients: list[Client] = []  # Keeps alive those that default_client made.
_starting = threading.Lock()


def _after_fork() -> None:
    """A forked child must not keep its parent's servers alive, nor wait for its parent's threads."""
    global _starting
    _starting = threading.Lock()
    for stdin in list(_server_stdins):
        stdin.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _find_program(program: FilePath | None) -> str:
    wanted = os.fspath(program or os.environ.get("HALOD") or "halod")
    found = shutil.which(wanted)
    if found is None:
        raise FileNotFoundError(
            f"cannot find the program {wanted!r}; install halod, or give its path as program= or in the variable HALOD"
        )
    return found


def _flags(settings: dict[str, Any]) -> list[str]:
    flags = []
    for name, value in settings.items():
        if isinstance(value, float) and 0 < value <= 1 and name.endswith(("_limit", "_size")):
            raise InvalidArgument(f'it is {value}; give bytes or a size such as "24GB", and not a fraction', name)
        values = value if name == "allow_bucket" and not isinstance(value, str) else [value]
        flags += [f"--{name.replace('_', '-')}={as_text(item)}" for item in values]
    return flags


def _modified_time(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None


def _stop(process: "subprocess.Popen[bytes]", home: str, log: IO[bytes], owner: int) -> None:
    if os.getpid() != owner or process.stdin is None:
        return
    process.stdin.close()
    try:
        process.wait(_STOP_SECONDS)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        shutil.rmtree(home, ignore_errors=True)
        log.close()


class LocalCluster(Client):
    """Starts halod serve on a free port of this host, and is a Client of it. The server stops on `close`, at the end of
    a with block, or when Python ends in any way.

    `settings` are its flags, as in workers=2, memory_limit="8GB" or files_root=".". Without `data_dir`, all that it
    keeps is in a temporary folder. `program` is the halod to run: by default $HALOD, or else the one on the PATH.
    """

    def __init__(self, *, program: FilePath | None = None, progress: Progress = None, **settings: Any) -> None:
        settings = without_none(**settings)
        words = [_find_program(program), "serve", "--stop-with-stdin", *_flags(settings)]
        home = tempfile.mkdtemp(prefix="halod-")
        self._durable_by_default = "data_dir" in settings
        own = {"listen": "127.0.0.1:0", "data_dir": f"{home}/data", "server_file": f"{home}/server.json"}
        words += _flags({name: value for name, value in own.items() if name not in settings})
        server_file = Path(settings.get("server_file", own["server_file"]))
        stale = _modified_time(server_file)
        self._log = tempfile.TemporaryFile("ab+")  # noqa: SIM115
        # Outside Python's process group, Ctrl-C cancels a job and leaves the server running.
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SHELL_WRAPPER, "halod", home, *words],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )
        if self._process.stdin:
            _server_stdins.add(self._process.stdin)
        self._stop = weakref.finalize(self, _stop, self._process, home, self._log, os.getpid())
        try:
            self._await(lambda: _modified_time(server_file) not in (None, stale))
            super().__init__(
                server_file=server_file,
                token_file=settings.get("token_file"),
                ca_file=settings.get("tls_cert"),
                retry_for=5,
                temporary_ttl=None,  # Temporaries end with the server.
                progress=progress,
            )
            if settings.get("workers") != 0:
                self._await(self._is_ready)
        except BaseException:
            self._stop()
            raise

    def _is_ready(self) -> bool:
        with suppress(Unavailable):
            self._connection.call("GET", "/readyz", retry=False)
            return True
        return False

    def _await(self, condition: Callable[[], bool]) -> None:
        give_up = time.monotonic() + _START_SECONDS
        while not condition():
            status = self._process.poll()
            if status is not None or time.monotonic() > give_up:
                kind: type[HalodError] = InvalidArgument if status == 2 else Unavailable
                raise kind(f"the server did not start:\n{self.logs()[-2000:].strip()}")
            time.sleep(0.005)

    def logs(self) -> str:
        """What the server and its workers have logged."""
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def close(self) -> None:
        """Stops the server."""
        self._connection.close()
        super().close()
        self._stop()


def default_client() -> Client:
    """The open Client that was made last; else one for $HALOD_URL; else a LocalCluster that lasts until Python ends."""
    with _starting:
        client = latest_client()
        if client is None:
            client = Client() if os.environ.get("HALOD_URL") else LocalCluster()
            _default_clients.append(client)
    return client
