/* What STAGE_ARITHMETIC does with a cell `a` and an operand `b`, in float32 or float64. */
#ifndef HALOD_CORE_NUMERICS_ARITHMETIC_H
#define HALOD_CORE_NUMERICS_ARITHMETIC_H

#include "core/numerics/portable.h"

enum arithmetic {
    ARITHMETIC_ADD,
    ARITHMETIC_SUBTRACT,
    ARITHMETIC_MULTIPLY,
    ARITHMETIC_DIVIDE,
    /* The parts of a filter that leaves missing cells out. */
    ARITHMETIC_PRESENCE, /* 1, or 0 for a missing cell. */
    ARITHMETIC_ZEROED,   /* The cell, or 0 for a missing one. */
    ARITHMETIC_OPERAND,
    ARITHMETIC_RESCALE, /* A sum `a` over the weight `b` that was there, times `value`; with `value` 0, just the sum. */
};

#define ARITHMETIC_RESULT(real, arithmetic, a, b, value)                \
    ((arithmetic) == ARITHMETIC_ADD        ? (a) + (b)                  \
     : (arithmetic) == ARITHMETIC_SUBTRACT ? (a) - (b)                  \
     : (arithmetic) == ARITHMETIC_MULTIPLY ? (a) * (b)                  \
     : (arithmetic) == ARITHMETIC_DIVIDE   ? (a) / (b)                  \
     : (arithmetic) == ARITHMETIC_PRESENCE ? (isnan(a) ? (real)0 : 1)   \
     : (arithmetic) == ARITHMETIC_ZEROED   ? (isnan(a) ? (real)0 : (a)) \
     : (arithmetic) == ARITHMETIC_OPERAND  ? (b)                        \
     : (b) == 0                            ? (real)NAN                  \
     : (value) == 0                        ? (a)                        \
                                           : (a) / (b) * (value))

#endif
