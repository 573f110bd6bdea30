#include "os/host_pool.h"

#include <sys/mman.h>

#include "core/text.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

enum { HUGE_PAGE = 2 << 20, CHUNK_BYTES = 256 << 20 };

void host_pool_init(struct host_pool *pool, int64_t limit)
{
    *pool = (struct host_pool){.limit = limit};
    pthread_mutex_init(&pool->mutex, NULL);
}

void host_pool_destroy(struct host_pool *pool)
{
    struct pool_range chunk;
    while (pool_remove_idle_chunk(&pool->pool, &chunk)) {
        ASAN_UNPOISON_MEMORY_REGION(chunk.start, chunk.size);
        munmap(chunk.start, chunk.size);
    }
    pool_destroy(&pool->pool);
    pthread_mutex_destroy(&pool->mutex);
}

/* Only address space: pages are supplied as they are touched. */
static bool add_chunk(struct host_pool *pool, size_t least)
{
    size_t size = least > CHUNK_BYTES ? (least + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE : CHUNK_BYTES;
    char *mapped = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return false;
    size_t skipped = -(uintptr_t)mapped % HUGE_PAGE;
    char *start = mapped + skipped;
    if (skipped)
        munmap(mapped, skipped);
    munmap(start + size, HUGE_PAGE - skipped);
    madvise(start, size, MADV_HUGEPAGE);
    madvise(start, size, MADV_DONTDUMP);
    if (!pool_add_chunk(&pool->pool, start, size)) {
        munmap(start, size);
        return false;
    }
    ASAN_POISON_MEMORY_REGION(start, size);
    return true;
}

struct status host_pool_take(struct host_pool *pool, size_t size, void **memory)
{
    pthread_mutex_lock(&pool->mutex);
    bool within_limit = pool->pool.used + size <= (size_t)pool->limit;
    *memory = within_limit ? pool_take(&pool->pool, size) : NULL;
    if (within_limit && !*memory && add_chunk(pool, size))
        *memory = pool_take(&pool->pool, size);
    pthread_mutex_unlock(&pool->mutex);
    if (!within_limit)
        return status_error(STATUS_RESOURCE_EXHAUSTED,
                            "a worker has used its %s of memory; delete arrays or raise --memory-limit",
                            format_size(pool->limit).text);
    if (!*memory)
        return status_no_memory();
    ASAN_UNPOISON_MEMORY_REGION(*memory, size);
    return status_ok();
}

void host_pool_give_back(struct host_pool *pool, void *memory, size_t size)
{
    ASAN_POISON_MEMORY_REGION(memory, size);
    pthread_mutex_lock(&pool->mutex);
    pool_give_back(&pool->pool, memory, size);
    pthread_mutex_unlock(&pool->mutex);
}
