"""The generated kernels, as the real NVRTC and its ptxas see them."""

import re
from pathlib import Path

import numpy as np
import pytest
from cases import strip_jobs
from harness import STATS
from kernel_jobs import KERNEL_JOBS
from real_nvrtc import compile_kernel, disassembled
from simulated import Simulated, needs_simulator

pytestmark = [needs_simulator, pytest.mark.release_only]
ARCHITECTURES = [75, 80, 86, 89, 90, 100, 120]
OTHER_JOBS = [
    [{"op": "transpose"}, {"op": "add", "array": "x"}],
    [{"op": "mean", "size": 41}, STATS],
    [{"op": "coarsen", "size": 2}],
    [{"op": "stddev", "size": 5}, {"op": "checksum"}],
    [{"op": "slice", "region": ":2,:90"}, {"op": "correlate", "weights": np.ones((121, 61)).tolist()}],
]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    home = tmp_path_factory.mktemp("sources")
    square = [{"op": "random", "shape": [130, 130], "distribution": "normal"}]
    with Simulated(home, 1, compiles=home / "compiles") as halod:
        jobs = [*strip_jobs(0, (60, 200)), *((square, steps) for steps in OTHER_JOBS)]
        for source, steps in jobs + [(job.source(), job.steps()) for job in KERNEL_JOBS[::2]]:
            halod.run(*source, output="x", overwrite=True)
            halod.run(*steps, input="x", output="y", overwrite=True)
    return sorted({Path(path).read_text() for path in (home / "compiles").read_text().split()})


def test_the_sample_has_every_template(sources):
    found = {name for source in sources for name in re.findall(r"run_(\w+)<", source)}
    assert found == set(
        ["bins", "cellwise", "direct", "lines", "patches", "ranks", "segments", "strips", "tiles", "transpose", "wide"]
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_kernel_spills_and_each_operation_is_rounded_by_itself(sources, architecture):
    """Half of the kernels are divided among the architectures. The oldest also gets the register-heavy strips."""
    first = ARCHITECTURES.index(architecture)
    fullest = [source for source in sources if architecture == 75 and "run_strips" in source]
    for source in {*sources[first :: 2 * len(ARCHITECTURES)], *fullest}:
        ptx, image, log = compile_kernel(source, architecture)
        assert set(re.findall(r"(\d+) bytes spill (?:stores|loads)", log)) == {"0"} and "warning" not in log, (
            source + log
        )
        # ptxas may fuse only a multiply or an add that names no rounding.
        assert ".entry" in ptx and not re.findall(r"\b(?:add|sub|mul|mad)\.f(?:32|64)|\.ftz|\.approx", ptx), source
        assert architecture < 90 or not predicates_of_extremes(image), source


def predicates_of_extremes(image):
    """See `clamped` in gpu/kernels/cells.cuh."""
    return re.findall(r"VIMNMX\S* R\d+, P\d.*", disassembled(image))


@pytest.mark.parametrize("template", ["cellwise", "tiles"])
def test_hopper_takes_no_predicate_from_a_minimum(sources, template):
    """These two are in nearly every job."""
    for source in [source for source in sources if f"run_{template}<" in source][::4]:
        assert not predicates_of_extremes(compile_kernel(source, 90)[1]), source
