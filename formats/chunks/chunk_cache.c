#include "formats/chunks/chunk_cache.h"

#include <stdlib.h>

#include "formats/chunks/chunk_table.h"

/* A whole chunk, or what was kept of one. */
struct cached {
    struct held_chunk held;
    struct array_file *file;
    struct region region; /* A copy of its region, since a thread may be changing `held.cells`. */
    bool unread;          /* Submitted to the pool, and not yet awaited. */
};

struct chunk_cache {
    struct chunk_table table;
    struct io_pool *pool;
    int64_t budget;
    int64_t ahead, most_ahead; /* How many chunks are unread, and the limit on that. */
};

struct status chunk_cache_new(struct array_file *file, bool remote, int64_t budget, struct chunk_cache **out)
{
    struct chunk_cache *cache = calloc(1, sizeof *cache);
    struct status status =
        cache ? io_pool_new(remote ? IO_AWAITS_NETWORK : IO_COMPUTES, &cache->pool) : status_no_memory();
    if (!cache || failed(status)) {
        free(cache);
        return status;
    }
    chunk_table_init(&cache->table, file);
    cache->most_ahead = chunks_for_pool(&cache->table, cache->pool, budget);
    cache->budget = max64(budget, 2 * cache->table.chunk_bytes + budget / 4);
    *out = cache;
    return status;
}

static struct status collect(struct chunk_cache *cache, struct cached *cached)
{
    if (!cached->unread)
        return status_ok();
    struct status status = io_pool_await(cache->pool, &cached->held.io_task);
    cached->unread = false;
    cache->ahead--;
    return status;
}

static void drop(struct chunk_cache *cache, struct held_chunk *held)
{
    chunk_table_unlist(&cache->table, held);
    chunk_table_free(&cache->table, held);
}

void chunk_cache_free(struct chunk_cache *cache)
{
    if (!cache)
        return;
    io_pool_free(cache->pool);
    while (cache->table.oldest)
        drop(cache, cache->table.oldest);
    chunk_table_destroy(&cache->table);
    free(cache);
}

static struct cached *find(struct chunk_cache *cache, int64_t number, const struct region *region)
{
    struct held_chunk *held = NULL;
    while ((held = chunk_table_find(&cache->table, number, held)))
        if (region_contains(&((struct cached *)held)->region, region))
            break;
    return (struct cached *)held;
}

static struct status decode(struct io_task *io_task, struct coder *coder)
{
    struct cached *cached = (struct cached *)io_task;
    return cached->file->format->read_chunk(cached->file, coder, &cached->held.cells);
}

/* Drops chunks that have been read, the oldest first, until another fits. */
static void make_room(struct chunk_cache *cache)
{
    struct held_chunk *held = cache->table.oldest;
    while (held && cache->table.bytes + cache->table.chunk_bytes > cache->budget) {
        struct held_chunk *newer = held->newer;
        if (!((struct cached *)held)->unread)
            drop(cache, held);
        held = newer;
    }
}

static struct cached *start_decoding(struct chunk_cache *cache, const struct grid_walk *walk)
{
    make_room(cache);
    struct region region = chunk_region(walk);
    struct cached *cached =
        (struct cached *)chunk_table_add(&cache->table, sizeof *cached, chunk_number(walk), &region);
    if (!cached)
        return NULL;
    cached->file = cache->table.file;
    cached->region = region_intersect(&region, &walk->grid.whole);
    cached->unread = true;
    cached->held.io_task.run = decode;
    cache->ahead++;
    io_pool_submit(cache->pool, &cached->held.io_task);
    return cached;
}

/* Starts decoding the chunks of `walk`, and leaves it before the first that there is no room for. True if it reached
 * the end. */
static bool look_ahead(struct chunk_cache *cache, struct grid_walk *walk)
{
    while (cache->ahead < cache->most_ahead) {
        if (!grid_walk_next(walk))
            return true;
        if (!find(cache, chunk_number(walk), &walk->part) && !start_decoding(cache, walk))
            break;
    }
    return false;
}

bool chunk_cache_expect(struct chunk_cache *cache, const struct region *region)
{
    struct grid_walk walk = grid_walk_over(&cache->table.grid, region);
    return look_ahead(cache, &walk);
}

struct status chunk_cache_read(struct chunk_cache *cache, const struct view *into)
{
    struct grid_walk walk = grid_walk_over(&cache->table.grid, &into->region), lookahead = walk;
    while (grid_walk_next(&walk)) {
        if (!lookahead.started || (!lookahead.ended && chunk_number(&lookahead) < chunk_number(&walk)))
            lookahead = walk;
        struct cached *cached = find(cache, chunk_number(&walk), &walk.part);
        if (!cached && !(cached = start_decoding(cache, &walk)))
            return status_no_memory();
        if (cached->unread)
            look_ahead(cache, &lookahead);
        struct status status = collect(cache, cached);
        if (failed(status)) {
            drop(cache, &cached->held);
            return status;
        }
        view_copy(into, &cached->held.cells, &walk.part);
        chunk_table_touch(&cache->table, &cached->held);
    }
    return status_ok();
}

static struct region part_to_keep(const struct cached *cached, int axis, const int64_t keep_from[MAX_AXES])
{
    const struct region *region = &cached->region;
    int64_t start = min64(max64(region->start[axis], keep_from[axis]), region->stop[axis]);
    return region_with(region, axis, start, region->stop[axis]);
}

static void trim(struct chunk_cache *cache, struct cached *cached, const int64_t keep_from[MAX_AXES])
{
    int64_t kept_cells = 0;
    FOR_EACH_AXIS (axis) {
        struct region part = part_to_keep(cached, axis, keep_from);
        kept_cells += region_cells(&part);
    }
    if (kept_cells >= region_cells(&cached->region))
        return;
    chunk_table_unlist(&cache->table, &cached->held);
    FOR_EACH_AXIS (axis) {
        struct region part = part_to_keep(cached, axis, keep_from);
        if (region_empty(&part) || find(cache, cached->held.number, &part))
            continue;
        /* If memory runs out, nothing is kept, and the chunk is decoded again later. */
        struct cached *kept = (struct cached *)chunk_table_add(&cache->table, sizeof *kept, cached->held.number, &part);
        if (kept) {
            kept->region = part;
            view_copy(&kept->held.cells, &cached->held.cells, &part);
        }
    }
    chunk_table_free(&cache->table, &cached->held);
}

void chunk_cache_retire(struct chunk_cache *cache, const struct region *region, const int64_t keep_from[MAX_AXES])
{
    for (struct grid_walk walk = grid_walk_over(&cache->table.grid, region); grid_walk_next(&walk);) {
        /* A trim adds its chunks at the head of the hash chain, so this loop does not visit them. */
        struct held_chunk *held = chunk_table_find(&cache->table, chunk_number(&walk), NULL);
        while (held) {
            struct cached *cached = (struct cached *)held;
            held = chunk_table_find(&cache->table, held->number, held);
            struct region shared = region_intersect(&cached->region, region);
            if (!cached->unread && !region_empty(&shared))
                trim(cache, cached, keep_from);
        }
    }
}
