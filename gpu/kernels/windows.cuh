/* Stages that have a window, and their cells beyond the array.
 *
 * A generated stage derives from Window, and adds apply(args, at, place). That gives one result from at(d0, ... d4),
 * the input at those offsets, and takes it through the cellwise stages that follow. */
#ifndef HALOD_GPU_KERNELS_WINDOWS_CUH
#define HALOD_GPU_KERNELS_WINDOWS_CUH

#include "core/numerics/boundary.h"
#include "gpu/kernels/stages.cuh"

RARE int64_t folded_index(int boundary, int64_t index, int64_t extent)
{
    return boundary_index(static_cast<enum boundary>(boundary), index, extent);
}

/* Along a wrapping axis, cells beyond the array are made like any others: only the first load wraps. */
template <class Input, class Output, class Low, class High, class Boundary, int PAD_SLOT> struct Window {
    using In = Input;
    using Out = Output;
    using Before = Low;
    using After = High;

    static DEVICE constexpr int size(int axis)
    {
        return Low::at(axis) + High::at(axis) + 1;
    }

    static DEVICE In pad(const launch &args)
    {
        return value<In>(args, PAD_SLOT < 0 ? 0 : PAD_SLOT);
    }

    /* Moves an index to the cell that stands in for it. False if that is the pad. */
    static DEVICE bool fold(const launch &args, Index &index)
    {
        bool exists = true;
        UNROLLED
        FOR_EACH_AXIS (axis) {
            int64_t global = args.origin[axis] + index.at[axis];
            if (Boundary::at(axis) == BOUNDARY_WRAP || uint64_t(global) < uint64_t(args.array_extent[axis]))
                continue;
            if (Boundary::at(axis) == BOUNDARY_CONSTANT)
                exists = false;
            else
                index.at[axis] = folded_index(Boundary::at(axis), global, args.array_extent[axis]) - args.origin[axis];
        }
        return exists;
    }
};

/* The halo of a List of stages, one after another. */
template <class Windows> DEVICE constexpr int halo_before(int axis)
{
    if constexpr (Windows::COUNT == 0)
        return 0 * axis;
    else
        return Windows::First::Before::at(axis) + halo_before<typename Windows::Rest>(axis);
}

template <class Windows> DEVICE constexpr int halo_after(int axis)
{
    if constexpr (Windows::COUNT == 0)
        return 0 * axis;
    else
        return Windows::First::After::at(axis) + halo_after<typename Windows::Rest>(axis);
}

/* An input that the launch has, as the first window takes it. */
template <class Pass> DEVICE typename Pass::Loaded load_inside(const launch &args, const Index &index)
{
    Place place = {index, true, {}, 0};
    return Pass::load(args, load<typename Pass::In>(address_of(args.in, index)), place);
}

/* An input anywhere. One that the launch lacks is at the other end of a wrapping axis, or else no result needs it. */
template <class Pass> DEVICE typename Pass::Loaded load_anywhere(const launch &args, Index index)
{
    using First = typename Pass::Windows::First;
    if (!First::fold(args, index))
        return First::pad(args);
    UNROLLED
    FOR_EACH_AXIS (axis) {
        int64_t global = args.origin[axis] + index.at[axis], start = args.held.start[axis], stop = args.held.stop[axis];
        if (global < start || global >= stop) {
            global = folded_index(BOUNDARY_WRAP, global, args.array_extent[axis]);
            index.at[axis] = max64(min64(global, stop - 1), start) - args.origin[axis];
        }
    }
    return load_inside<Pass>(args, index);
}

/* Whether the cells from `first` to `last` are all in the array, and in the launch's input. */
DEVICE bool is_plain(const launch &args, const Index &first, const Index &last)
{
    bool plain = true;
    UNROLLED
    FOR_EACH_AXIS (axis) {
        plain &= args.origin[axis] + first.at[axis] >= max64(args.held.start[axis], 0);
        plain &= args.origin[axis] + last.at[axis] < min64(args.held.stop[axis], args.array_extent[axis]);
    }
    return plain;
}

#endif
