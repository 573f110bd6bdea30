/* This worker's slab of each array, held as the slab's intersections with the array's blocks. */
#ifndef HALOD_EXECUTOR_SHARD_H
#define HALOD_EXECUTOR_SHARD_H

#include <pthread.h>

#include "core/layout.h"
#include "executor/memory.h"

struct shard {
    uint64_t key;
    struct layout layout;
    struct region slab;
    struct grid grid;
    struct region positions; /* Of the slab's blocks in the grid. */
    atomic_int references;
    struct memory *memory;
    struct view blocks[];
};

/* A shard with its memory, whose cells are still to be written, and one reference. */
struct status shard_create(struct memory *memory, const struct layout *layout, int rank, struct shard **out);

/* Takes NULL too. */
void shard_release(struct shard *shard);

/* Visits the blocks that meet a region. */
struct grid_walk shard_walk(const struct shard *shard, const struct region *region);

/* The cells of the piece that a walk over the shard's grid is on. */
struct view shard_piece(const struct shard *shard, const struct grid_walk *walk);

/* The shards that the server knows by key. Any thread may use it. */
struct shard_table {
    pthread_mutex_t mutex;
    LIST(struct shard *) shards; /* By key. */
};

/* The table takes a reference of its own. */
struct status shard_table_add(struct shard_table *table, uint64_t key, struct shard *shard);

/* Gives a new reference. DATA_LOSS if there is no such shard. */
struct status shard_table_find(struct shard_table *table, uint64_t key, struct shard **out);

void shard_table_drop(struct shard_table *table, uint64_t key);

#endif
