/* Shapes and boxes of cells. Inside halod every array has MAX_AXES axes: the user's are the last `ndim`, and those
 * before them have one cell. So the axis along which cells are adjacent is always LAST_AXIS. */
#ifndef HALOD_CORE_ARRAY_REGION_H
#define HALOD_CORE_ARRAY_REGION_H

#include "core/numerics/portable.h"

enum { MAX_AXES = 5, LAST_AXIS = MAX_AXES - 1, ROW_AXIS = MAX_AXES - 2 };

/* A last axis of at most this many cells is taken as interleaved channels, such as colours. */
enum { MOST_INTERLEAVED = 15 };

enum { MOST_OPERANDS = 8 }; /* The arrays that a pass reads besides its source. */

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator.
#define FOR_EACH_AXIS(axis) for (int axis = 0; (axis) < MAX_AXES; (axis)++)

struct shape {
    int64_t ndim;
    int64_t extent[MAX_AXES];
};

/* The cells with start <= index < stop along every axis, by global index. It may reach beyond its array. */
struct region {
    int64_t start[MAX_AXES], stop[MAX_AXES];
};

/* The internal number of the user's axis 0. */
PORTABLE int shape_first_axis(const struct shape *shape)
{
    return MAX_AXES - (int)shape->ndim;
}

/* A cell's position in C order. */
PORTABLE int64_t shape_offset(const struct shape *shape, const int64_t index[MAX_AXES])
{
    int64_t offset = 0;
    FOR_EACH_AXIS (axis)
        offset = offset * shape->extent[axis] + index[axis];
    return offset;
}

PORTABLE int64_t region_extent(const struct region *region, int axis)
{
    return region->stop[axis] - region->start[axis];
}

PORTABLE bool region_holds(const struct region *region, const int64_t index[MAX_AXES])
{
    FOR_EACH_AXIS (axis)
        if (index[axis] < region->start[axis] || index[axis] >= region->stop[axis])
            return false;
    return true;
}

struct shape shape_make(int ndim, const int64_t *extents);
int64_t shape_cells(const struct shape *shape);
bool shape_equal(const struct shape *a, const struct shape *b);
struct region shape_region(const struct shape *shape);

/* The shape with the user's axes in the opposite order. */
struct shape shape_reversed(const struct shape *shape);

bool region_empty(const struct region *region);
int64_t region_cells(const struct region *region);
bool region_contains(const struct region *outer, const struct region *inner);
struct region region_intersect(const struct region *a, const struct region *b);

/* The least region that holds both. */
struct region region_hull(const struct region *a, const struct region *b);

/* The same region with another range along one axis. */
struct region region_with(const struct region *region, int axis, int64_t start, int64_t stop);

/* Steps `index` through `region` in C order, over the axes before `end_axis`. False once it is back at the start. */
bool region_advance(const struct region *region, int end_axis, int64_t index[MAX_AXES]);

#endif
