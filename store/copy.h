/* The files of a stored copy. BLOCK_DIR/ID/NAME-K.slab holds slab K, where ID is the catalog's. Of n slabs along a
 * split axis of length L, slab K has the indices from floor(KL / n) up to floor((K + 1)L / n). An empty slab has no
 * file.
 *
 * The file has a slot for each block that meets the slab, in C order. A slot holds one disk block: the cells that the
 * block and the slab share, little-endian and in C order, and then 8 little-endian bytes of checksum for each 4,096
 * bytes of cells. That is XXH3-64, seeded with NAME (as a hexadecimal number) + K x 2^48 + those bytes' offset in the
 * file. Every slot has the room of the largest disk block that there could be, rounded up to 4,096 bytes: along each
 * axis, the lesser of the block's extent and the slab's. */
#ifndef HALOD_STORE_COPY_H
#define HALOD_STORE_COPY_H

#include "core/array/stored_copy.h"
#include "store/disk_block.h"

/* Names a copy that workers with this layout are to write. */
struct stored_copy copy_new(const struct layout *layout);

/* Where the slab of `rank` keeps its part of the block that holds the cell at `index`. */
struct disk_block copy_disk_block(const char *directory, const struct stored_copy *copy, int64_t rank,
                                  const int64_t index[MAX_AXES]);

/* As disk_block_read, for any cells of the array. With `into` NULL, it only reads ahead. */
struct status copy_read(const char *directory, const struct stored_copy *copy, const struct selection *selection,
                        const struct view *into);

/* Brings a slab's file, and its name, to the disk. */
struct status copy_sync_slab(const char *directory, const struct stored_copy *copy, int64_t rank);

void copy_remove_slab(const char *directory, const struct stored_copy *copy, int64_t rank);
void copy_remove(const char *directory, const struct stored_copy *copy);

/* Whether `file_name` is a slab's. If so, `name` gets its copy's. */
bool copy_of_file(const char *file_name, char name[COPY_NAME_SIZE]);

#endif
