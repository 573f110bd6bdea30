/* Reads a filter's window from its size, radius, footprint or weights, and lists the taps. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/meaning/spacing.h"
#include "core/ops/filter.h"

/* A string that holds only a number has no unit, so it is refused as in any other numeric field. */
static bool has_unit(struct field field)
{
    char *rest = NULL;
    if (json_is_string(field.value))
        strtod(json_string_value(field.value), &rest);
    return rest && *rest;
}

double filter_cells(const struct filter *filter, struct field field, int axis, double fallback)
{
    const struct plan *plan = filter->planner->plan;
    if (!has_unit(field) || failed(filter->step->status))
        return field_finite(field, fallback);
    field_check(field,
                spacing_count_cells(plan->attributes, &plan->result, axis, json_string_value(field.value), &fallback));
    return fallback;
}

int64_t filter_read_size(const struct filter *filter, int index, int64_t fallback, int64_t most)
{
    struct field field = filter_item(filter, "size", index);
    if (!has_unit(field))
        return field_integer(field, fallback, 1, most);
    double cells = fmax(round(filter_cells(filter, field, filter->axes[index], 1)), 1);
    if (cells < (double)most + 0.5)
        return (int64_t)cells;
    field_fail(field, "size is %s, which is %g cells; the limit is %" PRId64, field_shown(field).text, cells, most);
    return fallback;
}

void filter_add_tap(const struct filter *filter, struct tap_span *span, struct tap tap)
{
    struct plan *plan = filter->planner->plan;
    if (working_dtype(plan->result.dtype, filter->dtype) == DTYPE_FLOAT32)
        tap.weight = (float)tap.weight;
    if (tap.weight == 0)
        return;
    if (span->count == 0)
        span->first = (int32_t)plan->taps.count;
    if (LIST_APPEND(plan->taps, tap))
        span->count++;
    else
        filter->planner->out_of_memory = true;
}

/* The window's cells, counted along the filter's axes in their order. */
static struct region window_cells(const struct filter *filter)
{
    struct region cells = {.stop = {1, 1, 1, 1, 1}};
    for (int i = 0; i < filter->axis_count; i++)
        cells.stop[i] = filter->before[filter->axes[i]] + filter->after[filter->axes[i]] + 1;
    return cells;
}

bool filter_fits_taps(const struct filter *filter, struct field field)
{
    struct region window = window_cells(filter);
    double cells = 1;
    FOR_EACH_AXIS (i)
        cells *= (double)window.stop[i];
    if (cells > MAX_TAPS)
        field_fail(field, "the window has %.0f cells and this filter's limit is %d; make it smaller", cells, MAX_TAPS);
    return !failed(filter->step->status);
}

static struct tap tap_at(const struct filter *filter, const int64_t place[MAX_AXES], bool reversed, double weight)
{
    struct tap tap = {.weight = weight};
    for (int i = 0; i < filter->axis_count; i++) {
        int axis = filter->axes[i];
        tap.offset[axis] = (int16_t)(reversed ? filter->after[axis] - place[i] : place[i] - filter->before[axis]);
    }
    return tap;
}

/* The first list at each level gives that axis its size. */
static void read_nested_sizes(struct filter *filter, struct field field, const char *name)
{
    for (int i = 0; i < filter->axis_count && !failed(filter->step->status); i++) {
        size_t size = json_array_size(field.value);
        if (size < 1 || size > MAX_WINDOW)
            field_fail(field,
                       "%s must be lists of 1 to %d items, nested once for each of the %d filtered axes, and here "
                       "it is %s; add a level, or give axes",
                       name, MAX_WINDOW, filter->axis_count, field_shown(field).text);
        else
            filter_set_size(filter, filter->axes[i], (int64_t)size);
        field = field_item(field, 0);
    }
}

/* Paths are only spelt out for an error, since there may be 65,536 items. */
static double nested_number(const struct filter *filter, struct field field, const struct region *window,
                            const int64_t place[MAX_AXES])
{
    json_t *value = field.value;
    int depth = 0;
    for (; depth < filter->axis_count && (int64_t)json_array_size(value) == window->stop[depth]; depth++)
        value = json_array_get(value, (size_t)place[depth]);
    if (depth == filter->axis_count && (json_is_number(value) || json_is_boolean(value)))
        return json_is_number(value) ? json_number_value(value) : json_is_true(value);
    for (int i = 0; i < depth; i++)
        field = field_item(field, (size_t)place[i]);
    if (depth < filter->axis_count)
        field_fail(field, "this is %s, where the lists beside it have %" PRId64 " items; make them all as long",
                   field_shown(field).text, window->stop[depth]);
    else
        field_fail(field, "this is %s; with %d filtered axes it must be a finite number", field_shown(field).text,
                   filter->axis_count);
    return 0;
}

