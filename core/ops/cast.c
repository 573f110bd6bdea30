/* The step that changes the type or the marker. */
#include "core/ops/operation.h"

void lower_cast(struct fields *step, struct planner *planner)
{
    struct array_info *result = &planner->plan->result;
    struct nodata nodata;
    enum dtype dtype = field_choice(field_get(step, "dtype"), result->dtype, dtype_names);
    if (!field_nodata(step, dtype, &nodata)) {
        field_require(step, "dtype", "\"float32\"");
        planner_convert(planner, dtype);
        return;
    }
    if (!nodata.set)
        result->nodata = nodata;
    planner_convert_marked(planner, dtype, &nodata);
}
