/* What the files of one collection share as they are opened, so that the ten thousandth costs little: the names in
 * their folders, running helpers, and what GDAL has said of rasters with the same tags. Any thread may call these. */
#ifndef HALOD_FORMATS_READ_OPEN_CACHE_H
#define HALOD_FORMATS_READ_OPEN_CACHE_H

#include <jansson.h>

#include "formats/io/name_list.h"
#include "formats/packing.h"
#include "os/process/helper.h"

struct open_cache;

struct open_cache *open_cache_new(void);        /* NULL if out of memory. */
void open_cache_free(struct open_cache *cache); /* Accepts NULL. Its files must have been closed. */

/* Adds what follows `start` in the names that begin with it in `folder`, which ends with a slash. False if they cannot
 * be listed. */
bool open_cache_list(struct open_cache *cache, const char *folder, const char *start, struct name_list *endings);

/* These two lend out and take back helpers that are waiting for their next file. The first is false if none is idle. */
bool open_cache_take_helper(struct open_cache *cache, const char *reader, struct helper *helper);
void open_cache_keep_helper(struct open_cache *cache, const char *reader, struct helper *helper);

/* GDAL's description of one GeoTIFF, which serves for all others whose tags hash to the same key. */
struct raster_prototype {
    uint64_t key;
    json_t *attributes;
    struct packing packing;
    double tagged[6]; /* The transform as its tags spell it. */
    char *metadata;   /* The text of the GDAL_METADATA tag. */
};

/* NULL if there is none. A prototype lasts as long as the cache. */
const struct raster_prototype *open_cache_find_prototype(struct open_cache *cache, uint64_t key);

/* Keeps a copy of the prototype, if there is room. */
void open_cache_add_prototype(struct open_cache *cache, const struct raster_prototype *prototype);

#endif
