/* A box of an array's cells that may lie in any tier. Any thread may read a block once it is whole; only one fills it.
 */
#ifndef HALOD_WORKER_MEMORY_BLOCK_H
#define HALOD_WORKER_MEMORY_BLOCK_H

#include "core/array/grid.h"
#include "core/array/stored_copy.h"
#include "worker/memory/memory.h"

/* The blocks that make up this worker's part of one array. */
struct slab {
    uint64_t key;
    struct stored_copy copy; /* Where the blocks go on the disk. Without one, each gets a scratch file. */
    int64_t rank;
    bool cold;                                  /* An upload writes the blocks straight to the disk. */
    atomic_int_fast64_t in_tier[TIER_DISK + 1]; /* How many blocks each tier has. */

    struct region region;
    struct grid grid;
    int64_t cell_size, count;
    struct block *blocks;     /* In the grid's order. */
    atomic_bool listed;       /* False until slab_list_blocks has set up `blocks`. */
    struct slab_range *range; /* The intact range that holds the slab, or NULL. */
};

/* Whether any of its blocks is off the device. */
static inline bool slab_has_spilled(const struct slab *slab)
{
    return slab->in_tier[TIER_HOST] + slab->in_tier[TIER_DISK] > 0;
}

struct block {
    struct view cells; /* Without data in TIER_DISK. */
    struct slab *slab;
    struct slab_range *range; /* Where its cells lie, if they have no memory of their own. */
    enum tier tier;
    bool saved;      /* The disk has its present cells. A block in TIER_DISK that is not saved is blank. */
    bool moving;     /* Between tiers: nobody else may touch it. */
    bool saving;     /* To the disk: it may only be read. */
    bool transposed; /* Its order while it is filled on the disk: see store/disk_block.h. */
    int pins;
    uint64_t file;  /* Its scratch file, or 0. */
    int64_t filled; /* The cells that block_fill has written. */
    struct block *older, *newer;
};

/* Device memory for a whole slab: see slab_range.h. */
struct slab_range {
    struct block whole; /* While the range is intact, this stands for all its blocks among the idle ones. */
    bool intact;
    int64_t block_count;   /* Those that lie in it. */
    int64_t counted_bytes; /* Its share of the device's `used`. */
};

/* Sets up the slab's blocks, unless that has been done. Needs the memory's mutex once others can reach the slab. */
void slab_list_blocks(struct slab *slab, bool saved);

/* A block without memory: blank, or, if `saved`, in its slab's copy. */
void block_init(struct block *block, struct slab *slab, const struct view *cells, bool saved);

/* Hands a blank block device memory that already holds its cells. */
void block_adopt(struct memory *memory, struct block *block, const struct view *cells);

void block_destroy(struct memory *memory, struct block *block);

/* Frees the block's memory without saving it, unless it is in use. */
void block_evict(struct memory *memory, struct block *block);

/* Brings the block to the device, and keeps it there until block_unpin. A block in a range would keep its neighbours'
 * pages there too, so it may be pinned only while that range is. */
struct status block_pin(struct memory *memory, struct block *block, bool for_writing);

/* Keeps the block in TIER_HOST until block_unpin, if it is there or is blank, and the tier can spare it. */
struct status block_pin_in_host(struct memory *memory, struct block *block, bool for_writing, bool *pinned);

void block_unpin(struct memory *memory, struct block *block);

/* Brings the block into its slab's range, which the caller has pinned. */
struct status block_move_into_range(struct memory *memory, struct block *block);

/* Copies the selected cells from wherever they lie, and leaves the block there. `into` is in `tier`, and is indexed as
 * `selection->cells` is. DATA_LOSS comes with the slab's key. */
struct status block_read(struct memory *memory, struct block *block, const struct selection *selection,
                         const struct view *into, enum tier tier);

void block_read_ahead(struct memory *memory, struct block *block);

/* Writes cells from host memory, each cell of the block once. */
struct status block_fill(struct memory *memory, struct block *block, const struct view *cells);

/* Returns once the block is saved. CANCELLED if it was evicted. */
struct status block_save(struct memory *memory, struct block *block);

#endif
