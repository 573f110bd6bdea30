#include "os/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/error.h"
#include "os/file.h"

struct status directory_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some network file systems have no such call, and need none. */
    bool synced = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);
    struct status status = synced ? status_ok() : status_from_errno(errno, "cannot write \"%s\"", path);
    if (fd >= 0)
        close(fd);
    return status;
}

int64_t directory_free_bytes(const char *path)
{
    struct statvfs about;
    return statvfs(path, &about) == 0 ? (int64_t)(about.f_bavail * about.f_frsize) : 0;
}

void directory_sweep(const char *path, bool (*unwanted)(const char *path, const char *name, void *context),
                     void *context)
{
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char whole[PATH_MAX];
        bool itself = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
        if (!itself && !failed(path_join(path, entry->d_name, whole)) && unwanted(whole, entry->d_name, context))
            path_remove(whole);
    }
    closedir(directory);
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

struct status path_make_folders(const char *resolved, size_t existing)
{
    char folder[PATH_MAX], found[PATH_MAX];
    struct status status = status_ok();
    for (const char *end = resolved + existing; !failed(status) && (end = strchr(end + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(end - resolved), resolved);
        if (failed(status = path_resolve(folder, found)))
            break;
        if (strcmp(folder, found) != 0)
            return status_error(STATUS_PERMISSION_DENIED, "\"%.300s\" now leads through a link", folder);
        if (mkdir(folder, 0777) != 0 && errno != EEXIST)
            return status_from_errno(errno, "cannot create \"%s\"", folder);
        path_split(folder, found);
        /* One that cannot be read cannot be synced either. */
        if ((status = directory_sync(found)).code == STATUS_PERMISSION_DENIED)
            status = status_ok();
    }
    return status;
}
