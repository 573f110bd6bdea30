#include "core/meaning/binning.h"

#include <stdlib.h>

#include "core/meaning/axes.h"
#include "core/meaning/coordinates.h"

/* A coordinate's numbers in C order, seen as [outer][length][inner] around the axis that is being merged. */
struct numbers {
    double *values;
    int64_t outer, length, inner;
    bool in_degrees, is_bounds;
};

/* Longitudes jump at the antimeridian. */
static double distance(const struct numbers *numbers, double from, double to)
{
    return numbers->in_degrees ? remainder(to - from, 360) : to - from;
}

/* The tolerance allows for coordinates that were rounded to float32. */
static bool is_evenly_spaced(const double *line, const struct numbers *numbers)
{
    double step = (line[(numbers->length - 1) * numbers->inner] - line[0]) / (double)max64(numbers->length - 1, 1);
    for (int64_t i = 0; i < numbers->length; i++)
        if (!(fabs(line[i * numbers->inner] - line[0] - step * (double)i) <= fabs(step) / 100))
            return false;
    return true;
}

static double bin_mean(const double *line, const struct numbers *numbers, int64_t first, int64_t size)
{
    int64_t count = min64(size, numbers->length - first), last = numbers->length - 1;
    double start = line[first * numbers->inner], sum = 0;
    for (int64_t i = first; i < first + count; i++)
        sum += distance(numbers, start, line[i * numbers->inner]);
    /* A partial bin's centre stays on an even grid, as it does in the transform. */
    double lacking = count < size && is_evenly_spaced(line, numbers) ? (double)(size - count) / 2 : 0;
    return start + sum / (double)count + lacking * (line[last * numbers->inner] - line[0]) / (double)max64(last, 1);
}

/* Of the two bounds of a bin, one is its first cell's and the other its last's. */
static double bin_bound(const double *line, const struct numbers *numbers, int64_t first, int64_t size, int64_t side)
{
    const double *pair = line - side + first * numbers->inner;
    double near = pair[side], far = line[(min64(first + size, numbers->length) - 1) * numbers->inner];
    return (pair[side] < pair[1 - side]) == (near < far) ? near : far;
}

static bool merge_along(struct numbers *numbers, int64_t size)
{
    int64_t length = ceil_div(numbers->length, size), count = numbers->outer * length * numbers->inner;
    double *merged = calloc((size_t)count + 1, sizeof *merged);
    for (int64_t at = 0; merged && at < count; at++) {
        int64_t inner = at % numbers->inner, first = at / numbers->inner % length * size;
        const double *line = numbers->values + at / numbers->inner / length * numbers->length * numbers->inner + inner;
        merged[at] =
            numbers->is_bounds ? bin_bound(line, numbers, first, size, inner) : bin_mean(line, numbers, first, size);
    }
    free(numbers->values);
    numbers->values = merged;
    return merged;
}

/* Whole numbers keep their type if they stay whole. */
static json_t *coordinate_of_numbers(struct coordinate *form, double *values, int64_t count)
{
    for (int64_t i = 0; i < count && !dtype_is_float(form->dtype); i++)
        form->dtype = values[i] == floor(values[i]) ? form->dtype : DTYPE_FLOAT64;
    void *cells = malloc((size_t)(count * dtype_size(form->dtype)) + 1);
    for (int64_t i = 0; cells && i < count; i++)
        cell_bits_put(cells, dtype_size(form->dtype), i, cell_bits(form->dtype, values[i]));
    json_t *json = cells ? coordinate_of_cells(form, cells) : NULL;
    json_object_set(json, "attrs", (json_t *)form->attrs);
    free(cells);
    return json;
}

static json_t *merge_numbers(struct coordinate form, const int64_t sizes[MAX_AXES], bool in_degrees, bool is_bounds)
{
    struct numbers numbers = {calloc((size_t)form.count + 1, sizeof(double)), 1, 1, form.count, in_degrees, is_bounds};
    for (int64_t i = 0; numbers.values && i < form.count; i++)
        numbers.values[i] = coordinate_number(&form, i);
    for (int i = 0; i < form.ndim && numbers.values; numbers.outer *= form.extent[i++]) {
        numbers.inner /= max64(numbers.length = form.extent[i], 1);
        if (sizes[i] > 1 && merge_along(&numbers, sizes[i]))
            form.extent[i] = ceil_div(form.extent[i], sizes[i]);
    }
    json_t *json = numbers.values ? coordinate_of_numbers(&form, numbers.values, numbers.outer) : NULL;
    free(numbers.values);
    return json;
}

/* Sets `*merged` to the bins' coordinate, or leaves it NULL if the coordinate does not change. False if the bins can
 * have none: text has no mean, nor have the corners of a curvilinear grid. */
static bool merge_coordinate(const json_t *attributes, const char *name, const struct array_info *before,
                             const struct axis_change *axis_changes, json_t **merged)
{
    struct coordinate form;
    int64_t sizes[MAX_AXES];
    bool changes = false, has_other_axis = false;
    if (!coordinate_parse(JSON_AT(attributes, "coordinates", name), before, &form))
        return false;
    for (int i = 0; i < form.ndim; i++) {
        int axis = axis_named(before, form.dims[i]);
        if (axis >= 0 && !axis_changes[axis].kept)
            return false;
        changes |= (sizes[i] = axis < 0 ? 1 : axis_changes[axis].step) > 1;
        has_other_axis |= axis < 0;
    }
    bool is_bounds = has_other_axis && form.ndim == 2 && sizes[0] > 1 && form.extent[1] == 2;
    if (!changes || form.is_text || has_other_axis != is_bounds)
        return !changes;
    *merged = merge_numbers(form, sizes, is_in_degrees(attributes, name) && axis_role_of(attributes, name) == AXIS_EAST,
                            is_bounds);
    return *merged;
}

bool attributes_merge(json_t *attributes, const struct array_info *before, const int64_t sizes[MAX_AXES],
                      unsigned dropped)
{
    struct axis_change axis_changes[MAX_AXES];
    bool ok = true, unchanged = !dropped;
    FOR_EACH_AXIS (axis) {
        axis_changes[axis] = (struct axis_change){0, sizes[axis], ceil_div(before->shape.extent[axis], sizes[axis]),
                                                  !(dropped >> axis & 1), (double)(sizes[axis] - 1) / 2};
        unchanged &= sizes[axis] == 1;
    }
    json_t *coordinates = json_object_get(attributes, "coordinates"), *json;
    const char *name;
    void *next;
    json_object_foreach_safe(coordinates, next, name, json)
    {
        json_t *merged = NULL;
        json_object_del(json_object_get(json, "attrs"), "GeoTransform");
        if (!merge_coordinate(attributes, name, before, axis_changes, &merged))
            json_object_del(coordinates, name);
        else if (merged)
            ok &= json_object_set_new(coordinates, name, merged) == 0;
    }
    json_object_foreach (coordinates, name, json)
        if (!json_object_get(coordinates, JSON_TEXT(json, "attrs", "bounds")))
            json_object_del(json_object_get(json, "attrs"), "bounds");
    return attributes_follow(attributes, before, axis_changes, unchanged) && ok;
}
