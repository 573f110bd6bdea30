/* Hands out ranges of large chunks of memory, and keeps the chunks. It never touches that memory, so it serves a GPU's
 * too. The lowest range that fits is taken, so pages that were touched before are used before new ones.
 * The caller does the locking. */
#ifndef HALOD_CORE_BASE_RANGE_POOL_H
#define HALOD_CORE_BASE_RANGE_POOL_H

#include <stddef.h>

#include "core/base/list.h"

enum { POOL_ALIGNMENT = 256 };

struct pool_range {
    char *start;
    size_t size;
};

struct pool_chunk {
    struct pool_range whole;
    LIST(struct pool_range) gaps; /* By address, none adjacent. */
    size_t taken_ranges;
};

/* All zero is an empty pool. */
struct range_pool {
    LIST(struct pool_chunk) chunks;
    size_t used;
};

/* Gives the pool an aligned chunk. False if the host is out of memory. */
bool range_pool_add_chunk(struct range_pool *pool, void *start, size_t size);

/* NULL if no gap is large enough, or the host is out of memory. `size` is not 0. */
void *range_pool_take(struct range_pool *pool, size_t size);

void range_pool_give_back(struct range_pool *pool, void *memory, size_t size);

/* Removes a chunk of which nothing is taken, for the caller to free. False if there is none. */
bool range_pool_remove_idle_chunk(struct range_pool *pool, struct pool_range *chunk);

/* Forgets the chunks without freeing them. */
void range_pool_destroy(struct range_pool *pool);

#endif
