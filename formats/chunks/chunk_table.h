/* A hash table of chunks in memory, by their number. It tracks their order of use, and recycles their buffers. */
#ifndef HALOD_FORMATS_CHUNKS_CHUNK_TABLE_H
#define HALOD_FORMATS_CHUNKS_CHUNK_TABLE_H

#include "core/array/grid.h"
#include "core/base/list.h"
#include "formats/format.h"
#include "formats/io/io_pool.h"

enum { CHUNK_BUCKETS = 1 << 12 };

/* The cache's and the writer's own structs start with this one. */
struct held_chunk {
    struct io_task io_task;
    int64_t number;
    struct view cells;
    void *buffer;
    int64_t bytes;
    struct held_chunk *same_bucket, *older, *newer;
};

struct chunk_table {
    struct array_file *file;
    struct grid grid;
    int64_t chunk_bytes;
    int64_t bytes; /* The memory that the listed chunks take. */
    struct held_chunk *oldest, *newest, *buckets[CHUNK_BUCKETS];
    LIST(void *) spare_buffers;
};

void chunk_table_init(struct chunk_table *table, struct array_file *file);

/* The chunks must have been freed. */
void chunk_table_destroy(struct chunk_table *table);

/* How many chunks keep the pool busy, as far as half of `budget` bytes holds them; at least one. */
int64_t chunks_for_pool(const struct chunk_table *table, const struct io_pool *pool, int64_t budget);

/* The number of the chunk that a walk over the table's grid is at, and its region, which may reach past the array. */
int64_t chunk_number(const struct grid_walk *walk);
struct region chunk_region(const struct grid_walk *walk);

/* The listed chunk with that number that comes after `after` (NULL for the first), or NULL. */
struct held_chunk *chunk_table_find(struct chunk_table *table, int64_t number, struct held_chunk *after);

/* Allocates a struct of `size` bytes with dense, uninitialised cells, and lists it as the newest. NULL if out of
 * memory. */
struct held_chunk *chunk_table_add(struct chunk_table *table, size_t size, int64_t number, const struct region *region);

void chunk_table_touch(struct chunk_table *table, struct held_chunk *chunk);
void chunk_table_unlist(struct chunk_table *table, struct held_chunk *chunk);

/* Frees a chunk that has been unlisted. */
void chunk_table_free(struct chunk_table *table, struct held_chunk *chunk);

/* Refuses chunks above MAX_CHUNK_BYTES. */
struct status chunk_size_check(const int64_t chunk[MAX_AXES], enum dtype dtype);

#endif
