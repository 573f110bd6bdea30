/* Separable weights. A long window along the last axis goes to window.cu's kernel. */
#include "gpu/kernels/separable.cuh"
#include "gpu/kernels/taps.cuh"

template <class T> struct Weighted {
    using Cell = T;

    template <class Read> static DEVICE T window(const launch &args, int axis, int64_t, Read read)
    {
        if (stage_size(&args.stage, axis) == 1)
            return read(0);
        const tap *taps = args.taps + args.stage.axis_taps[axis].first;
        WeightedSum<T> sum;
        for (int t = 0; t < args.stage.axis_taps[axis].count; t++)
            sum.take(t, T(load<double>(&taps[t].weight)),
                     read(load<int16_t>(&taps[t].offset[axis]) + args.stage.before[axis]));
        return sum.value();
    }

    static DEVICE T finish(const launch &, T sum)
    {
        return sum;
    }
};

TEMPLATE_KERNEL(weigh_plane_f32, BLOCK_THREADS, filter_plane<Weighted<float>>)
TEMPLATE_KERNEL(weigh_plane_f64, BLOCK_THREADS, filter_plane<Weighted<double>>)
TEMPLATE_KERNEL(weigh_axis_f32, BLOCK_THREADS, filter_axis<Weighted<float>>)
TEMPLATE_KERNEL(weigh_axis_f64, BLOCK_THREADS, filter_axis<Weighted<double>>)
