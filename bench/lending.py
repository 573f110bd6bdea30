"""How fast arrays reach halod's GPU and leave it, beside CuPy, cuCIM and torch.distributed, which it needs.

It exits with 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import cupyx.scipy.ndimage
import numpy as np
import torch
import torch.distributed
from gpu_cases import MAIN
from harness import PROGRAM, Halod, Race, Report, timed

sys.path.insert(0, str(Path(__file__).parents[1] / "clients/python"))
import halod  # noqa: E402

ROUNDS = 9
EXCHANGES = 200


def finished(work: Callable[[], object]) -> float:
    """Until the GPU is done too. The result is freed afterwards."""
    started, result = time.perf_counter(), work()
    cupy.cuda.Device().synchronize()
    seconds = time.perf_counter() - started
    del result
    return seconds


def borrowing(report: Report) -> None:
    with halod.LocalCluster(program=PROGRAM, backend="cuda", workers=1) as cluster:
        result = cluster.random((40000, 40000), seed=1).mean(size=3).persist()
        free = torch.cuda.mem_get_info()[0]

        def borrow() -> float:
            time.sleep(2)  # The client has then forgotten its last mapping.
            return finished(lambda: torch.from_dlpack(result))

        seconds, tensor = Race({"halod": borrow}, 3).seconds("halod"), torch.from_dlpack(result)
        added = free - torch.cuda.mem_get_info()[0]
        measured = f"{seconds * 1e3:.1f} ms, {added / 1e6:.0f} MB of new memory"
        report.row(f"borrowing {tensor.nbytes / 1e9} GB", measured, "30 ms", seconds <= 0.03 and added < 2**26)


def filtering(report: Report) -> None:
    from cucim.skimage._vendored.ndimage import gaussian_filter

    on_gpu = cupy.random.random((20000, 20000), "f4")
    on_host = on_gpu.get()
    rows: dict[str, dict[str, Callable[[], object]]] = {
        "CuPy to CuPy": {
            "halod": lambda: halod.ndimage.gaussian_filter(on_gpu, 2),
            "cuCIM": lambda: gaussian_filter(on_gpu, 2),
            "CuPy": lambda: cupyx.scipy.ndimage.gaussian_filter(on_gpu, 2),
        },
        "NumPy to NumPy": {
            "halod": lambda: halod.ndimage.gaussian_filter(on_host, 2),
            "CuPy": lambda: cupyx.scipy.ndimage.gaussian_filter(cupy.asarray(on_host), 2).get(),
        },
    }
    with halod.LocalCluster(program=PROGRAM, backend="cuda", workers=1):
        for name, works in rows.items():
            times = {who: Race({who: partial(finished, work)}, ROUNDS).seconds(who) for who, work in works.items()}
            measured = "; ".join(f"{who} {seconds * 1e3:.1f} ms" for who, seconds in times.items())
            is_first = times["halod"] == min(times.values())
            report.row(f"Gaussian of 20,000 x 20,000 float32, {name}", measured, "first", is_first)

        def after_a_pause(work: Callable[[], object]) -> float:
            time.sleep(0.1)
            return finished(work)

        race = Race({who: partial(after_a_pause, work) for who, work in rows["CuPy to CuPy"].items()}, ROUNDS)
        measured = "; ".join(f"{who} {race.seconds(who) * 1e3:.1f} ms" for who in race.rounds[0])
        report.row("CuPy to CuPy, after a pause of 0.1 s", measured)


def spilling(report: Report) -> None:
    with Halod("--backend=cuda", "--workers=1", "--device-memory-limit=4GB") as server:
        server.run({"op": "random", "shape": [32000, 32000]}, output="x", durable=False)
        job = server.contender(MAIN, input="x")
        first, seconds = job(), Race({"halod": job}, 3).seconds("halod")
        measured = f"{seconds:.2f} s; {first:.2f} s the first time"
        report.row("the main job on 8.2 GB, through a limit of 4 GB", measured, "0.4 s", seconds <= 0.4)


def exchange_in_rank(rank: int, url: str, folder: str) -> None:
    """An activation of ResNet's size in NHWC, split on H."""
    torch.cuda.set_device(rank % torch.cuda.device_count())
    if torch.cuda.device_count() == 1:  # NCCL refuses two ranks on one GPU of one host.
        os.environ |= {"NCCL_HOSTID": f"rank-{rank}", "NCCL_SOCKET_IFNAME": "lo"}
    torch.distributed.init_process_group("nccl", f"file://{folder}/group", rank=rank, world_size=2)
    with halod.Client(url).halo_slab("bench", rank, 2, (8, 100, 200, 256), "float16", halo=1, axis=1) as slab:
        padded = torch.from_dlpack(slab)
        edge, margin = (padded[:, -2], padded[:, -1]) if rank == 0 else (padded[:, 1], padded[:, 0])
        received = torch.empty_like(margin)

        def send_and_receive() -> None:
            steps = ((torch.distributed.isend, edge.contiguous()), (torch.distributed.irecv, received))
            for request in torch.distributed.batch_isend_irecv([torch.distributed.P2POp(*s, 1 - rank) for s in steps]):
                request.wait()
            margin.copy_(received)
            torch.cuda.synchronize()

        def repeated(work: Callable[[], Any]) -> float:
            return timed(lambda: [work() for _ in range(EXCHANGES)]) / EXCHANGES

        race = Race({"halod": partial(repeated, slab.exchange), "torch": partial(repeated, send_and_receive)}, 3)
    if rank == 0:
        np.save(f"{folder}/seconds.npy", [race.seconds("halod"), race.seconds("torch")])
    torch.distributed.destroy_process_group()


def exchanging(report: Report) -> None:
    with halod.LocalCluster(program=PROGRAM, backend="cuda") as cluster, tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(exchange_in_rank, (cluster.url, folder), 2)
        ours, theirs = np.load(f"{folder}/seconds.npy") * 1e3
    gpus = min(torch.cuda.device_count(), 2)
    report.row(f"a halo of 0.8 MB, two ranks on {gpus} GPU", f"halod {ours:.2f} ms; torch.distributed {theirs:.2f} ms")


def main() -> None:
    measures = {measure.__name__: measure for measure in (borrowing, filtering, spilling, exchanging)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    chosen = parser.parse_args().only
    print(f"{torch.cuda.get_device_name()}\n")
    report = Report()
    for name in chosen:
        measures[name](report)
    sys.exit(report.missed > 0)


if __name__ == "__main__":
    main()
