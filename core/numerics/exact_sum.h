/* A sum without rounding, so its value cannot depend on the order of its terms. It is a fixed-point number wide enough
 * for the squares of all doubles. Each limb counts 32 bits and has as many to spare, so carries can wait. */
#ifndef HALOD_CORE_NUMERICS_EXACT_SUM_H
#define HALOD_CORE_NUMERICS_EXACT_SUM_H

#include "core/numerics/portable.h"

enum { EXACT_LIMBS = 136, EXACT_FRACTION_BITS = 2176 };

/* The sum of limb[i] * 2^(32 i - EXACT_FRACTION_BITS). Call exact_carry at least every 2^30 terms. */
struct exact_sum {
    int64_t limb[EXACT_LIMBS];
};

/* A finite double's magnitude, as mantissa * 2^exponent. */
PORTABLE uint64_t exact_mantissa(double value, int *exponent)
{
    uint64_t bits = double_bits(value), fraction = bits & 0x000fffffffffffffULL;
    int biased = (int)(bits >> 52 & 0x7ff);
    *exponent = (biased ? biased : 1) - 1075;
    return biased ? fraction | 1ULL << 52 : fraction;
}

/* Splits magnitude * 2^exponent into what it adds to three limbs, and returns the number of the first. */
PORTABLE int exact_split(uint64_t magnitude, int exponent, int64_t parts[3])
{
    int position = exponent + EXACT_FRACTION_BITS, shift = position % 32;
    uint64_t upper = magnitude >> (32 - shift);
    parts[0] = (int64_t)(magnitude << shift & 0xffffffffU);
    parts[1] = (int64_t)(upper & 0xffffffffU);
    parts[2] = (int64_t)(upper >> 32);
    return position / 32;
}

PORTABLE void exact_add(struct exact_sum *sum, bool negative, uint64_t magnitude, int exponent)
{
    int64_t parts[3];
    int first = exact_split(magnitude, exponent, parts);
    for (int i = 0; i < 3; i++)
        sum->limb[first + i] += negative ? -parts[i] : parts[i];
}

PORTABLE void exact_add_double(struct exact_sum *sum, double value)
{
    int exponent;
    uint64_t mantissa = exact_mantissa(value, &exponent);
    exact_add(sum, value < 0, mantissa, exponent);
}

/* Adds the square of magnitude * 2^exponent. */
PORTABLE void exact_add_square(struct exact_sum *sum, uint64_t magnitude, int exponent)
{
    uint64_t low = magnitude & 0xffffffffU, high = magnitude >> 32;
    exact_add(sum, false, low * low, 2 * exponent);
    exact_add(sum, false, low * high, 2 * exponent + 33);
    exact_add(sum, false, high * high, 2 * exponent + 64);
}

/* Brings every limb but the last, which holds the sign, into [0, 2^32). */
PORTABLE void exact_carry(struct exact_sum *sum)
{
    for (int i = 0; i + 1 < EXACT_LIMBS; i++) {
        sum->limb[i + 1] += sum->limb[i] >> 32;
        sum->limb[i] &= 0xffffffff;
    }
}

#endif
