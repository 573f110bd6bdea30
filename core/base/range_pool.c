#include "core/base/range_pool.h"

#include <stdint.h>
#include <stdlib.h>

static size_t aligned_size(size_t size)
{
    return (size + RANGE_POOL_ALIGNMENT - 1) / RANGE_POOL_ALIGNMENT * RANGE_POOL_ALIGNMENT;
}

bool range_pool_add_chunk(struct range_pool *pool, void *start, size_t size)
{
    struct range_chunk chunk = {.whole = {start, size}};
    if (LIST_APPEND(chunk.gaps, chunk.whole) && LIST_APPEND(pool->chunks, chunk))
        return true;
    free(chunk.gaps.items);
    return false;
}

static void *take_from(struct range_chunk *chunk, size_t size)
{
    for (size_t i = 0; i < chunk->gaps.count; i++) {
        if (chunk->gaps.items[i].size < size)
            continue;
        /* range_pool_give_back must not fail, so the gap that it may add is reserved now. */
        if (!LIST_RESERVE(chunk->gaps, chunk->taken_ranges + 1))
            return NULL;
        struct address_range *gap = &chunk->gaps.items[i];
        char *start = gap->start;
        gap->start += size;
        gap->size -= size;
        if (gap->size == 0)
            LIST_REMOVE(chunk->gaps, i);
        chunk->taken_ranges++;
        return start;
    }
    return NULL;
}

void *range_pool_take(struct range_pool *pool, size_t size)
{
    for (size_t i = 0; i < pool->chunks.count; i++) {
        void *memory = take_from(&pool->chunks.items[i], aligned_size(size));
        if (memory) {
            pool->used += aligned_size(size);
            return memory;
        }
    }
    return NULL;
}

static void join_with_next(struct range_chunk *chunk, size_t at)
{
    struct address_range *gap = &chunk->gaps.items[at];
    if (at + 1 < chunk->gaps.count && gap->start + gap->size == gap[1].start) {
        gap->size += gap[1].size;
        LIST_REMOVE(chunk->gaps, at + 1);
    }
}

void range_pool_give_back(struct range_pool *pool, void *memory, size_t size)
{
    struct address_range range = {memory, aligned_size(size)};
    struct range_chunk *chunk = pool->chunks.items;
    while ((uintptr_t)memory - (uintptr_t)chunk->whole.start >= chunk->whole.size)
        chunk++;
    size_t at = 0;
    while (at < chunk->gaps.count && chunk->gaps.items[at].start < range.start)
        at++;
    LIST_INSERT(chunk->gaps, at, range);
    join_with_next(chunk, at);
    if (at > 0)
        join_with_next(chunk, at - 1);
    chunk->taken_ranges--;
    pool->used -= range.size;
}

bool range_pool_remove_idle_chunk(struct range_pool *pool, struct address_range *chunk)
{
    for (size_t i = pool->chunks.count; i-- > 0;) {
        if (pool->chunks.items[i].taken_ranges == 0) {
            *chunk = pool->chunks.items[i].whole;
            free(pool->chunks.items[i].gaps.items);
            LIST_REMOVE(pool->chunks, i);
            return true;
        }
    }
    return false;
}

void range_pool_destroy(struct range_pool *pool)
{
    for (size_t i = 0; i < pool->chunks.count; i++)
        free(pool->chunks.items[i].gaps.items);
    free(pool->chunks.items);
    *pool = (struct range_pool){0};
}
