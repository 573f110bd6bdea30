#include "worker/memory/block.h"

#include <stdlib.h>
#include <unistd.h>

#include "store/copy.h"
#include "worker/memory/spill.h"

void block_adopt(struct memory *memory, struct block *block, const struct view *cells)
{
    pthread_mutex_lock(&memory->mutex);
    tier_move_block(memory, block, TIER_DEVICE, cells);
    tier_add_idle(memory, block);
    pthread_mutex_unlock(&memory->mutex);
}

static void lock_when_settled(struct memory *memory, const struct block *block, bool saving_too)
{
    pthread_mutex_lock(&memory->mutex);
    while (block->moving || (saving_too && block->saving))
        pthread_cond_wait(&memory->block_settled, &memory->mutex);
}

void block_destroy(struct memory *memory, struct block *block)
{
    lock_when_settled(memory, block, true);
    if (block->tier != TIER_DISK && block->pins == 0)
        tier_remove_idle(memory, block);
    /* An intact range is freed as a whole, by slab_destroy. */
    if (!block->range || !block->range->intact)
        tier_free_block(memory, block);
    pthread_mutex_unlock(&memory->mutex);
    if (block->file) {
        unlink(spill_dir_disk_block(&memory->spill_dir, block->file, &block->cells).path);
        memory->scratch_bytes -= block_bytes(block);
    }
}

void block_evict(struct memory *memory, struct block *block)
{
    pthread_mutex_lock(&memory->mutex);
    bool shares_memory = block->range && block->range->intact;
    if (block->tier != TIER_DISK && !shares_memory && block->pins == 0 && !block->moving && !block->saving) {
        tier_remove_idle(memory, block);
        tier_move_block(memory, block, TIER_DISK, NULL);
    }
    pthread_mutex_unlock(&memory->mutex);
}

static struct status read_disk_to_host(struct memory *memory, const struct block *block,
                                       const struct selection *selection, const struct view *into)
{
    struct disk_block on_disk = spill_dir_disk_block(&memory->spill_dir, block->file, &block->cells);
    struct status status = block->file ? disk_block_read(&on_disk, selection, into)
                                       : copy_read(memory->block_dir, &block->slab->copy, selection, into);
    if (status.code == STATUS_DATA_LOSS)
        status.damaged_key = block->slab->key;
    return status;
}

static struct status read_disk(struct memory *memory, const struct block *block, const struct selection *selection,
                               const struct view *into, enum tier tier)
{
    struct device *device = memory->device;
    if (tier == TIER_HOST || device->memory_kind == MEMORY_HOST)
        return read_disk_to_host(memory, block, selection, into);
    struct copy copy = {view_part(into, &selection->cells), view_dense(NULL, &selection->cells, into->cell_size)};
    copy.from.data = malloc((size_t)view_bytes(&copy.from));
    struct status status =
        copy.from.data ? read_disk_to_host(memory, block, selection, &copy.from) : status_no_memory();
    if (!failed(status))
        status = device->ops->copy(device, COPY_TO_DEVICE, &copy, 1);
    free(copy.from.data);
    return status;
}

/* The caller keeps the block from moving, or has found it on the disk. */
static struct status read_from(struct memory *memory, const struct block *block, enum tier from,
                               const struct selection *selection, const struct view *into, enum tier tier)
{
    if (from == TIER_DISK)
        return read_disk(memory, block, selection, into, tier);
    struct copy copy = {view_part(into, &selection->cells), selection_view(selection, &block->cells)};
    if (from == TIER_HOST && tier == TIER_HOST) {
        view_copy(&copy.to, &copy.from, &selection->cells);
        return status_ok();
    }
    enum copy_direction direction = tier == TIER_HOST   ? COPY_TO_HOST
                                    : from == TIER_HOST ? memory_host_direction(memory, COPY_TO_DEVICE)
                                                        : COPY_WITHIN_DEVICE;
    return memory->device->ops->copy(memory->device, direction, &copy, 1);
}

static void pin_where_it_is(struct memory *memory, struct block *block)
{
    if (block->pins++ == 0)
        tier_remove_idle(memory, block);
}

