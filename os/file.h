/* Files. Errors name the path that they are given. */
#ifndef HALOD_OS_FILE_H
#define HALOD_OS_FILE_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "core/base/status.h"

struct file {
    int fd;
    char path[PATH_MAX];
};

/* Opens a regular file by a path that has no links in it, and fails if one has appeared since the path was checked.
 * `flags` are open's. */
struct status file_open_exact(const char *path, int flags, struct file *file);

/* Opens one of halod's own files, which only its owner may read. */
struct status file_open_own(const char *path, int flags, struct file *file);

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
void file_start_fetch(const struct file *file, int64_t offset, int64_t size);

struct status file_sync(const struct file *file);

#define DRAFT_PREFIX ".halod-draft-"

/* A hidden, unique name beside `path`, under which a file can grow until it is whole. */
struct status path_for_draft(const char *path, char draft[PATH_MAX]);

/* Gives a draft its name, atomically and durably. */
struct status path_publish(const char *draft, const char *path, bool overwrite);

/* The absolute path without links. Only the last part of `path` need not exist. */
struct status path_resolve(const char *path, char resolved[PATH_MAX]);

/* Gives the last part of `path`, and copies what comes before it. */
const char *path_split(const char *path, char directory[PATH_MAX]);

/* A link counts, wherever it leads. */
bool path_exists(const char *path);

bool path_is_on_nfs(const char *path);

/* For resolved paths. */
bool path_is_within(const char *path, const char *directory);

struct status path_join(const char *directory, const char *name, char joined[PATH_MAX]);

/* Makes the directory and its parents, for their owner alone. */
struct status directory_make(const char *path);

/* $TMPDIR, or /tmp. */
const char *directory_for_temporaries(void);

#define TEMPORARY_PREFIX "halod-run-"

/* Makes a new directory there, for its owner alone. */
struct status directory_make_temporary(char path[PATH_MAX]);

/* Removes a file, or a directory with all that is in it. Links are not followed. */
void path_remove(const char *path);

/* Takes an exclusive lock that ends with the process. FAILED_PRECONDITION if another process has it. */
struct status file_lock(const char *path, int *fd);

/* Replaces a file atomically with text that only its owner can read. */
struct status file_write_private(const char *path, const char *text);

/* Reads a file or a pipe ("-" is stdin) of at most `most` bytes, and adds a NUL. The caller frees `*text`. */
struct status file_read_all(const char *path, size_t most, char **text, size_t *size);

/* Fills `text` with size - 1 unpredictable hexadecimal digits. */
void random_hex(char *text, size_t size);

#endif
