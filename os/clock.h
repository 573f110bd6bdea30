#ifndef HALOD_OS_CLOCK_H
#define HALOD_OS_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Seconds on a clock that never jumps. */
double clock_seconds(void);

/* Microseconds since 1970. */
int64_t clock_wall_micros(void);

struct timespec clock_timespec(double seconds);
void clock_sleep(double seconds);

struct timestamp {
    char text[40];
};

/* Writes a time as 2026-01-01T00:00:00.123Z. */
struct timestamp format_timestamp(int64_t wall_micros);

#endif
