#include "formats/chunks/chunk_table.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, BOOKKEEPING_BYTES = 512 };
enum { BYTES_FOR_EACH_THREAD = 4 << 20, MOST_CHUNKS_FOR_POOL = 1024 };

void chunk_table_init(struct chunk_table *table, struct array_file *file)
{
    table->file = file;
    table->grid.whole = shape_region(&file->info.shape);
    table->chunk_bytes = dtype_size(file->info.dtype);
    FOR_EACH_AXIS (axis)
        table->chunk_bytes *= table->grid.step[axis] = max64(file->chunk[axis], 1);
}

void chunk_table_destroy(struct chunk_table *table)
{
    for (size_t i = 0; i < table->spare_buffers.count; i++)
        free(table->spare_buffers.items[i]);
    free(table->spare_buffers.items);
}

int64_t chunks_for_pool(const struct chunk_table *table, const struct io_pool *pool, int64_t budget)
{
    int64_t wanted = io_pool_threads(pool) * ceil_div(BYTES_FOR_EACH_THREAD, table->chunk_bytes) + 1;
    return max64(min64(min64(wanted, MOST_CHUNKS_FOR_POOL), budget / 2 / table->chunk_bytes), 1);
}

int64_t chunk_number(const struct grid_walk *walk)
{
    int64_t number = 0;
    FOR_EACH_AXIS (axis)
        number = number * ceil_div(walk->grid.whole.stop[axis], walk->grid.step[axis]) + walk->position[axis];
    return number;
}

struct region chunk_region(const struct grid_walk *walk)
{
    struct region region;
    FOR_EACH_AXIS (axis) {
        region.start[axis] = walk->position[axis] * walk->grid.step[axis];
        region.stop[axis] = region.start[axis] + walk->grid.step[axis];
    }
    return region;
}

static struct held_chunk **bucket_of(struct chunk_table *table, int64_t number)
{
    return &table->buckets[((uint64_t)number * UINT64_C(0x9E3779B97F4A7C15) >> 32) % CHUNK_BUCKETS];
}

struct held_chunk *chunk_table_find(struct chunk_table *table, int64_t number, struct held_chunk *after)
{
    struct held_chunk *chunk = after ? after->same_bucket : *bucket_of(table, number);
    while (chunk && chunk->number != number)
        chunk = chunk->same_bucket;
    return chunk;
}

static void list_as_newest(struct chunk_table *table, struct held_chunk *chunk)
{
    chunk->older = table->newest;
    chunk->newer = NULL;
    *(table->newest ? &table->newest->newer : &table->oldest) = chunk;
    table->newest = chunk;
}

static void take_out_of_order(struct chunk_table *table, struct held_chunk *chunk)
{
    *(chunk->older ? &chunk->older->newer : &table->oldest) = chunk->newer;
    *(chunk->newer ? &chunk->newer->older : &table->newest) = chunk->older;
}

static void *take_buffer(struct chunk_table *table, int64_t bytes)
{
    if (bytes == table->chunk_bytes && table->spare_buffers.count > 0)
        return table->spare_buffers.items[--table->spare_buffers.count];
    void *buffer = NULL;
    size_t alignment = bytes >= HUGE_PAGE                        ? HUGE_PAGE
                       : bytes >= 16 * (int64_t)DIRECT_ALIGNMENT ? DIRECT_ALIGNMENT
                                                                 : CACHE_LINE;
    if (posix_memalign(&buffer, alignment, (size_t)bytes) != 0)
        return NULL;
    if (bytes >= HUGE_PAGE)
        madvise(buffer, (size_t)bytes, MADV_HUGEPAGE);
    return buffer;
}

struct held_chunk *chunk_table_add(struct chunk_table *table, size_t size, int64_t number, const struct region *region)
{
    struct view cells = view_dense(NULL, region, dtype_size(table->file->info.dtype));
    struct held_chunk *chunk = calloc(1, size), **bucket = bucket_of(table, number);
    if (!chunk || !(cells.data = take_buffer(table, view_bytes(&cells)))) {
        free(chunk);
        return NULL;
    }
    *chunk = (struct held_chunk){
        .number = number, .cells = cells, .buffer = cells.data, .bytes = view_bytes(&cells), .same_bucket = *bucket};
    *bucket = chunk;
    list_as_newest(table, chunk);
    table->bytes += chunk->bytes + BOOKKEEPING_BYTES;
    return chunk;
}

void chunk_table_touch(struct chunk_table *table, struct held_chunk *chunk)
{
    take_out_of_order(table, chunk);
    list_as_newest(table, chunk);
}

void chunk_table_unlist(struct chunk_table *table, struct held_chunk *chunk)
{
    struct held_chunk **link = bucket_of(table, chunk->number);
    while (*link != chunk)
        link = &(*link)->same_bucket;
    *link = chunk->same_bucket;
    take_out_of_order(table, chunk);
    table->bytes -= chunk->bytes + BOOKKEEPING_BYTES;
}

void chunk_table_free(struct chunk_table *table, struct held_chunk *chunk)
{
    if (chunk->bytes != table->chunk_bytes || !LIST_APPEND(table->spare_buffers, chunk->buffer))
        free(chunk->buffer);
    free(chunk);
}

struct status chunk_size_check(const int64_t chunk[MAX_AXES], enum dtype dtype)
{
    double bytes = (double)dtype_size(dtype);
    FOR_EACH_AXIS (axis)
        bytes *= (double)max64(chunk[axis], 1);
    if (bytes <= MAX_CHUNK_BYTES)
        return status_ok();
    return status_error(STATUS_INVALID_ARGUMENT,
                        "a chunk takes %.3g bytes, and the limit is 1 GiB; write the file with smaller chunks or tiles",
                        bytes);
}
