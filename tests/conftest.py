import pytest
from harness import Halod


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
