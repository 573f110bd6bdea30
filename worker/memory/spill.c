#include "worker/memory/spill.h"

#include <stdlib.h>

#include "store/copy.h"

enum { WRITE_BEHIND_BYTES = 8 * BLOCK_BYTES };

static int64_t cell_bytes(const struct block *block)
{
    return region_cells(&block->cells.region) * block->cells.cell_size;
}

static bool stands_for_range(const struct block *block)
{
    return block->range && block == &block->range->whole;
}

static bool is_in_range(const struct block *block)
{
    return block->range && !stands_for_range(block);
}

static int64_t counted_bytes(const struct block *block)
{
    return is_in_range(block) ? cell_bytes(block) : view_bytes(&block->cells);
}

/* The view that the block has in memory of its own. */
static struct view own_layout(const struct block *block)
{
    struct view cells = block->range ? view_pitched(NULL, &block->cells.region, block->cells.cell_size) : block->cells;
    cells.data = NULL;
    return cells;
}

/* Its region stays untouched, since others read that without the mutex. */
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

void spill_offer(struct memory *memory, struct block *block)
{
    struct memory_tier *tier = &memory->tiers[block->tier];
    if (!is_in_range(block) || !block->range->intact)
        link_between(tier, block, tier->newest, NULL);
}

void spill_withdraw(struct memory *memory, struct block *block)
{
    struct memory_tier *tier = &memory->tiers[block->tier];
    if (is_in_range(block) && block->range->intact)
        return;
    *(block->older ? &block->older->newer : &tier->oldest) = block->newer;
    *(block->newer ? &block->newer->older : &tier->newest) = block->older;
    tier->idle -= counted_bytes(block);
}

void spill_free_range(struct memory *memory, struct slab_range *range)
{
    const struct view *cells = &range->whole.cells;
    memory->device->ops->release(memory->device, IN_RANGE, cells->data, (size_t)view_bytes(cells));
    memory->tiers[TIER_DEVICE].used -= range->counted_bytes;
    free(range);
}

void spill_dissolve(struct memory *memory, struct slab_range *range)
{
    struct memory_tier *device = &memory->tiers[TIER_DEVICE];
    struct block_home *home = range->whole.home;
    block_home_list(home, false);
    spill_withdraw(memory, &range->whole);
    range->intact = false;
    home->range = NULL;
    for (struct block *block = home->blocks + home->count; block-- > home->blocks;)
        if (block->range == range && block->pins == 0)
            link_between(device, block, NULL, device->oldest);
    if (range->members == 0)
        spill_free_range(memory, range);
}

/* The last block of a row takes the padding along, or no page would ever be empty. */
static void leave_range(struct memory *memory, struct block *block)
{
    struct slab_range *range = block->range;
    const struct view *whole = &range->whole.cells;
    struct view part = block->cells;
    if (part.region.stop[LAST_AXIS] == whole->region.stop[LAST_AXIS])
        part.region.stop[LAST_AXIS] = whole->region.start[LAST_AXIS] + whole->stride[ROW_AXIS] / whole->cell_size;
    memory->device->ops->vacate(memory->device, &part);
    memory->tiers[TIER_DEVICE].used -= cell_bytes(block);
    range->counted_bytes -= cell_bytes(block);
    struct view own = own_layout(block);
    set_memory(block, &own);
    block->range = NULL;
    if (--range->members == 0)
        spill_free_range(memory, range);
}

void spill_free_cells(struct memory *memory, struct block *block)
{
    if (block->range)
        leave_range(memory, block);
    else if (block->tier != TIER_DISK)
        memory_give_back(memory, block->tier, &block->cells);
}

static bool is_away(const struct block_home *home)
{
    return home->in_tier[TIER_HOST] + home->in_tier[TIER_DISK] > 0;
}

void spill_relocate(struct memory *memory, struct block *block, enum tier tier, const struct view *cells)
{
    bool was_blank = block->tier == TIER_DISK && !block->saved;
    spill_free_cells(memory, block);
    memory->moves += tier != TIER_DEVICE || is_away(block->home);
    block->home->in_tier[block->tier] -= !was_blank;
    block->home->in_tier[tier]++;
    block->tier = tier;
    if (cells)
        set_memory(block, cells);
}

