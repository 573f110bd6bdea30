#include "os/memory_pool.h"

#include <sys/mman.h>

#include "core/base/text.h"
#include "core/numerics/portable.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

enum { HUGE_PAGE = 2 << 20 };

/* Reserves only address space: pages are supplied as they are touched. */
static struct status map_pages(void *context, size_t size, void **chunk)
{
    (void)context;
    char *mapped = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return status_no_memory();
    size_t skipped = -(uintptr_t)mapped % HUGE_PAGE;
    char *start = mapped + skipped;
    if (skipped)
        munmap(mapped, skipped);
    munmap(start + size, HUGE_PAGE - skipped);
    madvise(start, size, MADV_HUGEPAGE);
    madvise(start, size, MADV_DONTDUMP);
    *chunk = start;
    return status_ok();
}

static void unmap_pages(void *context, void *chunk, size_t size)
{
    (void)context;
    munmap(chunk, size);
}

const struct memory_source host_memory = {map_pages, unmap_pages, NULL, 256 << 20, "--memory-limit"};

void memory_pool_init(struct memory_pool *pool, const struct memory_source *source, int64_t limit)
{
    *pool = (struct memory_pool){.source = *source, .limit = limit};
    pthread_mutex_init(&pool->mutex, NULL);
}

static void give_up_idle_chunks(struct memory_pool *pool)
{
    struct address_range chunk;
    while (range_pool_remove_idle_chunk(&pool->ranges, &chunk)) {
        ASAN_UNPOISON_MEMORY_REGION(chunk.start, chunk.size);
        pool->source.give_up(pool->source.context, chunk.start, chunk.size);
    }
}

void memory_pool_destroy(struct memory_pool *pool)
{
    give_up_idle_chunks(pool);
    range_pool_destroy(&pool->ranges);
    pthread_mutex_destroy(&pool->mutex);
}

static struct status add_chunk(struct memory_pool *pool, size_t least)
{
    size_t size = (size_t)round_up((int64_t)least, HUGE_PAGE);
    void *chunk = NULL;
    struct status status = pool->source.obtain(pool->source.context, size, &chunk);
    if (failed(status))
        return status;
    if (!range_pool_add_chunk(&pool->ranges, chunk, size)) {
        pool->source.give_up(pool->source.context, chunk, size);
        return status_no_memory();
    }
    ASAN_POISON_MEMORY_REGION(chunk, size);
    return status;
}

struct status memory_pool_grow(struct memory_pool *pool, size_t size)
{
    pthread_mutex_lock(&pool->mutex);
    struct status status = add_chunk(pool, size);
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

void memory_pool_trim(struct memory_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    give_up_idle_chunks(pool);
    pthread_mutex_unlock(&pool->mutex);
}

int64_t memory_pool_used(struct memory_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    int64_t used = (int64_t)pool->ranges.used;
    pthread_mutex_unlock(&pool->mutex);
    return used;
}

struct status memory_pool_refusal(const struct memory_pool *pool)
{
    return status_error(STATUS_RESOURCE_EXHAUSTED, "a worker has used its %s of memory; delete arrays or raise %s",
                        format_size(pool->limit).text, pool->source.limit_flag);
}

static int64_t room_in(const struct memory_pool *pool)
{
    return pool->limit - pool->reserved - (int64_t)pool->ranges.used;
}

struct status memory_pool_reserve(struct memory_pool *pool, int64_t size)
{
    pthread_mutex_lock(&pool->mutex);
    bool fits = size <= room_in(pool);
    pool->reserved += fits ? size : 0;
    /* Idle chunks are resident, and with a large reservation they could take the process past its limit. */
    if (fits && size > 0 && pool->reserved >= (int64_t)pool->source.chunk_bytes)
        give_up_idle_chunks(pool);
    pthread_mutex_unlock(&pool->mutex);
    return fits ? status_ok() : memory_pool_refusal(pool);
}

static struct status take(struct memory_pool *pool, size_t size, void **memory)
{
    int64_t room = room_in(pool);
    if ((int64_t)size > room)
        return memory_pool_refusal(pool);
    if ((*memory = range_pool_take(&pool->ranges, size)))
        return status_ok();
    size_t usual = (size_t)max64(min64((int64_t)pool->source.chunk_bytes, room), (int64_t)size);
    struct status status = add_chunk(pool, usual);
    /* Idle chunks or another user may have exhausted the source, so free those chunks and ask for less. */
    if (status.code == STATUS_RESOURCE_EXHAUSTED) {
        give_up_idle_chunks(pool);
        status = add_chunk(pool, size);
    }
    return failed(status) || (*memory = range_pool_take(&pool->ranges, size)) ? status : status_no_memory();
}

struct status memory_pool_take(struct memory_pool *pool, size_t size, void **memory)
{
    *memory = NULL;
    pthread_mutex_lock(&pool->mutex);
    struct status status = take(pool, size, memory);
    pthread_mutex_unlock(&pool->mutex);
    if (*memory)
        ASAN_UNPOISON_MEMORY_REGION(*memory, size);
    return status;
}

void memory_pool_give_back(struct memory_pool *pool, void *memory, size_t size)
{
    ASAN_POISON_MEMORY_REGION(memory, size);
    pthread_mutex_lock(&pool->mutex);
    range_pool_give_back(&pool->ranges, memory, size);
    pthread_mutex_unlock(&pool->mutex);
}
