#include "formats/collection/labels.h"

#include <stdlib.h>

#include "core/meaning/units.h"

static const struct array_info any_array;

static struct time_units time_units_of(const struct part *part, const char *owner)
{
    const json_t *json = json_object_get(part->coordinates, owner);
    struct time_units units = {0};
    time_units_parse(units_of(json), calendar_of(json), &units);
    return units;
}

struct scale scale_of(const struct survey *survey, const char *owner)
{
    struct scale scale = {owner, false, time_units_of(survey->parts, owner)};
    const json_t *first = json_object_get(survey->parts->coordinates, owner);
    for (size_t i = 1; i < survey->count && scale.frame.seconds > 0; i++) {
        const json_t *own = json_object_get(survey->parts[i].coordinates, owner);
        scale.converts |=
            strcmp(units_of(first), units_of(own)) != 0 || strcmp(calendar_of(first), calendar_of(own)) != 0;
    }
    return scale;
}

bool values_read(const struct part *part, const char *name, const struct scale *scale, struct values *values)
{
    struct coordinate *form = &values->form;
    struct time_units units = time_units_of(part, scale->owner);
    void *cells =
        coordinate_parse(json_object_get(part->coordinates, name), &any_array, form) ? coordinate_cells(form) : NULL;
    values->numbers = cells ? calloc((size_t)form->count + 1, sizeof *values->numbers) : NULL;
    for (int64_t i = 0; values->numbers && i < form->count; i++) {
        uint64_t bits = cell_bits_at(cells, dtype_size(form->dtype), i);
        long double number = form->dtype == DTYPE_INT64 ? (long double)(int64_t)bits : cell_value(form->dtype, bits);
        values->numbers[i] = scale->converts ? time_since(&scale->frame, &units, number) : number;
    }
    free(cells);
    return values->numbers;
}

/* One coordinate of all parts, seen as [outer][steps][inner] around the series' axis. */
struct joining {
    struct coordinate form;
    int at; /* The position of that axis among the form's. */
    int64_t outer, inner;
    long double *numbers;
    bool are_whole;
};

static bool gather(const struct survey *survey, const char *name, const struct scale *scale, int64_t steps,
                   struct joining *joining)
{
    struct coordinate *form = &joining->form;
    *joining = (struct joining){.outer = 1, .inner = 1, .are_whole = true};
    if (!coordinate_parse(json_object_get(survey->parts->coordinates, name), &any_array, form) ||
        form->ndim == MAX_AXES)
        return false;
    while (survey->free_axes && axis_named(&survey->info, form->dims[joining->at]) != __builtin_ctz(survey->free_axes))
        joining->outer *= form->extent[joining->at++];
    if (!survey->free_axes) {
        memmove(form->dims + 1, form->dims, (size_t)form->ndim * sizeof *form->dims);
        memmove(form->extent + 1, form->extent, (size_t)form->ndim++ * sizeof *form->extent);
        form->dims[0] = survey->joined;
    }
    form->extent[joining->at] = steps;
    for (int i = joining->at + 1; i < form->ndim; i++)
        joining->inner *= form->extent[i];
    form->count = joining->outer * steps * joining->inner;
    joining->numbers = calloc((size_t)form->count + 1, sizeof *joining->numbers);
    int64_t done = 0;
    for (const struct part *part = survey->parts; joining->numbers && part < survey->parts + survey->count; part++) {
        struct values own;
        int64_t run = steps_of(survey, part) * joining->inner;
        if (!values_read(part, name, scale, &own))
            return false;
        for (int64_t row = 0; row < joining->outer; row++)
            memcpy(joining->numbers + row * steps * joining->inner + done, own.numbers + row * run,
                   (size_t)run * sizeof *own.numbers);
        done += run;
        joining->are_whole &= !dtype_is_float(own.form.dtype);
        if (own.form.dtype != form->dtype || scale->converts)
            form->dtype = joining->are_whole ? DTYPE_INT64 : DTYPE_FLOAT64;
        free(own.numbers);
    }
    return joining->numbers;
}

static long double in_unit(long double seconds, const char *unit)
{
    double amount = unit_named(unit).amount;
    return amount < 1 ? seconds * rint(1 / amount) : seconds / amount;
}

