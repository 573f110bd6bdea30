#include "formats/publish/publication.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/crew.h"
#include "formats/format.h"
#include "formats/halt.h"
#include "formats/publish/moves.h"
#include "os/error.h"

static bool exists(const char *path)
{
    struct stat about;
    return lstat(path, &about) == 0;
}

static bool is_store(const char *directory)
{
    char path[PATH_MAX];
    for (const char *const *mark = store_marks; *mark; mark++)
        if (!failed(path_join(directory, *mark, path)) && exists(path))
            return true;
    return false;
}

static struct status check_kind(const char *path, bool as_store)
{
    struct stat about;
    if (lstat(path, &about) != 0)
        return status_ok();
    if (!as_store && !S_ISREG(about.st_mode))
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.300s\" is not a regular file; name a file", path);
    if (as_store && (!S_ISDIR(about.st_mode) || !is_store(path)))
        return status_error(STATUS_ALREADY_EXISTS,
                            "\"%.300s\" exists and is not a Zarr store, so it is never replaced; choose another name",
                            path);
    return status_ok();
}

struct status publish_check(const struct file_ref *target)
{
    const struct format *format;
    struct status status = format_named(target->format, &format);
    if (failed(status))
        return status;
    char store[PATH_MAX] = "";
    bool taken = false;
    if (!is_bucket_uri(target->path)) {
        status = check_kind(target->path, format->is_directory);
        taken = !target->overwrite && exists(target->path);
    } else if (!target->overwrite) {
        status = format->is_directory ? bucket_find_store(target, store) : object_exists(target->path, &taken);
    }
    if (failed(status) || !(taken || store[0]))
        return status;
    return status_error(STATUS_ALREADY_EXISTS, "\"%.300s\" exists; choose another name, or set overwrite",
                        taken ? target->path : store);
}

struct tree {
    const char *root;
    bool directories_too;
    struct name_list entries; /* From the root. */
};

static struct status add_entry(struct tree *tree, const char *name)
{
    return name_list_add(&tree->entries, name) ? status_ok() : status_no_memory();
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree that halod wrote.
static struct status list_tree(struct tree *tree, const char *name)
{
    char path[PATH_MAX];
    struct status status = path_join(tree->root, name, path);
    if (failed(status))
        return status;
    DIR *directory = opendir(path);
    if (!directory)
        return errno == ENOTDIR ? add_entry(tree, name) : status_from_errno(errno, "cannot list \"%s\"", path);
    for (const struct dirent *entry; !failed(status) && (entry = readdir(directory));) {
        if (find_name(NAMES(".", ".."), entry->d_name) >= 0)
            continue;
        path[0] = '\0';
        text_append(path, sizeof path, "%s%s%s", name, *name ? "/" : "", entry->d_name);
        bool plain = entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN;
        status = plain ? add_entry(tree, path) : list_tree(tree, path);
    }
    closedir(directory);
    return !failed(status) && tree->directories_too ? add_entry(tree, name) : status;
}

static struct status sync_path(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return status_from_errno(errno, "cannot open \"%s\"", path);
    struct file file = {.fd = fd};
    text_copy(file.path, sizeof file.path, path);
    struct status status = file_sync(&file);
    file_close(&file);
    return status;
}

static struct status sync_entry(void *context, size_t index, struct coder *coder)
{
    (void)coder;
    const struct tree *tree = context;
    char path[PATH_MAX];
    struct status status = path_join(tree->root, tree->entries.names.items[index], path);
    return failed(status) ? status : sync_path(path);
}

static struct status rename_store(const char *path, const struct file_ref *target)
{
    char aside[PATH_MAX + 16];
    bool replacing = target->overwrite && access(target->path, F_OK) == 0;
    int result = renameat2(AT_FDCWD, path, AT_FDCWD, target->path, replacing ? RENAME_EXCHANGE : RENAME_NOREPLACE);
    if (result != 0 && errno == EINVAL) {
        /* NFS has neither. A plain rename still replaces no directory that has anything in it. */
        snprintf(aside, sizeof aside, "%s.replaced", path);
        result = replacing ? rename(target->path, aside) : 0;
        if (result == 0 && (result = rename(path, target->path)) != 0 && replacing) {
            int error = errno;
            rename(aside, target->path);
            errno = error;
        }
    }
    if (result != 0)
        return status_from_errno(errno == ENOTEMPTY ? EEXIST : errno, "cannot create \"%s\"", target->path);
    snprintf(aside, sizeof aside, "%s/..", target->path);
    sync_path(aside);
    return status_ok();
}

static struct status publish_store(const char *path, const struct file_ref *target)
{
    bool remote = is_bucket_uri(target->path);
    struct tree tree = {.root = path, .directories_too = !remote};
    struct status status = list_tree(&tree, "");
    /* Many at a time, so that they share the journal's commits. */
    if (!failed(status) && !remote)
        status = crew_for_each(tree.entries.names.count, sync_entry, &tree);
    if (!failed(status))
        status = publish_check(target);
    if (!failed(status) && !failed(status = halt_check()))
        status = remote ? bucket_publish_store(path, &tree.entries, target) : rename_store(path, target);
    name_list_free(&tree.entries);
    return status;
}

struct status publish_export(const char *path, const struct file_ref *target)
{
    const struct format *format;
    struct status status = format_named(target->format, &format);
    if (failed(status))
        return status;
    if (format->is_directory)
        return publish_store(path, target);
    bool remote = is_bucket_uri(target->path);
    /* Not every store heeds the condition on the upload. */
    status = remote ? publish_check(target) : sync_path(path);
    if (failed(status) || failed(status = halt_check()))
        return status;
    return remote ? object_upload(path, target->path, target->overwrite ? UPLOAD_OVER : UPLOAD_NEW)
                  : path_publish(path, target->path, target->overwrite);
}
