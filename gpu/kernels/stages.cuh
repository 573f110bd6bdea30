/* What the cellwise stages compute, as core/numerics fixes it. The generated source calls these. */
#ifndef HALOD_GPU_KERNELS_STAGES_CUH
#define HALOD_GPU_KERNELS_STAGES_CUH

#include "core/numerics/arithmetic.h"
#include "core/numerics/keys.h"
#include "core/numerics/missing.h"
#include "gpu/kernels/cells.cuh"

/* A slot of -1 stands for no marker. */
DEVICE marker marker_in(const launch &args, int slot)
{
    marker found = {slot >= 0, {}};
    found.cell.u64 = slot >= 0 ? value<uint64_t>(args, slot) : 0;
    return found;
}

DEVICE bool is_short_integer(enum dtype dtype)
{
    return dtype != DTYPE_BOOL && !dtype_is_float(dtype) && dtype_size(dtype) <= 2;
}

/* The low bits of a float32 near this are those of an integer. An addition is eight times as fast as a conversion. */
constexpr float INTEGER_BIAS = 0x1.8p23F;

DEVICE float float_of_short(enum dtype dtype, uint64_t bits)
{
    uint32_t flip = dtype_is_signed_integer(dtype) ? uint32_t(integer_most(dtype)) + 1 : 0;
    return same_bits<float>(same_bits<uint32_t>(INTEGER_BIAS) | (uint32_t(bits) ^ flip)) - (INTEGER_BIAS + float(flip));
}

DEVICE uint64_t short_of_float(enum dtype dtype, float cell)
{
    float most = float(integer_most(dtype)), least = dtype_is_signed_integer(dtype) ? -most - 1 : 0;
    return same_bits<uint32_t>(fminf(fmaxf(cell, least), most) + INTEGER_BIAS) & dtype_all_ones(dtype);
}

/* The same as convert_cell, but images and their filters' results do not go through float64. */
template <class Out, class In> DEVICE Out converted(In cell, const conversion &how, Place &place)
{
    uint64_t bits = same_bits<uint64_t>(cell);
    if (is_short_integer(how.from) && how.to == DTYPE_FLOAT32 && !how.to_marker.set) {
        bool missing = how.from_marker.set && uint32_t(bits) == uint32_t(how.from_marker.cell.u64);
        return same_bits<Out>(missing ? NAN : float_of_short(how.from, bits));
    }
    if (how.from == DTYPE_FLOAT32 && is_short_integer(how.to) && !how.from_marker.set) {
        float number = same_bits<float>(cell);
        uint64_t result = short_of_float(how.to, number), marker = how.to_marker.cell.u64;
        if (how.displaces && result == marker)
            result = displaced(how.to, marker, number);
        place.unmarked |= isnan(number) && !how.to_marker.set;
        return same_bits<Out>(isnan(number) && how.to_marker.set ? marker : result);
    }
    return same_bits<Out>(convert_cell(&how, bits, &place.unmarked));
}

template <class T> DEVICE T combined(int arithmetic, T a, T b, T number)
{
    return T(ARITHMETIC_RESULT(T, arithmetic, a, b, number));
}

/* A linear filter that leaves holes out works on these: the sum of the cells that are there, and of their weights. */
template <class T> struct Pair {
    T sum, weight;

    Pair() = default;

    DEVICE explicit Pair(T both) : sum(both), weight(both)
    {
    }

    DEVICE Pair(T cells, T weights) : sum(cells), weight(weights)
    {
    }

    DEVICE Pair operator+(Pair other) const
    {
        return {sum + other.sum, weight + other.weight};
    }
};

template <class T> DEVICE Pair<T> paired(T cell)
{
    return {combined(ARITHMETIC_ZEROED, cell, cell, cell), combined(ARITHMETIC_PRESENCE, cell, cell, cell)};
}

template <class T> DEVICE T unpaired(Pair<T> pair, T total_weight)
{
    return combined(ARITHMETIC_RESCALE, pair.sum, pair.weight, total_weight);
}

template <class T> DEVICE Pair<T> from_lane(Pair<T> pair, int distance)
{
    return {from_lane(pair.sum, distance), from_lane(pair.weight, distance)};
}

/* `Number` is the type of a cell's weights, and of its pad as the launch has it. */
template <class T> struct Parts {
    using Number = T;

    static DEVICE T cell_of(T number)
    {
        return number;
    }
};

template <class T> struct Parts<Pair<T>> {
    using Number = T;

    static DEVICE Pair<T> cell_of(T number)
    {
        return paired(number);
    }
};

template <class T> using Number = typename Parts<T>::Number;

template <class T> DEVICE T masked(T cell, enum dtype dtype, T kept, int policy)
{
    uint64_t bits = same_bits<uint64_t>(kept);
    bool missing = dtype_is_float(dtype) ? isnan(cell_value(dtype, bits)) : bits == dtype_all_ones(dtype);
    return policy == (missing ? MISSING_PRESERVE : MISSING_FILL) ? kept : cell;
}

template <class Out, class In> DEVICE Out rekeyed(In cell, const keying &how, bool to_key, bool marked)
{
    return same_bits<Out>(rekey_marked(&how, to_key, marked, sizeof cell, same_bits<uint64_t>(cell)));
}

/* Replaces any NaN by the plain one, as a trip through keys would. */
DEVICE float with_plain_nan(float cell)
{
    return isnan(cell) ? NAN : cell;
}

template <class Before, class After> DEVICE bool on_rim(const launch &args, const Place &place)
{
    bool found = false;
    UNROLLED
    FOR_EACH_AXIS (axis) {
        int64_t index = args.origin[axis] + place.index.at[axis];
        found |= Before::at(axis) > 0 && index < Before::at(axis);
        found |= After::at(axis) > 0 && index >= args.array_extent[axis] - After::at(axis);
    }
    return place.may_be_on_rim && found;
}

template <class Key> OFTEN Key lesser(Key a, Key b)
{
    return a < b ? a : b;
}

template <class Key> OFTEN Key greater(Key a, Key b)
{
    return a < b ? b : a;
}

#endif
