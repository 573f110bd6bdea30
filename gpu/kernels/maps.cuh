/* What the source of a map calls, besides core/numerics/functions.h. */
#ifndef HALOD_GPU_KERNELS_MAPS_CUH
#define HALOD_GPU_KERNELS_MAPS_CUH

#include "core/numerics/functions.h"
#include "gpu/kernels/stages.cuh"

template <class T> DEVICE T index_along(const launch &args, const Place &place, int axis)
{
    return T(args.origin[axis] + place.index.at[axis]);
}

/* An operand's cell at an offset, with the stage's boundary. The caches share it with the neighbours. */
template <class Stage, class Bits>
DEVICE typename Stage::In operand_at(const launch &args, const Place &place, int operand, enum dtype dtype,
                                     marker marker, Index index)
{
    UNROLLED
    FOR_EACH_AXIS (axis)
        index.at[axis] += place.index.at[axis];
    if (place.may_be_on_rim && !Stage::fold(args, index))
        return Stage::pad(args);
    Bits bits = load<Bits>(address_of(args.operands[operand], index));
    return typename Stage::In(marked_value(dtype, marker, same_bits<uint64_t>(bits)));
}

/* A long map calls its functions, since thousands of copies of them would take minutes to compile. */
template <auto FUNCTION, class T, class... Others> RARE T called(T first, Others... others)
{
    return FUNCTION(first, others...);
}

#endif
