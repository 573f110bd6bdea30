/* Missing cells, and conversions that respect them. A cell is missing if it is NaN or equals its array's marker.
 * Cells are passed as their bits, zero-extended. */
#ifndef HALOD_CORE_NUMERICS_MISSING_H
#define HALOD_CORE_NUMERICS_MISSING_H

#include "core/numerics/convert.h"

/* PRESERVE and FILL both skip missing cells. Afterwards, PRESERVE restores the input's missing cells, and FILL restores
 * its other cells. */
enum missing_policy { MISSING_PROPAGATE, MISSING_SKIP, MISSING_PRESERVE, MISSING_FILL };

/* A value, other than NaN, that stands for a missing cell. */
struct marker {
    bool set;
    union cell cell;
};

PORTABLE uint64_t dtype_all_ones(enum dtype dtype)
{
    return UINT64_MAX >> (64 - 8 * dtype_size(dtype));
}

PORTABLE bool dtype_is_signed_integer(enum dtype dtype)
{
    return !dtype_is_float(dtype) && dtype % 2 == 1;
}

PORTABLE int64_t sign_extended(enum dtype dtype, uint64_t bits)
{
    int spare = 64 - 8 * (int)dtype_size(dtype);
    return (int64_t)(bits << spare) >> spare;
}

PORTABLE uint64_t cell_bits_at(const void *cells, int64_t size, int64_t at)
{
    return size == 1   ? ((const uint8_t *)cells)[at]
           : size == 2 ? ((const uint16_t *)cells)[at]
           : size == 4 ? ((const uint32_t *)cells)[at]
                       : ((const uint64_t *)cells)[at];
}

PORTABLE void cell_bits_put(void *cells, int64_t size, int64_t at, uint64_t bits)
{
    if (size == 1)
        ((uint8_t *)cells)[at] = (uint8_t)bits;
    else if (size == 2)
        ((uint16_t *)cells)[at] = (uint16_t)bits;
    else if (size == 4)
        ((uint32_t *)cells)[at] = (uint32_t)bits;
    else
        ((uint64_t *)cells)[at] = bits;
}

PORTABLE double cell_value(enum dtype dtype, uint64_t bits)
{
    if (dtype == DTYPE_FLOAT32) {
        uint32_t narrow = (uint32_t)bits;
        float value;
        memcpy(&value, &narrow, sizeof value);
        return value;
    }
    if (dtype_is_float(dtype))
        return dtype == DTYPE_FLOAT64 ? double_from_bits(bits) : half_to_double((uint16_t)bits);
    return dtype_is_signed_integer(dtype) ? (double)sign_extended(dtype, bits)
           : dtype == DTYPE_BOOL          ? bits != 0
                                          : (double)bits;
}

PORTABLE uint64_t integer_most(enum dtype dtype)
{
    return dtype == DTYPE_BOOL ? 1 : dtype_all_ones(dtype) >> dtype_is_signed_integer(dtype);
}

/* The bits of the nearest integer that the type holds. */
PORTABLE uint64_t integer_bits(enum dtype dtype, bool negative, uint64_t magnitude)
{
    uint64_t most = !negative ? integer_most(dtype) : dtype_is_signed_integer(dtype) ? integer_most(dtype) + 1 : 0;
    magnitude = magnitude < most ? magnitude : most;
    return (negative ? 0 - magnitude : magnitude) & dtype_all_ones(dtype);
}

/* Returns the bits that cell_store would write. */
PORTABLE uint64_t cell_bits(enum dtype dtype, double value)
{
    if (dtype == DTYPE_FLOAT32) {
        float narrow = (float)value;
        uint32_t bits;
        memcpy(&bits, &narrow, sizeof bits);
        return bits;
    }
    if (dtype_is_float(dtype))
        return dtype == DTYPE_FLOAT64 ? double_bits(value) : half_from_double(value);
    double magnitude = round_within(fabs(value), 0, 0x1p64);
    return integer_bits(dtype, value < 0, magnitude == 0x1p64 ? UINT64_MAX : (uint64_t)magnitude);
}

/* Returns the cell's value, or NaN if it is missing. */
PORTABLE double marked_value(enum dtype dtype, struct marker marker, uint64_t bits)
{
    double value = cell_value(dtype, bits);
    bool marked =
        marker.set && (dtype_is_float(dtype) ? value == cell_value(dtype, marker.cell.u64) : bits == marker.cell.u64);
    return marked ? NAN : value;
}

struct conversion {
    enum dtype from, to;
    struct marker from_marker, to_marker;
    bool displaces; /* An integer result that would equal the marker, and is not missing, moves by one. */
};

/* Moves a result off the marker by one: towards the value before rounding, unless the type ends there. */
PORTABLE uint64_t displaced(enum dtype dtype, uint64_t marker, double value)
{
    bool at_top = marker == integer_most(dtype), at_bottom = marker == integer_bits(dtype, true, UINT64_MAX);
    bool down = at_top || (!at_bottom && value < cell_value(dtype, marker));
    return (down ? marker - 1 : marker + 1) & dtype_all_ones(dtype);
}

/* Rounds to nearest even, and saturates. Counts the missing cells that an integer result has no marker for. */
PORTABLE uint64_t convert_cell(const struct conversion *conversion, uint64_t bits, int64_t *unmarked)
{
    enum dtype from = conversion->from, to = conversion->to;
    const struct marker *marker = &conversion->to_marker;
    double value = marked_value(from, conversion->from_marker, bits);
    if (value != value && marker->set)
        return marker->cell.u64;
    *unmarked += value != value && !dtype_is_float(to);
    /* A double cannot hold every 64-bit integer. */
    uint64_t result = dtype_fits_double(from) || dtype_is_float(to) || value != value
                          ? cell_bits(to, value)
                          : integer_bits(to, value < 0, value < 0 ? 0 - bits : bits);
    return conversion->displaces && result == marker->cell.u64 ? displaced(to, result, value) : result;
}

#endif