/* Into `range`, or if that is NULL into memory of its own. Lets go of the mutex meanwhile. */
static struct status bring_to_device(struct memory *memory, struct block *block, struct slab_range *range)
{
    struct view cells = range ? view_part(&range->whole.cells, &block->cells.region) : block->cells;
    struct selection all = selection_of_region(&cells.region);
    if (block->tier != TIER_DISK)
        tier_remove_idle(memory, block);
    block->moving = true;
    pthread_mutex_unlock(&memory->mutex);
    struct status status = range ? status_ok() : memory_take(memory, TIER_DEVICE, &cells);
    if (!failed(status) && (block->tier != TIER_DISK || block->saved))
        status = read_from(memory, block, block->tier, &all, &cells, TIER_DEVICE);
    pthread_mutex_lock(&memory->mutex);
    if (!failed(status)) {
        tier_move_block(memory, block, TIER_DEVICE, &cells);
        block->range = range;
        if (range)
            range->block_count++;
    } else if (!range) {
        tier_give_back(memory, TIER_DEVICE, &cells);
    }
    if (block->tier != TIER_DISK)
        tier_add_idle(memory, block);
    block->moving = false;
    pthread_cond_broadcast(&memory->block_settled);
    return status;
}

struct status block_move_into_range(struct memory *memory, struct block *block)
{
    struct slab_range *range = block->slab->range;
    pthread_mutex_lock(&memory->mutex);
    while (block->range != range && (block->moving || block->saving || block->pins > 0))
        pthread_cond_wait(&memory->block_settled, &memory->mutex);
    struct status status = block->range == range ? status_ok() : bring_to_device(memory, block, range);
    pthread_mutex_unlock(&memory->mutex);
    return status;
}

struct status block_pin(struct memory *memory, struct block *block, bool for_writing)
{
    pthread_mutex_lock(&memory->mutex);
    while (block->moving || (for_writing && block->saving) ||
           (block->tier == TIER_HOST && (block->pins > 0 || block->saving)))
        pthread_cond_wait(&memory->block_settled, &memory->mutex);
    struct status status = block->tier == TIER_DEVICE ? status_ok() : bring_to_device(memory, block, NULL);
    if (!failed(status)) {
        pin_where_it_is(memory, block);
        block->saved &= !for_writing;
    }
    pthread_mutex_unlock(&memory->mutex);
    return status;
}

/* Lets go of the mutex meanwhile. */
static struct status place_in_host(struct memory *memory, struct block *block)
{
    struct view cells = block->cells;
    block->moving = true;
    pthread_mutex_unlock(&memory->mutex);
    struct status status = memory_take(memory, TIER_HOST, &cells);
    pthread_mutex_lock(&memory->mutex);
    if (!failed(status)) {
        tier_move_block(memory, block, TIER_HOST, &cells);
        tier_add_idle(memory, block);
        memory->spilled_bytes += block_bytes(block);
    }
    block->moving = false;
    pthread_cond_broadcast(&memory->block_settled);
    return status;
}

/* At most half of the host's tier is pinned, so that the device can always spill into the rest. */
struct status block_pin_in_host(struct memory *memory, struct block *block, bool for_writing, bool *pinned)
{
    const struct memory_tier *host = &memory->tiers[TIER_HOST];
    lock_when_settled(memory, block, for_writing);
    bool has_room = host->used - host->idle + view_bytes(&block->cells) <= host->limit / 2;
    bool is_blank = block->tier == TIER_DISK && !block->saved;
    struct status status = is_blank && for_writing && has_room ? place_in_host(memory, block) : status_ok();
    *pinned = block->tier == TIER_HOST && (has_room || block->pins > 0);
    if (*pinned) {
        pin_where_it_is(memory, block);
        block->saved &= !for_writing;
    }
    pthread_mutex_unlock(&memory->mutex);
    return status;
}

static void unpin(struct memory *memory, struct block *block)
{
    if (--block->pins > 0)
        return;
    tier_add_idle(memory, block);
    pthread_cond_broadcast(&memory->block_settled);
}

