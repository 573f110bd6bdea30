/* The `random` source. Its bits are a promise to users: they never change.
 *
 * Cells 2k and 2k + 1, counted in C order, come from one Philox4x32-10 block (Salmon et al., 2011) whose counter is
 * k and whose key is the seed. `normal` turns the block into its two cells by Box and Muller's transform, with series
 * of our own, since maths libraries differ in their last bits. */
#ifndef HALOD_CORE_NUMERICS_RANDOM_H
#define HALOD_CORE_NUMERICS_RANDOM_H

#include "core/numerics/portable.h"

enum distribution { DISTRIBUTION_UNIFORM, DISTRIBUTION_NORMAL };

struct random_source {
    uint64_t seed;
    double offset, scale; /* A cell is offset + scale * variate. */
    double ceiling;       /* Uniform: the greatest value below `high` that the array's type holds. */
    enum distribution distribution;
    bool whole; /* Uniform: round down, so that every integer is as likely as the others. */
};

enum { PHILOX_ROUNDS = 10 };
#define PHILOX_MULTIPLIER_0 0xD2511F53U
#define PHILOX_MULTIPLIER_1 0xCD9E8D57U
#define PHILOX_KEY_STEP_0 0x9E3779B9U
#define PHILOX_KEY_STEP_1 0xBB67AE85U

PORTABLE void philox_block(uint64_t seed, uint64_t counter, uint64_t *even, uint64_t *odd)
{
    uint32_t word0 = (uint32_t)counter, word1 = (uint32_t)(counter >> 32), word2 = 0, word3 = 0;
    uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
    for (int round = 0; round < PHILOX_ROUNDS; round++) {
        uint64_t product0 = (uint64_t)PHILOX_MULTIPLIER_0 * word0, product1 = (uint64_t)PHILOX_MULTIPLIER_1 * word2;
        word0 = (uint32_t)(product1 >> 32) ^ word1 ^ key0;
        word1 = (uint32_t)product1;
        word2 = (uint32_t)(product0 >> 32) ^ word3 ^ key1;
        word3 = (uint32_t)product0;
        key0 += PHILOX_KEY_STEP_0;
        key1 += PHILOX_KEY_STEP_1;
    }
    *even = (uint64_t)word1 << 32 | word0;
    *odd = (uint64_t)word3 << 32 | word2;
}

/* The top 52 bits, as a number in [0, 1). */
PORTABLE double unit_interval(uint64_t bits)
{
    return double_from_bits(bits >> 12 | 0x3ff0000000000000ULL) - 1;
}

/* The natural logarithm of a positive normal number, as 2 atanh((m - 1) / (m + 1)) of a mantissa m near 1. */
PORTABLE double series_log(double value)
{
    const uint64_t root_half = 0x3fe6a09e667f3bcdULL;
    uint64_t shifted = double_bits(value) + (0x3ff0000000000000ULL - root_half);
    double exponent = double_from_bits(shifted >> 52 | 0x4330000000000000ULL) - (0x1p52 + 1023);
    double mantissa = double_from_bits((shifted & 0x000fffffffffffffULL) + root_half);
    double ratio = (mantissa - 1) / (mantissa + 1), z = ratio * ratio;
    double tail = 1.0 / 13 + z * (1.0 / 15 + z * (1.0 / 17 + z * (1.0 / 19 + z * (1.0 / 21))));
    double series = 1 + z * (1.0 / 3 + z * (1.0 / 5 + z * (1.0 / 7 + z * (1.0 / 9 + z * (1.0 / 11 + z * tail)))));
    return exponent * 0.693147180559945309417 + 2 * ratio * series;
}

/* Taylor's series, good to the last bit or two for angles within an eighth of a turn of 0. */
PORTABLE void series_sine_cosine(double angle, double *sine, double *cosine)
{
    double z = -(angle * angle);
    double odd_tail = 1.0 / 362880 + z * (1.0 / 39916800 + z * (1.0 / 6227020800 + z * (1.0 / 1307674368000)));
    double even_tail = 1.0 / 3628800 + z * (1.0 / 479001600 + z * (1.0 / 87178291200 + z * (1.0 / 20922789888000)));
    *sine = angle * (1 + z * (1.0 / 6 + z * (1.0 / 120 + z * (1.0 / 5040 + z * odd_tail))));
    *cosine = 1 + z * (1.0 / 2 + z * (1.0 / 24 + z * (1.0 / 720 + z * (1.0 / 40320 + z * even_tail))));
}

PORTABLE double uniform_cell(const struct random_source *source, uint64_t bits)
{
    double value = source->offset + source->scale * unit_interval(bits);
    value = value < source->ceiling ? value : source->ceiling;
    return source->whole ? floor(value) : value;
}

PORTABLE void normal_cells(const struct random_source *source, uint64_t even_bits, uint64_t odd_bits, double *even,
                           double *odd)
{
    double radius = sqrt(-2 * series_log(1 - unit_interval(even_bits)));
    double sine, cosine;
    series_sine_cosine((unit_interval(odd_bits) - 0.5) * 1.570796326794896619231, &sine, &cosine);
    /* The two lowest bits, which the angle does not use, pick one of four quarter turns. */
    radius = odd_bits & 2 ? -radius : radius;
    *even = source->offset + source->scale * (radius * (odd_bits & 1 ? -sine : cosine));
    *odd = source->offset + source->scale * (radius * (odd_bits & 1 ? cosine : sine));
}

/* Cells 2 * pair and 2 * pair + 1. */
PORTABLE void random_pair(const struct random_source *source, uint64_t pair, double *even, double *odd)
{
    uint64_t even_bits, odd_bits;
    philox_block(source->seed, pair, &even_bits, &odd_bits);
    if (source->distribution == DISTRIBUTION_NORMAL) {
        normal_cells(source, even_bits, odd_bits, even, odd);
    } else {
        *even = uniform_cell(source, even_bits);
        *odd = uniform_cell(source, odd_bits);
    }
}

#endif
