/* The order of arithmetic when bins of cells are merged into one result each, as `reduce` and `coarsen` do.
 *
 * A bin's cells are taken in C order. If it is BIN_LANES_FROM cells or more along the last axis, its column j goes
 * to SIMD lane j mod BIN_LANES; then lane i + d is added to each lane i below d, for d = 8, 4, 2 and 1. Sums are in
 * float64.
 *
 * A large bin is merged in levels, each a pass. Every level but the last writes the first statistic_words fields of
 * each struct moments side by side along the last axis, and the next level reads those in place of cells. */
#ifndef HALOD_CORE_NUMERICS_BINS_H
#define HALOD_CORE_NUMERICS_BINS_H

#include "core/numerics/portable.h"

enum { BIN_LANES = 16, BIN_LANES_FROM = 64 };

/* The minimum and the mode work on the keys of keys.h. */
enum statistic { STATISTIC_SUM, STATISTIC_MEAN, STATISTIC_STDDEV, STATISTIC_MINIMUM, STATISTIC_MODE };

/* Sums over the cells that are not missing. For a standard deviation, `sum` and `squares` are of their distances from
 * `centre`, so that an offset costs no accuracy. */
struct moments {
    double count, sum, squares, centre;
};

PORTABLE int statistic_words(enum statistic statistic)
{
    return statistic == STATISTIC_STDDEV ? 4 : statistic < STATISTIC_STDDEV ? 2 : 1;
}

/* `present` is whether the cell is not missing. */
PORTABLE struct moments moments_take_if(struct moments own, double cell, bool present, bool centred)
{
    if (centred) {
        own.centre = (present & (own.count == 0)) ? cell : own.centre;
        cell = present ? cell - own.centre : 0;
        own.squares += cell * cell;
    }
    own.sum += present ? cell : 0;
    own.count += present ? 1 : 0;
    return own;
}

PORTABLE struct moments moments_take(struct moments own, double cell, bool centred)
{
    return moments_take_if(own, cell, cell == cell, centred);
}

PORTABLE struct moments moments_around(struct moments own, double centre)
{
    double shift = own.count == 0 ? 0 : own.centre - centre, sum = own.sum + own.count * shift;
    struct moments moved = {own.count, sum, own.squares + shift * (own.sum + sum), centre};
    return moved;
}

PORTABLE struct moments moments_join(struct moments own, struct moments other, bool centred)
{
    if (centred) {
        own.centre = own.count == 0 ? other.centre : own.centre;
        other = moments_around(other, own.centre);
        own.squares += other.squares;
    }
    own.sum += other.sum;
    own.count += other.count;
    return own;
}

/* Centres the moments on their mean, for the next level. Otherwise a first cell that is an outlier would be the centre
 * of all levels. */
PORTABLE struct moments moments_kept(struct moments own, bool centred)
{
    return centred ? moments_around(own, own.count == 0 ? 0 : own.centre + own.sum / own.count) : own;
}

PORTABLE double moments_result(struct moments own, enum statistic statistic)
{
    if (statistic == STATISTIC_SUM)
        return own.count == 0 ? NAN : own.sum;
    if (statistic == STATISTIC_MEAN)
        return own.sum / own.count;
    double variance = (own.squares - own.sum * own.sum / own.count) / own.count;
    return sqrt(variance < 0 ? 0 : variance);
}

#endif
