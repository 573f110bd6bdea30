/* Files that follow each other along a coordinate, which is mostly time. */
#include <stdlib.h>

#include "core/meaning/axes.h"
#include "formats/collection/labels.h"

/* A coordinate with more values than this for each step, such as a grid that moves, is left out. */
enum { MOST_VALUES_IN_STEP = 64 };

/* How well a coordinate would give the order: 0 for not at all. One that is named after its axis is best. */
static int fitness(const struct survey *survey, const char *name, const json_t *other, enum series_sign sign)
{
    const json_t *json = JSON_AT(survey->attributes, "coordinates", name);
    struct coordinate line;
    if (!coordinate_parse(json, &survey->info, &line) || line.is_text || line.ndim > 1 || !other ||
        (line.ndim == 1 && axis_named(&survey->info, line.dims[0]) < 0))
        return 0;
    bool is_time = axis_role_of(survey->attributes, name) == AXIS_TIME, is_axis = axis_named(&survey->info, name) >= 0;
    bool differs = !same_values(json, other) || (is_time && strcmp(units_of(json), units_of(other)) != 0);
    bool shows =
        sign == SIGN_TIME_DIFFERS ? is_time && differs : is_axis && (sign == SIGN_ANY_DIFFERS ? differs : is_time);
    return !shows ? 0 : 1 + (strcmp(name, "time") == 0) + 2 * line.ndim + 4 * is_axis;
}

bool series_find(struct survey *survey, const struct array_file *second, enum series_sign sign)
{
    const char *name;
    json_t *json;
    int best = 0;
    json_object_foreach (json_object_get(survey->attributes, "coordinates"), name, json) {
        int own = fitness(survey, name, JSON_AT(second->attributes, "coordinates", name), sign);
        if (own <= best || strlen(name) >= DIM_NAME_SIZE)
            continue;
        int axis = axis_named(&survey->info, json_string_value(json_array_get(json_object_get(json, "dims"), 0)));
        best = own;
        survey->free_axes = axis < 0 ? 0 : 1U << axis;
        text_copy(survey->joined, sizeof survey->joined, name);
    }
    return best > 0;
}

/* Times can be converted to one unit; any other coordinate must have the same units in both files. */
static bool units_agree(const json_t *a, const json_t *b)
{
    struct time_units unused;
    return calendars_agree(calendar_of(a), calendar_of(b)) &&
           (strcmp(units_of(a), units_of(b)) == 0 || (time_units_parse(units_of(a), calendar_of(a), &unused) &&
                                                      time_units_parse(units_of(b), calendar_of(b), &unused)));
}

/* Whether a coordinate has the same axes as in the first file, and the same lengths along those that are not free. */
static bool has_form_of(const struct survey *survey, const struct coordinate *own, const struct coordinate *first)
{
    bool same = own->ndim == first->ndim && own->is_text == first->is_text;
    for (int i = 0; same && i < own->ndim; i++) {
        int axis = axis_named(&survey->info, own->dims[i]);
        same = strcmp(own->dims[i], first->dims[i]) == 0 &&
               (own->extent[i] == first->extent[i] || (axis >= 0 && survey->free_axes >> axis & 1));
    }
    return same;
}

struct status series_take(const struct survey *survey, struct part *part, const struct array_file *file)
{
    const char *name;
    json_t *first;
    part->coordinates = json_object();
    bool whole = part->coordinates;
    json_object_foreach (json_object_get(survey->attributes, "coordinates"), name, first) {
        json_t *own = JSON_AT(file->attributes, "coordinates", name);
        struct coordinate form, first_form;
        if (is_joined(survey, name, first) && coordinate_parse(own, &file->info, &form) &&
            coordinate_parse(first, &survey->info, &first_form) && has_form_of(survey, &form, &first_form) &&
            form.count <= MOST_VALUES_IN_STEP * steps_of(survey, part) && units_agree(first, own))
            whole &= json_object_set(part->coordinates, name, own) == 0;
    }
    if (!whole || json_object_get(part->coordinates, survey->joined))
        return whole ? status_ok() : status_no_memory();
    const json_t *own = JSON_AT(file->attributes, "coordinates", survey->joined);
    first = JSON_AT(survey->attributes, "coordinates", survey->joined);
    if (!own || units_agree(first, own))
        return mismatch(survey->parts, part, "the second has no coordinate \"%s\" like the first's; leave it out",
                        survey->joined);
    bool by_units = calendars_agree(calendar_of(first), calendar_of(own));
    return mismatch(survey->parts, part, "their \"%s\" has the %s \"%.45s\" and \"%.45s\"; save them alike",
                    survey->joined, by_units ? "units" : "calendars", (by_units ? units_of : calendar_of)(first),
                    (by_units ? units_of : calendar_of)(own));
}

