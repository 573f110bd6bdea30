"""Users' stencils beside `numba.stencil` and Dask with Numba; `reduce` and `coarsen` beside reading.

Numba and Dask get 10 of the 100 steps of heat and a quarter of the bilateral filter's rows, and their times are scaled
up.
"""

import io
from collections.abc import Callable

import dask.array as da
import dask_peer
import numba_peer
import numpy as np
from harness import Contender, Copy, Halod, Race, Report, timed
from map_cases import BILATERAL, HEAT, MAP_CASES, MapCase
from numba_peer import Cells
from reducing import measure_reducing

SIDE = 16_000
CHUNKINGS = [(4, 4), (8, 8), (16, 16), (64, 1)]


def top_rows(halod: Halod, name: str, rows: int) -> Cells:
    cells: Cells = np.load(io.BytesIO(halod.fetch("GET", f"/v1/arrays/{name}/data?region=:{rows}")))
    return cells


def with_numba(case: MapCase, cells: Cells, steps: int) -> Callable[[], Cells]:
    apply, buffers = numba_peer.in_parallel(case), [np.zeros_like(cells) for _ in range(min(steps, 2))]

    def work() -> Cells:
        last = cells
        for step in range(steps):
            apply(last, buffers[step % 2])
            last = buffers[step % 2]
        return last

    return work


def with_dask(case: MapCase, cells: Cells, steps: int) -> Callable[[], da.Array]:
    """With the chunks that make it fastest."""
    kernel = numba_peer.for_a_chunk(case)

    def chunked(cuts: tuple[int, int], count: int) -> Callable[[], da.Array]:
        result = da.from_array(cells, chunks=(SIDE // cuts[0], SIDE // cuts[1])).persist()
        for _ in range(count):
            result = result.map_overlap(kernel, depth=case.reach, boundary="none", dtype=cells.dtype)
        persist: Callable[[], da.Array] = result.persist
        return persist

    def seconds(cuts: tuple[int, int]) -> float:
        work = chunked(cuts, 1)
        return Race({"": lambda: timed(work)}, 1).seconds("")

    return chunked(min(CHUNKINGS, key=seconds), steps)


def measure_case(report: Report, halod: Halod, case: MapCase, rounds: int) -> None:
    # The peers would take minutes, so they get a tenth of the heat steps and a band of the bilateral filter.
    steps, rows = min(case.repeat, 10), SIDE // 4 if case is BILATERAL else SIDE
    halod.run({"op": "random", "shape": [SIDE, SIDE], "dtype": case.dtype}, output="x", durable=False)
    step, cells = case.step | {"boundary": "rim"}, top_rows(halod, "x", rows)
    numba, dask = with_numba(case, cells, steps), with_dask(case, cells, steps)

    def scaled(work: Callable[[], object]) -> Contender:
        return lambda: timed(work) * case.repeat / steps * SIDE / rows

    race = Race({"halod": halod.contender(step, input="x"), "Numba": scaled(numba), "Dask": scaled(dask)}, rounds)
    halod.contender(step | {"repeat": steps}, input="x")()
    ours = top_rows(halod, "result", rows // 8)
    for theirs in (numba, dask):
        np.testing.assert_allclose(ours, theirs()[: len(ours)], rtol=1e-5)
    for name in ("x", "result"):
        halod.call("DELETE", f"/v1/arrays/{name}")

    targets = {"Numba": 3 if case is HEAT else 1, "Dask": 5}
    for peer, words in {"Numba": "`numba.stencil`", "Dask": "Dask with Numba"}.items():
        speed = race.speed("halod", peer)
        result = f"{race.seconds('halod') * 1e3:.0f} ms, {speed:.1f} times its {race.seconds(peer) * 1e3:.0f} ms"
        measure = f"{case.name}, {case.dtype}, against {words}"
        report.row(measure, result, f"at least {targets[peer]}", speed >= targets[peer])


def measure_maps(report: Report, rounds: int) -> None:
    with dask_peer.scheduler("threads"):
        for case in MAP_CASES:
            with Halod("--backend", "cpu") as halod:
                measure_case(report, halod, case, max(rounds // 2, 1))


def measure_reducing_on_the_cpu(report: Report, rounds: int) -> None:
    with Halod("--backend", "cpu") as halod, Copy(SIDE * SIDE * 4) as copy:
        measure_reducing(report, halod, SIDE, copy.reading(), rounds)


SUITES = {"maps": measure_maps, "reducing": measure_reducing_on_the_cpu}
