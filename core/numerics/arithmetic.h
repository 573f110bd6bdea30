/* What STAGE_ARITHMETIC does with a cell `a` and an operand `b`. A filter that skips missing cells is built of these
 * operations. */
#ifndef HALOD_CORE_NUMERICS_ARITHMETIC_H
#define HALOD_CORE_NUMERICS_ARITHMETIC_H

#include "core/numerics/portable.h"

enum arithmetic {
    ARITHMETIC_PRESENCE, /* 1, or 0 for a missing cell. */
    ARITHMETIC_ZEROED,   /* The cell, or 0 for a missing one. */
    ARITHMETIC_OPERAND,
    ARITHMETIC_RESCALE, /* A sum `a` over the present weight `b`, times `value`; with `value` 0, just `a`. */
};

#define ARITHMETIC_RESULT(real, arithmetic, a, b, value)               \
    ((arithmetic) == ARITHMETIC_PRESENCE  ? (isnan(a) ? (real)0 : 1)   \
     : (arithmetic) == ARITHMETIC_ZEROED  ? (isnan(a) ? (real)0 : (a)) \
     : (arithmetic) == ARITHMETIC_OPERAND ? (b)                        \
     : (b) == 0                           ? (real)NAN                  \
     : (value) == 0                       ? (a)                        \
                                          : (a) / (b) * (value))

#endif
