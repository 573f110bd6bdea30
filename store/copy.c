#include "store/copy.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "os/random.h"

static const char suffix[] = ".slab";

struct stored_copy copy_new(const struct layout *layout)
{
    struct stored_copy copy = {.layout = *layout};
    struct grid blocks = layout_blocks(layout);
    memcpy(copy.block, blocks.step, sizeof copy.block);
    random_hex(copy.name, sizeof copy.name);
    return copy;
}

static struct grid blocks_of(const struct stored_copy *copy)
{
    struct grid blocks = {.whole = shape_region(&copy->layout.shape)};
    memcpy(blocks.step, copy->block, sizeof blocks.step);
    return blocks;
}

static void name_slab(const char *directory, const struct stored_copy *copy, int64_t rank, char path[PATH_MAX])
{
    path[0] = '\0';
    text_append(path, PATH_MAX, "%s/%.16s-%lld%s", directory, copy->name, (long long)rank, suffix);
}

struct disk_block copy_disk_block(const char *directory, const struct stored_copy *copy, int64_t rank,
                                  const int64_t index[MAX_AXES])
{
    struct grid blocks = blocks_of(copy);
    struct region slab = layout_slab(&copy->layout, rank), positions = grid_positions(&blocks, &slab), block;
    struct disk_block on_disk = {.seed = strtoull(copy->name, NULL, 16) + ((uint64_t)rank << 48),
                                 .cell_size = dtype_size(copy->layout.dtype)};
    int64_t slot = 0, largest = on_disk.cell_size;
    FOR_EACH_AXIS (axis) {
        int64_t position = index[axis] / blocks.step[axis];
        block.start[axis] = position * blocks.step[axis];
        block.stop[axis] = block.start[axis] + blocks.step[axis];
        slot = slot * region_extent(&positions, axis) + position - positions.start[axis];
        largest *= min64(blocks.step[axis], region_extent(&slab, axis));
    }
    on_disk.offset = slot * disk_block_room(largest);
    on_disk.region = region_intersect(&block, &slab);
    name_slab(directory, copy, rank, on_disk.path);
    return on_disk;
}

struct status copy_read(const char *directory, const struct stored_copy *copy, const struct selection *selection,
                        const struct view *into)
{
    struct grid blocks = blocks_of(copy);
    struct region bounds = selection_bounds(selection);
    struct status status = status_ok();
    for (int64_t rank = 0; rank < copy->layout.ranks && !failed(status); rank++) {
        struct region slab = layout_slab(&copy->layout, rank), wanted = region_intersect(&slab, &bounds);
        for (struct grid_walk walk = grid_walk_over(&blocks, &wanted); !failed(status) && grid_walk_next(&walk);) {
            struct selection part = *selection;
            part.cells = selection_within(selection, &walk.part);
            if (region_empty(&part.cells))
                continue;
            struct disk_block on_disk = copy_disk_block(directory, copy, rank, walk.part.start);
            if (into)
                status = disk_block_read(&on_disk, &part, into);
            else
                disk_block_read_ahead(&on_disk);
        }
    }
    return status;
}

struct status copy_sync_slab(const char *directory, const struct stored_copy *copy, int64_t rank)
{
    char path[PATH_MAX];
    struct file file;
    name_slab(directory, copy, rank, path);
    struct status status = file_open_private(path, O_WRONLY, &file);
    if (!failed(status))
        status = file_sync(&file);
    file_close(&file);
    return failed(status) ? status : directory_sync(directory);
}

void copy_remove_slab(const char *directory, const struct stored_copy *copy, int64_t rank)
{
    char path[PATH_MAX];
    name_slab(directory, copy, rank, path);
    unlink(path);
}

void copy_remove(const char *directory, const struct stored_copy *copy)
{
    for (int64_t rank = 0; rank < copy->layout.ranks; rank++)
        copy_remove_slab(directory, copy, rank);
}

bool copy_of_file(const char *file_name, char name[COPY_NAME_SIZE])
{
    const char *dot = strrchr(file_name, '.');
    text_copy(name, COPY_NAME_SIZE, file_name);
    return dot && strcmp(dot, suffix) == 0 && strspn(file_name, "0123456789abcdef") == COPY_NAME_SIZE - 1;
}
