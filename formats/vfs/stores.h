/* Tells a Zarr store from any other directory or prefix, by its metadata files. */
#ifndef HALOD_FORMATS_VFS_STORES_H
#define HALOD_FORMATS_VFS_STORES_H

#include "core/base/status.h"

/* A reader takes a directory for a Zarr array or group once it has one of these. Ended by NULL. */
extern const char *const store_metadata_names[];

bool disk_is_store(const char *directory);

/* Sets `*found` if there is a store at `uri`. */
struct status bucket_find_store(const char *uri, bool *found);

#endif