/* The longest unit, up to the first file's, in which all times are whole. NULL if there is none. */
static const char *choose_unit(const struct scale *scale, const struct joining *joinings, int count)
{
    static const char *const units[] = {"days",         "hours",        "minutes",     "seconds",
                                        "milliseconds", "microseconds", "nanoseconds", NULL};
    for (const char *const *unit = units; *unit; unit++) {
        bool fits = unit_named(*unit).amount <= scale->frame.seconds;
        long double per_second = in_unit(1, *unit), slack = fminl(per_second * 1e-10L, 0.5L);
        for (const struct joining *joining = joinings; joining < joinings + count; joining++) {
            for (int64_t i = 0; fits && i < joining->form.count; i++) {
                long double number = joining->numbers[i] * per_second;
                fits = fabsl(number - rintl(number)) <= slack + fabsl(number) * 1e-18L && fabsl(number) < 0x1p63L;
            }
        }
        if (fits)
            return *unit;
    }
    return NULL;
}

static json_t *coordinate_of(const struct joining *joining, const struct scale *scale, const char *unit,
                             const char *first_units)
{
    struct coordinate form = joining->form;
    form.dtype = scale->converts && !unit ? DTYPE_FLOAT64 : form.dtype;
    void *cells = malloc((size_t)form.count * sizeof(double) + 1);
    for (int64_t i = 0; cells && i < form.count; i++) {
        long double number = joining->numbers[i];
        number = !scale->converts ? number : unit ? rintl(in_unit(number, unit)) : in_unit(number, first_units);
        cell_bits_put(cells, dtype_size(form.dtype), i,
                      form.dtype == DTYPE_INT64 ? (uint64_t)(int64_t)number : cell_bits(form.dtype, (double)number));
    }
    json_t *json = cells ? coordinate_of_cells(&form, cells) : NULL, *attrs = json_deep_copy(form.attrs);
    json_object_del(attrs, "actual_range");
    if (scale->converts && json_object_get(attrs, "units"))
        json_object_set_new(attrs, "units",
                            unit ? json_sprintf("%s%s", unit, strcasestr(first_units, " since "))
                                 : json_string(first_units));
    json_object_set_new(json, "attrs", attrs);
    free(cells);
    return json;
}

static bool all_have(const struct survey *survey, const char *name)
{
    for (size_t i = 0; i < survey->count; i++)
        if (!json_object_get(survey->parts[i].coordinates, name))
            return false;
    return true;
}

/* Joins a numeric coordinate, and its bounds, which share its units. */
static bool join_numbers(const struct survey *survey, const char *name, int64_t steps, json_t *joined)
{
    const json_t *first = json_object_get(survey->parts->coordinates, name);
    const char *names[] = {name, bounds_of(first)};
    struct scale scale = scale_of(survey, name);
    struct joining joinings[2] = {0};
    int count = 1 + (all_have(survey, names[1]) && *JSON_TEXT(survey->parts->coordinates, names[1], "dtype") != 's');
    bool whole = true;
    for (int i = 0; i < count; i++)
        whole = whole && gather(survey, names[i], &scale, steps, &joinings[i]);
    const char *unit = whole && scale.converts ? choose_unit(&scale, joinings, count) : NULL;
    for (int i = 0; i < count; i++) {
        whole = whole &&
                json_object_set_new(joined, names[i], coordinate_of(&joinings[i], &scale, unit, units_of(first))) == 0;
        free(joinings[i].numbers);
    }
    return whole;
}

static bool join_texts(const struct survey *survey, const char *name, json_t *joined)
{
    json_t *json = json_copy(json_object_get(survey->parts->coordinates, name)), *texts = json_array();
    bool whole = json_object_set_new(json, "values", texts) == 0;
    for (size_t i = 0; i < survey->count && whole; i++)
        whole = json_array_extend(texts, JSON_AT(survey->parts[i].coordinates, name, "values")) == 0;
    return json_object_set_new(joined, name, json) == 0 && whole;
}

static bool is_bounds(const json_t *coordinates, const char *name)
{
    const char *other;
    json_t *json;
    json_object_foreach ((json_t *)coordinates, other, json)
        if (strcmp(bounds_of(json), name) == 0 && strcmp(other, name) != 0)
            return true;
    return false;
}

bool join_coordinates(struct survey *survey, int64_t steps)
{
    json_t *coordinates = json_object_get(survey->attributes, "coordinates"), *joined = json_object(), *json;
    const char *name;
    void *next;
    bool whole = joined;
    json_object_foreach (survey->parts->coordinates, name, json)
        if (whole && all_have(survey, name) && !is_bounds(survey->parts->coordinates, name))
            whole = strcmp(JSON_TEXT(json, "dtype"), "str") == 0 ? join_texts(survey, name, joined)
                                                                 : join_numbers(survey, name, steps, joined);
    json_object_foreach_safe(coordinates, next, name, json)
    {
        if (is_joined(survey, name, json))
            json_object_del(coordinates, name);
    }
    return json_object_update_new(coordinates, joined) == 0 && whole;
}
