/* The coordinates of a series. Each file may count its times in its own units, and they are brought to one. */
#ifndef HALOD_FORMATS_COLLECTION_LABELS_H
#define HALOD_FORMATS_COLLECTION_LABELS_H

#include "core/meaning/calendar.h"
#include "formats/collection/survey.h"

static inline const char *units_of(const json_t *coordinate)
{
    return JSON_TEXT(coordinate, "attrs", "units");
}

static inline const char *calendar_of(const json_t *coordinate)
{
    return JSON_TEXT(coordinate, "attrs", "calendar");
}

static inline const char *bounds_of(const json_t *coordinate)
{
    const char *bounds = JSON_TEXT(coordinate, "attrs", "bounds");
    return *bounds ? bounds : JSON_TEXT(coordinate, "attrs", "climatology");
}

static inline bool is_joined(const struct survey *survey, const char *name, const json_t *coordinate)
{
    if (survey->free_axes)
        return is_along_free_axis(survey, coordinate);
    return strcmp(name, survey->joined) == 0 ||
           strcmp(name, bounds_of(JSON_AT(survey->attributes, "coordinates", survey->joined))) == 0;
}

static inline int64_t steps_of(const struct survey *survey, const struct part *part)
{
    return survey->free_axes ? region_extent(&part->entry.region, __builtin_ctz(survey->free_axes)) : 1;
}

/* How the values of a coordinate, and of its bounds, are brought to one scale. */
struct scale {
    const char *owner; /* The coordinate that has the units. */
    bool converts;
    struct time_units frame; /* The first part's units. */
};

/* A part's values of one coordinate, in seconds from the frame's epoch if the scale converts. */
struct values {
    struct coordinate form;
    long double *numbers;
};

struct scale scale_of(const struct survey *survey, const char *owner);

/* The caller frees `numbers`. False if memory ran out. */
bool values_read(const struct part *part, const char *name, const struct scale *scale, struct values *values);

/* Replaces the first part's coordinates with those of all parts, which must be in order. False if memory ran out. */
bool join_coordinates(struct survey *survey, int64_t steps);

#endif
