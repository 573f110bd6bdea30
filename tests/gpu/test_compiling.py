"""When kernels are compiled, and where they are kept."""

import json
import os
import stat

import pytest
from harness import MEAN, STATS, command, eventually
from simulated import LIBRARIES, Simulated, needs_simulator, variables

pytestmark = needs_simulator
SOURCE = {"op": "random", "shape": [40, 40]}


class Counting(Simulated):
    def __init__(self, home, workers=1, cache="none"):
        self.listing = home / "compiles"
        self.listing.write_text("")
        super().__init__(home, workers, f"--kernel-cache={cache}", compiles=self.listing)

    def compiles(self):
        return len(self.listing.read_text().split())


def test_other_values_and_sizes_need_no_other_kernel(tmp_path, single):
    def job(n):
        return (
            {"op": "random", "shape": [40 + n, 50 - n], "seed": n, "high": 9 + n},
            {"op": "gaussian", "sigma": 1 + n / 50, "boundary": "constant", "cval": n + 1},
            {"op": "correlate", "weights": [[1 + n, 2], [3, 0.5 - n]]},
            {"op": "multiply", "value": 1.5 + n},
            {"op": "cast", "dtype": "int16", "nodata": -n - 1},
        )

    with Counting(tmp_path) as halod:
        counts = set()
        for n in range(4):
            assert halod.checksum(*job(n)) == single.checksum(*job(n))
            counts.add(halod.compiles())
    assert len(counts) == 1 and counts.pop() > 1


DAMAGE = {
    "none": lambda content: content,
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-9],
    "a flipped bit": lambda content: content[:500] + bytes([content[500] ^ 4]) + content[501:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_restart_takes_whole_entries_from_the_cache_and_compiles_the_others(tmp_path, single, damage):
    cache = tmp_path / "deep/cache"
    with Counting(tmp_path, cache=cache) as halod:
        halod.checksum(SOURCE, MEAN)
    entries = {entry: entry.read_bytes() for entry in cache.iterdir()}
    assert len(entries) == halod.compiles() > 1
    assert {stat.S_IMODE(path.stat().st_mode) for path in (cache, *entries)} == {0o700, 0o600}
    for entry, content in entries.items():
        entry.write_bytes(DAMAGE[damage](content))
    with Counting(tmp_path, cache=cache) as halod:
        assert halod.checksum(SOURCE, MEAN) == single.checksum(SOURCE, MEAN)
        assert halod.compiles() == (0 if damage == "none" else len(entries))
    assert {entry: entry.read_bytes() for entry in cache.iterdir()} == entries


def test_the_cache_drops_its_oldest_entries_and_nothing_else(tmp_path):
    cache = tmp_path / "cache"
    cache.mkdir(0o700)
    names = ["thesis.kernel", *(f"{n:032x}.kernel" for n in range(3))]
    for age, name in enumerate(reversed(names)):
        with (cache / name).open("wb") as file:
            file.truncate(50 << 20)
        os.utime(cache / name, (0, 1000 - age))
    with Counting(tmp_path, cache=cache):
        assert [(cache / name).exists() for name in names] == [True, False, True, True]


def test_a_folder_that_others_can_write_to_is_not_used(tmp_path):
    cache = tmp_path / "cache"
    cache.mkdir()
    cache.chmod(0o777)
    with Counting(tmp_path, cache=cache) as halod:
        halod.checksum(SOURCE)
    assert not list(cache.iterdir()) and "other users can write" in halod.log.read_text()


def test_the_default_cache_is_the_users(tmp_path):
    env = variables(1) | {"HALOD_KERNEL_CACHE": "", "XDG_CACHE_HOME": "", "HOME": str(tmp_path)}
    assert command("run", "-", "--backend=cuda", input=json.dumps({"steps": [SOURCE, STATS]}), env=env).returncode == 0
    assert len(list((tmp_path / ".cache/halod/kernels").iterdir())) == 2


@pytest.mark.release_only
def test_a_long_compile_is_no_lost_worker_and_no_stalled_halo(tmp_path, single):
    with Simulated(tmp_path, 2) as halod:
        halod.run(SOURCE, output="x")
        workers = halod.workers()
        halod.fail_next("nvrtc-milliseconds", 22_000)
        assert halod.checksum(MEAN, input="x") == single.checksum(SOURCE, MEAN)
        assert [worker["pid"] for worker in halod.workers()] == [worker["pid"] for worker in workers]
    assert "runs again" not in halod.log.read_text()


def test_a_job_can_be_cancelled_while_its_kernel_is_compiled(tmp_path, single):
    with Simulated(tmp_path, 1) as halod:
        halod.fail_next("nvrtc-milliseconds", 600_000)
        job_id = halod.submit(SOURCE, STATS)
        eventually(lambda: not (halod.faults / "nvrtc-milliseconds").exists())
        halod.cancel(job_id)
        assert halod.ended(job_id)["state"] == "cancelled"
        assert halod.checksum(SOURCE) == single.checksum(SOURCE)
        halod.kill()


@pytest.mark.parametrize(
    "call, code, name",
    [("nvrtcCompileProgram", 6, "NVRTC_ERROR_COMPILATION"), ("cuModuleLoadData", 1, "INVALID_VALUE")],
)
def test_a_failed_compile_or_load_fails_one_job(tmp_path, call, code, name):
    with Simulated(tmp_path, 1) as halod:
        halod.fail_next(call, code)
        assert name in halod.ended(halod.submit(SOURCE, STATS))["error"]["message"]
        assert halod.run(SOURCE, STATS)["result"]["count"] == 1600


def test_without_nvrtc_the_devices_and_the_log_say_what_to_install(tmp_path):
    (name,) = (path.name for path in LIBRARIES.glob("libnvrtc.so.*"))
    (tmp_path / name).write_text("no library")
    env = variables() | {"LD_LIBRARY_PATH": f"{tmp_path}:{LIBRARIES}"}
    wants_a_gpu = {"steps": [{"op": "benchmark", "kind": "copy", "max_bytes": 8}]}
    ran = command("run", "-", "--log-level=info", input=json.dumps(wants_a_gpu), env=env)
    assert ran.returncode == 0 and "the CPU, since" in ran.stderr
    for text in (ran.stderr, command("devices", env=env).stdout):
        assert "install NVIDIA's package cuda-nvrtc-" in text
