#include "core/ops/filter.h"

void lower_mean(struct fields *step, struct planner *planner)
{
    enum dtype input_dtype = planner->plan->result.dtype;
    struct filter filter = filter_read(step, &planner->plan->result, dtype_linear_result(input_dtype));
    int64_t halo[MAX_AXES] = {0};
    for (int i = 0; i < filter.axis_count; i++)
        halo[filter.axes[i]] = field_integer(filter_item(&filter, field_get(step, "size"), i), 3, 1, MAX_WINDOW) - 1;

    enum dtype working = filter_working_dtype(input_dtype, filter.dtype);
    planner_convert(planner, working);
    /* A window too large for a tile takes a stage for each axis. Those after the first extend sums, not cells. */
    struct stage stage = {.kind = STAGE_BOX, .dtype = working, .pad_value = filter.cval, .divisor = 1};
    double cells = 1;
    FOR_EACH_AXIS (axis) {
        if (halo[axis] == 0)
            continue;
        if (cells > 1 && !halo_fits_tile(halo)) {
            planner_add(planner, stage);
            stage = (struct stage){.kind = STAGE_BOX, .dtype = working, .pad_value = filter.cval * cells, .divisor = 1};
        }
        filter_set_window(&filter, axis, halo[axis] + 1, &stage);
        cells *= (double)(halo[axis] + 1);
    }
    stage.divisor = cells;
    FOR_EACH_AXIS (axis)
        filter_set_rim(&filter, axis, halo[axis] + 1, &stage);
    planner_add(planner, stage);
    planner_convert(planner, filter.dtype);
}
