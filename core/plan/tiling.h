/* Cuts a region of a pass's results into tiles that, with their halos, fit a cache or a scratch buffer. */
#ifndef HALOD_CORE_PLAN_TILING_H
#define HALOD_CORE_PLAN_TILING_H

#include "core/array/grid.h"
#include "core/plan/pass.h"

/* Tiles of about `wanted_bytes`; or of up to `most_bytes`, where smaller ones would be mostly halo. */
struct grid pass_tiles(const struct pass *pass, const struct region *region, int64_t wanted_bytes, int64_t most_bytes);

/* Shrinks a grid's boxes until one takes `wanted_bytes` with its halo; or up to `most_bytes`, where smaller ones would
 * be mostly halo. */
void pass_shrink_boxes(const struct pass *pass, struct grid *parts, int64_t wanted_bytes, int64_t most_bytes);

#endif
