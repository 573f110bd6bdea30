/* The kernel for a source that merges bins, in the order of core/numerics/bins.h. A thread makes a result, or takes
 * one lane of it. `args.in` starts at the launch's first bin, and `args.held` has the cells of all.
 *
 * `Bins` is a generated struct:
 *
 *   Cell, Read, read(args, x)   the input's type, and a cell as a double or a key
 *   STATISTIC, WORDS_IN, WORDS_OUT, CAN_MISS, Order   as in struct bins
 *   Sizes                       a bin's sides, or 0 for those that are left to `args`
 *   LANES, RUNS                 the threads for a result, and the results for a thread */
#ifndef HALOD_GPU_KERNELS_BINS_CUH
#define HALOD_GPU_KERNELS_BINS_CUH

#include "core/numerics/bins.h"
#include "gpu/kernels/stages.cuh"

/* With WHOLE, its sides are constants, so its loops are unrolled and all its loads are in flight at once. */
template <class Bins, bool WHOLE> struct Bin {
    using Stored = typename Bins::Cell;
    using Cell = typename Bins::Read;
    static constexpr int ITEM_BYTES = sizeof(Stored) * Bins::WORDS_IN;
    const launch &args;
    const char *start;
    const int *sides;
    int lane;

    static DEVICE constexpr bool is_innermost(int axis)
    {
        return axis == LAST_AXIS || (Bins::Sizes::at(axis + 1) == 1 && is_innermost(axis + 1));
    }

    template <int AXIS, class Visit> DEVICE void each_item(const char *address, Visit visit) const
    {
        if constexpr (AXIS == MAX_AXES) {
            visit(address);
        } else {
            constexpr int SIZE = Bins::Sizes::at(AXIS), STEP = AXIS == LAST_AXIS ? Bins::LANES : 1;
            int64_t stride = AXIS == LAST_AXIS ? ITEM_BYTES : args.in.stride[AXIS];
            if constexpr (WHOLE || SIZE == 1) {
                UNROLLED
                for (int i = 0; i < SIZE; i++)
                    each_item<AXIS + 1>(address + i * stride, visit);
            } else if constexpr (is_innermost(AXIS)) {
                UNROLLED_BY_8
                for (int i = STEP > 1 ? lane : 0; i < sides[AXIS]; i += STEP)
                    each_item<AXIS + 1>(address + i * stride, visit);
            } else {
                ROLLED
                for (int i = 0; i < sides[AXIS]; i++)
                    each_item<AXIS + 1>(address + i * stride, visit);
            }
        }
    }

    template <class Visit> DEVICE void each(Visit visit) const
    {
        each_item<0>(start, [&](const char *address) { visit(0, Bins::read(args, load<Stored>(address))); });
    }

    DEVICE moments sums() const
    {
        constexpr bool CENTRED = Bins::STATISTIC == STATISTIC_STDDEV;
        moments own = {};
        if constexpr (Bins::WORDS_IN == 1)
            each([&](int, double cell) { own = moments_take(own, cell, CENTRED); });
        else
            each_item<0>(start, [&](const char *address) {
                auto word = [&](int w) { return w < Bins::WORDS_IN ? load<double>(address + w * sizeof(double)) : 0; };
                own = moments_join(own, {word(0), word(1), word(2), word(3)}, CENTRED);
            });
        UNROLLED
        for (int distance = Bins::LANES / 2; distance > 0; distance /= 2) {
            moments other = {from_lane(own.count, distance), from_lane(own.sum, distance)};
            if constexpr (CENTRED) {
                other.squares = from_lane(own.squares, distance);
                other.centre = from_lane(own.centre, distance);
            }
            own = moments_join(own, other, CENTRED);
        }
        return own;
    }

    DEVICE auto merged() const
    {
        if constexpr (Bins::STATISTIC == STATISTIC_MODE) {
            return commonest(*this, Bins::CAN_MISS, true);
        } else if constexpr (Bins::STATISTIC == STATISTIC_LEAST) {
            Cell found = least(*this);
            UNROLLED
            for (int distance = Bins::LANES / 2; distance > 0; distance /= 2)
                found = LeastScan<Cell>::join(found, from_lane(found, distance));
            return found;
        } else if constexpr (Bins::WORDS_OUT > 1) {
            return moments_kept(sums(), Bins::STATISTIC == STATISTIC_STDDEV);
        } else {
            return moments_result(sums(), statistic(Bins::STATISTIC));
        }
    }
};

/* `index` counts bins along the results' axes. */
template <class Bins> DEVICE auto merge_bin(const launch &args, const Index &index, int lane)
{
    const char *start = args.in.data;
    int sides[MAX_AXES];
    bool whole = Bins::RUNS > 1;
    UNROLLED
    FOR_EACH_AXIS (own) {
        int axis = Bins::Order::at(own), words = axis == LAST_AXIS ? Bins::WORDS_IN : 1;
        int size = Bins::Sizes::at(axis) ? Bins::Sizes::at(axis) : args.bins.size[axis];
        int64_t first = index.at[own] * size;
        start += first * words * args.in.stride[axis];
        sides[axis] = size == 1 ? 1 : int(min64(region_extent(&args.held, axis) / words - first, size));
        whole &= sides[axis] == size;
    }
    if constexpr (Bins::RUNS > 1)
        if (whole)
            return Bin<Bins, true>{args, start, sides, lane}.merged();
    return Bin<Bins, false>{args, start, sides, lane}.merged();
}

/* The launch may begin or end within the words of a bin. */
template <class Bins> DEVICE void store_moments(const launch &args, Index index, const moments &kept)
{
    const double words[] = {kept.count, kept.sum, kept.squares, kept.centre};
    index.at[LAST_AXIS] = index.at[LAST_AXIS] * Bins::WORDS_OUT - args.origin[LAST_AXIS] % Bins::WORDS_OUT;
    UNROLLED
    for (int w = 0; w < Bins::WORDS_OUT; w++, index.at[LAST_AXIS]++)
        if (uint64_t(index.at[LAST_AXIS]) < uint64_t(args.extent[LAST_AXIS]))
            store(address_of(args.out, index), words[w]);
}

template <class Pass, class Bins> DEVICE void run_bins(const launch &args)
{
    constexpr int GROUPS = BLOCK_THREADS / Bins::LANES;
    int lane = threadIdx.x % Bins::LANES;
    uint32_t first = blockIdx.x * GROUPS * Bins::RUNS + threadIdx.x / Bins::LANES;
    Index index[Bins::RUNS];
    decltype(merge_bin<Bins>(args, index[0], lane)) results[Bins::RUNS];
    /* Threads past the end repeat the last bin, since all of a warp must take part in its shuffles. */
    UNROLLED
    for (int r = 0; r < Bins::RUNS; r++) {
        index[r] = item_index(args, first + r * GROUPS < args.items.count ? first + r * GROUPS : args.items.count - 1);
        results[r] = merge_bin<Bins>(args, index[r], lane);
    }
    UNROLLED
    for (int r = 0; r < Bins::RUNS; r++) {
        if (lane > 0 || first + r * GROUPS >= args.items.count)
            continue;
        if constexpr (Bins::WORDS_OUT > 1) {
            store_moments<Bins>(args, index[r], results[r]);
        } else {
            Place place = place_at<Pass>(args, index[r]);
            auto result = Pass::load(args, results[r], place);
            store_result<Pass>(args, place, result);
        }
    }
}

#endif
