/* Finds the files beside an imported one that may be its sidecars, such as a world file or a mask. */
#ifndef HALOD_FORMATS_READ_SIBLINGS_H
#define HALOD_FORMATS_READ_SIBLINGS_H

#include "formats/read/open_cache.h"

/* The names beside a file that start as its own does, up to its extension. NULL if they cannot be listed. `cache` may
 * be NULL. */
json_t *siblings_of(const char *path, struct open_cache *cache);

/* Whether a sibling has one of these endings, in upper or lower case. */
bool siblings_include(const json_t *siblings, const char *const *endings);

#endif
