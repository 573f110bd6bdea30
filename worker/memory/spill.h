/* Makes room by moving idle blocks down the tiers. For this folder alone. */
#ifndef HALOD_WORKER_MEMORY_SPILL_H
#define HALOD_WORKER_MEMORY_SPILL_H

#include "worker/memory/tiers.h"

/* Gives a view its `data`, and spills as many blocks as that takes. `place` counts only in TIER_DEVICE. */
struct status spill_allocate(struct memory *memory, enum tier tier, enum memory_place place, struct view *view);

/* The thread that saves the next blocks to leave memory, so that they can go at once. Its argument is the memory. */
void *spill_write_behind(void *argument);

/* Where a block is to be written. */
struct disk_block spill_disk_block(struct memory *memory, struct block *block);

/* Writes a block that is neither moving nor saving. It needs the memory's mutex, and lets go of it meanwhile. */
struct status spill_save(struct memory *memory, struct block *block);

#endif
