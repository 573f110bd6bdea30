/* Checks that a file matches the first of its collection. */
#include <stdarg.h>

#include "core/base/json.h"
#include "formats/collection/survey.h"

struct status mismatch(const struct part *a, const struct part *b, const char *format, ...)
{
    struct long_text reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    return status_error(STATUS_INVALID_ARGUMENT, "\"%s\" and \"%s\" do not fit together: %s", a->name, b->name,
                        reason.text);
}

bool same_values(const json_t *a, const json_t *b)
{
    struct coordinate first, second;
    const struct array_info any = {0};
    if (!coordinate_parse(a, &any, &first) || !coordinate_parse(b, &any, &second) || first.count != second.count ||
        first.is_text != second.is_text)
        return false;
    if (first.is_text)
        return json_equal(first.values, second.values);
    if (first.hex && second.hex && first.dtype == second.dtype && strcmp(first.hex, second.hex) == 0)
        return true;
    bool is_single = (first.dtype == DTYPE_FLOAT32) != (second.dtype == DTYPE_FLOAT32);
    for (int64_t i = 0; i < first.count; i++) {
        double own = coordinate_number(&first, i), other = coordinate_number(&second, i);
        bool same = is_single ? (float)own == (float)other : own == other || fabs(own - other) <= 1e-13 * fabs(own);
        if (!same && !(isnan(own) && isnan(other)))
            return false;
    }
    return true;
}

static unsigned axes_of(const struct survey *survey, const json_t *coordinate)
{
    const json_t *dims = json_object_get(coordinate, "dims");
    unsigned axes = 0;
    for (size_t i = 0; i < json_array_size(dims); i++) {
        int axis = axis_named(&survey->info, json_string_value(json_array_get(dims, i)));
        axes |= axis < 0 ? 0 : 1U << axis;
    }
    return axes;
}

bool is_along_free_axis(const struct survey *survey, const json_t *coordinate)
{
    return axes_of(survey, coordinate) & survey->free_axes;
}

bool add_axis(struct survey *survey, const char *name, int64_t extent)
{
    struct array_info *info = &survey->info;
    if (info->shape.ndim == MAX_AXES)
        return false;
    info->shape.ndim++;
    info->shape.extent[shape_first_axis(&info->shape)] = extent;
    text_copy(info->dims[shape_first_axis(&info->shape)], DIM_NAME_SIZE, array_has_dims(info) ? name : "");
    return true;
}

static struct long_text axes_text(const struct array_info *info)
{
    struct long_text text = {""};
    for (int axis = shape_first_axis(&info->shape); axis < MAX_AXES; axis++)
        text_append(text.text, sizeof text.text, "%s%s", info->dims[axis], axis < LAST_AXIS ? "," : "");
    return text;
}

static struct status check_form(const struct survey *survey, const struct part *part, const struct array_info *own)
{
    const struct array_info *first = &survey->info;
    bool same_shape = own->shape.ndim == first->shape.ndim;
    FOR_EACH_AXIS (axis)
        same_shape &= survey->free_axes >> axis & 1 || own->shape.extent[axis] == first->shape.extent[axis];
    if (!same_shape)
        return mismatch(survey->parts, part, "their shapes are %.60s and %.60s; leave one out",
                        shape_text(&first->shape).text, shape_text(&own->shape).text);
    if (strcmp(axes_text(first).text, axes_text(own).text) != 0)
        return mismatch(survey->parts, part, "their axes are \"%.60s\" and \"%.60s\"; save them alike",
                        axes_text(first).text, axes_text(own).text);
    if (own->dtype != first->dtype && !(dtype_is_float(own->dtype) && dtype_is_float(first->dtype)))
        return mismatch(survey->parts, part, "their cells are %s and %s; convert one", dtype_names[first->dtype],
                        dtype_names[own->dtype]);
    return status_ok();
}

static struct short_text shown(const json_t *value)
{
    struct short_text text = {"none"};
    size_t size = value ? json_dumpb(value, text.text, 60, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(9)) : 0;
    if (size > 60)
        return (struct short_text){"its own"};
    text.text[size ? size : strlen(text.text)] = '\0';
    return text;
}

struct status check_fit(const struct survey *survey, const struct part *part, const struct array_file *file)
{
    /* These attributes give the cells their meaning, so all files must agree on them. */
    const struct {
        const char *what, *const *keys;
    } shared[] = {{"variable", NAMES("variable")},
                  {"unit", NAMES("attrs", "units")},
                  {"scale", NAMES("attrs", "scale_factor")},
                  {"offset", NAMES("attrs", "add_offset")},
                  {"palette", NAMES("palette")},
                  {"colours", NAMES("coordinates", "band_colour", "values")},
                  {"size of cells", NAMES("tiff", "spacing")},
                  {"unit of length", NAMES("tiff", "unit")}};
    struct status status = check_form(survey, part, &file->info);
    for (size_t i = 0; i < COUNT_OF(shared) && !failed(status); i++) {
        const json_t *first = json_at(survey->attributes, shared[i].keys),
                     *own = json_at(file->attributes, shared[i].keys);
        if ((first || own) && !json_equal(first, own))
            status = mismatch(survey->parts, part, "the first has as its %s %s, and the second %s; save them alike",
                              shared[i].what, shown(first).text, shown(own).text);
    }
    const char *name;
    json_t *coordinate;
    json_object_foreach (json_object_get(survey->attributes, "coordinates"), name, coordinate)
        if (!failed(status) && axes_of(survey, coordinate) && !is_along_free_axis(survey, coordinate) &&
            strncmp(name, "band_", 5) != 0 && !same_values(coordinate, JSON_AT(file->attributes, "coordinates", name)))
            status =
                mismatch(survey->parts, part, "their coordinate \"%.60s\" differs; bring them to one grid first", name);
    return status;
}
