/* CF's times: numbers of a unit since an epoch, in one of the calendars of climate models. */
#ifndef HALOD_CORE_MEANING_CALENDAR_H
#define HALOD_CORE_MEANING_CALENDAR_H

#include <stdbool.h>
#include <stdint.h>

struct time_units {
    double seconds; /* The length of one unit. */
    int64_t day;    /* The epoch's day number. */
    double time;    /* The epoch's seconds into that day, in UTC. */
};

/* Parses the attributes `units` and `calendar`, which may be empty. False for months and years, whose length varies. */
bool time_units_parse(const char *units, const char *calendar, struct time_units *out);

/* Whether a time in one calendar is a time in the other. */
bool calendars_agree(const char *a, const char *b);

/* The seconds from the epoch of `frame` to a time in `units`. A long double holds nanoseconds over centuries. */
long double time_since(const struct time_units *frame, const struct time_units *units, long double time);

#endif
