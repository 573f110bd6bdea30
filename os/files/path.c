#include "os/files/path.h"

#include <errno.h>
#include <ftw.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "core/base/text.h"
#include "os/error.h"

struct status path_too_long(const char *path)
{
    return status_error(STATUS_INVALID_ARGUMENT, "the path \"%.100s...\" is too long", path);
}

const char *path_split(const char *path, char directory[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        text_copy(directory, PATH_MAX, slash ? "/" : ".");
    else
        text_copy(directory, slash - path < PATH_MAX ? (size_t)(slash - path) + 1 : PATH_MAX, path);
    return slash ? slash + 1 : path;
}

struct status path_join(const char *directory, const char *name, char joined[PATH_MAX])
{
    int length = snprintf(joined, PATH_MAX, "%s/%s", strcmp(directory, "/") == 0 ? "" : directory, name);
    return length < PATH_MAX ? status_ok() : path_too_long(joined);
}

struct status path_resolve(const char *path, char resolved[PATH_MAX])
{
    if (strlen(path) >= PATH_MAX)
        return path_too_long(path);
    if (realpath(path, resolved))
        return status_ok();
    char directory[PATH_MAX], resolved_directory[PATH_MAX];
    const char *name = path_split(path, directory);
    if (errno != ENOENT || !realpath(directory, resolved_directory))
        return status_from_errno(errno, "cannot reach \"%s\"", path);
    return path_join(resolved_directory, name, resolved);
}

struct status path_resolve_new(const char *path, char resolved[PATH_MAX], size_t *existing)
{
    char start[PATH_MAX], folder[PATH_MAX];
    text_copy(start, sizeof start, path);
    for (path_split(start, folder); !path_exists(folder) && errno == ENOENT; path_split(start, folder))
        text_copy(start, sizeof start, folder);
    struct status status = path_resolve(start, resolved);
    *existing = failed(status) ? 0 : (size_t)(strrchr(resolved, '/') - resolved);
    for (const char *part = path + strlen(start); !failed(status) && *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        if ((length == 2 && strncmp(part, "..", 2) == 0) || strlen(resolved) + length + 1 >= PATH_MAX)
            return status_from_errno(length == 2 ? ENOENT : ENAMETOOLONG, "cannot reach \"%s\"", path);
        if (length > 1 || *part != '.')
            text_append(resolved, PATH_MAX, "/%.*s", (int)length, part);
        part += length;
    }
    return status;
}

bool path_exists(const char *path)
{
    struct stat about;
    return lstat(path, &about) == 0;
}

bool path_is_on_nfs(const char *path)
{
    struct statfs about;
    return statfs(path, &about) == 0 && about.f_type == NFS_SUPER_MAGIC;
}

bool path_is_within(const char *path, const char *directory)
{
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *position)
{
    (void)about, (void)kind, (void)position;
    remove(path);
    return 0;
}

void path_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
