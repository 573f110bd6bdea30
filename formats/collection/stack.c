/* Slices, stacked by the numbers in their names. Names such as t01_z05_c2 give an axis for each number. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "formats/collection/survey.h"

enum { MOST_NUMBERS = 16, DATE_FROM = 100000, NEW_AXES = 3 };

static const char digits[] = "0123456789";

/* The numbers in a name, and the letters before each. */
struct numbers {
    int count;
    int64_t values[MOST_NUMBERS];
    const char *labels[MOST_NUMBERS];
    size_t label_lengths[MOST_NUMBERS];
};

/* A number that differs from name to name. */
struct counter {
    int which;
    const char *axis; /* T, C or Z, if its label says so; else NULL. */
    int64_t least, step, count;
};

static struct numbers numbers_in(const char *name)
{
    struct numbers numbers = {0};
    for (const char *at = name; *(at += strcspn(at, digits)) && numbers.count < MOST_NUMBERS;
         at += strspn(at, digits)) {
        const char *end = at - (at > name && strchr("_-", at[-1])), *label = end;
        while (label > name && isalpha((unsigned char)label[-1]))
            label--;
        numbers.labels[numbers.count] = label;
        numbers.label_lengths[numbers.count] = (size_t)(end - label);
        numbers.values[numbers.count++] = strtoll(at, NULL, 10);
    }
    return numbers;
}

static const char *axis_labelled(const char *label, size_t length)
{
    static const char *const words[][2] = {{"t", "T"}, {"tp", "T"},    {"time", "T"},    {"frame", "T"},
                                           {"c", "C"}, {"ch", "C"},    {"channel", "C"}, {"w", "C"},
                                           {"z", "Z"}, {"slice", "Z"}, {"plane", "Z"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i][0]) == length && strncasecmp(label, words[i][0], length) == 0)
            return words[i][1];
    return NULL;
}

/* Finds the counters, and returns how many there are: 0 if the names differ in more than numbers. */
static int find_counters(const struct survey *survey, struct counter counters[MOST_NUMBERS])
{
    struct numbers first = numbers_in(survey->parts->name), least = first, most = first;
    int64_t steps[MOST_NUMBERS] = {0};
    for (size_t i = 1; i < survey->count; i++) {
        if (!differ_only_in_numbers(survey->parts->name, survey->parts[i].name))
            return 0;
        struct numbers own = numbers_in(survey->parts[i].name);
        for (int n = 0; n < first.count; n++) {
            least.values[n] = min64(least.values[n], own.values[n]);
            most.values[n] = max64(most.values[n], own.values[n]);
            steps[n] = greatest_common_divisor(steps[n], llabs(own.values[n] - first.values[n]));
        }
    }
    int count = 0;
    for (int n = 0; n < first.count; n++)
        if (steps[n] > 0)
            counters[count++] =
                (struct counter){n, axis_labelled(first.labels[n], first.label_lengths[n]), least.values[n], steps[n],
                                 min64((most.values[n] - least.values[n]) / steps[n], INT32_MAX) + 1};
    return count;
}

static int64_t index_of(const struct part *part, const struct counter *counter)
{
    return (numbers_in(part->name).values[counter->which] - counter->least) / counter->step;
}

/* Refuses a gap in the numbers, since a filter would take the slices on both sides of it for neighbours. Dates and
 * times of day are exempt, because they count unevenly. */
static struct status check_no_gap(const struct survey *survey, const struct counter *counter)
{
    for (size_t i = 1; i < survey->count && counter->least < DATE_FROM; i++) {
        int64_t step = index_of(&survey->parts[i], counter) - index_of(&survey->parts[i - 1], counter);
        if (step != 1)
            return mismatch(&survey->parts[i - 1], &survey->parts[i], "%s; set join to stack to take them as they are",
                            step ? "a slice between them is missing" : "they have the same number");
    }
    return status_ok();
}

