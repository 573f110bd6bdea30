/* The steps that read and write users' files. */
#include "core/meaning/axes.h"
#include "core/meaning/coordinates.h"
#include "core/meaning/spacing.h"
#include "core/ops/operation.h"

static void read_name(struct fields *step, const char *name, char *value, size_t size)
{
    struct field field = field_get(step, name);
    if (!text_copy(value, size, field_string(field, "")) || (field.value && !*value))
        field_fail(field, "%s is %s; it must have 1 to %zu bytes", name, field_shown(field).text, size - 1);
}

/* Returns `uri`, or NULL after an error. With `takes_list`, it may be a list of names. */
static const json_t *read_file_fields(struct fields *step, bool takes_list, struct file_ref *file)
{
    struct field uri = field_require(step, "uri", "\"data.npy\"");
    bool is_list = takes_list && json_array_size(uri.value) > 0;
    for (size_t i = 0; i < (is_list ? json_array_size(uri.value) : 1) && !failed(step->status); i++) {
        struct field item = is_list ? field_item(uri, i) : uri;
        if (!*field_string(item, ""))
            field_fail(item, "uri is empty; give a path, such as \"data.npy\"");
    }
    read_name(step, "format", file->format, sizeof file->format);
    read_name(step, "variable", file->variable, sizeof file->variable);
    return failed(step->status) ? NULL : uri.value;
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

static void read_spacing(struct fields *step, struct plan *plan)
{
    struct field field = field_get(step, "spacing");
    if (!field.value || failed(step->status))
        return;
    unsigned axes = axes_to_filter(plan->attributes, &plan->result);
    if (!array_has_dims(&plan->result))
        field_fail(field, "the axes have no names, which spacing needs; set dims, as in z,y,x");
    if (json_is_array(field.value) && json_array_size(field.value) != (size_t)__builtin_popcount(axes))
        field_fail(field, "spacing is %s; give one length, or one for each of the %d axes of space",
                   field_shown(field).text, __builtin_popcount(axes));
    plan->attributes = plan->attributes ? plan->attributes : json_object();
    json_remove(json_object_get(plan->attributes, "tiff"), NAMES("spacing", "unit"));
    for (size_t i = 0; axes && !failed(step->status); axes &= axes - 1, i++) {
        struct field item = field_item(field, i);
        const char *text = json_is_string(item.value) ? json_string_value(item.value) : NULL;
        field_check(item, spacing_set(plan->attributes, plan->result.dims[__builtin_ctz(axes)],
                                      text ? text : field_shown(item).text));
    }
}

static void read_choices(struct fields *step, const struct planner *planner, struct read_choices *choices)
{
    struct field header = field_get(step, "header"), nodata = field_get(step, "nodata");
    choices->stored = field_choice(field_get(step, "values"), 0, VALUES_NAMES);
    int usual = choices->stored ? PALETTE_INDICES : planner->palette;
    choices->palette = field_choice(field_get(step, "palette"), usual - 1, PALETTE_NAMES) + 1;
    choices->header = !header.value ? HEADER_UNSET : field_boolean(header, false) ? HEADER_PRESENT : HEADER_ABSENT;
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
    plan->import.join = field_choice(field_get(step, "join"), -1, JOIN_NAMES) + 1;
    const json_t *uri = read_file_fields(step, true, &plan->import);
    if (uri)
        check_file(step, planner->files->inspect(planner->files->context, uri, plan));
    plan->source = (struct source){.kind = SOURCE_CELLS, .dtype = plan->result.dtype};
    plan->source_shape = plan->result.shape;
    struct nodata nodata;
    if (!plan->import.rescaled && field_nodata(step, plan->result.dtype, &nodata))
        plan->result.nodata = nodata;
    read_dims(step, plan);
    read_spacing(step, plan);
}

static void read_chunks(struct fields *step, const char *name, const struct shape *shape, int64_t chunks[MAX_AXES])
{
    struct field field = field_get(step, name);
    if (json_is_array(field.value) && (int64_t)json_array_size(field.value) != shape->ndim)
        field_fail(field, "%s is %s; give one extent, or one for each of the array's %d axes", name,
                   field_shown(field).text, (int)shape->ndim);
    for (int axis = 0, first = shape_first_axis(shape); field.value && axis < MAX_AXES; axis++)
        chunks[axis] = axis < first ? 1 : field_integer(field_item(field, (size_t)(axis - first)), 1, 1, 1 << 30);
}

/* If an import widened a picture to floats only to mark its holes, the export restores the integer type. The alpha
 * channel marks the holes. */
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

/* Transposes an OME-Zarr export into OME's order of axes. A colour picture has its channels last, and ImageJ has them
 * after the depth. */
static void order_for_ome(struct fields *step, struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const struct shape shape = plan->result.shape;
    struct remap remap = {.step = {1, 1, 1, 1, 1}};
    int next = shape_first_axis(&shape);
    bool moves = false;
    for (enum ome_rank rank = OME_TIME; rank <= OME_SPACE; rank++) {
        for (int axis = shape_first_axis(&shape); axis < MAX_AXES; axis++) {
            if (ome_rank_of(axis_role_of(plan->attributes, plan->result.dims[axis])) == rank) {
                moves |= axis != next;
                remap.axis[next++] = (int8_t)axis;
            }
        }
    }
    if (moves && !planner->has_output && name_ends_in(JSON_TEXT(step->object, "uri"), NAMES(".ome.zarr", ".ome.zarr/")))
        planner_add_remap(step, planner, remap, (int)shape.ndim, shape.extent);
}

void lower_export(struct fields *step, struct planner *planner)
{
    if (!json_object_get(step->object, "nodata"))
        narrow_picture(planner);
    order_for_ome(step, planner);
    const struct array_info *array = &planner->plan->result;
    struct file_ref *target = &planner->plan->export;
    target->overwrite = field_boolean(field_get(step, "overwrite"), false);
    read_name(step, "compression", target->compression, sizeof target->compression);
    read_chunks(step, "chunks", &array->shape, target->chunks);
    read_chunks(step, "shards", &array->shape, target->shards);
    target->pyramid.levels = (int)field_integer(field_get(step, "levels"), 0, 1, MOST_LEVELS);
    target->pyramid.resampling = field_choice(field_get(step, "resampling"), -1, NAMES("mean", "mode")) + 1;
    struct nodata nodata;
    file_ref_describe(target, array, field_nodata(step, array->dtype, &nodata) ? &nodata : NULL);
    const char *uri = json_string_value(read_file_fields(step, false, target));
    if (uri)
        check_file(step, planner->files->check_target(planner->files->context, uri, planner->plan));
}
