/* The source of `reduce` and `coarsen`. Each of its cells merges one bin, which is a box of the input's cells, in the
 * order that core/numerics/bins.h fixes. */
#ifndef HALOD_CORE_PLAN_BINS_H
#define HALOD_CORE_PLAN_BINS_H

#include "core/array/remap.h"
#include "core/numerics/bins.h"
#include "core/numerics/keys.h"
#include "core/numerics/missing.h"

/* All zero means that the source has no bins. */
struct bins {
    bool active;
    enum statistic statistic;
    /* The words that an item of the input, and a result, take along the last axis: 1, or more for moments. */
    int32_t words_in, words_out;
    int64_t size[MAX_AXES]; /* In items, by the input's axis. The last bin along an axis may be shorter. */
    struct shape shape;     /* Of the input. */
    struct remap order;     /* Of the result's axes. It moves those that a reduction drops to the front. */
    enum dtype dtype;       /* Of the input. */
    struct marker marker;
    struct keying keying; /* For a minimum or a mode. It handles an integer's marker, but not a float's. */
    bool can_miss;        /* As in a stage. */
};

int64_t bins_items(const struct bins *bins);

/* How many of the input's cells make one cell of the results; 1 if there are no bins. */
int64_t bins_shrinkage(const struct bins *bins);

static inline bool bins_have_lanes(const struct bins *bins)
{
    return bins->size[LAST_AXIS] >= BIN_LANES_FROM && bins->statistic != STATISTIC_MODE;
}

/* The bins, counted along the input's axes, that make a region of the results. */
struct region bins_of_results(const struct bins *bins, const struct region *results);

/* The input's cells in the bins at `positions`. */
struct region bins_cells(const struct bins *bins, const struct region *positions);

#endif
