#include "store/spill_dir.h"

#include <unistd.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "os/random.h"
#include "os/thread.h"

static const char prefix[] = "halod-spill-";
static const double second_prune_seconds = 3;

static struct status lock(const char *directory, int *fd)
{
    char path[PATH_MAX];
    struct status status = path_join(directory, "lock", path);
    return failed(status) ? status : file_lock(path, fd);
}

/* The lock is kept until the directory is gone, so that a process which has only just made it cannot start to use it.
 */
static bool remove_if_abandoned(const char *path, const char *name, void *context)
{
    (void)context;
    int fd = -1;
    if (strncmp(name, prefix, strlen(prefix)) == 0 && !failed(lock(path, &fd))) {
        path_remove(path);
        close(fd);
    }
    return false;
}

static struct status claim(const char *parent, struct spill_dir *directory)
{
    char name[sizeof prefix + 16], lock_path[PATH_MAX];
    text_copy(name, sizeof name, prefix);
    random_hex(name + strlen(prefix), 17);
    struct status status = path_join(parent, name, directory->path);
    if (!failed(status))
        status = directory_make(directory->path);
    if (!failed(status))
        status = lock(directory->path, &directory->lock_fd);
    if (failed(status) || (!failed(path_join(directory->path, "lock", lock_path)) && access(lock_path, F_OK) == 0))
        return status;
    close(directory->lock_fd);
    directory->lock_fd = -1;
    return status_error(STATUS_UNAVAILABLE, "\"%.300s\" was removed as it was made", directory->path);
}

/* A process that was killed just before this one started may not yet have let go of its lock. */
static void *prune_again(void *parent)
{
    clock_sleep(second_prune_seconds);
    directory_prune(parent, remove_if_abandoned, NULL);
    return NULL;
}

struct status spill_dir_open(const char *parent, struct spill_dir *directory)
{
    enum { TRIES = 20 };
    static char swept[PATH_MAX];
    directory_prune(parent, remove_if_abandoned, NULL);
    text_copy(swept, sizeof swept, parent);
    thread_start(NULL, "prune", prune_again, swept);
    /* A neighbour that starts at the same moment may take a new directory for an abandoned one. */
    struct status status = claim(parent, directory);
    for (int tries = 1; failed(status) && tries < TRIES; tries++)
        status = claim(parent, directory);
    return status_at("--spill-dir", status);
}

void spill_dir_close(struct spill_dir *directory)
{
    path_remove(directory->path);
    close(directory->lock_fd);
}

struct disk_block spill_dir_disk_block(const struct spill_dir *directory, uint64_t number, const struct view *cells)
{
    struct disk_block block = {.seed = number << 32, .region = cells->region, .cell_size = cells->cell_size};
    text_append(block.path, sizeof block.path, "%s/%llu", directory->path, (unsigned long long)number);
    return block;
}
