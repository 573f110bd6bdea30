/* Tells whether a user's file has changed. A version is a hash of what the file system or the bucket says of it. */
#ifndef HALOD_FORMATS_VFS_VERSION_H
#define HALOD_FORMATS_VFS_VERSION_H

#include <jansson.h>

#include "core/base/status.h"

/* The version of a file or an object. 0 if it is absent or a directory. */
struct status version_of_file(const char *path, uint64_t *version);

/* The version of everything in a directory, or under a prefix. It can be cancelled. */
struct status version_of_tree(const char *path, uint64_t *version);

/* Calls version_of_tree if the path ends with a slash, and otherwise version_of_file. */
struct status version_of(const char *path, uint64_t *version);

/* Whether each key of `versions`, which may be NULL, still has the version that is its value. */
bool versions_unchanged(const json_t *versions);

#endif
