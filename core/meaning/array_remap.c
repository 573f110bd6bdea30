#include "core/meaning/array_remap.h"

int remap_of_selection(const struct selection *selection, const struct shape *shape, struct remap *remap)
{
    int ndim = 0;
    *remap = (struct remap){0};
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        remap->start[axis] = selection->start[axis];
        remap->step[axis] = selection->step[axis];
        if (axis >= shape_first_axis(shape) && !selection->dropped[axis])
            remap->axis[LAST_AXIS - ndim++] = (int8_t)axis;
    }
    return ndim;
}

bool array_remap(struct array_info *array, json_t *attributes, struct remap *remap, int ndim,
                 const int64_t extents[MAX_AXES])
{
    const struct array_info before = *array;
    unsigned used = 0;
    array->shape.ndim = ndim;
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        bool kept = axis >= MAX_AXES - ndim;
        if (!kept)
            remap->axis[axis] = (int8_t)__builtin_ctz(~used);
        used |= 1U << remap->axis[axis];
        array->shape.extent[axis] = extents[remap->axis[axis]];
        text_copy(array->dims[axis], DIM_NAME_SIZE, kept ? before.dims[remap->axis[axis]] : "");
    }
    remap->active = true;
    return attributes_remap(attributes, &before, remap, array);
}
