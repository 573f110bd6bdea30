/* The steps that read and write users' files. */
#include "core/meaning/coordinates.h"
#include "core/ops/operation.h"

static void read_name(struct fields *step, const char *name, char *value, size_t size)
{
    struct field field = field_get(step, name);
    if (!text_copy(value, size, field_string(field, "")) || (field.value && !*value))
        field_fail(field, "%s is %s; it must have 1 to %zu bytes", name, field_shown(field).text, size - 1);
}

static const char *read_file_fields(struct fields *step, struct file_ref *file)
{
    struct field uri_field = field_require(step, "uri", "\"data.npy\"");
    const char *uri = field_string(uri_field, "");
    if (!*uri)
        field_fail(uri_field, "uri is empty; give a path, such as \"data.npy\"");
    read_name(step, "format", file->format, sizeof file->format);
    read_name(step, "variable", file->variable, sizeof file->variable);
    return failed(step->status) ? NULL : uri;
}

/* The file system's errors are about the uri, unless they name another of the step's fields. */
static void check_file(struct fields *step, struct status status)
{
    field_check(field_get(step, status.field[0] ? status.field : "uri"), status);
}

static void read_dims(struct fields *step, struct plan *plan)
{
    struct field dims = field_get(step, "dims");
    char names[MAX_AXES * DIM_NAME_SIZE + 1] = "";
    for (size_t i = 0; i < (json_is_array(dims.value) ? json_array_size(dims.value) : 1); i++)
        text_append(names, sizeof names, "%s%s", i ? "," : "", field_string(field_item(dims, i), ""));
    if (!dims.value || failed(step->status))
        return;
    struct array_info before = plan->result;
    field_check(dims, array_set_dims(&plan->result, names));
    if (!attributes_rename(plan->attributes, &before, &plan->result))
        field_check(dims, status_no_memory());
}

/* A rank filter keeps a palette, and other steps work on its colours, unless they take the indices for numbers. */
static int palette_for(const json_t *steps)
{
    int choice = PALETTE_UNSAID;
    for (size_t i = 1; i < json_array_size(steps); i++) {
        enum effect effect = step_effect(json_array_get(steps, i));
        if (effect > EFFECT_PICKS)
            return step_takes_numbers(json_array_get(steps, i)) ? choice : PALETTE_COLOURS;
        choice = effect == EFFECT_PICKS ? PALETTE_INDICES : choice;
    }
    return choice;
}

static void read_choices(struct fields *step, const struct planner *planner, struct read_choices *choices)
{
    struct field header = field_get(step, "header"), nodata = field_get(step, "nodata");
    choices->stored = field_choice(field_get(step, "values"), 0, VALUES_NAMES);
    int usual = choices->stored ? PALETTE_INDICES : palette_for(planner->steps);
    choices->palette = field_choice(field_get(step, "palette"), usual - 1, PALETTE_NAMES) + 1;
    choices->header = !header.value ? HEADER_UNSAID : field_boolean(header, false) ? HEADER_PRESENT : HEADER_ABSENT;
    if (json_object_get(step->object, "nodata"))
        text_copy(choices->nodata, sizeof choices->nodata,
                  !nodata.value                  ? "null"
                  : json_is_string(nodata.value) ? json_string_value(nodata.value)
                                                 : field_shown(nodata).text);
}

void lower_import(struct fields *step, struct planner *planner)
{
    struct plan *plan = planner->plan;
    read_choices(step, planner, &plan->import.choices);
    const char *uri = read_file_fields(step, &plan->import);
    if (uri)
        check_file(step, planner->files->inspect(planner->files->context, uri, plan));
    plan->source = (struct source){.kind = SOURCE_CELLS, .dtype = plan->result.dtype};
    plan->source_shape = plan->result.shape;
    struct nodata nodata;
    if (!plan->import.rescaled && field_nodata(step, plan->result.dtype, &nodata))
        plan->result.nodata = nodata;
    read_dims(step, plan);
}

static void read_chunks(struct fields *step, const struct shape *shape, int64_t chunks[MAX_AXES])
{
    struct field field = field_get(step, "chunks");
    if (json_is_array(field.value) && (int64_t)json_array_size(field.value) != shape->ndim)
        field_fail(field, "chunks is %s; give one extent, or one for each of the array's %d axes",
                   field_shown(field).text, (int)shape->ndim);
    for (int axis = 0, first = shape_first_axis(shape); field.value && axis < MAX_AXES; axis++)
        chunks[axis] = axis < first ? 1 : field_integer(field_item(field, (size_t)(axis - first)), 1, 1, 1 << 30);
}

/* A picture whose cells became floats only to have holes gets its type back, since its alpha marks them. */
static void narrow_picture(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const json_t *colours = JSON_AT(plan->attributes, "coordinates", "band_colour", "values");
    bool has_alpha = false;
    for (size_t i = 1; i < json_array_size(colours); i++)
        has_alpha |= strcmp(JSON_TEXT(json_array_get(colours, i), NULL), "alpha") == 0;
    if (!has_alpha || planner->has_output || !json_object_get(plan->attributes, "widened") ||
        plan->result.dtype != DTYPE_FLOAT32)
        return;
    enum dtype dtype = json_integer_value(json_object_get(plan->attributes, "bits")) > 8 ? DTYPE_UINT16 : DTYPE_UINT8;
    struct conversion conversion = {DTYPE_FLOAT32, dtype, plan->result.nodata.marker, {.set = true}, false};
    planner_add(planner, (struct stage){.kind = STAGE_CONVERT, .dtype = dtype, .conversion = conversion});
    plan->result.nodata = (struct nodata){0};
}

void lower_export(struct fields *step, struct planner *planner)
{
    if (!json_object_get(step->object, "nodata"))
        narrow_picture(planner);
    const struct array_info *array = &planner->plan->result;
    struct file_ref *target = &planner->plan->export;
    target->overwrite = field_boolean(field_get(step, "overwrite"), false);
    read_name(step, "compression", target->compression, sizeof target->compression);
    read_chunks(step, &array->shape, target->chunks);
    struct nodata nodata;
    file_ref_describe(target, array, field_nodata(step, array->dtype, &nodata) ? &nodata : NULL);
    const char *uri = read_file_fields(step, target);
    if (uri)
        check_file(step, planner->files->check_target(planner->files->context, uri, planner->plan));
}
