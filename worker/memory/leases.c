#include "worker/memory/leases.h"

#include <stdlib.h>

enum { BATCHES_OF_STAGING = 6 }; /* Two batches in flight, each way, and the tasks by which they overshoot. */

static struct status lease_block(struct memory *memory, struct leases *leases, struct block *block, bool for_writing)
{
    struct status status = LIST_RESERVE(leases->pinned, 1) ? block_pin(memory, block, for_writing) : status_no_memory();
    if (!failed(status))
        leases->pinned.items[leases->pinned.count++] = block;
    return status;
}

/* If the block can stay in the host's memory, this gives `staged`, a view of `region`, memory on the device. */
static struct status lease_in_host(struct memory *memory, struct leases *leases, struct block *block, bool for_writing,
                                   const struct region *region, struct view *staged)
{
    bool pinned = false;
    *staged = view_pitched(NULL, region, block->slab->cell_size);
    if (!memory->device->can_pin || block->slab->count <= 1)
        return status_ok();
    if (!LIST_RESERVE(leases->pinned, 1))
        return status_no_memory();
    struct status status = block_pin_in_host(memory, block, for_writing, &pinned);
    if (!pinned)
        return status;
    leases->pinned.items[leases->pinned.count++] = block;
    leases->streamed_bytes += view_bytes(staged);
    return memory_take_listed(memory, &leases->staging, staged);
}

/* Results use the device's free memory, and then the host's. To push other blocks out would cost the same copy. */
struct status lease_output(struct memory *memory, struct leases *leases, struct block *block, struct task *task)
{
    const struct memory_tier *device = &memory->tiers[TIER_DEVICE];
    struct status status = status_ok();
    pthread_mutex_lock(&memory->mutex);
    bool is_in_host = block->tier == TIER_HOST;
    pthread_mutex_unlock(&memory->mutex);
    if (is_in_host ||
        device->used + BLOCK_BYTES + BATCHES_OF_STAGING * (int64_t)memory->device->batch_bytes > device->limit)
        status = lease_in_host(memory, leases, block, true, &task->region, &task->output);
    if (failed(status))
        return status;
    if (task->output.data)
        task->destination = view_part(&block->cells, &task->region);
    else if (!failed(status = lease_block(memory, leases, block, true)))
        task->output = view_part(&block->cells, &task->region);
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
    struct status status = lease_in_host(memory, leases, block, false, &selection->cells, view);
    if (failed(status))
        return status;
    if (view->data)
        return LIST_APPEND(leases->fetches, ((struct copy){*view, selection_view(selection, &block->cells)}))
                   ? status
                   : status_no_memory();
    if (worth_pinning(memory, block, selection)) {
        status = lease_block(memory, leases, block, false);
        if (!failed(status))
            *view = selection_view(selection, &block->cells);
        return status;
    }
    status = memory_take_listed(memory, &leases->staging, view);
    return failed(status) ? status : block_read(memory, block, selection, view, TIER_DEVICE);
}

void leases_end(struct memory *memory, struct leases *leases)
{
    for (size_t i = 0; i < leases->pinned.count; i++)
        block_unpin(memory, leases->pinned.items[i]);
    free(leases->pinned.items);
    free(leases->fetches.items);
    memory_give_back_list(memory, &leases->staging);
    *leases = (struct leases){0};
}
