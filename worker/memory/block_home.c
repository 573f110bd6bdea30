/* Lists a shard's blocks when they are first needed, so that a job on whole slabs does no work for each block. */
#include "worker/memory/block.h"

void block_init(struct block *block, struct block_home *home, const struct view *cells, bool saved)
{
    *block = (struct block){.cells = *cells, .home = home, .tier = TIER_DISK, .saved = saved};
    home->in_tier[TIER_DISK] += saved;
}

void block_home_list(struct block_home *home, bool saved)
{
    if (home->listed)
        return;
    struct block *block = home->blocks;
    for (struct grid_walk walk = grid_walk_over(&home->grid, &home->slab); grid_walk_next(&walk); block++) {
        struct view cells = home->range ? view_part(&home->range->whole.cells, &walk.part)
                                        : view_pitched(NULL, &walk.part, home->cell_size);
        block_init(block, home, &cells, saved);
        block->range = home->range;
        block->tier = home->range ? TIER_DEVICE : TIER_DISK;
    }
    home->in_tier[TIER_DEVICE] += home->range ? home->count : 0;
    home->listed = true;
}
