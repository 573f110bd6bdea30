/* Host memory on huge pages, kept once it has been touched: a first touch costs more than a filter does.
 * Any thread may use it. */
#ifndef HALOD_OS_HOST_POOL_H
#define HALOD_OS_HOST_POOL_H

#include <pthread.h>
#include <stdint.h>

#include "core/pool.h"
#include "core/status.h"

struct host_pool {
    pthread_mutex_t mutex;
    struct pool pool;
    int64_t limit;
};

void host_pool_init(struct host_pool *pool, int64_t limit);
void host_pool_destroy(struct host_pool *pool);
struct status host_pool_take(struct host_pool *pool, size_t size, void **memory);
void host_pool_give_back(struct host_pool *pool, void *memory, size_t size);

#endif
