/* The step `coarsen` for bins of 2 x 2, on a chunk that is on its way to a file. A pyramid is so made while the chunks
 * are in cache, and no level is ever held whole. The bits are the step's, with the cells' own type as its dtype. */
#ifndef HALOD_FORMATS_CHUNKS_HALVING_H
#define HALOD_FORMATS_CHUNKS_HALVING_H

#include "core/array/file_ref.h"
#include "core/array/view.h"

struct halving {
    struct pyramid pyramid;
    enum dtype dtype;
    struct marker marker; /* Of the finer cells. Among coarser floats a hole is NaN. */
};

struct region halved_region(const struct halving *halving, const struct region *fine);

/* `fine` starts at an even row and column. Along a row, the cells of each view are adjacent. */
void halve(const struct halving *halving, const struct view *coarse, const struct view *fine);

/* The levels that it takes until neither rows nor columns are more than `side`. */
struct pyramid pyramid_down_to(const struct shape *shape, int row_axis, int64_t side);

#endif
