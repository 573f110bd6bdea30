/* The account of each tier: its bytes in use, and its idle blocks from the oldest to the newest. For this folder alone.
 */
#ifndef HALOD_WORKER_MEMORY_TIERS_H
#define HALOD_WORKER_MEMORY_TIERS_H

#include "worker/memory/block.h"

static inline int64_t block_bytes(const struct block *block)
{
    return region_cells(&block->cells.region) * block->cells.cell_size;
}

/* Whether this is a range's `whole`, and no real block. */
static inline bool block_stands_for_range(const struct block *block)
{
    return block->range && block == &block->range->whole;
}

/* The strides that the block has in memory of its own, as a view without data. */
struct view block_own_layout(const struct block *block);

/* Frees a view's memory. Does nothing for a view without data. */
void tier_give_back(struct memory *memory, enum tier tier, struct view *view);

/* Frees all that is left of a range. */
void range_free(struct memory *memory, struct slab_range *range);

/* The rest need the memory's mutex. */

/* An intact range is listed as one idle block, so these do nothing for the blocks in it. */
void tier_add_idle(struct memory *memory, struct block *block);
void tier_remove_idle(struct memory *memory, struct block *block);

/* Lets the blocks of an idle range spill one by one, before all others. */
void range_dissolve(struct memory *memory, struct slab_range *range);

/* Frees the block's memory, or its share of a dissolved range. */
void tier_free_block(struct memory *memory, struct block *block);

/* Gives the block other memory, or with NULL none, and frees what it had. */
void tier_move_block(struct memory *memory, struct block *block, enum tier tier, const struct view *cells);

#endif
