/* The order in which a sweep goes through a region, when chunked files have a say in it.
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

struct route {
    const struct pass *pass;
    struct chunk_cache *cache; /* NULL unless the import is chunked. */
    struct route_place {
        struct grid_walk panel, section;
    } now, ahead;
    int64_t lead; /* By how many sections `ahead` is. */
    bool ahead_expected;
};

/* Either file may be NULL. */
struct route route_over(const struct region *region, const struct pass *pass, const struct reader *import,
                        const struct writer *export);

/* Gives the next section. All that the one before needs must have been read. */
bool route_next(struct route *route, struct region *section);

#endif
