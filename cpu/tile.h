/* A tile is the part of a task that one thread takes through a whole pass while it is in cache. */
#ifndef HALOD_CPU_TILE_H
#define HALOD_CPU_TILE_H

#include "core/array/grid.h"
#include "core/device.h"
#include "cpu/workspace.h"

/* Roughly, the CPU's operations for each result. */
int64_t tile_cost(const struct pass *pass);

/* A tile of `fair_cells` is small enough that the threads end the batch together. */
struct grid tiles_of_task(const struct arrangement *arrangement, const struct task *task, int64_t fair_cells);

/* Has the kernels fetch a tile's cells while they work on the one before it. `task` is NULL if none follows. */
void tile_expect(struct workspace *workspace, const struct task *task, const struct region *region);

/* With `stream`, results may bypass the cache. False if the host is out of memory. */
bool tile_run(struct workspace *workspace, const struct task *task, const struct region *region, bool stream);

#endif
