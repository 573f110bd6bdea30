/* Box sums of any size, in the order of numerics/box.h. */
#include "gpu/kernels/separable.cuh"
#include "gpu/kernels/taps.cuh"

template <class T> struct Box {
    using Cell = T;

    struct Scan {
        T carry = T(-0.0), run = T(-0.0);

        DEVICE void take(int taken, T term)
        {
            BOX_SCAN_STEP(carry, run, taken, term);
        }

        DEVICE T value() const
        {
            return carry + run;
        }
    };

    static DEVICE T join(T suffix, T prefix)
    {
        return suffix + prefix;
    }

    template <class Read> static DEVICE T window(const launch &args, int axis, int64_t first, Read read)
    {
        int size = stage_size(&args.stage, axis);
        if (size <= BOX_DIRECT_MOST) {
            T sum = T(-0.0);
            for (int i = 0; i < size; i++)
                sum += read(i);
            return sum;
        }
        Scan suffix, prefix;
        int in_segment = size - int(floor_mod(first, size));
        for (int i = 0; i < in_segment; i++)
            suffix.take(i, read(in_segment - 1 - i));
        for (int i = in_segment; i < size; i++)
            prefix.take(i - in_segment, read(i));
        return join(suffix.value(), prefix.value());
    }

    static DEVICE T finish(const launch &args, T sum)
    {
        return scaled(args, sum);
    }
};

TEMPLATE_KERNEL(box_plane_f32, BLOCK_THREADS, filter_plane<Box<float>>)
TEMPLATE_KERNEL(box_plane_f64, BLOCK_THREADS, filter_plane<Box<double>>)
TEMPLATE_KERNEL(box_axis_f32, BLOCK_THREADS, filter_axis<Box<float>>)
TEMPLATE_KERNEL(box_axis_f64, BLOCK_THREADS, filter_axis<Box<double>>)
TEMPLATE_KERNEL(box_segments_f32, BLOCK_THREADS, filter_segments<Box<float>>)
TEMPLATE_KERNEL(box_segments_f64, BLOCK_THREADS, filter_segments<Box<double>>)
TEMPLATE_KERNEL(box_row_segments_f32, WARP, filter_row_segments<Box<float>>)
TEMPLATE_KERNEL(box_row_segments_f64, WARP, filter_row_segments<Box<double>>)
