"""Runs halod on the simulated driver that was built beside it."""

import pytest
from harness import PROGRAM, Halod

LIBRARIES = PROGRAM.parent / "tests/simulated"
needs_simulator = pytest.mark.skipif(not (LIBRARIES / "libcuda.so.1").exists(), reason="built without the CUDA toolkit")

# The flags and variables that bring about each way for halos.
HALO_PATHS = {
    "nccl": ([], {}),
    "ucx-pinned": (["--transport=ucx"], {}),
    "ucx": ([], {"LD_PRELOAD": str(LIBRARIES / "libucx_with_cuda.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}),
}


def variables(devices=4, **settings):
    own = {"LD_LIBRARY_PATH": str(LIBRARIES), "HALOD_BACKEND": "auto", "HALOD_DEVICES": ""}
    return own | {
        f"HALOD_SIMULATED_{name.upper()}": str(value) for name, value in {"devices": devices, **settings}.items()
    }


def gpu_id(gpu, mig_slice=None):
    kind, second = ("GPU", 0) if mig_slice is None else ("MIG", mig_slice + 1)
    return f"{kind}-{gpu:02x}{second:02x}0000-5151-5151-5151-515151515151"


class Simulated(Halod):
    def __init__(self, home, workers, *flags, path="nccl", env=None, **settings):
        self.faults = home / "faults"
        self.faults.mkdir(parents=True, exist_ok=True)
        path_flags, path_env = HALO_PATHS[path]
        env = variables(faults=self.faults, **settings) | path_env | (env or {})
        super().__init__(home, workers, *path_flags, *flags, env=env)

    def fail_next(self, call, code):
        (self.faults / call).write_text(str(code))
