/* The least key of a box. It is exact, so short and long windows may be taken in any way. */
#include "gpu/kernels/separable.cuh"

template <class Key> struct Least {
    using Cell = Key;

    static DEVICE Key join(Key a, Key b)
    {
        return a < b ? a : b;
    }

    struct Scan {
        Key least = Key(~Key(0));

        DEVICE void take(int, Key key)
        {
            least = join(least, key);
        }

        DEVICE Key value() const
        {
            return least;
        }
    };

    template <class Read> static DEVICE Key window(const launch &args, int axis, int64_t, Read read)
    {
        Scan scan;
        for (int i = 0; i < stage_size(&args.stage, axis); i++)
            scan.take(i, read(i));
        return scan.value();
    }

    static DEVICE Key finish(const launch &, Key key)
    {
        return key;
    }
};

#define LEAST_KERNELS(bits)                                                                        \
    TEMPLATE_KERNEL(least_plane_u##bits, BLOCK_THREADS, filter_plane<Least<uint##bits##_t>>)       \
    TEMPLATE_KERNEL(least_segments_u##bits, BLOCK_THREADS, filter_segments<Least<uint##bits##_t>>) \
    TEMPLATE_KERNEL(least_row_segments_u##bits, WARP, filter_row_segments<Least<uint##bits##_t>>)

LEAST_KERNELS(8)
LEAST_KERNELS(16)
LEAST_KERNELS(32)
LEAST_KERNELS(64)
