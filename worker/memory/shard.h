/* This worker's slab of each array, held as the slab's intersections with the array's blocks. */
#ifndef HALOD_WORKER_MEMORY_SHARD_H
#define HALOD_WORKER_MEMORY_SHARD_H

#include <pthread.h>

#include "protocol/messages.h"
#include "worker/memory/slab_range.h"

struct shard {
    struct slab slab;
    struct layout layout;
    struct region positions; /* Of the slab's blocks in the grid. */
    atomic_int references;
    atomic_bool stored; /* The stored copy has all of the slab. */
    atomic_bool dropped;
    atomic_int_fast64_t blocks_stored;
    /* After a failed sync the system has forgotten which pages it did not write, so a second would prove nothing. */
    atomic_int sync_failed;
    int64_t cells_to_come; /* What an upload has yet to write before it unpins the range. */
    struct memory *memory;
    struct block blocks[];
};

/* A shard with one reference and no memory yet. Its cells are still to be written, unless they are stored. */
struct status shard_create(struct memory *memory, const struct shard_ref *ref, int64_t rank, struct shard **out);

/* For a blank shard that is about to be filled from the host: has that go straight into a range, if there is room. */
struct status shard_expect_cells(struct shard *shard);

/* Writes cells from host memory into the block that a walk is on, each cell of the slab once. */
struct status shard_fill(struct shard *shard, const struct grid_walk *walk, const struct view *cells);

/* Copies a region of the slab into a view on the device, or in pinned memory. */
struct status shard_read(struct shard *shard, const struct view *into);

/* The error for an array that was dropped while a client read it. */
struct status shard_gone_error(void);

/* Takes NULL too. */
void shard_release(struct shard *shard);

/* Visits the blocks that meet a region. */
struct grid_walk shard_walk(const struct shard *shard, const struct region *region);

/* The block that a walk over the shard's grid is on. */
struct block *shard_block(struct shard *shard, const struct grid_walk *walk);

/* Writes the slab to its copy for about `seconds`. `whole` says that only a sync is left. */
struct status shard_write_out(struct shard *shard, double seconds, bool *whole);

/* The shards that the server knows by key. Any thread may use it. */
struct shard_table {
    pthread_mutex_t mutex;
    LIST(struct shard *) shards; /* By key. */
};

/* The table takes a reference of its own. */
struct status shard_table_add(struct shard_table *table, struct shard *shard);

/* Gives a new reference. A stored shard is made when it is first asked for; any other that is absent is DATA_LOSS. */
struct status shard_table_find(struct shard_table *table, struct memory *memory, const struct shard_ref *ref,
                               int64_t rank, struct shard **out);

/* Lists the shards that are not wholly on the device, by key. The caller frees the list. */
struct residence *shard_table_residences(struct shard_table *table, size_t *count);

void shard_table_drop(struct shard_table *table, uint64_t key);

#endif
