/* Splits, joins, resolves and removes paths. */
#ifndef HALOD_OS_FILES_PATH_H
#define HALOD_OS_FILES_PATH_H

#include <limits.h>
#include <stddef.h>

#include "core/base/status.h"

/* Returns the last part of `path`, and copies what comes before it into `directory`. */
const char *path_split(const char *path, char directory[PATH_MAX]);

struct status path_join(const char *directory, const char *name, char joined[PATH_MAX]);
struct status path_too_long(const char *path);

/* Gives the absolute path without links. Only the last part of `path` need not exist. */
struct status path_resolve(const char *path, char resolved[PATH_MAX]);

/* As path_resolve, for an absolute path whose folders need not exist. `*existing` is the length of the prefix of
 * `resolved` that does exist. */
struct status path_resolve_new(const char *path, char resolved[PATH_MAX], size_t *existing);

/* True for a link too, even a dangling one. */
bool path_exists(const char *path);

bool path_is_on_nfs(const char *path);

/* Both paths must be resolved. */
bool path_is_within(const char *path, const char *directory);

/* Removes a file, or a directory with all that is in it. Links are not followed. */
void path_remove(const char *path);

#endif
