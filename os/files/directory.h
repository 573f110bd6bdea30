/* Makes, syncs and cleans directories. */
#ifndef HALOD_OS_FILES_DIRECTORY_H
#define HALOD_OS_FILES_DIRECTORY_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/status.h"
#include "os/files/path.h"

/* Makes the directory and its parents, for their owner alone. */
struct status directory_make(const char *path);

/* $TMPDIR, or /tmp. */
const char *directory_for_temporaries(void);

#define TEMPORARY_PREFIX "halod-run-"

/* Makes a new directory in directory_for_temporaries, for its owner alone. */
struct status directory_make_temporary(char path[PATH_MAX]);

/* Flushes the directory's entries to the disk. */
struct status directory_sync(const char *path);

/* Durably makes the missing folders of a path from path_resolve_new, with the rights that the umask leaves. */
struct status path_make_folders(const char *resolved, size_t existing);

/* The bytes that may still be written there, or 0 if that is unknown. */
int64_t directory_free_bytes(const char *path);

/* Removes the entries for which `unwanted` is true. */
void directory_prune(const char *path, bool (*unwanted)(const char *path, const char *name, void *context),
                     void *context);

#endif
