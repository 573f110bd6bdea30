#include "core/array/layout.h"

enum { FEW_LAYERS = 8, LONG_AXIS = 1024 };

bool layout_axis_is_thin(const struct shape *shape, int axis)
{
    bool thin = shape->extent[axis] == 1;
    FOR_EACH_AXIS (other)
        thin |= shape->extent[axis] < FEW_LAYERS && shape->extent[other] >= LONG_AXIS;
    return thin;
}

int layout_default_axis(const struct shape *shape)
{
    for (int axis = shape_first_axis(shape); axis < MAX_AXES; axis++)
        if (!layout_axis_is_thin(shape, axis))
            return axis;
    return shape_first_axis(shape);
}

static int64_t slab_start(const struct layout *layout, int64_t rank)
{
    int64_t extent = layout->shape.extent[layout->split_axis];
    if (rank >= layout->ranks)
        return extent;
    /* extent * rank / ranks, without the overflow. */
    return extent / layout->ranks * rank + extent % layout->ranks * rank / layout->ranks;
}

struct region layout_slab(const struct layout *layout, int64_t rank)
{
    struct region all = shape_region(&layout->shape);
    return region_with(&all, layout->split_axis, slab_start(layout, rank), slab_start(layout, rank + 1));
}

struct grid layout_blocks(const struct layout *layout)
{
    return grid_of_blocks(&layout->shape, dtype_size(layout->dtype));
}

int64_t layout_bytes(const struct layout *layout)
{
    return shape_cells(&layout->shape) * dtype_size(layout->dtype);
}
