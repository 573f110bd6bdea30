/* The order of arithmetic over a window's taps, which are taken in the order of their list.
 *
 * A weighted sum rounds each weight to the stage's type. It goes through the taps in runs of TAP_RUN: a run starts at
 * -0 and takes each tap with one fused multiply-add, and is then added to the total, which starts at -0 too. Runs keep
 * the error of 65,536 terms near that of 600. The total is then scaled by BOX_SCALE, unless the divisor is 1.
 *
 * A standard deviation is worked out in float64 in two passes, so that an offset costs no accuracy: the mean of the
 * cells that count, and then the sums of their distances from it and of those squared. */
#ifndef HALOD_CORE_NUMERICS_TAPS_H
#define HALOD_CORE_NUMERICS_TAPS_H

#include "core/numerics/box.h"

enum { TAP_RUN = 128 };

PORTABLE void stddev_take_first(double *count, double *sum, double value, bool skips)
{
    bool counts = !skips || value == value;
    *count += counts ? 1 : 0;
    *sum += counts ? value : 0;
}

PORTABLE void stddev_take_second(double *distances, double *squares, double value, double mean, bool skips)
{
    double distance = !skips || value == value ? value - mean : 0;
    *distances += distance;
    *squares += distance * distance;
}

PORTABLE double stddev_of_variance(double variance)
{
    return sqrt(variance < 0 ? 0 : variance);
}

/* The sum of the distances corrects for the rounding of the mean. NaN if no cell counted. */
PORTABLE double stddev_result(double count, double distances, double squares)
{
    return stddev_of_variance((squares - distances * distances / count) / count);
}

#endif
