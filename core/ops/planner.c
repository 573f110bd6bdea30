#include "core/ops/planner.h"

#include <stdlib.h>

#include "core/meaning/array_remap.h"

void planner_add(struct planner *planner, struct stage stage)
{
    stage.input_dtype = planner->plan->result.dtype;
    planner->plan->result.dtype = stage.dtype;
    if (!LIST_APPEND(planner->plan->stages, stage))
        planner->out_of_memory = true;
}

void planner_convert_marked(struct planner *planner, enum dtype dtype, const struct nodata *nodata)
{
    struct array_info *array = &planner->plan->result;
    struct conversion conversion = conversion_between(array->dtype, array->nodata.marker, dtype, nodata->marker);
    array->nodata = *nodata;
    if (conversion_changes_cells(&conversion))
        planner_add(planner, (struct stage){.kind = STAGE_CONVERT, .dtype = dtype, .conversion = conversion});
}

void planner_convert(struct planner *planner, enum dtype dtype)
{
    struct nodata nodata = nodata_of_result(&planner->plan->result.nodata, dtype);
    planner_convert_marked(planner, dtype, &nodata);
}

void planner_keep(struct planner *planner, int32_t which)
{
    enum dtype dtype = planner->plan->result.dtype;
    planner_add(planner, (struct stage){.kind = STAGE_CONVERT,
                                        .dtype = dtype,
                                        .keep_as = which,
                                        .conversion = {.from = dtype, .to = dtype}});
}

void planner_add_remap(struct fields *step, struct planner *planner, struct remap remap, int ndim,
                       const int64_t extents[MAX_AXES])
{
    struct array_info *array = &planner->plan->result;
    if (!array_remap(array, planner->plan->attributes, &remap, ndim, extents))
        step->status = status_no_memory();
    planner_add(
        planner,
        (struct stage){.kind = STAGE_REMAP, .dtype = array->dtype, .remap = remap, .remapped_shape = array->shape});
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

size_t sorted_array_names(json_t *arrays, const char *names[MOST_OPERANDS])
{
    size_t count = 0;
    for (void *at = json_object_iter(arrays); at && count < MOST_OPERANDS; at = json_object_iter_next(arrays, at))
        names[count++] = json_object_iter_key(at);
    qsort(names, count, sizeof *names, compare_names);
    return count;
}
