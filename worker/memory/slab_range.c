#include "worker/memory/slab_range.h"

#include <stdlib.h>

#include "formats/io/cancel_token.h"
#include "worker/memory/spill.h"

enum {
    LEAST_SPARE_BYTES = 7 * BLOCK_BYTES, /* What a pass needs to exchange and stage blocks. */
    SHORTEST_PITCHED_ROW = 256,
    WIDEST_LOAD = 16,
    CELLS_IN_LOAD = 4,
    SHORTEST_LONG_ROW = 2048,
    GPU_CACHE_LINE = 128,
    BLOCKS_READ_AHEAD = 4,
};

bool slab_wants_range(const struct memory *memory, const struct slab *slab)
{
    return memory->device->ops->vacate && slab->count > 1;
}

bool slab_is_in_range(struct memory *memory, const struct slab *slab)
{
    pthread_mutex_lock(&memory->mutex);
    bool inside = slab->range && slab->range->block_count == slab->count;
    pthread_mutex_unlock(&memory->mutex);
    return inside;
}

/* Rows start on a word, and long ones on a cache line, whatever the array's width. So do rows of channels. */
static struct view layout_of(const struct slab *slab)
{
    struct region padded = slab->region;
    int64_t row = region_extent(&padded, LAST_AXIS) * slab->cell_size;
    if (row >= SHORTEST_PITCHED_ROW)
        row = round_up(row, row >= SHORTEST_LONG_ROW ? GPU_CACHE_LINE : WIDEST_LOAD);
    padded.stop[LAST_AXIS] = padded.start[LAST_AXIS] + row / slab->cell_size;
    int64_t width = region_extent(&padded, ROW_AXIS), channels = region_extent(&slab->region, LAST_AXIS);
    if (channels <= MOST_INTERLEAVED && width * channels >= SHORTEST_PITCHED_ROW &&
        width * channels % CELLS_IN_LOAD != 0)
        padded.stop[ROW_AXIS] = padded.start[ROW_AXIS] + round_up(width, CELLS_IN_LOAD);
    struct view cells = view_dense(NULL, &padded, slab->cell_size);
    cells.region = slab->region;
    return cells;
}

static void pin(struct memory *memory, struct slab_range *range)
{
    if (range->whole.pins++ > 0)
        return;
    tier_remove_idle(memory, &range->whole);
    memory->held += view_bytes(&range->whole.cells);
}

static void unpin(struct memory *memory, struct slab_range *range)
{
    if (--range->whole.pins > 0)
        return;
    memory->held -= view_bytes(&range->whole.cells);
    tier_add_idle(memory, &range->whole);
}

void slab_let_go(struct memory *memory, struct slab *slab)
{
    pthread_mutex_lock(&memory->mutex);
    unpin(memory, slab->range);
    pthread_mutex_unlock(&memory->mutex);
}

static struct status open_pinned(struct memory *memory, struct slab *slab)
{
    struct slab_range *range = calloc(1, sizeof *range);
    if (!range)
        return status_no_memory();
    range->whole = (struct block){.cells = layout_of(slab), .slab = slab, .range = range, .pins = 1};
    struct status status = memory_take_range(memory, &range->whole.cells);
    if (failed(status)) {
        free(range);
        return status;
    }
    pthread_mutex_lock(&memory->mutex);
    range->intact = true;
    range->counted_bytes = view_bytes(&range->whole.cells);
    range->block_count = slab->listed ? 0 : slab->count;
    memory->held += range->counted_bytes;
    slab->range = range;
    pthread_mutex_unlock(&memory->mutex);
    return status;
}

static struct status gather(struct memory *memory, struct slab *slab)
{
    struct status status = status_ok();
    for (int64_t i = -BLOCKS_READ_AHEAD; i < slab->count && !failed(status); i++) {
        if (i + BLOCKS_READ_AHEAD < slab->count)
            block_read_ahead(memory, &slab->blocks[i + BLOCKS_READ_AHEAD]);
        if (i >= 0 && !failed(status = cancel_token_check()))
            status = block_move_into_range(memory, &slab->blocks[i]);
    }
    return status;
}

