/* Putting a Zarr store in a bucket, which has no rename. Readers take an absent chunk for one of fill values, so an
 * array's metadata is there only while all of its chunks are. */
#ifndef HALOD_FORMATS_PUBLISH_MOVES_H
#define HALOD_FORMATS_PUBLISH_MOVES_H

#include "core/file_ref.h"
#include "formats/objectstore/bucket.h"

/* A reader takes a directory for a Zarr array or group once it has one of these. Ended by NULL. */
extern const char *const store_marks[];

struct status object_exists(const char *uri, bool *found);

/* The store that the export would write into: the target, or else its variable alone. Empty if there is none. */
struct status bucket_find_store(const struct file_ref *target, char uri[PATH_MAX]);

/* Uploads the `files` of a directory, whose order it changes, and takes them back if that fails. A halt comes too late
 * once an old store has been touched, since that cannot be put back. */
struct status bucket_publish_store(const char *directory, struct name_list *files, const struct file_ref *target);

#endif
