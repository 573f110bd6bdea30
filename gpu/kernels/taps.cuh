/* Taps, and their weighted sum. All lanes read the same tap, which costs one broadcast. */
#ifndef HALOD_GPU_KERNELS_TAPS_CUH
#define HALOD_GPU_KERNELS_TAPS_CUH

#include "core/numerics/taps.h"
#include "gpu/kernels/cells.cuh"

/* The stage's taps, as offsets in a view of scratch, which is small enough for 32 bits. */
struct Taps {
    const tap *first;
    int count, stride[MAX_AXES];

    DEVICE Taps(const launch &args, const view *cells)
        : first(args.taps + args.stage.taps.first), count(args.stage.taps.count)
    {
        UNROLLED
        FOR_EACH_AXIS (axis)
            stride[axis] = int(load<int64_t>(&cells->stride[axis]));
    }

    DEVICE int offset(int t) const
    {
        uint64_t outer = load<uint64_t>(first[t].offset);
        int bytes = load<int16_t>(&first[t].offset[LAST_AXIS]) * stride[LAST_AXIS];
        UNROLLED
        for (int axis = 0; axis < LAST_AXIS; axis++)
            bytes += int16_t(outer >> 16 * axis) * stride[axis];
        return bytes;
    }

    DEVICE double weight(int t) const
    {
        return load<double>(&first[t].weight);
    }
};

DEVICE float fused(float a, float b, float c)
{
    return fmaf(a, b, c);
}

DEVICE double fused(double a, double b, double c)
{
    return fma(a, b, c);
}

template <class T> struct WeightedSum {
    T total = T(-0.0), run = T(-0.0);

    DEVICE void take(int taken, T weight, T cell)
    {
        if (taken % TAP_RUN == 0) {
            total += run;
            run = T(-0.0);
        }
        run = fused(weight, cell, run);
    }

    DEVICE T value() const
    {
        return total + run;
    }
};

template <class T> DEVICE T scaled(const launch &args, T sum)
{
    return args.stage.divisor == 1 ? sum : BOX_SCALE(T, sum, args.stage.divisor);
}

#endif
