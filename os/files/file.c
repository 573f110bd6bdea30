#include "os/files/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/list.h"
#include "core/base/text.h"
#include "os/error.h"
#include "os/files/directory.h"
#include "os/random.h"

static bool opened_as_named(const struct file *file)
{
    char link[32], target[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    ssize_t length = readlink(link, target, sizeof target);
    return length == (ssize_t)strlen(file->path) && memcmp(target, file->path, (size_t)length) == 0;
}

struct status file_open_exact(const char *path, int flags, struct file *file)
{
    text_copy(file->path, sizeof file->path, path);
    /* Without O_NONBLOCK, a FIFO would hold the thread for ever. */
    file->fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    if (file->fd < 0)
        return status_from_errno(errno, "cannot open \"%s\"", path);
    struct stat about;
    struct status status = status_ok();
    if (!opened_as_named(file))
        status = status_error(STATUS_PERMISSION_DENIED, "\"%s\" was moved, or now leads through a link", path);
    else if (fstat(file->fd, &about) != 0 || !S_ISREG(about.st_mode))
        status = status_error(STATUS_INVALID_ARGUMENT, "\"%s\" is not a regular file", path);
    if (failed(status))
        file_close(file);
    return status;
}

struct status file_open_private(const char *path, int flags, struct file *file)
{
    text_copy(file->path, sizeof file->path, path);
    file->fd = open(path, flags | O_CLOEXEC, 0600);
    return file->fd >= 0 ? status_ok() : status_from_errno(errno, "cannot open \"%s\"", path);
}

void file_close(struct file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

struct status file_size(const struct file *file, int64_t *size)
{
    struct stat about;
    if (fstat(file->fd, &about) != 0)
        return status_from_errno(errno, "cannot measure \"%s\"", file->path);
    *size = about.st_size;
    return status_ok();
}

struct status file_read_at(const struct file *file, void *buffer, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, (char *)buffer + done, size - done, offset + (int64_t)done);
        if (got == 0)
            return status_error(STATUS_INVALID_ARGUMENT, "\"%s\" ends too early; it was cut short", file->path);
        if (got < 0 && errno != EINTR)
            return status_from_errno(errno, "cannot read \"%s\"", file->path);
        done += got > 0 ? (size_t)got : 0;
    }
    return status_ok();
}

struct status file_write_at(const struct file *file, const void *bytes, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(file->fd, (const char *)bytes + done, size - done, offset + (int64_t)done);
        if (put < 0 && errno != EINTR)
            return status_from_errno(errno, "cannot write \"%s\"", file->path);
        done += put > 0 ? (size_t)put : 0;
    }
    return status_ok();
}

struct status file_reserve(const struct file *file, int64_t size)
{
    if (fallocate(file->fd, 0, 0, size) == 0 || (errno == EOPNOTSUPP && ftruncate(file->fd, size) == 0))
        return status_ok();
    return status_from_errno(errno, "cannot make room for %s in \"%s\"", format_size(size).text, file->path);
}

void file_start_flush(const struct file *file, int64_t offset, int64_t size)
{
    sync_file_range(file->fd, offset, size, SYNC_FILE_RANGE_WRITE);
}

void file_prefetch(const struct file *file, int64_t offset, int64_t size)
{
    /* Linux takes no more of one hint than the device's read-ahead, which may be this small. */
    enum { STEP = 128 << 10 };
    for (int64_t done = 0; done < size; done += STEP)
        posix_fadvise(file->fd, offset + done, size - done < STEP ? size - done : STEP, POSIX_FADV_WILLNEED);
}

struct status file_sync(const struct file *file)
{
    return fdatasync(file->fd) == 0 ? status_ok() : status_from_errno(errno, "cannot write \"%s\"", file->path);
}

struct status path_for_draft(const char *path, char draft[PATH_MAX])
{
    char directory[PATH_MAX], name[32] = DRAFT_PREFIX;
    path_split(path, directory);
    random_hex(name + strlen(name), 17);
    return path_join(directory, name, draft);
}

static bool rename_without_replacing(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    /* NFS has no such rename. */
    return errno == EINVAL && link(from, to) == 0 && unlink(from) == 0;
}

struct status path_publish(const char *draft, const char *path, bool overwrite)
{
    if (overwrite ? rename(draft, path) != 0 : !rename_without_replacing(draft, path))
        return status_from_errno(errno, "cannot create \"%s\"", path);
    char directory[PATH_MAX];
    path_split(path, directory);
    /* The file has its name by now, so a failure here must not be taken for its absence. */
    directory_sync(directory);
    return status_ok();
}

struct status file_lock(const char *path, int *fd)
{
    *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*fd < 0)
        return status_from_errno(errno, "cannot open \"%s\"", path);
    if (flock(*fd, LOCK_EX | LOCK_NB) == 0)
        return status_ok();
    struct status status = errno == EWOULDBLOCK ? status_error(STATUS_FAILED_PRECONDITION, "\"%s\" is locked", path)
                                                : status_from_errno(errno, "cannot lock \"%s\"", path);
    close(*fd);
    *fd = -1;
    return status;
}

struct status file_write_private(const char *path, const char *text)
{
    struct file draft;
    struct status status = path_for_draft(path, draft.path);
    if (failed(status))
        return status;
    draft.fd = open(draft.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (draft.fd < 0)
        return status_from_errno(errno, "cannot create \"%s\"", path);
    status = file_write_at(&draft, text, strlen(text), 0);
    file_close(&draft);
    if (!failed(status))
        status = path_publish(draft.path, path, true);
    if (failed(status))
        unlink(draft.path);
    return status;
}

struct status file_read_all(const char *path, size_t most, char **text, size_t *size)
{
    enum { STEP = 4096 };
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return status_from_errno(errno, "cannot open \"%s\"", path);
    LIST(char) bytes = {0};
    struct status status = status_ok();
    for (ssize_t got = 1; got != 0 && !failed(status);) {
        if (!LIST_RESERVE(bytes, STEP + 1))
            status = status_no_memory();
        else if ((got = read(fd, bytes.items + bytes.count, STEP)) < 0 && errno != EINTR)
            status = status_from_errno(errno, "cannot read \"%s\"", path);
        else if ((bytes.count += got > 0 ? (size_t)got : 0) > most)
            status = status_error(STATUS_INVALID_ARGUMENT, "\"%s\" is larger than the limit of %zu bytes", path, most);
        else
            bytes.items[bytes.count] = '\0';
    }
    close(fd);
    if (failed(status)) {
        free(bytes.items);
        return status;
    }
    *text = bytes.items;
    *size = bytes.count;
    return status;
}
