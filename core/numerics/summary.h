/* What a reduction has seen so far. Every part is exact, so summaries may be merged in any order, and a back end may
 * reach them by any exact method. All zero is the summary of no cells. */
#ifndef HALOD_CORE_NUMERICS_SUMMARY_H
#define HALOD_CORE_NUMERICS_SUMMARY_H

#include "core/numerics/convert.h"
#include "core/numerics/exact_sum.h"

struct summary {
    int64_t count, missing;
    /* The greatest key, and the greatest complement of a key, of the cells that are not missing. */
    uint64_t greatest_key, least_key_complement;
    struct exact_sum sum, squares; /* Over the finite cells. */
    uint64_t checksum;
    int64_t unmarked; /* Missing cells that an integer result had no marker for, with or without a reduction. */
};

/* Keys order cells as unsigned integers, with -0 below +0. Every type that fits a double takes the double's key;
 * an int64's is its bits with the sign flipped, and a uint64 is its own. */
PORTABLE uint64_t summary_key(double value)
{
    uint64_t bits = double_bits(value);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

PORTABLE void summary_see_key(struct summary *summary, uint64_t key)
{
    summary->greatest_key = key > summary->greatest_key ? key : summary->greatest_key;
    summary->least_key_complement = ~key > summary->least_key_complement ? ~key : summary->least_key_complement;
}

/* Adds cells to the statistics one by one, in plain C. */
void summary_add_cells(struct summary *summary, enum dtype dtype, const void *cells, int64_t count);

/* Also settles the carries of `into`. */
void summary_merge(struct summary *into, const struct summary *other);

struct statistics {
    double sum, mean, stddev;
    /* Of `extreme_dtype`: int64 or uint64 for those types, else float64, and NaN if no cell counted. */
    union cell least, greatest;
    enum dtype extreme_dtype;
};

struct statistics summary_statistics(const struct summary *summary, enum dtype dtype);

#endif
