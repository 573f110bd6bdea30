/* Makes a pyramid's next level from a chunk that is being written, while its cells are in the CPU's cache. No level is
 * ever held whole. The bits are those of the step `coarsen` with bins of 2 x 2 and the cells' own dtype. */
#ifndef HALOD_FORMATS_CHUNKS_HALVING_H
#define HALOD_FORMATS_CHUNKS_HALVING_H

#include "core/array/file_ref.h"
#include "core/array/view.h"

struct halving {
    struct pyramid pyramid;
    enum dtype dtype;
    struct marker marker; /* Marks missing cells of the finer level. Coarser floats use NaN. */
};

struct region halved_region(const struct halving *halving, const struct region *fine);

/* `fine` starts at an even row and column. Along a row, the cells of each view are adjacent. */
void halve(const struct halving *halving, const struct view *coarse, const struct view *fine);

/* The levels that it takes until neither rows nor columns are more than `side`. */
struct pyramid pyramid_down_to(const struct shape *shape, int row_axis, int64_t side);

#endif
