"""The 3 x 3 mean in Halide, `repeat` times in one pipeline, with the best of several schedules."""

from typing import Any

import halide as hl
import numpy as np
from harness import Contender, Race, timed
from numpy.typing import NDArray

# Columns and rows of a tile. Within one, every step slides down a few rows behind the one before it.
TILES = [(16_000, 128), (2000, 250), (512, 250), (256, 500)]


class HalideMean:
    def __init__(self, cells: NDArray[Any], repeat: int) -> None:
        self.cells, self.out, self.repeat = hl.Buffer(cells), np.zeros_like(cells), repeat
        schedules = {str(tile): self._compile(*tile) for tile in TILES}
        self.once = schedules[Race(schedules, 1).winner()]

    def _compile(self, width: int, height: int) -> Contender:
        x, y, across, down, tile = (hl.Var(name) for name in ("x", "y", "across", "down", "tile"))
        # A mean keeps a reflected array symmetric, so one boundary serves all steps.
        level, steps = hl.BoundaryConditions.mirror_image(self.cells), []
        for n in range(self.repeat):
            column, step = hl.Func(f"column{n}"), hl.Func(f"step{n}")
            column[x, y] = level[x, y - 1] + level[x, y] + level[x, y + 1]
            step[x, y] = (column[x - 1, y] + column[x, y] + column[x + 1, y]) * hl.f64(1 / 9)
            steps.append((column, step))
            level = step
        result, lanes = steps[-1][1], 2 * hl.get_host_target().natural_vector_size(hl.Float(64))
        result.tile(x, y, across, down, x, y, width, height).fuse(across, down, tile).parallel(tile).vectorize(x, lanes)
        for column, step in steps:
            column.compute_at(step, y).vectorize(x, lanes)
        for _, step in steps[:-1]:
            step.store_at(result, tile).compute_at(result, y).vectorize(x, lanes)
        result.compile_jit()
        out = hl.Buffer(self.out)
        return lambda: timed(lambda: result.realize(out))
