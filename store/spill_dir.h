/* A directory under the spill directory that belongs to one process, and whose files die with it. */
#ifndef HALOD_STORE_SPILL_DIR_H
#define HALOD_STORE_SPILL_DIR_H

#include "store/disk_block.h"

struct spill_dir {
    char path[PATH_MAX];
    int lock_fd;
};

/* Once in a process. It also removes what dead processes have left in `parent`. */
struct status spill_dir_open(const char *parent, struct spill_dir *directory);
void spill_dir_close(struct spill_dir *directory);

/* The block that has file `number` to itself. */
struct disk_block spill_dir_disk_block(const struct spill_dir *directory, uint64_t number, const struct view *cells);

#endif
