/* Conversions between cell types. Each goes through a double, rounds to nearest even, and saturates. */
#ifndef HALOD_CORE_NUMERICS_CONVERT_H
#define HALOD_CORE_NUMERICS_CONVERT_H

#include "core/numerics/dtype.h"
#include "core/numerics/portable.h"

PORTABLE double half_to_double(uint16_t half)
{
    uint64_t magnitude = half & 0x7fffU;
    uint64_t normal = (magnitude << 42) + ((uint64_t)(1023 - 15) << 52);
    uint64_t not_finite = (magnitude << 42) | 0x7ff0000000000000ULL;
    uint64_t subnormal = double_bits((double)(int32_t)magnitude * 0x1p-24);
    uint64_t bits = magnitude < 0x0400U ? subnormal : magnitude < 0x7c00U ? normal : not_finite;
    return double_from_bits(bits | (uint64_t)(half & 0x8000U) << 48);
}

PORTABLE uint16_t half_from_double(double value)
{
    uint64_t bits = double_bits(value) & ~SIGN_BIT;
    double magnitude = double_from_bits(bits);
    /* The last bit of a sum with 2^28 is worth 2^-24, a subnormal half's. */
    uint64_t subnormal = double_bits(magnitude + 0x1p28) & 0xffffU;
    uint64_t rounded = bits + ((1ULL << 41) - 1) + (bits >> 42 & 1);
    uint64_t normal = (rounded >> 42) - ((uint64_t)(1023 - 15) << 10);
    uint64_t too_large = bits > 0x7ff0000000000000ULL ? 0x7e00U : 0x7c00U;
    uint64_t half = magnitude < 0x1p-14 ? subnormal : magnitude < 65520.0 ? normal : too_large;
    return (uint16_t)(half | (double_bits(value) >> 48 & 0x8000U));
}

/* Clamps before any cast, because processors disagree on casts out of range. NaN becomes 0. */
PORTABLE double round_within(double value, double least, double most)
{
    value = value == value ? value : 0;
    value = value < least ? least : value;
    return rint(value > most ? most : value);
}

PORTABLE double cell_load(enum dtype dtype, const void *cells, int64_t at)
{
    switch (dtype) {
    case DTYPE_BOOL:
        return ((const uint8_t *)cells)[at] != 0;
    case DTYPE_INT8:
        return ((const int8_t *)cells)[at];
    case DTYPE_UINT8:
        return ((const uint8_t *)cells)[at];
    case DTYPE_INT16:
        return ((const int16_t *)cells)[at];
    case DTYPE_UINT16:
        return ((const uint16_t *)cells)[at];
    case DTYPE_INT32:
        return ((const int32_t *)cells)[at];
    case DTYPE_UINT32:
        return ((const uint32_t *)cells)[at];
    case DTYPE_INT64:
        return (double)((const int64_t *)cells)[at];
    case DTYPE_UINT64:
        return (double)((const uint64_t *)cells)[at];
    case DTYPE_FLOAT16:
        return half_to_double(((const uint16_t *)cells)[at]);
    case DTYPE_FLOAT32:
        return ((const float *)cells)[at];
    default:
        return ((const double *)cells)[at];
    }
}

PORTABLE void cell_store(enum dtype dtype, void *cells, int64_t at, double value)
{
    switch (dtype) {
    case DTYPE_BOOL:
        ((uint8_t *)cells)[at] = (uint8_t)round_within(value, 0, 1);
        break;
    case DTYPE_INT8:
        ((int8_t *)cells)[at] = (int8_t)round_within(value, INT8_MIN, INT8_MAX);
        break;
    case DTYPE_UINT8:
        ((uint8_t *)cells)[at] = (uint8_t)round_within(value, 0, UINT8_MAX);
        break;
    case DTYPE_INT16:
        ((int16_t *)cells)[at] = (int16_t)round_within(value, INT16_MIN, INT16_MAX);
        break;
    case DTYPE_UINT16:
        ((uint16_t *)cells)[at] = (uint16_t)round_within(value, 0, UINT16_MAX);
        break;
    case DTYPE_INT32:
        ((int32_t *)cells)[at] = (int32_t)round_within(value, INT32_MIN, INT32_MAX);
        break;
    case DTYPE_UINT32:
        ((uint32_t *)cells)[at] = (uint32_t)round_within(value, 0, UINT32_MAX);
        break;
    case DTYPE_INT64:
        ((int64_t *)cells)[at] = value >= 0x1p63 ? INT64_MAX : (int64_t)round_within(value, -0x1p63, 0x1p63);
        break;
    case DTYPE_UINT64:
        ((uint64_t *)cells)[at] = value >= 0x1p64 ? UINT64_MAX : (uint64_t)round_within(value, 0, 0x1p64);
        break;
    case DTYPE_FLOAT16:
        ((uint16_t *)cells)[at] = half_from_double(value);
        break;
    case DTYPE_FLOAT32:
        ((float *)cells)[at] = (float)value;
        break;
    default:
        ((double *)cells)[at] = value;
    }
}

/* Room for one cell of any type. Its bytes start at the first. */
union cell {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    int64_t i64;
    float f32;
    double f64;
};

#endif
