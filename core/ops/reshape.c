/* The steps that move cells. */
#include "core/ops/operation.h"
#include "core/selection.h"

/* `remap.axis` has the result's last `ndim` axes; those that are left over are put before them. */
static void add_remap(struct planner *planner, struct remap remap, int ndim, const int64_t extents[MAX_AXES])
{
    struct array_info *array = &planner->plan->result, result = *array;
    unsigned used = 0;
    result.shape.ndim = ndim;
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        bool kept = axis >= MAX_AXES - ndim;
        if (!kept)
            remap.axis[axis] = (int8_t)__builtin_ctz(~used);
        used |= 1U << remap.axis[axis];
        result.shape.extent[axis] = extents[remap.axis[axis]];
        text_copy(result.dims[axis], DIM_NAME_SIZE, kept ? array->dims[remap.axis[axis]] : "");
    }
    remap.active = true;
    *array = result;
    planner_add(
        planner,
        (struct stage){.kind = STAGE_REMAP, .dtype = array->dtype, .remap = remap, .remapped_shape = array->shape});
}

void lower_transpose(struct fields *step, struct planner *planner)
{
    const struct array_info *array = &planner->plan->result;
    struct field axes = field_get(step, "axes");
    struct remap remap = {.step = {1, 1, 1, 1, 1}};
    int ndim = (int)array->shape.ndim, first = MAX_AXES - ndim;
    unsigned seen = 0;
    for (int i = 0; i < ndim; i++) {
        remap.axis[first + i] = (int8_t)field_axis(field_item(axes, (size_t)i), LAST_AXIS - i, array);
        seen |= 1U << remap.axis[first + i];
    }
    if (axes.value &&
        (__builtin_popcount(seen) != ndim || (json_is_array(axes.value) && (int)json_array_size(axes.value) != ndim)))
        field_fail(axes, "axes is %s; list each of the array's %d axes once, in their new order",
                   field_shown(axes).text, ndim);
    if (!failed(step->status))
        add_remap(planner, remap, ndim, array->shape.extent);
}

void lower_slice(struct fields *step, struct planner *planner)
{
    const struct shape *shape = &planner->plan->result.shape;
    struct field region = field_require(step, "region", "\"0:100,5:20\"");
    struct selection selection;
    field_check(region, selection_parse(field_string(region, ""), shape, &selection));
    struct remap remap = {0};
    int ndim = 0;
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        remap.start[axis] = selection.start[axis];
        remap.step[axis] = selection.step[axis];
        if (axis >= shape_first_axis(shape) && !selection.dropped[axis])
            remap.axis[LAST_AXIS - ndim++] = (int8_t)axis;
    }
    if (ndim == 0)
        field_fail(region, "%s leaves no axis; keep one, as 3:4 does in place of 3", field_shown(region).text);
    if (!failed(step->status))
        add_remap(planner, remap, ndim, selection.cells.stop);
}