static void read_nested(struct filter *filter, const char *name, bool as_weights, bool reversed)
{
    struct field field = field_require(filter->step, name, "[[1, 2, 1], [2, 4, 2], [1, 2, 1]]");
    read_nested_sizes(filter, field, name);
    if (!filter_fits_taps(filter, field))
        return;
    for (int axis = 0; reversed && axis < MAX_AXES; axis++) {
        int32_t before = filter->before[axis];
        filter->before[axis] = filter->after[axis];
        filter->after[axis] = before;
    }
    struct region window = window_cells(filter);
    int64_t place[MAX_AXES] = {0};
    do {
        double number = nested_number(filter, field, &window, place);
        filter_add_tap(filter, &filter->taps, tap_at(filter, place, reversed, as_weights ? number : number != 0));
    } while (!failed(filter->step->status) && region_advance(&window, MAX_AXES, place));
    if (filter->taps.count == 0)
        field_fail(field, "%s is all zero, so the window is empty; make at least one item nonzero", name);
}

void filter_read_weights(struct filter *filter, bool reversed)
{
    read_nested(filter, "weights", true, reversed);
}

/* Adds a tap for each cell of the window inside the ellipsoid with these radii, one for each of the filter's axes. With
 * NULL, it adds every cell. */
static void add_taps_within(struct filter *filter, const double *radii)
{
    struct region window = window_cells(filter);
    int64_t place[MAX_AXES] = {0};
    do {
        struct tap tap = tap_at(filter, place, false, 1);
        double square = 0;
        bool is_ball = true;
        for (int i = 0; radii && i < filter->axis_count; i++) {
            double offset = tap.offset[filter->axes[i]];
            offset *= offset == 0 ? 1 : radii[0] / radii[i];
            square += offset * offset;
            is_ball &= radii[i] == radii[0];
        }
        /* Scaling may round a cell that lies on the surface out of it. */
        if (!radii || sqrt(square) <= radii[0] * (is_ball ? 1 : 1 + 1e-9))
            filter_add_tap(filter, &filter->taps, tap);
    } while (region_advance(&window, MAX_AXES, place));
}

static void read_radius(struct filter *filter, struct field field)
{
    double radii[MAX_AXES] = {0};
    for (int i = 0; i < filter->axis_count; i++) {
        double radius = radii[i] = filter_cells(filter, field, filter->axes[i], 0);
        if (radius < 0 || 2 * floor(radius) + 1 > MAX_WINDOW)
            field_fail(field, "radius is %g; it must be from 0 to %d cells", radius, MAX_WINDOW / 2);
        if (!failed(filter->step->status))
            filter_set_size(filter, filter->axes[i], 2 * (int64_t)radius + 1);
    }
    if (filter_fits_taps(filter, field))
        add_taps_within(filter, radii);
}

struct field filter_window_field(const struct filter *filter)
{
    struct field footprint = field_get(filter->step, "footprint"), radius = field_get(filter->step, "radius");
    return footprint.value ? footprint : radius.value ? radius : field_get(filter->step, "size");
}

void filter_read_window(struct filter *filter, bool as_taps)
{
    struct field size = field_get(filter->step, "size"), radius = field_get(filter->step, "radius");
    bool has_footprint = field_get(filter->step, "footprint").value;
    if (!!size.value + !!radius.value + has_footprint > 1)
        field_fail(size.value ? size : radius, "%s and %s both give the window; remove one",
                   size.value ? "size" : "radius", has_footprint ? "footprint" : "radius");
    if (!has_footprint && !radius.value) {
        for (int i = 0; i < filter->axis_count; i++)
            filter_set_size(filter, filter->axes[i], filter_read_size(filter, i, 3, MAX_WINDOW));
        if (as_taps && filter_fits_taps(filter, size))
            add_taps_within(filter, NULL);
        return;
    }
    if (has_footprint)
        read_nested(filter, "footprint", false, false);
    else
        read_radius(filter, radius);
    struct region window = window_cells(filter);
    if (!as_taps && !failed(filter->step->status) && filter->taps.count == region_cells(&window))
        filter->taps.count = 0;
}
