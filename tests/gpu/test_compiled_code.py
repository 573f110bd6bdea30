"""The generated kernels, as the real NVRTC and its ptxas see them."""

import re
from pathlib import Path

import numpy as np
import pytest
from cases import strip_jobs
from harness import STATS
from real_nvrtc import compile_kernel
from simulated import Simulated, needs_simulator

pytestmark = [needs_simulator, pytest.mark.release_only]
ARCHITECTURES = [75, 80, 86, 89, 90, 100, 120]
OTHER_JOBS = [
    [{"op": "transpose"}, {"op": "add", "array": "x"}],
    [{"op": "mean", "size": 41}, STATS],
    [{"op": "stddev", "size": 5}, {"op": "checksum"}],
    [{"op": "median", "size": 7}],
    [{"op": "slice", "region": ":2,:90"}, {"op": "correlate", "weights": np.ones((121, 61)).tolist()}],
]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    home = tmp_path_factory.mktemp("sources")
    square = [{"op": "random", "shape": [130, 130], "distribution": "normal"}]
    with Simulated(home, 1, compiles=home / "compiles") as halod:
        for source, steps in [*strip_jobs(0, (60, 200)), *((square, steps) for steps in OTHER_JOBS)]:
            halod.run(*source, output="x", overwrite=True)
            halod.run(*steps, input="x", output="y", overwrite=True)
    return sorted({Path(path).read_text() for path in (home / "compiles").read_text().split()})


def test_the_sample_has_every_template(sources):
    found = {name for source in sources for name in re.findall(r"run_(\w+)<", source)}
    assert found == {"cellwise", "transpose", "tiles", "direct", "strips", "segments", "row_segments"}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_kernel_spills_and_each_operation_is_rounded_by_itself(sources, architecture):
    """The oldest architecture and Hopper get every kernel, and the others share them out."""
    turn = ARCHITECTURES.index(architecture)
    for source in sources if architecture in (75, 90) else sources[turn :: len(ARCHITECTURES)]:
        ptx, log = compile_kernel(source, architecture)
        assert set(re.findall(r"(\d+) bytes spill (?:stores|loads)", log)) == {"0"} and "warning" not in log, (
            source + log
        )
        # ptxas may fuse only a multiply or an add that names no rounding.
        assert ".entry" in ptx and not re.findall(r"\b(?:add|sub|mul|mad)\.f(?:32|64)|\.ftz|\.approx", ptx), source
