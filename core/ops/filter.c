#include "core/ops/filter.h"

#include <strings.h>

struct status boundary_parse(const char *name, enum boundary *boundary)
{
    static const char *const names[] = {"reflect", "mirror", "nearest", "wrap", "constant", "rim", NULL};
    int found = strcmp(name, "periodic") == 0 ? BOUNDARY_WRAP : find_name(names, name);
    if (strcmp(name, "none") == 0)
        return status_invalid(
            "boundary", "\"none\" is ambiguous: Dask then leaves the edge to the kernel. Use rim to set the cells "
                        "whose window leaves the array to cval, as a kernel that skips the edge does, or reflect "
                        "for SciPy's default");
    if (found < 0)
        return status_invalid("boundary", "unknown boundary \"%.60s\"; use %s", name, format_choices(names).text);
    *boundary = found;
    return status_ok();
}

static bool is_spatial(const char *dim)
{
    static const char *const others[] = {"c", "channel", "band", "s", "sample", "color", "colour", "t", "time"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcasecmp(dim, others[i]) == 0)
            return false;
    return true;
}

static void choose_axes(struct fields *step, const struct array_info *input, struct filter *filter)
{
    json_t *numbers = json_array();
    for (int axis = shape_first_axis(&input->shape); axis < MAX_AXES; axis++) {
        if (is_spatial(input->dims[axis])) {
            filter->axes[filter->axis_count++] = axis;
            json_array_append_new(numbers, json_integer(axis - shape_first_axis(&input->shape)));
        }
    }
    json_object_set_new(step->object, "axes", numbers);
    if (filter->axis_count == 0)
        field_fail(field_get(step, "axes"), "every axis is named as a channel or as time, and those are left alone "
                                            "unless asked for; list the ones to filter in axes");
}

static void read_axes(struct field axes, const struct array_info *input, struct filter *filter)
{
    size_t count = json_is_array(axes.value) ? json_array_size(axes.value) : 1;
    if (count == 0 || count > (size_t)input->shape.ndim)
        field_fail(axes, "axes is %s; list 1 to %d of the array's axes", field_shown(axes).text,
                   (int)input->shape.ndim);
    for (size_t i = 0; i < count && !failed(axes.owner->status); i++) {
        int axis = field_axis(field_item(axes, i), LAST_AXIS, input);
        for (int earlier = 0; earlier < filter->axis_count; earlier++)
            if (filter->axes[earlier] == axis)
                field_fail(axes, "axes is %s, which has one axis twice; list each once", field_shown(axes).text);
        filter->axes[filter->axis_count++] = axis;
    }
}

struct field filter_item(const struct filter *filter, struct field field, int index)
{
    if (json_is_array(field.value) && json_array_size(field.value) != (size_t)filter->axis_count)
        field_fail(field, "%s has %zu values for %d filtered axes; give one value, or one for each of axes",
                   field_shown(field).text, json_array_size(field.value), filter->axis_count);
    return field_item(field, (size_t)index);
}

struct filter filter_read(struct fields *step, const struct array_info *input, enum dtype default_dtype)
{
    struct filter filter = {0};
    struct field axes = field_get(step, "axes");
    if (axes.value)
        read_axes(axes, input, &filter);
    else
        choose_axes(step, input, &filter);
    for (int i = 0; i < filter.axis_count; i++) {
        struct field boundary = filter_item(&filter, field_get(step, "boundary"), i);
        field_check(boundary, boundary_parse(field_string(boundary, "reflect"), &filter.boundary[filter.axes[i]]));
    }
    filter.cval = field_number(field_get(step, "cval"), 0);
    filter.dtype = field_choice(field_get(step, "dtype"), default_dtype, dtype_names);
    return filter;
}

enum dtype filter_working_dtype(enum dtype input, enum dtype result)
{
    bool wide = dtype_linear_result(input) == DTYPE_FLOAT64 || dtype_linear_result(result) == DTYPE_FLOAT64;
    return wide ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
}

void filter_set_window(const struct filter *filter, int axis, int64_t size, struct stage *stage)
{
    stage->before[axis] = (int32_t)(size / 2);
    stage->after[axis] = (int32_t)((size - 1) / 2);
    stage->boundary[axis] = filter->boundary[axis] == BOUNDARY_RIM ? BOUNDARY_CONSTANT : filter->boundary[axis];
}

void filter_set_rim(const struct filter *filter, int axis, int64_t size, struct stage *stage)
{
    if (filter->boundary[axis] == BOUNDARY_RIM) {
        stage->rim_before[axis] = (int32_t)(size / 2);
        stage->rim_after[axis] = (int32_t)((size - 1) / 2);
        stage->rim_value = filter->cval;
    }
}
