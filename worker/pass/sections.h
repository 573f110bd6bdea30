/* The order in which a sweep goes through a region, so that chunked files are read and written well.
 *
 * *Sections* follow the import's chunks, and are moved back by the pass's reach. So a section needs no chunk that lies
 * ahead of it, and of those behind it only a rim: each chunk is decoded once, and few are held at a time.
 *
 * *Panels* are as wide as a band of the export's unfinished chunks may be. Without such files, the region is one panel
 * with one section. */
#ifndef HALOD_WORKER_PASS_SECTIONS_H
#define HALOD_WORKER_PASS_SECTIONS_H

#include "core/plan/pass.h"
#include "formats/read/reader.h"
#include "formats/write/draft.h"

struct section_walk {
    const struct pass *pass;
    struct chunk_cache *cache; /* NULL unless the import is chunked. */
    struct section_position {
        struct grid_walk panel, section;
    } now, ahead;
    int64_t lead;        /* How many sections `ahead` is in front of `now`. */
    bool ahead_expected; /* The cache has been asked for the chunks of the section at `ahead`. */
};

/* Either file may be NULL. */
struct section_walk section_walk_over(const struct region *region, const struct pass *pass, const struct reader *import,
                                      const struct writer *export);

/* Gives the next section. The caller must have read all that the last one needs. */
bool section_walk_next(struct section_walk *walk, struct region *section);

#endif
