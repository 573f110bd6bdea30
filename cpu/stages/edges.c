/* Fills in the cells beyond the ends of the array, by a stage's boundary. */
#include "cpu/stages/stages.h"

static void extend_layers(const struct stage *stage, int64_t extent, const struct view *view,
                          const struct region *layers, int axis)
{
    if (stage->boundary[axis] == BOUNDARY_CONSTANT) {
        view_fill(view, layers, &stage->pad);
        return;
    }
    for (int64_t index = layers->start[axis]; index < layers->stop[axis]; index++) {
        int64_t inside = boundary_index(stage->boundary[axis], index, extent);
        struct region layer = region_with(layers, axis, index, index + 1);
        struct view shifted = *view;
        shifted.region.start[axis] += index - inside;
        view_copy(view, &shifted, &layer);
    }
}

static bool extends(const struct stage *stage, int axis)
{
    return stage_size(stage, axis) > 1 && stage->boundary[axis] != BOUNDARY_WRAP;
}

void extend_by_boundary(const struct stage *stage, const struct shape *shape, const struct view *view,
                        const struct region *windows)
{
    /* Each axis extends all that is filled so far, so a corner takes the constant if either of its axes has one. */
    struct region filled = view->region;
    FOR_EACH_AXIS (axis)
        if (extends(stage, axis))
            filled =
                region_with(&filled, axis, max64(filled.start[axis], 0), min64(filled.stop[axis], shape->extent[axis]));
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        if (!extends(stage, axis))
            continue;
        struct region low = region_with(&filled, axis, windows->start[axis], 0);
        struct region high = region_with(&filled, axis, shape->extent[axis], windows->stop[axis]);
        extend_layers(stage, shape->extent[axis], view, &low, axis);
        extend_layers(stage, shape->extent[axis], view, &high, axis);
        filled = region_with(&filled, axis, windows->start[axis], windows->stop[axis]);
    }
}
