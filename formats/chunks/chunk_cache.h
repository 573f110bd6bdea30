/* Reads any region of a chunked file in bounded memory, while threads decode the chunks that come next. */
#ifndef HALOD_FORMATS_CHUNKS_CHUNK_CACHE_H
#define HALOD_FORMATS_CHUNKS_CHUNK_CACHE_H

#include "formats/format.h"

struct chunk_cache;

/* It holds up to about `budget` bytes, or two chunks if those are more. */
struct status chunk_cache_new(struct array_file *file, bool remote, int64_t budget, struct chunk_cache **out);
void chunk_cache_free(struct chunk_cache *cache); /* Takes NULL too. */

struct status chunk_cache_read(struct chunk_cache *cache, const struct view *into);

/* Starts on the chunks of a region that will be read. False if it has no room for them all yet. */
bool chunk_cache_expect(struct chunk_cache *cache, const struct region *region);

/* Of the chunks that meet `region`, keeps only the cells at or past `keep_from` along at least one axis. */
void chunk_cache_retire(struct chunk_cache *cache, const struct region *region, const int64_t keep_from[MAX_AXES]);

#endif
