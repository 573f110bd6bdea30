/* A box of an array's cells that may lie in any tier. Any thread may read a block once it is whole; only one fills it.
 */
#ifndef HALOD_WORKER_MEMORY_BLOCK_H
#define HALOD_WORKER_MEMORY_BLOCK_H

#include "core/array/grid.h"
#include "core/array/stored_copy.h"
#include "worker/memory/memory.h"

/* What the blocks of one shard share. */
struct block_home {
    uint64_t key;
    struct stored_copy copy; /* Where they go on the disk. Without one, each gets a scratch file. */
    int64_t rank;
    bool cold;                                  /* They are filled on the disk. */
    atomic_int_fast64_t in_tier[TIER_DISK + 1]; /* Their number. */

    struct region slab;
    struct grid grid;
    int64_t cell_size, count;
    struct block *blocks;     /* In the grid's order. */
    atomic_bool listed;       /* Until then `blocks` is only room for them. */
    struct slab_range *range; /* The one that is intact, or NULL. */
};

struct block {
    struct view cells; /* Without data in TIER_DISK. */
    struct block_home *home;
    struct slab_range *range; /* Where its cells lie, if they have no memory of their own. */
    enum tier tier;
    bool saved;  /* The disk has its present cells. A block in TIER_DISK that is not saved is blank. */
    bool moving; /* Between tiers: nobody else may touch it. */
    bool saving; /* To the disk: it may only be read. */
    bool turned; /* While it is filled on the disk: see store/disk_block.h. */
    int pins;
    uint64_t file;  /* Its scratch file, or 0. */
    int64_t filled; /* By block_fill, in cells. */
    struct block *older, *newer;
};

/* Device memory for a whole slab: see slab_range.h. */
struct slab_range {
    struct block whole; /* While the range is intact, this stands for all its blocks among the idle ones. */
    bool intact;
    int64_t members;       /* The blocks that lie in it. */
    int64_t counted_bytes; /* In the device's `used`. */
};

/* Sets up the home's blocks, unless that has been done. Needs the memory's mutex once others can reach the home. */
void block_home_list(struct block_home *home, bool saved);

/* A block without memory: blank, or, if `saved`, in its home's copy. */
void block_init(struct block *block, struct block_home *home, const struct view *cells, bool saved);

/* Gives a blank block cells that were taken in the device. */
void block_adopt(struct memory *memory, struct block *block, const struct view *cells);

void block_destroy(struct memory *memory, struct block *block);

/* Gives back its memory, unless it is in use. What the disk lacks of it is lost. */
void block_shed(struct memory *memory, struct block *block);

/* Brings the block to the device, and keeps it there until block_unpin. One that lies in a range would keep all its
 * neighbours' pages too, so it may be pinned only while that range is. */
struct status block_pin(struct memory *memory, struct block *block, bool for_writing);

/* Keeps the block in TIER_HOST until block_unpin, if it is there or is blank, and the tier can spare it. */
struct status block_pin_in_host(struct memory *memory, struct block *block, bool for_writing, bool *pinned);

void block_unpin(struct memory *memory, struct block *block);

/* Brings the block into its home's range, which the caller has pinned. */
struct status block_move_into_range(struct memory *memory, struct block *block);

/* Copies the selected cells from wherever they lie, and leaves the block there. `into` is in `tier`, and is indexed as
 * `selection->cells` is. DATA_LOSS comes with the home's key. */
struct status block_read(struct memory *memory, struct block *block, const struct selection *selection,
                         const struct view *into, enum tier tier);

void block_read_ahead(struct memory *memory, struct block *block);

/* Writes cells from host memory, each cell of the block once. */
struct status block_fill(struct memory *memory, struct block *block, const struct view *cells);

/* Returns once the block is saved. CANCELLED if it was shed. */
struct status block_save(struct memory *memory, struct block *block);

/* What some work keeps on the device. All zero is nothing. */
struct leases {
    LIST(struct block *) pinned;
    struct view_list staging;
    /* If the arrays do not fit the device, their blocks stay in pinned memory, and the batch copies what it needs. */
    LIST(struct copy) fetches;
    int64_t streamed_bytes;
};

/* A view on the device of the selected cells: of the block itself, or, where that would cost too much memory or
 * reading, of a copy. */
struct status lease_cells(struct memory *memory, struct leases *leases, struct block *block,
                          const struct selection *selection, struct view *view);

/* Gives a task whose region lies in the block its `output`, and its `destination` if the block stays in the host. */
struct status lease_output(struct memory *memory, struct leases *leases, struct block *block, struct task *task);

void leases_end(struct memory *memory, struct leases *leases);

#endif