static struct status too_many_axes(const struct survey *survey)
{
    return status_error(STATUS_INVALID_ARGUMENT,
                        "a stack of files such as \"%s\" would have more than %d axes; take fewer", survey->parts->name,
                        MAX_AXES);
}

/* Puts the counters in OME's order. False unless each names a different axis that the files lack. */
static bool sort_as_axes(const struct survey *survey, const struct counter *counters, int count,
                         struct counter sorted[NEW_AXES])
{
    int found = 0;
    for (const char *const *axis = NAMES("T", "C", "Z"); *axis; axis++) {
        int at = 0;
        while (at < count && !(counters[at].axis && strcmp(counters[at].axis, *axis) == 0))
            at++;
        if (at < count && axis_named(&survey->info, *axis) < 0)
            sorted[found++] = counters[at];
    }
    return found == count;
}

static int by_region(const void *a, const void *b)
{
    const struct manifest_entry *left = &((const struct part *)a)->entry, *right = &((const struct part *)b)->entry;
    FOR_EACH_AXIS (axis)
        if (left->region.start[axis] != right->region.start[axis])
            return left->region.start[axis] < right->region.start[axis] ? -1 : 1;
    return left->priority < right->priority ? -1 : 1;
}

static struct status arrange_grid(struct survey *survey, const struct counter *counters, int count)
{
    for (const struct counter *counter = counters + count; counter-- > counters;) {
        if (!add_axis(survey, counter->axis, counter->count))
            return too_many_axes(survey);
        for (struct part *part = survey->parts; part < survey->parts + survey->count; part++)
            part->entry.region = region_with(&part->entry.region, shape_first_axis(&survey->info.shape),
                                             index_of(part, counter), index_of(part, counter) + 1);
    }
    qsort(survey->parts, survey->count, sizeof *survey->parts, by_region);
    struct region whole = shape_region(&survey->info.shape);
    int64_t next[MAX_AXES] = {0};
    bool more = true;
    size_t at = 0;
    for (; more && at < survey->count && memcmp(survey->parts[at].entry.region.start, next, sizeof next) == 0; at++)
        more = region_advance(&whole, shape_first_axis(&survey->info.shape) + count, next);
    if (!more && at == survey->count)
        return status_ok();
    at = (size_t)min64(max64((int64_t)at, 1), (int64_t)survey->count - 1);
    return mismatch(&survey->parts[at - 1], &survey->parts[at],
                    "a file beside them is missing, or is there twice; every time, channel and depth needs one");
}

static const char *name_of_axis(const struct survey *survey, const char *labelled)
{
    const struct array_info *info = &survey->info;
    bool has_depth = axis_named(info, "Z") >= 0 || axis_named(info, "z") >= 0;
    const char *usual = survey->place ? (info->shape.ndim == 2 ? "band" : "file") : has_depth ? "T" : "Z";
    for (const char *const *name = NAMES(labelled && !survey->place ? labelled : usual, usual, "file"); *name; name++)
        if (failed(array_axis_by_text(info, *name, &(int){0})))
            return *name;
    return "stack";
}

struct status stack_arrange(struct survey *survey)
{
    struct counter counters[MOST_NUMBERS], sorted[NEW_AXES];
    int count = find_counters(survey, counters);
    bool by_names = !survey->is_chosen && !survey->ref->join && !survey->place;
    if (by_names && count > 1 && sort_as_axes(survey, counters, count, sorted))
        return arrange_grid(survey, sorted, count);
    struct status status = by_names && count == 1 ? check_no_gap(survey, counters) : status_ok();
    if (!add_axis(survey, name_of_axis(survey, count == 1 ? counters->axis : NULL), (int64_t)survey->count))
        return too_many_axes(survey);
    for (size_t i = 0; i < survey->count; i++)
        survey->parts[i].entry.region = region_with(&survey->parts[i].entry.region,
                                                    shape_first_axis(&survey->info.shape), (int64_t)i, (int64_t)i + 1);
    return status;
}
