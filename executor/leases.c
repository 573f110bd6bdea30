/* Decides which blocks a batch keeps on the device, and of which it copies a part. */
#include <stdlib.h>

#include "executor/block.h"

struct status lease_block(struct memory *memory, struct leases *leases, struct block *block, bool for_writing)
{
    struct status status = LIST_RESERVE(leases->pinned, 1) ? block_pin(memory, block, for_writing) : status_no_memory();
    if (!failed(status))
        leases->pinned.items[leases->pinned.count++] = block;
    return status;
}

static bool worth_pinning(struct memory *memory, const struct block *block, const struct selection *selection)
{
    const struct memory_tier *device = &memory->tiers[TIER_DEVICE];
    pthread_mutex_lock(&memory->mutex);
    bool resident = block->tier == TIER_DEVICE, pinned = resident && block->pins > 0;
    bool in_range = block->range;
    int64_t bytes = view_bytes(&block->cells), cells = region_cells(&block->cells.region);
    pthread_mutex_unlock(&memory->mutex);
    if (pinned || in_range)
        return !in_range;
    if (2 * region_cells(&selection->cells) >= cells)
        return memory_within(memory, 0.75, bytes);
    return memory_within(memory, 0.4, bytes) && (resident || device->used + bytes <= device->limit);
}

struct status lease_cells(struct memory *memory, struct leases *leases, struct block *block,
                          const struct selection *selection, struct view *view)
{
    if (worth_pinning(memory, block, selection)) {
        struct status status = lease_block(memory, leases, block, false);
        if (!failed(status))
            *view = selection_view(selection, &block->cells);
        return status;
    }
    *view = view_pitched(NULL, &selection->cells, block->home->cell_size);
    struct status status = memory_take_listed(memory, &leases->staging, view);
    return failed(status) ? status : block_read(memory, block, selection, view, TIER_DEVICE);
}

void leases_end(struct memory *memory, struct leases *leases)
{
    for (size_t i = 0; i < leases->pinned.count; i++)
        block_unpin(memory, leases->pinned.items[i]);
    free(leases->pinned.items);
    memory_give_back_list(memory, &leases->staging);
    *leases = (struct leases){0};
}
