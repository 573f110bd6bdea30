/* The `checksum` sink: the sum, modulo 2^64, of a hash of each cell's bits and index, so that cells may be taken in
 * any order. Its bits are a promise to users: they never change. It detects accidents, not forgery. */
#ifndef HALOD_CORE_NUMERICS_CHECKSUM_H
#define HALOD_CORE_NUMERICS_CHECKSUM_H

#include "core/numerics/missing.h"

/* A bijection with Stafford's "Mix13" constants. */
PORTABLE uint64_t checksum_mix(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
    value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
    return value ^ value >> 31;
}

/* Takes a cell's bits, zero-extended, and makes every NaN all ones. */
PORTABLE uint64_t checksum_canonical(enum dtype dtype, uint64_t bits)
{
    bool nan = dtype == DTYPE_FLOAT16   ? (bits & 0x7fffU) > 0x7c00U
               : dtype == DTYPE_FLOAT32 ? (bits & 0x7fffffffU) > 0x7f800000U
                                        : dtype == DTYPE_FLOAT64 && (bits & ~SIGN_BIT) > 0x7ff0000000000000ULL;
    return nan ? UINT64_MAX : bits;
}

PORTABLE uint64_t checksum_bits(enum dtype dtype, const void *cells, int64_t at)
{
    return checksum_canonical(dtype, cell_bits_at(cells, dtype_size(dtype), at));
}

/* `index` counts cells in C order. */
PORTABLE uint64_t checksum_term(uint64_t bits, uint64_t index)
{
    return checksum_mix(checksum_mix(bits) + (index + 1) * 0x9e3779b97f4a7c15ULL);
}

#endif
