/* How an array is split among workers: evenly along one axis, into one slab for each rank. */
#ifndef HALOD_CORE_ARRAY_LAYOUT_H
#define HALOD_CORE_ARRAY_LAYOUT_H

#include "core/array/grid.h"
#include "core/numerics/dtype.h"

struct layout {
    struct shape shape;
    enum dtype dtype;
    int32_t split_axis; /* An internal axis number. */
    int64_t ranks;
};

/* Whether an axis is too short to be worth sharing among workers. */
bool layout_axis_is_thin(const struct shape *shape, int axis);

/* The first axis that is not thin, if there is one. */
int layout_default_axis(const struct shape *shape);

/* The slab is empty for a rank that has no cells, or is not in the layout. */
struct region layout_slab(const struct layout *layout, int64_t rank);

struct grid layout_blocks(const struct layout *layout);
int64_t layout_bytes(const struct layout *layout);

#endif
