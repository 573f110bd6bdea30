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

#define LEAST_KERNELS(suffix, Key)                                                       \
    TEMPLATE_KERNEL(least_plane_##suffix, BLOCK_THREADS, filter_plane<Least<Key>>)       \
    TEMPLATE_KERNEL(least_segments_##suffix, BLOCK_THREADS, filter_segments<Least<Key>>) \
    TEMPLATE_KERNEL(least_row_segments_##suffix, WARP, filter_row_segments<Least<Key>>)

LEAST_KERNELS(u8, uint8_t)
LEAST_KERNELS(u16, uint16_t)
LEAST_KERNELS(u32, uint32_t)
LEAST_KERNELS(u64, uint64_t)
