/* On a GPU, a slab of several blocks lies in one range of addresses whenever it fits. A kernel then reaches all of it
 * by one pointer and its strides, and a pass pins it at once.
 *
 * When memory is short, a range is dissolved: its blocks spill one by one like any others, and its pages serve others
 * as they empty. The next pass that has room for the slab gathers it into a new range. */
#ifndef HALOD_WORKER_MEMORY_SLAB_RANGE_H
#define HALOD_WORKER_MEMORY_SLAB_RANGE_H

#include "worker/memory/block.h"

enum { MOST_HELD_SLABS = MOST_OPERANDS + 2 }; /* With the input and the output. */

/* Whether the slab would gain by a range. */
bool slab_wants_range(const struct memory *memory, const struct slab *slab);

/* Whether all of it lies in one now. */
bool slab_is_in_range(struct memory *memory, const struct slab *slab);

/* Brings each of these slabs into a range and pins it, if together they leave `spare_share` of the device to other
 * work; or else does so for none. A slab whose blocks have never been asked for is blank. */
struct status slabs_hold(struct memory *memory, struct slab *const *slabs, size_t count, double spare_share,
                         bool *held);

/* Whether passes could still run if that much more were pinned. */
bool slab_leaves_room_for_jobs(const struct memory *memory, int64_t bytes);

/* Pins the slab if all of it lies in a range now, and that leaves room for jobs. Any thread may call it. */
bool slab_hold_in_place(struct memory *memory, struct slab *slab);

void slab_let_go(struct memory *memory, struct slab *slab);

/* Valid while the slab is held. */
static inline const struct view *slab_cells(const struct slab *slab)
{
    return &slab->range->whole.cells;
}

/* Frees the memory of every block that is not in use, without saving it. */
void slab_evict(struct memory *memory, struct slab *slab);

/* Frees the slab's memory and scratch files, once nobody else can reach it. */
void slab_destroy(struct memory *memory, struct slab *slab);

#endif