struct span {
    long double first, last;
    struct part part;
};

static int by_first(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    if (left->first != right->first)
        return left->first < right->first ? -1 : 1;
    return left->part.entry.priority < right->part.entry.priority ? -1 : 1;
}

static struct status read_spans(const struct survey *survey, struct span *spans)
{
    struct scale scale = scale_of(survey, survey->joined);
    bool descends = false;
    for (size_t i = 0; i < survey->count; i++) {
        struct values values;
        if (!values_read(&survey->parts[i], survey->joined, &scale, &values))
            return status_no_memory();
        spans[i] = (struct span){values.numbers[0], values.numbers[values.form.count - 1], survey->parts[i]};
        free(values.numbers);
        descends |= spans[i].last < spans[i].first;
        if (isnan(spans[i].first + spans[i].last))
            return status_error(STATUS_INVALID_ARGUMENT, "\"%s\" lacks a value of its \"%s\"; leave it out",
                                survey->parts[i].name, survey->joined);
    }
    for (size_t i = 0; descends && i < survey->count; i++)
        spans[i] = (struct span){-spans[i].first, -spans[i].last, spans[i].part};
    return status_ok();
}

static struct status sort_parts(struct survey *survey)
{
    struct span *spans = calloc(survey->count, sizeof *spans);
    if (!spans)
        return status_no_memory();
    struct status status = read_spans(survey, spans);
    if (!failed(status))
        qsort(spans, survey->count, sizeof *spans, by_first);
    for (size_t i = 1; i < survey->count && !failed(status); i++) {
        if (spans[i - 1].last < spans[i - 1].first || spans[i].last < spans[i].first)
            status = mismatch(&spans[i - 1].part, &spans[i].part, "their \"%s\" runs both ways; save them alike",
                              survey->joined);
        else if (spans[i].first <= spans[i - 1].last)
            status = mismatch(&spans[i - 1].part, &spans[i].part,
                              "they overlap in \"%s\"; leave one out, or set join to stack", survey->joined);
    }
    for (size_t i = 0; i < survey->count && !failed(status); i++)
        survey->parts[i] = spans[i].part;
    free(spans);
    return status;
}

struct status series_arrange(struct survey *survey)
{
    struct status status = sort_parts(survey);
    if (failed(status))
        return status;
    int64_t steps = 0;
    for (size_t i = 0; i < survey->count; i++)
        steps += steps_of(survey, &survey->parts[i]);
    if (!join_coordinates(survey, steps))
        return status_no_memory();
    if (!survey->free_axes && !add_axis(survey, survey->joined, steps))
        return status_error(STATUS_INVALID_ARGUMENT, "with \"%s\" the files have more than %d axes; slice them first",
                            survey->joined, MAX_AXES);
    int axis = survey->free_axes ? __builtin_ctz(survey->free_axes) : shape_first_axis(&survey->info.shape);
    survey->info.shape.extent[axis] = steps;
    for (size_t i = 0; i < survey->count; i++) {
        struct region *region = &survey->parts[i].entry.region;
        int64_t start = i ? survey->parts[i - 1].entry.region.stop[axis] : 0;
        *region = region_with(region, axis, start, start + region->stop[axis]);
    }
    return status;
}
