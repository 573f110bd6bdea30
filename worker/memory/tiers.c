#include "worker/memory/tiers.h"

#include <stdlib.h>

static bool is_in_range(const struct block *block)
{
    return block->range && !block_stands_for_range(block);
}

static int64_t counted_bytes(const struct block *block)
{
    return is_in_range(block) ? block_bytes(block) : view_bytes(&block->cells);
}

struct view block_own_layout(const struct block *block)
{
    struct view cells = block->range ? view_pitched(NULL, &block->cells.region, block->cells.cell_size) : block->cells;
    cells.data = NULL;
    return cells;
}

/* This leaves the block's region untouched, since other threads read it without the mutex. */
static void set_memory(struct block *block, const struct view *cells)
{
    block->cells.data = cells->data;
    memcpy(block->cells.stride, cells->stride, sizeof cells->stride);
}

static void link_between(struct memory_tier *tier, struct block *block, struct block *older, struct block *newer)
{
    block->older = older;
    block->newer = newer;
    *(older ? &older->newer : &tier->oldest) = block;
    *(newer ? &newer->older : &tier->newest) = block;
    tier->idle += counted_bytes(block);
}

void tier_give_back(struct memory *memory, enum tier tier, struct view *view)
{
    if (!view->data)
        return;
    if (tier == TIER_HOST)
        memory_pool_give_back(&memory->host, view->data, (size_t)view_bytes(view));
    else
        memory->device->ops->release(memory->device, IN_DEVICE, view->data, (size_t)view_bytes(view));
    memory->tiers[tier].used -= view_bytes(view);
    view->data = NULL;
}

void tier_add_idle(struct memory *memory, struct block *block)
{
    struct memory_tier *tier = &memory->tiers[block->tier];
    if (!is_in_range(block) || !block->range->intact)
        link_between(tier, block, tier->newest, NULL);
}

void tier_remove_idle(struct memory *memory, struct block *block)
{
    struct memory_tier *tier = &memory->tiers[block->tier];
    if (is_in_range(block) && block->range->intact)
        return;
    *(block->older ? &block->older->newer : &tier->oldest) = block->newer;
    *(block->newer ? &block->newer->older : &tier->newest) = block->older;
    tier->idle -= counted_bytes(block);
}

void range_free(struct memory *memory, struct slab_range *range)
{
    const struct view *cells = &range->whole.cells;
    memory->device->ops->release(memory->device, IN_RANGE, cells->data, (size_t)view_bytes(cells));
    memory->tiers[TIER_DEVICE].used -= range->counted_bytes;
    free(range);
}

void range_dissolve(struct memory *memory, struct slab_range *range)
{
    struct memory_tier *device = &memory->tiers[TIER_DEVICE];
    struct slab *slab = range->whole.slab;
    slab_list_blocks(slab, false);
    tier_remove_idle(memory, &range->whole);
    range->intact = false;
    slab->range = NULL;
    for (struct block *block = slab->blocks + slab->count; block-- > slab->blocks;)
        if (block->range == range && block->pins == 0)
            link_between(device, block, NULL, device->oldest);
    if (range->block_count == 0)
        range_free(memory, range);
}

/* The last block of a row also vacates the row's padding, or no page would ever be empty. */
static void leave_range(struct memory *memory, struct block *block)
{
    struct slab_range *range = block->range;
    const struct view *whole = &range->whole.cells;
    struct view part = block->cells;
    if (part.region.stop[LAST_AXIS] == whole->region.stop[LAST_AXIS])
        part.region.stop[LAST_AXIS] = whole->region.start[LAST_AXIS] + whole->stride[ROW_AXIS] / whole->cell_size;
    memory->device->ops->vacate(memory->device, &part);
    memory->tiers[TIER_DEVICE].used -= block_bytes(block);
    range->counted_bytes -= block_bytes(block);
    struct view own = block_own_layout(block);
    set_memory(block, &own);
    block->range = NULL;
    if (--range->block_count == 0)
        range_free(memory, range);
}

void tier_free_block(struct memory *memory, struct block *block)
{
    if (block->range)
        leave_range(memory, block);
    else if (block->tier != TIER_DISK)
        tier_give_back(memory, block->tier, &block->cells);
}

void tier_move_block(struct memory *memory, struct block *block, enum tier tier, const struct view *cells)
{
    bool was_blank = block->tier == TIER_DISK && !block->saved;
    tier_free_block(memory, block);
    memory->moves += tier != TIER_DEVICE || slab_has_spilled(block->slab);
    block->slab->in_tier[block->tier] -= !was_blank;
    block->slab->in_tier[tier]++;
    block->tier = tier;
    if (cells)
        set_memory(block, cells);
}
