/* The names in a folder, on a disk or in a bucket. */
#ifndef HALOD_FORMATS_IO_LISTING_H
#define HALOD_FORMATS_IO_LISTING_H

#include "formats/read/open_cache.h"

/* `folder` ends with a slash. In a bucket, so do the names of the folders in it. */
struct status folder_list(const char *folder, struct name_list *names);

/* The names beside a file that start as its own does, up to its extension. NULL if they cannot be listed. `cache` may
 * be NULL. */
json_t *siblings_of(const char *path, struct open_cache *cache);

/* Whether one of them has one of these endings, in any case. */
bool siblings_include(const json_t *siblings, const char *const *endings);

#endif
