/* Puts a finished export in its place, on a disk or in a bucket, so that readers see all of it or none. */
#ifndef HALOD_FORMATS_PUBLISH_H
#define HALOD_FORMATS_PUBLISH_H

#include "core/file_ref.h"

/* Refuses a target that exists, unless it may be overwritten and is of the same kind: a file, or a Zarr store. */
struct status publish_check(const struct file_ref *target);

/* `path` is on the target's file system, if that has one. What it replaces may be left at `path`. It heeds a
 * halt for as long as that leaves the target as it was. */
struct status publish_export(const char *path, const struct file_ref *target);

#endif
