#include "core/meaning/calendar.h"

#include <stdlib.h>
#include <strings.h>

#include "core/base/list.h"
#include "core/meaning/units.h"
#include "core/numerics/portable.h"

enum { DAY_SECONDS = 86400, FIRST_GREGORIAN_DATE = 15821015, MOST_YEARS = 100000000 };

/* The first three count the same days, and differ only in what they call them. */
enum calendar { CALENDAR_STANDARD, CALENDAR_PROLEPTIC, CALENDAR_JULIAN, CALENDAR_365, CALENDAR_366, CALENDAR_360 };

/* Returns -1 for a calendar that CF does not define. */
static int calendar_named(const char *name)
{
    static const struct {
        const char *name;
        enum calendar calendar;
    } names[] = {{"", CALENDAR_STANDARD},          {"standard", CALENDAR_STANDARD},
                 {"gregorian", CALENDAR_STANDARD}, {"proleptic_gregorian", CALENDAR_PROLEPTIC},
                 {"julian", CALENDAR_JULIAN},      {"noleap", CALENDAR_365},
                 {"365_day", CALENDAR_365},        {"all_leap", CALENDAR_366},
                 {"366_day", CALENDAR_366},        {"360_day", CALENDAR_360}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i].name) == 0)
            return names[i].calendar;
    return -1;
}

bool calendars_agree(const char *a, const char *b)
{
    int first = calendar_named(a), second = calendar_named(b);
    if (first < 0 || second < 0)
        return strcmp(a, b) == 0;
    return first == second || (first <= CALENDAR_JULIAN && second <= CALENDAR_JULIAN);
}

static int64_t floor_div(int64_t count, int64_t divisor)
{
    return (count - floor_mod(count, divisor)) / divisor;
}

/* Years start in March here, so that a leap day is the last of its year. */
static int64_t day_number(enum calendar calendar, int64_t year, int64_t month, int64_t day)
{
    if (calendar == CALENDAR_360)
        return 360 * year + 30 * month + day;
    if (calendar == CALENDAR_STANDARD)
        calendar = year * 10000 + month * 100 + day < FIRST_GREGORIAN_DATE ? CALENDAR_JULIAN : CALENDAR_PROLEPTIC;
    year -= month <= 2;
    day += (153 * ((month + 9) % 12) + 2) / 5 + (calendar == CALENDAR_366 ? 366 : 365) * year;
    if (calendar == CALENDAR_JULIAN)
        return day + floor_div(year, 4) - 2;
    return calendar == CALENDAR_PROLEPTIC ? day + floor_div(year, 4) - floor_div(year, 100) + floor_div(year, 400)
                                          : day;
}

/* Reads hours, and any minutes and seconds after colons. Returns seconds. */
static double read_clock(const char **at)
{
    double seconds = 0;
    for (int part = 0; part < 3 && (part == 0 || **at == ':'); part++) {
        char *end;
        seconds += strtod(*at + (part > 0), &end) * (part == 0 ? 3600 : part == 1 ? 60 : 1);
        *at = end;
    }
    return seconds;
}

/* Reads what follows the date: a time of day and a zone, as in T12:00:00+01:00 or 12:00 -0600. */
static bool read_time(const char *at, double *seconds)
{
    at += strspn(at, " T_");
    *seconds = *at >= '0' && *at <= '9' ? read_clock(&at) : 0;
    at += strspn(at, " ");
    at += *at == 'Z' ? 1 : strncmp(at, "UTC", 3) == 0 || strncmp(at, "GMT", 3) == 0 ? 3 : 0;
    int sign = *at == '-' ? -1 : 1;
    at += *at == '+' || *at == '-';
    if (strspn(at, "0123456789") == 4) {
        char *end;
        long packed = strtol(at, &end, 10), minutes = packed / 100 * 60 + packed % 100;
        *seconds -= sign * (double)minutes * 60;
        at = end;
    } else if (*at >= '0' && *at <= '9') {
        *seconds -= sign * read_clock(&at);
    }
    return !at[strspn(at, " ")] && isfinite(*seconds);
}

bool time_units_parse(const char *units, const char *calendar, struct time_units *out)
{
    struct quantity unit = unit_named(units);
    char *at = strcasestr(units, " since ");
    int kind = calendar_named(calendar);
    if (!at || kind < 0 || unit.dimension != DIMENSION_TIME)
        return false;
    const char *start = at + strlen(" since ");
    int64_t year = strtoll(start, &at, 10), month = *at == '-' ? strtoll(at + 1, &at, 10) : 1,
            day = *at == '-' ? strtoll(at + 1, &at, 10) : 1;
    if (at == start || year < -MOST_YEARS || year > MOST_YEARS || month < 1 || month > 12 || day < 1 || day > 31)
        return false;
    *out = (struct time_units){unit.amount, day_number(kind, year, month, day), 0};
    return read_time(at, &out->time);
}

long double time_since(const struct time_units *frame, const struct time_units *units, long double time)
{
    long double scaled = units->seconds < 1 ? time / rint(1 / units->seconds) : time * units->seconds;
    return scaled + (long double)(units->day - frame->day) * DAY_SECONDS + (units->time - frame->time);
}
