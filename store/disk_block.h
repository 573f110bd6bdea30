/* A box of cells on the disk. They lie in C order without gaps, and are followed by an 8-byte checksum for each page
 * of 4,096 bytes, so that a thin part can be read and checked without the rest. store/copy.h has the format.
 * All views are of host memory. */
#ifndef HALOD_STORE_DISK_BLOCK_H
#define HALOD_STORE_DISK_BLOCK_H

#include <limits.h>

#include "core/array/selection.h"

struct disk_block {
    char path[PATH_MAX];
    int64_t offset;
    uint64_t seed; /* Of its checksums, so that good bytes in the wrong file fail them. */
    struct region region;
    int64_t cell_size;
};

/* The room that a block with this many bytes of cells takes. */
int64_t disk_block_room(int64_t cell_bytes);

/* `cells` covers the block exactly. */
struct status disk_block_write(const struct disk_block *block, const struct view *cells);

/* Whether parts like this one would be written a few bytes at a time, unless the block is put together `transposed`. */
bool disk_block_wants_transposing(const struct disk_block *block, const struct region *part);

/* Writes part of a block, which cannot be read until all of it is written and disk_block_seal has added the checksums.
 * Until then, a `transposed` block lies in Fortran order. */
struct status disk_block_write_part(const struct disk_block *block, const struct view *cells, bool transposed);
struct status disk_block_seal(const struct disk_block *block, bool transposed);

/* Reads the selected cells, which are all in the block, into a view that is indexed as `selection->cells` is.
 * DATA_LOSS if they are missing or damaged. */
struct status disk_block_read(const struct disk_block *block, const struct selection *selection,
                              const struct view *into);

void disk_block_read_ahead(const struct disk_block *block);

#endif