void block_unpin(struct memory *memory, struct block *block)
{
    pthread_mutex_lock(&memory->mutex);
    unpin(memory, block);
    pthread_mutex_unlock(&memory->mutex);
}

struct status block_read(struct memory *memory, struct block *block, const struct selection *selection,
                         const struct view *into, enum tier tier)
{
    lock_when_settled(memory, block, false);
    enum tier from = block->tier;
    if (from != TIER_DISK)
        pin_where_it_is(memory, block);
    /* Another thread may load a block that is on the disk, so its state is read now. */
    struct block as_found = *block;
    /* A pinned block in a range may keep far more memory than its own, so a thread that needs room should wait. */
    memory->tiers[TIER_DEVICE].leaving += as_found.range != NULL;
    pthread_mutex_unlock(&memory->mutex);
    struct status status = read_from(memory, &as_found, from, selection, into, tier);
    if (from == TIER_DISK)
        return status;
    pthread_mutex_lock(&memory->mutex);
    memory->tiers[TIER_DEVICE].leaving -= as_found.range != NULL;
    unpin(memory, block);
    pthread_mutex_unlock(&memory->mutex);
    return status;
}

void block_read_ahead(struct memory *memory, struct block *block)
{
    pthread_mutex_lock(&memory->mutex);
    struct block as_found = *block;
    pthread_mutex_unlock(&memory->mutex);
    if (as_found.tier != TIER_DISK || !as_found.saved)
        return;
    struct selection all = selection_of_region(&as_found.cells.region);
    struct disk_block on_disk = spill_dir_disk_block(&memory->spill_dir, as_found.file, &as_found.cells);
    if (as_found.file)
        disk_block_read_ahead(&on_disk);
    else
        copy_read(memory->block_dir, &as_found.slab->copy, &all, NULL);
}

struct status block_save(struct memory *memory, struct block *block)
{
    lock_when_settled(memory, block, true);
    struct status status = block->saved               ? status_ok()
                           : block->tier == TIER_DISK ? status_error(STATUS_CANCELLED, "the array was deleted")
                                                      : spill_save(memory, block);
    pthread_mutex_unlock(&memory->mutex);
    return status;
}

static struct status fill_on_disk(struct memory *memory, struct block *block, const struct view *cells, bool first,
                                  bool last)
{
    struct disk_block on_disk = spill_disk_block(memory, block);
    if (first)
        block->transposed = disk_block_wants_transposing(&on_disk, &cells->region);
    struct status status = disk_block_write_part(&on_disk, cells, block->transposed);
    if (failed(status) || !last || failed(status = disk_block_seal(&on_disk, block->transposed)))
        return status;
    pthread_mutex_lock(&memory->mutex);
    block->saved = true;
    block->slab->in_tier[TIER_DISK]++;
    memory->moves++;
    pthread_mutex_unlock(&memory->mutex);
    return status;
}

/* An upload fills a whole row of blocks at once. They stay pinned until they are whole, and those that do not fit are
 * filled on the disk, so none goes back and forth. */
struct status block_fill(struct memory *memory, struct block *block, const struct view *cells)
{
    bool first = block->filled == 0;
    block->filled += region_cells(&cells->region);
    bool last = block->filled == region_cells(&block->cells.region);
    struct status status = status_ok();
    if (first && !block->slab->cold &&
        (last || block->range || memory_within(memory, 0.5, view_bytes(&block->cells) + 2 * (int64_t)BLOCK_BYTES)))
        status = block_pin(memory, block, true);
    if (failed(status))
        return status;
    if (block->tier == TIER_DISK)
        return fill_on_disk(memory, block, cells, first, last);
    struct copy copy = {view_part(&block->cells, &cells->region), *cells};
    status = memory->device->ops->copy(memory->device, COPY_TO_DEVICE, &copy, 1);
    if (failed(status) || !last)
        return status;
    block_unpin(memory, block);
    return block->slab->copy.name[0] ? block_save(memory, block) : status;
}