struct disk_block spill_disk_block(struct memory *memory, struct block *block)
{
    const struct block_home *home = block->home;
    if (home->copy.name[0])
        return copy_disk_block(memory->block_dir, &home->copy, home->rank, block->cells.region.start);
    if (!block->file) {
        block->file = ++memory->last_file;
        memory->scratch_bytes += cell_bytes(block);
    }
    return spill_dir_disk_block(&memory->spill_dir, block->file, &block->cells);
}

static struct status write_cells(struct memory *memory, const struct block *block, const struct disk_block *piece)
{
    struct device *device = memory->device;
    if (block->tier == TIER_HOST || device->memory_kind == MEMORY_HOST)
        return disk_block_write(piece, &block->cells);
    struct copy copy = {view_dense(malloc((size_t)cell_bytes(block)), &piece->region, piece->cell_size), block->cells};
    struct status status = copy.to.data ? device->ops->copy(device, COPY_TO_HOST, &copy, 1) : status_no_memory();
    if (!failed(status))
        status = disk_block_write(piece, &copy.to);
    free(copy.to.data);
    return status;
}

struct status spill_save(struct memory *memory, struct block *block)
{
    struct disk_block piece = spill_disk_block(memory, block);
    block->saving = true;
    memory->tiers[block->tier].leaving++;
    pthread_mutex_unlock(&memory->mutex);
    struct status status = write_cells(memory, block, &piece);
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

static struct status move_to_host(struct memory *memory, struct block *block)
{
    struct copy copy = {own_layout(block), block->cells};
    spill_withdraw(memory, block);
    block->moving = true;
    memory->tiers[TIER_DEVICE].leaving++;
    pthread_mutex_unlock(&memory->mutex);
    struct status status = memory_take(memory, TIER_HOST, &copy.to);
    if (!failed(status))
        status = memory->device->ops->copy(memory->device, memory_host_direction(memory, COPY_TO_HOST), &copy, 1);
    pthread_mutex_lock(&memory->mutex);
    if (failed(status))
        memory_give_back(memory, TIER_HOST, &copy.to);
    else
        spill_relocate(memory, block, TIER_HOST, &copy.to);
    block->moving = false;
    memory->tiers[TIER_DEVICE].leaving--;
    spill_offer(memory, block);
    pthread_cond_broadcast(&memory->block_settled);
    return status;
}

static struct block *choose_victim(const struct memory_tier *tier, bool saved_only)
{
    struct block *block = tier->oldest;
    while (block && (block->saving || (saved_only && !block->saved && !stands_for_range(block))))
        block = block->newer;
    return block;
}

struct status spill_one(struct memory *memory, enum tier tier, bool *made_room)
{
    struct status status = status_ok();
    pthread_mutex_lock(&memory->mutex);
    for (*made_room = false; !*made_room;) {
        /* While the disk refuses, what it already has can still go. */
        struct block *block = choose_victim(&memory->tiers[tier], failed(status));
        if (!block && (failed(status) || memory->tiers[tier].leaving == 0))
            break;
        if (!block) {
            pthread_cond_wait(&memory->block_settled, &memory->mutex);
            continue;
        }
        int64_t bytes = cell_bytes(block);
        if (stands_for_range(block)) {
            spill_dissolve(memory, block->range);
        } else if (tier != last_in_memory(memory) && !failed(status)) {
            *made_room = !failed(status = move_to_host(memory, block));
        } else if (block->saved) {
            spill_withdraw(memory, block);
            spill_relocate(memory, block, TIER_DISK, NULL);
            *made_room = memory->pressed = true;
            pthread_cond_signal(&memory->writer_due);
        } else {
            status = spill_save(memory, block);
        }
        memory->spilled_bytes += *made_room && tier == TIER_DEVICE ? bytes : 0;
    }
    pthread_mutex_unlock(&memory->mutex);
    return *made_room ? status_ok() : status;
}

static struct block *next_to_save(const struct memory_tier *tier)
{
    int64_t ahead = min64(tier->limit / 2, WRITE_BEHIND_BYTES);
    for (struct block *block = tier->oldest; block && ahead > 0; block = block->newer) {
        if (!block->saved && !block->saving && !stands_for_range(block))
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
        while (!memory->pressed)
            pthread_cond_wait(&memory->writer_due, &memory->mutex);
        struct block *block = next_to_save(&memory->tiers[last_in_memory(memory)]);
        /* A failure is left for whoever needs the room, and has a request to fail. */
        if (!block || failed(spill_save(memory, block)))
            memory->pressed = false;
    }
    return NULL;
}
