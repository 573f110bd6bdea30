/* On a disk, a move is a rename. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/publish/moves.h"
#include "os/error.h"
#include "os/files/directory.h"

struct status disk_check_kind(const char *path, bool as_store)
{
    struct stat about;
    if (lstat(path, &about) != 0)
        return status_ok();
    if (!as_store && !S_ISREG(about.st_mode))
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.300s\" is not a regular file; name a file", path);
    if (as_store && (!S_ISDIR(about.st_mode) || !disk_is_store(path)))
        return status_error(STATUS_ALREADY_EXISTS,
                            "\"%.300s\" exists and is not a Zarr store, so it is never replaced; choose another name",
                            path);
    return status_ok();
}

/* A move that fails after the first would leave the publication half done, so they are all checked now. */
static struct status prepare(const struct publication *publication, struct move *move)
{
    (void)publication;
    if (!move->from[0])
        return status_ok();
    char folder[PATH_MAX];
    struct stat source, destination;
    path_split(move->to, folder);
    if (lstat(move->from, &source) != 0 || stat(folder, &destination) != 0 || eaccess(folder, W_OK) != 0)
        return status_from_errno(errno, "cannot create \"%s\"", move->to);
    move->inode = (int64_t)source.st_ino;
    if (stat(publication->draft, &source) == 0 && source.st_dev != destination.st_dev)
        return status_from_errno(EXDEV, "cannot create \"%s\"", move->to);
    struct status status = disk_check_kind(move->to, move->kind == MOVE_STORE);
    return failed(status) ? status : tree_sync(move->from, move->overwrite ? move->to : NULL);
}

static bool has_inode(const char *path, int64_t inode)
{
    struct stat about;
    return lstat(path, &about) == 0 && (int64_t)about.st_ino == inode;
}

static struct status rename_store(const struct move *move, const char *aside)
{
    bool replacing = move->overwrite && path_exists(move->to);
    int result = renameat2(AT_FDCWD, move->from, AT_FDCWD, move->to, replacing ? RENAME_EXCHANGE : RENAME_NOREPLACE);
    if (result != 0 && errno == EINVAL) {
        /* NFS has neither flag. A plain rename is still safe, since it never replaces a directory that has anything in
         * it. */
        result = replacing ? rename(move->to, aside) : 0;
        if (result == 0 && (result = rename(move->from, move->to)) != 0) {
            int error = errno;
            rename(aside, move->to);
            errno = error;
        }
    }
    return result == 0 ? status_ok()
                       : status_from_errno(errno == ENOTEMPTY ? EEXIST : errno, "cannot create \"%s\"", move->to);
}

static struct status apply(struct publication *publication, struct move *move, struct cancel_token *late)
{
    (void)late;
    char aside[PATH_MAX + 16], folder[PATH_MAX];
    snprintf(aside, sizeof aside, "%s.replaced", move->from);
    struct status status = status_ok();
    if (move->kind == MOVE_REMOVE_STORE)
        path_remove(move->to);
    else if (move->kind == MOVE_REMOVE_FILE)
        unlink(move->to);
    else if (has_inode(move->from, move->inode) && !has_inode(move->to, move->inode) &&
             !failed(status = disk_check_kind(move->to, move->kind == MOVE_STORE)))
        status =
            move->kind == MOVE_STORE ? rename_store(move, aside) : path_publish(move->from, move->to, move->overwrite);
    if (move == publication->moves.items)
        publication->begun = !failed(status) || path_exists(aside);
    path_split(move->to, folder);
    /* A folder that may not be read cannot be synced, which is no error. */
    if (!failed(status) && (status = directory_sync(folder)).code == STATUS_PERMISSION_DENIED)
        return status_ok();
    return status;
}

const struct mover disk_mover = {.prepare = prepare, .apply = apply};
