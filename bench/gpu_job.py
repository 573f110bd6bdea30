"""The main job on this node's GPUs, beside a copy from device memory to device memory."""

import argparse
import ctypes
import math

from harness import Halod, Json, Race, Report, timed

MEAN = {"op": "mean", "size": 3, "boundary": "rim"}


class DeviceCopy:
    """Copies `size` bytes on the first visible device."""

    def __init__(self, size: int) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.size = ctypes.c_size_t(size)
        context, self.stream, self.source, self.target = (ctypes.c_void_p() for _ in range(4))
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuStreamCreateWithPriority", ctypes.byref(self.stream), 1, 0)
        for memory in (self.source, self.target):
            self.call("cuMemAlloc_v2", ctypes.byref(memory), self.size)

    def call(self, function: str, *arguments: object) -> None:
        if result := self.driver[function](*arguments):
            raise RuntimeError(f"{function} failed with error {result}")

    def once(self) -> None:
        self.call("cuMemcpyDtoDAsync_v2", self.target, self.source, self.size, self.stream)
        self.call("cuStreamSynchronize", self.stream)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, help="80000, or less where the devices are small")
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    with Halod("--backend", "cuda") as halod:
        workers: list[Json] = halod.call("GET", "/v1/cluster")["workers"]
        # The first device holds its share of two arrays for halod, and two more for the copy.
        room = len(workers) * min(worker["memory"]["device"]["limit"] for worker in workers)
        side = options.side or min(80_000, math.isqrt(room // 32))
        halod.run({"op": "random", "shape": [side, side], "seed": 1}, output="x")
        copy = DeviceCopy(side * side * 8 // len(workers))
        contenders = {
            "copy": lambda: timed(copy.once),
            "3 x 3 mean": halod.contender(MEAN, input="x"),
            "the same, `repeat` 9": halod.contender({**MEAN, "repeat": 9}, input="x"),
        }
        race = Race(contenders, options.rounds)
    print(f"{side:,} x {side:,} float64 on {len(workers)} x {workers[0]['device']}, halos: {workers[0]['halo_path']}\n")
    report = Report()
    for name in contenders:
        result = f"{race.seconds(name) * 1e3:.1f} ms, {race.speed(name, 'copy'):.2f} of the copy's speed"
        report.row("copy of one device's share" if name == "copy" else name, result)


if __name__ == "__main__":
    main()
