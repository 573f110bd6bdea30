/* The files of a stored copy. A slab's file has a slot for each block that the slab meets, with one disk block in it.
 */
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
