#include "core/array/remap.h"

struct region remap_untransposed(const struct remap *remap, const struct region *region)
{
    struct region untransposed = *region;
    for (int axis = 0; axis < MAX_AXES && remap->active; axis++)
        untransposed = region_with(&untransposed, remap->axis[axis], region->start[axis], region->stop[axis]);
    return untransposed;
}

struct selection remap_selection(const struct remap *remap, const struct region *region)
{
    if (!remap->active)
        return selection_of_region(region);
    struct selection selection = {.cells = remap_untransposed(remap, region)};
    memcpy(selection.start, remap->start, sizeof selection.start);
    memcpy(selection.step, remap->step, sizeof selection.step);
    return selection;
}

static struct region in_result_order(const struct remap *remap, const struct region *selected)
{
    struct region region;
    FOR_EACH_AXIS (axis) {
        region.start[axis] = selected->start[remap->axis[axis]];
        region.stop[axis] = selected->stop[remap->axis[axis]];
    }
    return region;
}

struct region remap_to_input(const struct remap *remap, const struct region *region)
{
    if (!remap->active)
        return *region;
    struct selection selection = remap_selection(remap, region);
    return selection_bounds(&selection);
}

struct region remap_from_input(const struct remap *remap, const struct region *input, const struct region *region)
{
    if (!remap->active)
        return region_intersect(input, region);
    struct selection selection = remap_selection(remap, region);
    struct region selected = selection_within(&selection, input);
    return in_result_order(remap, &selected);
}

struct view remap_transpose(const struct remap *remap, const struct view *untransposed)
{
    struct view view = *untransposed;
    if (!remap->active)
        return view;
    view.region = in_result_order(remap, &untransposed->region);
    FOR_EACH_AXIS (axis)
        view.stride[axis] = untransposed->stride[remap->axis[axis]];
    return view;
}
