#include "os/files/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/error.h"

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

void directory_prune(const char *path, bool (*unwanted)(const char *path, const char *name, void *context),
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
        /* A folder that cannot be read cannot be synced either. */
        if ((status = directory_sync(found)).code == STATUS_PERMISSION_DENIED)
            status = status_ok();
    }
    return status;
}

struct status directory_make(const char *path)
{
    char partial[PATH_MAX];
    if (!text_copy(partial, sizeof partial, path))
        return path_too_long(path);
    for (size_t end = 1; end <= strlen(path); end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        partial[end] = '\0';
        if (mkdir(partial, 0700) != 0 && errno != EEXIST)
            return status_from_errno(errno, "cannot make the directory \"%s\"", partial);
        partial[end] = path[end];
    }
    return status_ok();
}

const char *directory_for_temporaries(void)
{
    const char *given = getenv("TMPDIR");
    return given && *given ? given : "/tmp";
}

struct status directory_make_temporary(char path[PATH_MAX])
{
    const char *parent = directory_for_temporaries();
    struct status status = path_join(parent, TEMPORARY_PREFIX "XXXXXX", path);
    if (failed(status) || mkdtemp(path))
        return status;
    return status_at("TMPDIR", status_from_errno(errno, "cannot make a directory in \"%s\"", parent));
}
