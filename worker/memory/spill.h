/* Moves blocks down the tiers. For memory.c, block.c and slab_range.c alone. */
#ifndef HALOD_WORKER_MEMORY_SPILL_H
#define HALOD_WORKER_MEMORY_SPILL_H

#include "worker/memory/block.h"

/* Frees the memory of the oldest idle block in `tier`. `made_room` is false if there is none. */
struct status spill_one(struct memory *memory, enum tier tier, bool *made_room);

/* The thread that saves the next blocks to leave memory, so that they can go at once. Its argument is the memory. */
void *spill_write_behind(void *argument);

/* Where a block is to be written. */
struct disk_block spill_disk_block(struct memory *memory, struct block *block);

/* Gives back all that is left of a range. */
void spill_free_range(struct memory *memory, struct slab_range *range);

/* The rest need the memory's mutex. */

/* Adds a block to its tier's idle ones, or takes it from them. An intact range's blocks are never there. */
void spill_offer(struct memory *memory, struct block *block);
void spill_withdraw(struct memory *memory, struct block *block);

/* Lets the blocks of an idle range go down one by one, before all others. */
void spill_dissolve(struct memory *memory, struct slab_range *range);

/* Frees the block's memory, or its share of a dissolved range. */
void spill_free_cells(struct memory *memory, struct block *block);

/* Gives the block other memory, or with NULL none, and frees what it had. */
void spill_relocate(struct memory *memory, struct block *block, enum tier tier, const struct view *cells);

/* Writes a block that is neither moving nor saving. It lets go of the mutex meanwhile. */
struct status spill_save(struct memory *memory, struct block *block);

#endif
