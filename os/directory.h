/* Directories. */
#ifndef HALOD_OS_DIRECTORY_H
#define HALOD_OS_DIRECTORY_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/status.h"

/* Brings the directory's entries to the disk. */
struct status directory_sync(const char *path);

/* As path_resolve, for an absolute path whose folders need not exist. `*existing` is the length of the start of
 * `resolved` that does. */
struct status path_resolve_new(const char *path, char resolved[PATH_MAX], size_t *existing);

/* Makes the folders of such a path, durably, with the rights that the umask leaves. */
struct status path_make_folders(const char *resolved, size_t existing);

/* What may still be written there; 0 if that cannot be found out. */
int64_t directory_free_bytes(const char *path);

/* Removes the entries for which `unwanted` is true. */
void directory_sweep(const char *path, bool (*unwanted)(const char *path, const char *name, void *context),
                     void *context);

#endif
