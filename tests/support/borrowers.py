"""Other processes that borrow from a server."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

CLIENT = Path(__file__).parents[2] / "clients/python"


@contextmanager
def borrower(url, code, env=None):
    """Runs `code` with a `client`, and then holds what it made until the block ends."""
    program = f"import halod, numpy as np\nclient = halod.Client({url!r})\n{code}\nprint('ready', flush=True)\ninput()"
    variables = os.environ | {"PYTHONPATH": str(CLIENT)} | (env or {})
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables
    ) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def memory_used(halod):
    """Where arrays are worked on: a GPU's memory, or the host's."""
    tiers = [worker["memory"] for worker in halod.workers()]
    return sum((tier.get("device") or tier["host"])["used"] for tier in tiers)
