#include "executor/shard.h"

#include <stdlib.h>

static int64_t block_number(const struct shard *shard, const int64_t position[MAX_AXES])
{
    struct view numbers = view_dense(NULL, &shard->positions, 1);
    return view_offset(&numbers, position);
}

struct status shard_create(struct memory *memory, const struct layout *layout, int rank, struct shard **out)
{
    struct region slab = layout_slab(layout, rank);
    struct grid grid = layout_blocks(layout);
    struct region positions = grid_positions(&grid, &slab);
    struct shard *shard = calloc(1, sizeof *shard + (size_t)region_cells(&positions) * sizeof(struct view));
    if (!shard)
        return status_no_memory();
    shard->layout = *layout;
    shard->slab = slab;
    shard->grid = grid;
    shard->positions = positions;
    shard->references = 1;
    shard->memory = memory;
    struct grid_walk walk = shard_walk(shard, &slab);
    for (struct view *block = shard->blocks; grid_walk_next(&walk); block++) {
        *block = view_pitched(NULL, &walk.piece, dtype_size(layout->dtype));
        struct status status = memory_take(memory, block);
        if (failed(status)) {
            shard_release(shard);
            return status;
        }
    }
    *out = shard;
    return status_ok();
}

void shard_release(struct shard *shard)
{
    if (!shard || --shard->references > 0)
        return;
    for (int64_t i = 0; i < region_cells(&shard->positions); i++)
        memory_give_back(shard->memory, &shard->blocks[i]);
    free(shard);
}

struct grid_walk shard_walk(const struct shard *shard, const struct region *region)
{
    struct region owned = region_intersect(&shard->slab, region);
    return grid_walk_over(&shard->grid, &owned);
}

struct view shard_piece(const struct shard *shard, const struct grid_walk *walk)
{
    return view_part(&shard->blocks[block_number(shard, walk->position)], &walk->piece);
}

static bool has_lower_key(const void *shard, const void *key)
{
    return ((const struct shard *)shard)->key < *(const uint64_t *)key;
}

/* The position of the first shard whose key is not below `key`. */
static size_t position_of(const struct shard_table *table, uint64_t key)
{
    return LIST_SEARCH(table->shards, has_lower_key, &key);
}

static struct shard *shard_at(const struct shard_table *table, size_t at, uint64_t key)
{
    return at < table->shards.count && table->shards.items[at]->key == key ? table->shards.items[at] : NULL;
}

struct status shard_table_add(struct shard_table *table, uint64_t key, struct shard *shard)
{
    pthread_mutex_lock(&table->mutex);
    bool has_room = LIST_RESERVE(table->shards, 1);
    if (has_room) {
        size_t at = position_of(table, key);
        shard->key = key;
        shard->references++;
        LIST_INSERT(table->shards, at, shard);
    }
    pthread_mutex_unlock(&table->mutex);
    return has_room ? status_ok() : status_no_memory();
}

struct status shard_table_find(struct shard_table *table, uint64_t key, struct shard **out)
{
    pthread_mutex_lock(&table->mutex);
    *out = shard_at(table, position_of(table, key), key);
    if (*out)
        (*out)->references++;
    pthread_mutex_unlock(&table->mutex);
    return *out ? status_ok() : status_error(STATUS_DATA_LOSS, "a worker no longer has its part of the array");
}

void shard_table_drop(struct shard_table *table, uint64_t key)
{
    pthread_mutex_lock(&table->mutex);
    size_t at = position_of(table, key);
    struct shard *shard = shard_at(table, at, key);
    if (shard)
        LIST_REMOVE(table->shards, at);
    pthread_mutex_unlock(&table->mutex);
    shard_release(shard);
}
