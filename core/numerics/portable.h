/* The headers of this folder fix the order of arithmetic. C and CUDA both compile them, with contraction off,
 * so every back end gives the same bits. */
#ifndef HALOD_CORE_NUMERICS_PORTABLE_H
#define HALOD_CORE_NUMERICS_PORTABLE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#define PORTABLE_CALL static __noinline__ __host__ __device__
#define PORTABLE_UNROLLED _Pragma("unroll")
#else
#define PORTABLE static inline __attribute__((always_inline))
#define PORTABLE_CALL static __attribute__((noinline, unused))
#define PORTABLE_UNROLLED _Pragma("GCC unroll 32")
#endif

#define SIGN_BIT 0x8000000000000000ULL

PORTABLE uint64_t double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

PORTABLE double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* 2 to the power of `exponent`, which is from -1022 to 1023. */
PORTABLE double power_of_two(int exponent)
{
    return double_from_bits((uint64_t)(exponent + 1023) << 52);
}

PORTABLE int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

PORTABLE int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The remainder in [0, divisor), whatever the sign of `value`. */
PORTABLE int64_t floor_mod(int64_t value, int64_t divisor)
{
    int64_t remainder = value % divisor;
    return remainder < 0 ? remainder + divisor : remainder;
}

PORTABLE int64_t ceil_div(int64_t value, int64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

PORTABLE int64_t round_up(int64_t value, int64_t multiple)
{
    return ceil_div(value, multiple) * multiple;
}

#endif
