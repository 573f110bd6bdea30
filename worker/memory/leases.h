/* A batch leases the cells that it needs, which keeps them on the device while all others may spill. A lease either
 * pins a block or copies part of it. */
#ifndef HALOD_WORKER_MEMORY_LEASES_H
#define HALOD_WORKER_MEMORY_LEASES_H

#include "worker/memory/block.h"

/* What some work keeps on the device. All zero is nothing. */
struct leases {
    LIST(struct block *) pinned;
    struct view_list staging;
    /* If the arrays do not fit the device, their blocks stay in pinned memory, and the batch copies what it needs. */
    LIST(struct copy) fetches;
    int64_t streamed_bytes;
};

/* A view on the device of the selected cells: of the block itself, or, where that would cost too much memory or
 * reading, of a copy. */
struct status lease_cells(struct memory *memory, struct leases *leases, struct block *block,
                          const struct selection *selection, struct view *view);

/* Gives a task whose region lies in the block its `output`, and its `destination` if the block stays in the host. */
struct status lease_output(struct memory *memory, struct leases *leases, struct block *block, struct task *task);

void leases_end(struct memory *memory, struct leases *leases);

#endif
