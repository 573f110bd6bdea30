#include "worker/memory/shard.h"

#include <stdlib.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/thread.h"
#include "store/copy.h"

struct status shard_create(struct memory *memory, const struct shard_ref *ref, int64_t rank, struct shard **out)
{
    struct region slab = layout_slab(&ref->layout, rank);
    struct grid grid = layout_blocks(&ref->layout);
    struct region positions = grid_positions(&grid, &slab);
    int64_t count = region_cells(&positions);
    struct shard *shard = malloc(sizeof *shard + (size_t)count * sizeof(struct block));
    if (!shard)
        return status_no_memory();
    *shard = (struct shard){.slab = {.key = ref->key,
                                     .copy = ref->copy,
                                     .rank = rank,
                                     .region = slab,
                                     .grid = grid,
                                     .cell_size = dtype_size(ref->layout.dtype),
                                     .count = count,
                                     .blocks = shard->blocks},
                            .layout = ref->layout,
                            .positions = positions,
                            .references = 1,
                            .stored = ref->stored,
                            .memory = memory};
    if (ref->stored)
        slab_list_blocks(&shard->slab, true);
    memory->moves += ref->stored;
    *out = shard;
    return status_ok();
}

/* A slow client may keep the range pinned for long, so an upload leaves half of the device to others. */
struct status shard_expect_cells(struct shard *shard)
{
    struct slab *slab = &shard->slab;
    bool held = false;
    struct status status =
        slab_wants_range(shard->memory, slab) ? slabs_hold(shard->memory, &slab, 1, 0.5, &held) : status_ok();
    shard->cells_to_come = held ? region_cells(&slab->region) : 0;
    return status;
}

struct status shard_fill(struct shard *shard, const struct grid_walk *walk, const struct view *cells)
{
    struct status status = block_fill(shard->memory, shard_block(shard, walk), cells);
    if (!failed(status) && shard->cells_to_come > 0 && (shard->cells_to_come -= region_cells(&cells->region)) == 0)
        slab_let_go(shard->memory, &shard->slab);
    return status;
}

struct status shard_gone_error(void)
{
    return status_error(STATUS_NOT_FOUND, "the array was deleted, replaced or moved meanwhile; ask for it again");
}

/* A dropped shard loses its blocks at once, so a read is valid only if the shard has not been dropped by its end. */
struct status shard_read(struct shard *shard, const struct view *into)
{
    struct memory *memory = shard->memory;
    struct status status = status_ok();
    if (slab_hold_in_place(memory, &shard->slab)) {
        struct copy copy = {*into, *slab_cells(&shard->slab)};
        status = memory->device->ops->copy(memory->device, COPY_WITHIN_DEVICE, &copy, 1);
        slab_let_go(memory, &shard->slab);
        return status;
    }
    for (struct grid_walk walk = shard_walk(shard, &into->region); !failed(status) && grid_walk_next(&walk);) {
        struct selection part = selection_of_region(&walk.part);
        status = block_read(memory, shard_block(shard, &walk), &part, into, TIER_DEVICE);
    }
    return shard->dropped ? shard_gone_error() : status;
}

struct stray_slab {
    const char *directory;
    struct stored_copy copy;
    int64_t rank;
};

/* The server removes the copy too, but may do so before the last block is written. Removing a large file takes a tenth
 * of a second, which the next job should not wait for. */
static void *remove_later(void *argument)
{
    struct stray_slab *slab = argument;
    clock_sleep(2);
    copy_remove_slab(slab->directory, &slab->copy, slab->rank);
    free(slab);
    return NULL;
}

static void discard_slab(const struct shard *shard)
{
    struct stray_slab *slab = malloc(sizeof *slab);
    if (slab)
        *slab = (struct stray_slab){shard->memory->block_dir, shard->slab.copy, shard->slab.rank};
    if (slab && !failed(thread_start(NULL, "discard", remove_later, slab)))
        return;
    free(slab);
    copy_remove_slab(shard->memory->block_dir, &shard->slab.copy, shard->slab.rank);
}

void shard_release(struct shard *shard)
{
    if (!shard || --shard->references > 0)
        return;
    bool written = false;
    slab_destroy(shard->memory, &shard->slab);
    for (int64_t i = 0; shard->slab.listed && i < shard->slab.count; i++)
        written |= shard->blocks[i].saved || shard->blocks[i].filled;
    if (written && shard->slab.copy.name[0] && !shard->stored)
        discard_slab(shard);
    free(shard);
}

