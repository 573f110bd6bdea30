/* The steps that read and write users' files. */
#include "core/ops/operation.h"

static const char *read_file_fields(struct fields *step, struct file_ref *file)
{
    struct field uri_field = field_require(step, "uri", "\"data.npy\"");
    const char *uri = field_string(uri_field, "");
    if (!*uri)
        field_fail(uri_field, "uri is empty; give a path, such as \"data.npy\"");
    text_copy(file->format, sizeof file->format, field_string(field_get(step, "format"), ""));
    file->overwrite = field_boolean(field_get(step, "overwrite"), false);
    return failed(step->status) ? NULL : uri;
}

/* The file system's errors are about the uri, unless they name another of the step's fields. */
static void check_file(struct fields *step, struct status status)
{
    field_check(field_get(step, status.field[0] ? status.field : "uri"), status);
}

void lower_import(struct fields *step, struct planner *planner)
{
    struct plan *plan = planner->plan;
    const char *uri = read_file_fields(step, &plan->import);
    if (uri)
        check_file(step, planner->files->inspect(planner->files->context, uri, &plan->import, &plan->result));
    plan->source = (struct source){.kind = SOURCE_CELLS, .dtype = plan->result.dtype};
    plan->source_shape = plan->result.shape;
    struct nodata nodata;
    if (field_nodata(step, plan->result.dtype, &nodata))
        plan->result.nodata = nodata;

    struct field dims = field_get(step, "dims");
    char names[MAX_AXES * DIM_NAME_SIZE + 1] = "";
    for (size_t i = 0; i < (json_is_array(dims.value) ? json_array_size(dims.value) : 1); i++)
        text_append(names, sizeof names, "%s%s", i ? "," : "", field_string(field_item(dims, i), ""));
    if (dims.value && !failed(step->status))
        field_check(dims, array_set_dims(&plan->result, names));
}

void lower_export(struct fields *step, struct planner *planner)
{
    const char *uri = read_file_fields(step, &planner->plan->export);
    if (uri)
        check_file(step, planner->files->check_target(planner->files->context, uri, &planner->plan->export));
    const struct array_info *array = &planner->plan->result;
    struct nodata nodata;
    if (!field_nodata(step, array->dtype, &nodata))
        nodata.marker = nodata_origin_as(&array->nodata, array->dtype);
    if (nodata.set || nodata.marker.set)
        planner->plan->export.remarking =
            conversion_between(array->dtype, array->nodata.marker, array->dtype, nodata.marker);
}
