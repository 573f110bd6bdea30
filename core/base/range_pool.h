/* A first-fit allocator of address ranges, within large chunks that the caller adds. It never touches that memory, so
 * it serves a GPU's too. The lowest range that fits is taken, so pages that were touched before are used before new
 * ones. The caller does the locking. */
#ifndef HALOD_CORE_BASE_RANGE_POOL_H
#define HALOD_CORE_BASE_RANGE_POOL_H

#include <stddef.h>

#include "core/base/list.h"

enum { RANGE_POOL_ALIGNMENT = 256 };

struct address_range {
    char *start;
    size_t size;
};

struct range_chunk {
    struct address_range whole;
    LIST(struct address_range) gaps; /* The free ranges, by address. No two are adjacent. */
    size_t taken_ranges;
};

/* All zero is an empty pool. */
struct range_pool {
    LIST(struct range_chunk) chunks;
    size_t used;
};

/* Gives the pool an aligned chunk. False if the host is out of memory. */
bool range_pool_add_chunk(struct range_pool *pool, void *start, size_t size);

/* Returns NULL if no gap is large enough, or the host is out of memory. `size` must not be 0. */
void *range_pool_take(struct range_pool *pool, size_t size);

void range_pool_give_back(struct range_pool *pool, void *memory, size_t size);

/* Removes a chunk that is wholly free, for the caller to release. False if there is none. */
bool range_pool_remove_idle_chunk(struct range_pool *pool, struct address_range *chunk);

/* Forgets the chunks without freeing them. */
void range_pool_destroy(struct range_pool *pool);

#endif
