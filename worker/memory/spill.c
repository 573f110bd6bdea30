#include "worker/memory/spill.h"

#include <stdlib.h>

#include "store/copy.h"

enum { WRITE_BEHIND_BYTES = 8 * BLOCK_BYTES };

struct disk_block spill_disk_block(struct memory *memory, struct block *block)
{
    const struct slab *slab = block->slab;
    if (slab->copy.name[0])
        return copy_disk_block(memory->block_dir, &slab->copy, slab->rank, block->cells.region.start);
    if (!block->file) {
        block->file = ++memory->last_file;
        memory->scratch_bytes += block_bytes(block);
    }
    return spill_dir_disk_block(&memory->spill_dir, block->file, &block->cells);
}

static struct status write_cells(struct memory *memory, const struct block *block, const struct disk_block *on_disk)
{
    struct device *device = memory->device;
    if (block->tier == TIER_HOST || device->memory_kind == MEMORY_HOST)
        return disk_block_write(on_disk, &block->cells);
    struct copy copy = {view_dense(malloc((size_t)block_bytes(block)), &on_disk->region, on_disk->cell_size),
                        block->cells};
    struct status status = copy.to.data ? device->ops->copy(device, COPY_TO_HOST, &copy, 1) : status_no_memory();
    if (!failed(status))
        status = disk_block_write(on_disk, &copy.to);
    free(copy.to.data);
    return status;
}

struct status spill_save(struct memory *memory, struct block *block)
{
    struct disk_block on_disk = spill_disk_block(memory, block);
    block->saving = true;
    memory->tiers[block->tier].leaving++;
    pthread_mutex_unlock(&memory->mutex);
    struct status status = write_cells(memory, block, &on_disk);
    pthread_mutex_lock(&memory->mutex);
    memory->tiers[block->tier].leaving--;
    block->saving = false;
    block->saved = !failed(status);
    pthread_cond_broadcast(&memory->block_settled);
    return status;
}

/* The tier from which blocks go to the disk. */
static enum tier last_in_memory(const struct memory *memory)
{
    return memory->tiers[TIER_HOST].limit > 0 ? TIER_HOST : TIER_DEVICE;
}

// NOLINTBEGIN(misc-no-recursion): a move to the host may push a block on to the disk, and there it ends.
static struct status move_to_host(struct memory *memory, struct block *block)
{
    struct copy copy = {block_own_layout(block), block->cells};
    tier_remove_idle(memory, block);
    block->moving = true;
    memory->tiers[TIER_DEVICE].leaving++;
    pthread_mutex_unlock(&memory->mutex);
    struct status status = spill_allocate(memory, TIER_HOST, IN_DEVICE, &copy.to);
    if (!failed(status))
        status = memory->device->ops->copy(memory->device, memory_host_direction(memory, COPY_TO_HOST), &copy, 1);
    pthread_mutex_lock(&memory->mutex);
    if (failed(status))
        tier_give_back(memory, TIER_HOST, &copy.to);
    else
        tier_move_block(memory, block, TIER_HOST, &copy.to);
    block->moving = false;
    memory->tiers[TIER_DEVICE].leaving--;
    tier_add_idle(memory, block);
    pthread_cond_broadcast(&memory->block_settled);
    return status;
}

static struct block *choose_victim(const struct memory_tier *tier, bool saved_only)
{
    struct block *block = tier->oldest;
    while (block && (block->saving || (saved_only && !block->saved && !block_stands_for_range(block))))
        block = block->newer;
    return block;
}

/* Frees the memory of the oldest idle block in `tier`. `made_room` is false if there is none. */
static struct status spill_one(struct memory *memory, enum tier tier, bool *made_room)
{
    struct status status = status_ok();
    pthread_mutex_lock(&memory->mutex);
    for (*made_room = false; !*made_room;) {
        /* After a failed write, blocks that are already on the disk can still be evicted. */
        struct block *block = choose_victim(&memory->tiers[tier], failed(status));
        if (!block && (failed(status) || memory->tiers[tier].leaving == 0))
            break;
        if (!block) {
            pthread_cond_wait(&memory->block_settled, &memory->mutex);
            continue;
        }
        int64_t bytes = block_bytes(block);
        if (block_stands_for_range(block)) {
            range_dissolve(memory, block->range);
        } else if (tier != last_in_memory(memory) && !failed(status)) {
            *made_room = !failed(status = move_to_host(memory, block));
        } else if (block->saved) {
            tier_remove_idle(memory, block);
            tier_move_block(memory, block, TIER_DISK, NULL);
            *made_room = memory->under_pressure = true;
            pthread_cond_signal(&memory->writer_due);
        } else {
            status = spill_save(memory, block);
        }
        memory->spilled_bytes += *made_room && tier == TIER_DEVICE ? bytes : 0;
    }
    pthread_mutex_unlock(&memory->mutex);
    return *made_room ? status_ok() : status;
}

static struct status allocate(struct memory *memory, enum tier tier, enum memory_place place, size_t size, void **data)
{
    return tier == TIER_HOST ? memory_pool_take(&memory->host, size, data)
                             : memory->device->ops->allocate(memory->device, place, size, data);
}

struct status spill_allocate(struct memory *memory, enum tier tier, enum memory_place place, struct view *view)
{
    struct memory_tier *in = &memory->tiers[tier];
    int64_t size = view_bytes(view);
    void *data = NULL;
    struct status status = status_ok();
    bool made_room = size <= in->limit;
    for (bool refused = false; !failed(status); refused = true) {
        if (made_room && (refused || in->used + size > in->limit))
            status = spill_one(memory, tier, &made_room);
        if (failed(status) || (made_room && in->used + size > in->limit))
            continue;
        struct status taken = allocate(memory, tier, place, (size_t)size, &data);
        if (taken.code != STATUS_RESOURCE_EXHAUSTED || !made_room) {
            status = taken;
            break;
        }
    }
    view->data = failed(status) ? NULL : data;
    in->used += view->data ? size : 0;
    return status;
}
// NOLINTEND(misc-no-recursion)

static struct block *next_to_save(const struct memory_tier *tier)
{
    int64_t ahead = min64(tier->limit / 2, WRITE_BEHIND_BYTES);
    for (struct block *block = tier->oldest; block && ahead > 0; block = block->newer) {
        if (!block->saved && !block->saving && !block_stands_for_range(block))
            return block;
        ahead -= view_bytes(&block->cells);
    }
    return NULL;
}

void *spill_write_behind(void *argument)
{
    struct memory *memory = argument;
    pthread_mutex_lock(&memory->mutex);
    for (;;) {
        while (!memory->under_pressure)
            pthread_cond_wait(&memory->writer_due, &memory->mutex);
        struct block *block = next_to_save(&memory->tiers[last_in_memory(memory)]);
        /* A failure is dropped here. The thread that needs the room will meet it again, and can report it. */
        if (!block || failed(spill_save(memory, block)))
            memory->under_pressure = false;
    }
    return NULL;
}
