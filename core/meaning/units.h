/* Units of length, angle and time, by the names that people and files give them. */
#ifndef HALOD_CORE_MEANING_UNITS_H
#define HALOD_CORE_MEANING_UNITS_H

#include <stdbool.h>

enum dimension { DIMENSION_NONE, DIMENSION_LENGTH, DIMENSION_ANGLE, DIMENSION_TIME };

/* All zero is an unknown quantity. */
struct quantity {
    enum dimension dimension;
    double amount;      /* In metres, degrees or seconds. */
    double unit;        /* The amount of one of the unit that it was given in. */
    const char *symbol; /* That unit's usual symbol. */
};

/* The unit that the first word names, as in "km", "micrometer", "degrees_east" or "hours since 2020-01-01". */
struct quantity unit_named(const char *text);

/* Parses a number and a unit, such as 30m or 0.5 µm. */
struct quantity quantity_parse(const char *text);

#endif