bool slab_leaves_room_for_jobs(const struct memory *memory, int64_t bytes)
{
    const struct memory_tier *device = &memory->tiers[TIER_DEVICE];
    return memory->held + bytes + max64(device->limit / 32, LEAST_SPARE_BYTES) <= device->limit;
}

bool slab_hold_in_place(struct memory *memory, struct slab *slab)
{
    pthread_mutex_lock(&memory->mutex);
    struct slab_range *range = slab->range;
    bool holds = range && range->block_count == slab->count &&
                 (range->whole.pins > 0 || slab_leaves_room_for_jobs(memory, view_bytes(&range->whole.cells)));
    if (holds)
        pin(memory, range);
    pthread_mutex_unlock(&memory->mutex);
    return holds;
}

static bool would_fit(struct memory *memory, struct slab *const *slabs, size_t count, double spare_share)
{
    int64_t limit = memory->tiers[TIER_DEVICE].limit;
    pthread_mutex_lock(&memory->mutex);
    int64_t bytes = memory->held + max64((int64_t)(spare_share * (double)limit), LEAST_SPARE_BYTES);
    for (size_t i = 0; i < count; i++) {
        struct view cells = layout_of(slabs[i]);
        bytes += slabs[i]->range && slabs[i]->range->whole.pins > 0 ? 0 : view_bytes(&cells);
    }
    pthread_mutex_unlock(&memory->mutex);
    return bytes <= limit && memory->device->ops->could_hold(memory->device, bytes);
}

struct status slabs_hold(struct memory *memory, struct slab *const *slabs, size_t count, double spare_share, bool *held)
{
    *held = false;
    if (count == 0 || !would_fit(memory, slabs, count, spare_share))
        return status_ok();
    /* Ranges that exist are pinned first, or making room for the others might dissolve them. */
    struct slab_range *pinned[MOST_HELD_SLABS] = {0};
    pthread_mutex_lock(&memory->mutex);
    for (size_t i = 0; i < count; i++) {
        if ((pinned[i] = slabs[i]->range))
            pin(memory, pinned[i]);
    }
    pthread_mutex_unlock(&memory->mutex);
    struct status status = status_ok();
    for (size_t i = 0; i < count && !failed(status); i++) {
        if (!pinned[i] && !failed(status = open_pinned(memory, slabs[i])))
            pinned[i] = slabs[i]->range;
        if (!failed(status) && !slab_is_in_range(memory, slabs[i]))
            status = gather(memory, slabs[i]);
    }
    *held = !failed(status);
    for (size_t i = 0; i < count && !*held; i++)
        if (pinned[i])
            slab_let_go(memory, slabs[i]);
    return status.code == STATUS_RESOURCE_EXHAUSTED ? status_ok() : status;
}

void slab_evict(struct memory *memory, struct slab *slab)
{
    pthread_mutex_lock(&memory->mutex);
    if (slab->range && slab->range->whole.pins == 0)
        range_dissolve(memory, slab->range);
    bool evicts = slab->listed && !slab->range;
    pthread_mutex_unlock(&memory->mutex);
    for (int64_t i = 0; evicts && i < slab->count; i++)
        block_evict(memory, &slab->blocks[i]);
}

void slab_destroy(struct memory *memory, struct slab *slab)
{
    pthread_mutex_lock(&memory->mutex);
    struct slab_range *range = slab->range;
    if (range)
        pin(memory, range);
    pthread_mutex_unlock(&memory->mutex);
    for (int64_t i = 0; slab->listed && i < slab->count; i++)
        block_destroy(memory, &slab->blocks[i]);
    if (!range)
        return;
    memory->held -= view_bytes(&range->whole.cells);
    range_free(memory, range);
}
