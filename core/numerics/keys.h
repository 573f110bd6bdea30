/* Rank filters compare keys: unsigned integers as wide as the cells, in the cells' order, with -0 below +0. Processors
 * disagree on the minimum of zeros and NaNs, and agree on integers.
 *
 * All missing cells get one key, the least or the greatest. In a float, only NaNs would have those keys. In an
 * integer with a marker, the keys on one side of the marker's shift one towards it, which frees the key at that end. */
#ifndef HALOD_CORE_NUMERICS_KEYS_H
#define HALOD_CORE_NUMERICS_KEYS_H

#include "core/numerics/portable.h"

struct keying {
    uint64_t flip;          /* The bits to flip in every cell. Complementing this reverses the order. */
    uint64_t negative_flip; /* The bits to flip as well where the top bit is set. */
    uint64_t largest;       /* A cell whose bits below the top one exceed this is NaN. */
    uint64_t missing_bits;  /* The cell that `missing_key` stands for. Without a marker, an integer's is real. */
    uint64_t missing_key;
    uint64_t marker_key; /* The marker's own place in the order; `missing_key` if there is no marker. */
};

/* Defines the two directions for cells of one unsigned type. `marked` is whether `marker_key` is not `missing_key`. */
#define DEFINE_KEYS(T, to_key, from_key)                                                                     \
    PORTABLE T to_key(const struct keying *keying, T bits, bool marked)                                      \
    {                                                                                                        \
        const T low_bits = (T) ~(T)0 >> 1, marker = (T)keying->marker_key, missing = (T)keying->missing_key; \
        T key = bits ^ (T)keying->flip ^ (bits > low_bits ? (T)keying->negative_flip : (T)0);                \
        if (!marked)                                                                                         \
            return (T)(bits & low_bits) > (T)keying->largest ? missing : key;                                \
        return key == marker ? missing : missing ? (T)(key - (key > marker)) : (T)(key + (key < marker));    \
    }                                                                                                        \
    PORTABLE T from_key(const struct keying *keying, T key, bool marked)                                     \
    {                                                                                                        \
        const T low_bits = (T) ~(T)0 >> 1, marker = (T)keying->marker_key, missing = (T)keying->missing_key; \
        T moved = !marked ? key : missing ? (T)(key + (key >= marker)) : (T)(key - (key <= marker));         \
        T bits = moved ^ (T)keying->flip;                                                                    \
        bits ^= bits > low_bits ? (T)keying->negative_flip : (T)0;                                           \
        return key == missing ? (T)keying->missing_bits : bits;                                              \
    }

DEFINE_KEYS(uint8_t, to_key_u8, from_key_u8)
DEFINE_KEYS(uint16_t, to_key_u16, from_key_u16)
DEFINE_KEYS(uint32_t, to_key_u32, from_key_u32)
DEFINE_KEYS(uint64_t, to_key_u64, from_key_u64)

/* Takes and gives the bits of a cell of `size` bytes. */
PORTABLE uint64_t rekey_marked(const struct keying *keying, bool to_key, bool marked, int64_t size, uint64_t bits)
{
    if (size == 1)
        return to_key ? to_key_u8(keying, (uint8_t)bits, marked) : from_key_u8(keying, (uint8_t)bits, marked);
    if (size == 2)
        return to_key ? to_key_u16(keying, (uint16_t)bits, marked) : from_key_u16(keying, (uint16_t)bits, marked);
    if (size == 4)
        return to_key ? to_key_u32(keying, (uint32_t)bits, marked) : from_key_u32(keying, (uint32_t)bits, marked);
    return to_key ? to_key_u64(keying, bits, marked) : from_key_u64(keying, bits, marked);
}

PORTABLE uint64_t rekey(const struct keying *keying, bool to_key, int64_t size, uint64_t bits)
{
    return rekey_marked(keying, to_key, keying->marker_key != keying->missing_key, size, bits);
}

/* The position of a percentile among `count` sorted cells. */
PORTABLE int32_t rank_of(double percentile, int32_t count)
{
    int32_t rank = (int32_t)(count * percentile / 100);
    return rank < count ? rank : count - 1;
}

enum { NETWORK_MOST = 32 };

/* Batcher's sorting network for up to NETWORK_MOST keys. In each round, ROUND(bit, wanted, distance), every key i with
 * (i & bit) == wanted is put in order with key i + distance, if there is one. */
// clang-format off
#define SORTING_ROUNDS(ROUND) \
    ROUND(16, 0, 16) \
    ROUND(8, 0, 8) ROUND(8, 8, 8) \
    ROUND(4, 0, 4) ROUND(4, 4, 12) ROUND(4, 4, 4) \
    ROUND(2, 0, 2) ROUND(2, 2, 14) ROUND(2, 2, 6) ROUND(2, 2, 2) \
    ROUND(1, 0, 1) ROUND(1, 1, 15) ROUND(1, 1, 7) ROUND(1, 1, 3) ROUND(1, 1, 1)
// clang-format on

#endif
