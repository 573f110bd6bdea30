/* What the kernels' loops tell the compiler. */
#ifndef HALOD_CPU_KERNELS_HINTS_H
#define HALOD_CPU_KERNELS_HINTS_H

#include "cpu/kernels.h"

#define UNROLLED _Pragma("GCC unroll 8")
#define FULLY_UNROLLED _Pragma("GCC unroll 64")

/* No iteration of the loop reads what another writes. A result may replace its own input. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

/* The address is a guess, and may lie in no object. */
PORTABLE void prefetch_at(const void *base, int64_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset)); // NOLINT(performance-no-int-to-ptr)
}

/* Gives a value a loop of its own, by calling an inlined function with it as a constant. */
#define CONSTANT_CASE(constant, function, ...) \
    case constant:                             \
        function(constant, __VA_ARGS__);       \
        break;

#endif
