"""Reports progress to a bar or to the user's function."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

Report = Callable[[float], object]  # Takes the fraction that is done.
# None draws a bar for slow work, on a terminal or in a notebook. A function gets a label and the fraction.
Progress = bool | Callable[[str, float], object] | None

_WIDTH = 30
_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


class _Bar:
    def __init__(self, label: str, stream: TextIO, delay: float) -> None:
        self._label, self._stream = label, stream
        self._started = time.monotonic()
        self._due = self._started + delay
        self._drawn = False

    def update(self, fraction: float) -> None:
        now = time.monotonic()
        if now < self._due and not (fraction >= 1 and self._drawn):
            return
        self._due, self._drawn = now + _REDRAW_SECONDS, True
        bar = "#" * math.floor(fraction * _WIDTH)
        self._stream.write(
            f"\r{self._label} [{bar:<{_WIDTH}}] {math.floor(fraction * 100):3}% {now - self._started:.1f} s"
        )
        self._stream.flush()

    def end(self) -> None:
        if self._drawn:
            self._stream.write("\n")


def silent(fraction: float) -> None:
    pass


@contextmanager
def reporting(progress: Progress, label: str) -> Iterator[Report]:
    if callable(progress):
        yield lambda fraction: progress(label, fraction)
        return
    in_notebook = "ipykernel" in sys.modules  # A notebook shows stderr as an error.
    stream = sys.stdout if in_notebook else sys.stderr
    if progress is False or stream is None or not (progress or in_notebook or stream.isatty()):
        yield silent
        return
    bar = _Bar(label, stream, 0 if progress else _QUIET_SECONDS)
    try:
        yield bar.update
    finally:
        bar.end()