struct grid_walk shard_walk(const struct shard *shard, const struct region *region)
{
    struct region owned = region_intersect(&shard->slab.region, region);
    return grid_walk_over(&shard->slab.grid, &owned);
}

static struct block *listed_blocks(struct shard *shard)
{
    if (!shard->slab.listed) {
        pthread_mutex_lock(&shard->memory->mutex);
        slab_list_blocks(&shard->slab, false);
        pthread_mutex_unlock(&shard->memory->mutex);
    }
    return shard->blocks;
}

struct block *shard_block(struct shard *shard, const struct grid_walk *walk)
{
    struct view numbers = view_dense(NULL, &shard->positions, 1);
    return &listed_blocks(shard)[view_offset(&numbers, walk->position)];
}

struct status shard_write_out(struct shard *shard, double seconds, bool *whole)
{
    double deadline = clock_seconds() + seconds;
    struct status status = status_ok();
    struct block *blocks = listed_blocks(shard);
    int64_t count = shard->slab.count, next = shard->blocks_stored;
    while (next < count && !shard->dropped && !failed(status = block_save(shard->memory, &blocks[next]))) {
        shard->blocks_stored = ++next;
        if (clock_seconds() > deadline)
            break;
    }
    *whole = next == count;
    return status;
}

static bool has_lower_key(const void *shard, const void *key)
{
    return ((const struct shard *)shard)->slab.key < *(const uint64_t *)key;
}

/* The position of the first shard whose key is not below `key`. */
static size_t position_of(const struct shard_table *table, uint64_t key)
{
    return LIST_SEARCH(table->shards, has_lower_key, &key);
}

static struct shard *shard_at(const struct shard_table *table, size_t at, uint64_t key)
{
    return at < table->shards.count && table->shards.items[at]->slab.key == key ? table->shards.items[at] : NULL;
}

/* Needs room in the list. */
static void insert(struct shard_table *table, struct shard *shard)
{
    size_t at = position_of(table, shard->slab.key);
    shard->references++;
    LIST_INSERT(table->shards, at, shard);
}

struct status shard_table_add(struct shard_table *table, struct shard *shard)
{
    pthread_mutex_lock(&table->mutex);
    bool has_room = LIST_RESERVE(table->shards, 1);
    if (has_room)
        insert(table, shard);
    pthread_mutex_unlock(&table->mutex);
    return has_room ? status_ok() : status_no_memory();
}

struct status shard_table_find(struct shard_table *table, struct memory *memory, const struct shard_ref *ref,
                               int64_t rank, struct shard **out)
{
    struct status status = status_ok();
    pthread_mutex_lock(&table->mutex);
    *out = shard_at(table, position_of(table, ref->key), ref->key);
    if (*out) {
        (*out)->references++;
    } else if (ref->stored) {
        status = LIST_RESERVE(table->shards, 1) ? shard_create(memory, ref, rank, out) : status_no_memory();
        if (*out)
            insert(table, *out);
    } else {
        status = status_error(STATUS_DATA_LOSS, "a worker no longer has its part of the array");
        status.damaged_key = ref->key;
    }
    pthread_mutex_unlock(&table->mutex);
    return status;
}

struct residence *shard_table_residences(struct shard_table *table, size_t *count)
{
    pthread_mutex_lock(&table->mutex);
    struct residence *away = calloc(table->shards.count + 1, sizeof *away);
    *count = 0;
    for (size_t i = 0; away && i < table->shards.count; i++) {
        const struct slab *slab = &table->shards.items[i]->slab;
        if (slab_has_spilled(slab))
            away[(*count)++] = (struct residence){slab->key, slab->in_tier[TIER_DISK] > 0};
    }
    pthread_mutex_unlock(&table->mutex);
    return away;
}

void shard_table_drop(struct shard_table *table, uint64_t key)
{
    pthread_mutex_lock(&table->mutex);
    size_t at = position_of(table, key);
    struct shard *shard = shard_at(table, at, key);
    if (shard) {
        shard->dropped = true;
        LIST_REMOVE(table->shards, at);
    }
    pthread_mutex_unlock(&table->mutex);
    /* Write-back may hold a reference while it waits for the disk. The next job should get this memory at once. */
    if (shard && shard->references > 1)
        slab_evict(shard->memory, &shard->slab);
    shard_release(shard);
}
