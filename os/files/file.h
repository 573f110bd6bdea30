/* Opens, reads, writes and publishes files. Every error names the path. */
#ifndef HALOD_OS_FILES_FILE_H
#define HALOD_OS_FILES_FILE_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "core/base/status.h"
#include "os/files/path.h"

struct file {
    int fd;
    char path[PATH_MAX];
};

/* Opens a regular file by a path that has no links in it, and fails if one has appeared since the path was checked.
 * `flags` are open's. */
struct status file_open_exact(const char *path, int flags, struct file *file);

/* Opens one of halod's own files, which only its owner may read. */
struct status file_open_private(const char *path, int flags, struct file *file);

void file_close(struct file *file);
struct status file_size(const struct file *file, int64_t *size);

/* Reads exactly `size` bytes. */
struct status file_read_at(const struct file *file, void *buffer, size_t size, int64_t offset);

struct status file_write_at(const struct file *file, const void *bytes, size_t size, int64_t offset);

/* Sets the size, and claims the space where the file system can, so that a full disk shows before the work. */
struct status file_reserve(const struct file *file, int64_t size);

/* Starts writing a file's changed pages to the disk, and does not wait. */
void file_start_flush(const struct file *file, int64_t offset, int64_t size);

/* Starts reading part of a file into the system's cache, and does not wait. */
void file_prefetch(const struct file *file, int64_t offset, int64_t size);

struct status file_sync(const struct file *file);

#define DRAFT_PREFIX ".halod-draft-"

/* A hidden, unique name beside `path`, under which a file can grow until it is whole. */
struct status path_for_draft(const char *path, char draft[PATH_MAX]);

/* Renames a draft to `path`, atomically and durably. */
struct status path_publish(const char *draft, const char *path, bool overwrite);

/* Takes an exclusive lock that ends with the process. FAILED_PRECONDITION if another process has it. */
struct status file_lock(const char *path, int *fd);

/* Replaces a file atomically with text that only its owner can read. */
struct status file_write_private(const char *path, const char *text);

/* Reads a file or a pipe ("-" is stdin) of at most `most` bytes, and adds a NUL. The caller frees `*text`. */
struct status file_read_all(const char *path, size_t most, char **text, size_t *size);

#endif
