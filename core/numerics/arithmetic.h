/* The parts of a filter that leaves missing cells out: what STAGE_ARITHMETIC does with a cell `a` and an operand `b`.
 */
#ifndef HALOD_CORE_NUMERICS_ARITHMETIC_H
#define HALOD_CORE_NUMERICS_ARITHMETIC_H

#include "core/numerics/portable.h"

enum arithmetic {
    ARITHMETIC_PRESENCE, /* 1, or 0 for a missing cell. */
    ARITHMETIC_ZEROED,   /* The cell, or 0 for a missing one. */
    ARITHMETIC_OPERAND,
    ARITHMETIC_RESCALE, /* A sum `a` over the weight `b` that was there, times `value`; with `value` 0, just the sum. */
};

#define ARITHMETIC_RESULT(real, arithmetic, a, b, value)               \
    ((arithmetic) == ARITHMETIC_PRESENCE  ? (isnan(a) ? (real)0 : 1)   \
     : (arithmetic) == ARITHMETIC_ZEROED  ? (isnan(a) ? (real)0 : (a)) \
     : (arithmetic) == ARITHMETIC_OPERAND ? (b)                        \
     : (b) == 0                           ? (real)NAN                  \
     : (value) == 0                       ? (a)                        \
                                          : (a) / (b) * (value))

#endif
