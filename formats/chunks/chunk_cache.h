/* Reads any region of a chunked file in bounded memory, while threads decode the chunks that come next. */
#ifndef HALOD_FORMATS_CHUNKS_CHUNK_CACHE_H
#define HALOD_FORMATS_CHUNKS_CHUNK_CACHE_H

#include "formats/format.h"

struct chunk_cache;

/* The cache holds up to about `budget` bytes, or two chunks if those are more. */
struct status chunk_cache_new(struct array_file *file, bool remote, int64_t budget, struct chunk_cache **out);
void chunk_cache_free(struct chunk_cache *cache); /* Accepts NULL. */

struct status chunk_cache_read(struct chunk_cache *cache, const struct view *into);

/* Starts decoding the chunks of a region that will be read soon. False if there is no room for them all yet. */
bool chunk_cache_expect(struct chunk_cache *cache, const struct region *region);

/* Frees what will not be read again. Of the chunks that meet `region`, it keeps only the cells at or past `keep_from`
 * along at least one axis. */
void chunk_cache_retire(struct chunk_cache *cache, const struct region *region, const int64_t keep_from[MAX_AXES]);

#endif
