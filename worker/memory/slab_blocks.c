/* Lists a shard's blocks when they are first needed, so that a job on whole slabs does no work for each block. */
#include "worker/memory/block.h"

void block_init(struct block *block, struct slab *slab, const struct view *cells, bool saved)
{
    *block = (struct block){.cells = *cells, .slab = slab, .tier = TIER_DISK, .saved = saved};
    slab->in_tier[TIER_DISK] += saved;
}

void slab_list_blocks(struct slab *slab, bool saved)
{
    if (slab->listed)
        return;
    struct block *block = slab->blocks;
    for (struct grid_walk walk = grid_walk_over(&slab->grid, &slab->region); grid_walk_next(&walk); block++) {
        struct view cells = slab->range ? view_part(&slab->range->whole.cells, &walk.part)
                                        : view_pitched(NULL, &walk.part, slab->cell_size);
        block_init(block, slab, &cells, saved);
        block->range = slab->range;
        block->tier = slab->range ? TIER_DEVICE : TIER_DISK;
    }
    slab->in_tier[TIER_DEVICE] += slab->range ? slab->count : 0;
    slab->listed = true;
}
