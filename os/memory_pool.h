/* Memory that is taken from its source in large chunks, and kept: on the host a first touch costs more than a filter
 * does, and on a GPU a free waits for the whole device. Any thread may use it. */
#ifndef HALOD_OS_MEMORY_POOL_H
#define HALOD_OS_MEMORY_POOL_H

#include <pthread.h>
#include <stdint.h>

#include "core/base/range_pool.h"
#include "core/base/status.h"

struct memory_source {
    /* `size` is a multiple of 2 MiB. */
    struct status (*obtain)(void *context, size_t size, void **chunk);
    void (*give_up)(void *context, void *chunk, size_t size);
    void *context;
    size_t chunk_bytes;
    const char *limit_flag; /* The setting that raises the pool's limit. */
};

/* Ordinary memory, on huge pages. */
extern const struct memory_source host_memory;

struct memory_pool {
    pthread_mutex_t mutex;
    struct memory_source source;
    struct range_pool ranges;
    int64_t limit, reserved;
};

void memory_pool_init(struct memory_pool *pool, const struct memory_source *source, int64_t limit);
void memory_pool_destroy(struct memory_pool *pool);

/* Obtains a chunk before it is needed. */
struct status memory_pool_grow(struct memory_pool *pool, size_t size);

/* Gives wholly free chunks back to the source. */
void memory_pool_trim(struct memory_pool *pool);

/* Counts memory from elsewhere against the limit. A negative size takes that back. */
struct status memory_pool_reserve(struct memory_pool *pool, int64_t size);

int64_t memory_pool_used(struct memory_pool *pool);

/* The error that memory_pool_take gives past the limit. */
struct status memory_pool_refusal(const struct memory_pool *pool);

struct status memory_pool_take(struct memory_pool *pool, size_t size, void **memory);
void memory_pool_give_back(struct memory_pool *pool, void *memory, size_t size);

#endif
