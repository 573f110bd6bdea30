import zlib
from collections import defaultdict

import pytest
from harness import Halod


def pytest_addoption(parser):
    parser.addoption("--one-in", type=int, default=1, metavar="N", help="of each test's cases, run a fixed sample")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Under a sanitizer a case takes several times as long, and on simulated GPUs nearly every one costs a compile."""
    cases = defaultdict(list)
    for item in sorted(items, key=lambda item: zlib.crc32(item.name.encode())):
        cases[item.function].append(item)
    chosen = {item for alike in cases.values() for item in alike[:: config.getoption("one_in")]}
    items[:] = [item for item in items if item in chosen]


@pytest.fixture(scope="session")
def halod(tmp_path_factory):
    """Three workers: an uneven cut, with a middle slab that has two neighbours."""
    with Halod(tmp_path_factory.mktemp("three"), 3) as server:
        yield server


@pytest.fixture(scope="session")
def single(tmp_path_factory):
    """One worker, and always on the CPU: the bits that every other arrangement must give."""
    with Halod(tmp_path_factory.mktemp("one"), 1, "--backend=cpu") as server:
        yield server
