/* Seeded random choices for property tests. */
#ifndef HALOD_TESTS_UNIT_DICE_H
#define HALOD_TESTS_UNIT_DICE_H

#include "core/numerics/checksum.h"

struct dice {
    uint64_t throws;
};

static inline uint64_t dice_bits(struct dice *dice)
{
    return checksum_mix(++dice->throws * 0x9e3779b97f4a7c15ULL);
}

/* From `least` to `most`, both included. */
static inline int64_t dice_between(struct dice *dice, int64_t least, int64_t most)
{
    return least + (int64_t)(dice_bits(dice) % (uint64_t)(most - least + 1));
}

#endif
