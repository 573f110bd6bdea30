/* The steps that move cells. */
#include "core/meaning/array_remap.h"
#include "core/ops/operation.h"

void lower_transpose(struct fields *step, struct planner *planner)
{
    const struct array_info *array = &planner->plan->result;
    const struct shape shape = array->shape;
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
        planner_add_remap(step, planner, remap, ndim, shape.extent);
}

void lower_slice(struct fields *step, struct planner *planner)
{
    const struct shape *shape = &planner->plan->result.shape;
    struct field region = field_require(step, "region", "\"0:100,5:20\"");
    struct selection selection;
    field_check(region, selection_parse(field_string(region, ""), shape, &selection));
    struct remap remap;
    int ndim = remap_of_selection(&selection, shape, &remap);
    if (ndim == 0)
        field_fail(region, "%s leaves no axis; keep one, as 3:4 does in place of 3", field_shown(region).text);
    if (!failed(step->status))
        planner_add_remap(step, planner, remap, ndim, selection.cells.stop);
}
