/* The names in a folder, on a disk or in a bucket. */
#ifndef HALOD_FORMATS_VFS_LISTING_H
#define HALOD_FORMATS_VFS_LISTING_H

#include "core/base/status.h"
#include "formats/io/name_list.h"

/* `folder` ends with a slash. In a bucket, so do the names of the folders in it. */
struct status folder_list(const char *folder, struct name_list *names);

/* On a disk: adds what follows `start` in each name that begins with it. */
struct status directory_list_endings(const char *folder, const char *start, struct name_list *endings);

#endif
