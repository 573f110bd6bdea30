/* Stages that have a window, and their cells beyond the array.
 *
 * A generated stage derives from Window, and adds apply(args, at, place). That gives one result from at(d0, ... d4),
 * the input at those offsets, and takes it through the cellwise stages that follow. Where the kernel works out the
 * window's result by itself, `at` is that result. */
#ifndef HALOD_GPU_KERNELS_WINDOWS_CUH
#define HALOD_GPU_KERNELS_WINDOWS_CUH

#include "core/numerics/boundary.h"
#include "gpu/kernels/filters.cuh"

RARE int64_t folded_index(int boundary, int64_t index, int64_t extent)
{
    return boundary_index(static_cast<enum boundary>(boundary), index, extent);
}

constexpr unsigned ALL_AXES = (1U << MAX_AXES) - 1;

/* Along a wrapping axis, cells beyond the array are made like any others: only the first load wraps. */
template <class Input, class Output, class Low, class High, class Boundary, int PAD_SLOT> struct Window {
    using In = Input;
    using Out = Output;
    using Before = Low;
    using After = High;
    using Boundaries = Boundary;

    static DEVICE constexpr int size(int axis)
    {
        return Low::at(axis) + High::at(axis) + 1;
    }

    static DEVICE In pad(const launch &args)
    {
        return Parts<In>::cell_of(value<Number<In>>(args, PAD_SLOT < 0 ? 0 : PAD_SLOT));
    }

    /* Moves an index to the cell that stands in for it. False if that is the pad. Only `axes` may be out of range. */
    static DEVICE bool fold(const launch &args, Index &index, unsigned axes = ALL_AXES)
    {
        bool exists = true;
        UNROLLED
        FOR_EACH_AXIS (axis) {
            int64_t global = args.origin[axis] + index.at[axis], extent = args.array_extent[axis];
            if (Boundary::at(axis) == BOUNDARY_WRAP || !(axes >> axis & 1) || uint64_t(global) < uint64_t(extent))
                continue;
            if (Boundary::at(axis) == BOUNDARY_CONSTANT)
                exists = false;
            else
                index.at[axis] = folded_index(Boundary::at(axis), global, extent) - args.origin[axis];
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

/* Moves an index into the launch's input. A cell outside it is at the other end of a wrapping axis, or else no result
 * needs it. */
DEVICE Index held_index(const launch &args, Index index, unsigned axes = ALL_AXES)
{
    UNROLLED
    FOR_EACH_AXIS (axis) {
        int64_t global = args.origin[axis] + index.at[axis], start = args.held.start[axis], stop = args.held.stop[axis];
        if (axes >> axis & 1 && (global < start || global >= stop)) {
            if (uint64_t(global) >= uint64_t(args.array_extent[axis]))
                global = folded_index(BOUNDARY_WRAP, global, args.array_extent[axis]);
            index.at[axis] = max64(min64(global, stop - 1), start) - args.origin[axis];
        }
    }
    return index;
}

template <class Pass> DEVICE typename Pass::Loaded load_anywhere(const launch &args, Index index)
{
    using First = typename Pass::Windows::First;
    return First::fold(args, index) ? load_inside<Pass>(args, held_index(args, index)) : First::pad(args);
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
