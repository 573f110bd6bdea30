#include "core/array/region.h"

struct shape shape_make(int ndim, const int64_t *extents)
{
    struct shape shape = {.ndim = ndim};
    int first = shape_first_axis(&shape);
    FOR_EACH_AXIS (axis)
        shape.extent[axis] = axis < first ? 1 : extents[axis - first];
    return shape;
}

int64_t shape_cells(const struct shape *shape)
{
    struct region all = shape_region(shape);
    return region_cells(&all);
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

struct region shape_region(const struct shape *shape)
{
    struct region region = {0};
    memcpy(region.stop, shape->extent, sizeof region.stop);
    return region;
}

struct shape shape_reversed(const struct shape *shape)
{
    struct shape reversed = *shape;
    int first = shape_first_axis(shape);
    for (int axis = first; axis < MAX_AXES; axis++)
        reversed.extent[axis] = shape->extent[first + LAST_AXIS - axis];
    return reversed;
}

bool region_empty(const struct region *region)
{
    FOR_EACH_AXIS (axis)
        if (region->stop[axis] <= region->start[axis])
            return true;
    return false;
}

int64_t region_cells(const struct region *region)
{
    if (region_empty(region))
        return 0;
    int64_t cells = 1;
    FOR_EACH_AXIS (axis)
        cells *= region_extent(region, axis);
    return cells;
}

bool region_contains(const struct region *outer, const struct region *inner)
{
    FOR_EACH_AXIS (axis)
        if (inner->start[axis] < outer->start[axis] || inner->stop[axis] > outer->stop[axis])
            return false;
    return true;
}

struct region region_intersect(const struct region *a, const struct region *b)
{
    struct region both;
    FOR_EACH_AXIS (axis) {
        both.start[axis] = max64(a->start[axis], b->start[axis]);
        both.stop[axis] = min64(a->stop[axis], b->stop[axis]);
    }
    return both;
}

struct region region_hull(const struct region *a, const struct region *b)
{
    struct region hull;
    FOR_EACH_AXIS (axis) {
        hull.start[axis] = min64(a->start[axis], b->start[axis]);
        hull.stop[axis] = max64(a->stop[axis], b->stop[axis]);
    }
    return hull;
}

struct region region_with(const struct region *region, int axis, int64_t start, int64_t stop)
{
    struct region changed = *region;
    changed.start[axis] = start;
    changed.stop[axis] = stop;
    return changed;
}

bool region_advance(const struct region *region, int end_axis, int64_t index[MAX_AXES])
{
    for (int axis = end_axis - 1; axis >= 0; axis--) {
        if (++index[axis] < region->stop[axis])
            return true;
        index[axis] = region->start[axis];
    }
    return false;
}
