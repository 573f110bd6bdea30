/* The kernel for a source that merges bins, in the order of core/numerics/bins.h. A thread makes a result, or takes
 * one lane of it. `args.in` starts at the launch's first bin, and `args.held` has the cells of all.
 *
 * `Bins` is a generated struct:
 *
 *   Cell, Read, read(args, x)   the input's type, and a cell as a double or a key
 *   STATISTIC, WORDS_IN, WORDS_OUT, CAN_MISS, Order   as in struct bins
 *   Sizes                       a bin's sides, or 0 for those that are left to `args`
 *   LANES, RUNS                 the threads for a result, and the results for a thread
 *   AXIS                        along which those follow each other */
#ifndef HALOD_GPU_KERNELS_BINS_CUH
#define HALOD_GPU_KERNELS_BINS_CUH

#include "core/numerics/bins.h"
#include "gpu/kernels/filters.cuh"

/* With WHOLE, its sides are constants, so its loops are unrolled and all its loads are in flight at once. */
template <class Bins, bool WHOLE> struct Bin {
    using Stored = typename Bins::Cell;
    using Cell = typename Bins::Read;
    using Item = Run<Stored, Bins::WORDS_IN>;
    static constexpr int AHEAD = Bins::WORDS_IN > 1 ? 4 : 8; /* Loads in flight. */
    const launch &args;
    const char *start;
    const int *sides;
    int lane;

    static DEVICE constexpr bool is_innermost(int axis)
    {
        return axis == LAST_AXIS || (Bins::Sizes::at(axis + 1) == 1 && is_innermost(axis + 1));
    }

    static DEVICE Item item_at(const char *address)
    {
        Item item;
        UNROLLED
        for (int w = 0; w < Bins::WORDS_IN; w++)
            item.cell[w] = load<Stored>(address + w * sizeof(Stored));
        return item;
    }

    template <int STEP, class Visit>
    DEVICE void each_in_line(const char *address, int64_t stride, int length, Visit visit) const
    {
        ROLLED
        for (int first = STEP > 1 ? lane : 0; first < length; first += AHEAD * STEP) {
            Item items[AHEAD] = {};
            UNROLLED
            for (int k = 0; k < AHEAD; k++)
                if (k * STEP < length - first)
                    items[k] = item_at(address + first * stride + k * STEP * stride);
            UNROLLED
            for (int k = 0; k < AHEAD; k++)
                if (k * STEP < length - first)
                    visit(items[k]);
        }
    }

    template <int AXIS, class Visit> DEVICE void each_item(const char *address, Visit visit) const
    {
        if constexpr (AXIS == MAX_AXES) {
            visit(item_at(address));
        } else {
            constexpr int SIZE = Bins::Sizes::at(AXIS), STEP = AXIS == LAST_AXIS ? Bins::LANES : 1;
            int64_t stride = AXIS == LAST_AXIS ? sizeof(Item) : args.in.stride[AXIS];
            if constexpr (WHOLE || SIZE == 1) {
                UNROLLED
                for (int i = 0; i < SIZE; i++)
                    each_item<AXIS + 1>(address + i * stride, visit);
            } else if constexpr (is_innermost(AXIS) && Bins::RUNS == 1) {
                each_in_line<STEP>(address, stride, sides[AXIS], visit);
            } else {
                ROLLED
                for (int i = 0; i < sides[AXIS]; i++)
                    each_item<AXIS + 1>(address + i * stride, visit);
            }
        }
    }

    template <class Visit> DEVICE void each(Visit visit) const
    {
        each_item<0>(start, [&](const Item &item) { visit(0, Bins::read(args, item.cell[0])); });
    }

    DEVICE moments sums() const
    {
        constexpr bool CENTRED = Bins::STATISTIC == STATISTIC_STDDEV;
        moments own = {};
        if constexpr (Bins::WORDS_IN == 1)
            each([&](int, double cell) { own = moments_take(own, cell, CENTRED); });
        else
            each_item<0>(start, [&](const Item &item) {
                auto word = [&](int w) { return item.cell[w % Bins::WORDS_IN]; };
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
            return mode(*this, Bins::CAN_MISS, true);
        } else if constexpr (Bins::STATISTIC == STATISTIC_MINIMUM) {
            Cell found = minimum(*this);
            UNROLLED
            for (int distance = Bins::LANES / 2; distance > 0; distance /= 2)
                found = MinimumScan<Cell>::join(found, from_lane(found, distance));
            return found;
        } else if constexpr (Bins::WORDS_OUT > 1) {
            return moments_kept(sums(), Bins::STATISTIC == STATISTIC_STDDEV);
        } else {
            return moments_result(sums(), statistic(Bins::STATISTIC));
        }
    }
};

/* Gives the first cell of the bin at `index`, which counts along the results' axes, and sets its sides. */
template <class Bins> DEVICE const char *find_bin(const launch &args, const Index &index, int sides[MAX_AXES])
{
    const char *start = args.in.data;
    UNROLLED
    FOR_EACH_AXIS (own) {
        int axis = Bins::Order::at(own), words = axis == LAST_AXIS ? Bins::WORDS_IN : 1;
        int size = Bins::Sizes::at(axis) ? Bins::Sizes::at(axis) : args.bins.size[axis];
        int64_t first = index.at[own] * size;
        start += first * words * args.in.stride[axis];
        sides[axis] = size == 1 ? 1 : int(min64(region_extent(&args.held, axis) / words - first, size));
    }
    return start;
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

template <class Pass, class Bins, class Merged>
DEVICE void store_bin(const launch &args, const Index &index, Merged merged)
{
    if constexpr (Bins::WORDS_OUT > 1) {
        store_moments<Bins>(args, index, merged);
    } else {
        Place place = place_at<Pass>(args, index);
        auto result = Pass::load(args, merged, place);
        store_result<Pass>(args, place, result);
    }
}

/* Small bins come in runs, which share the cost of finding their place. False if the run is not whole. */
template <class Pass, class Bins> DEVICE bool merge_whole_run(const launch &args, Index index)
{
    constexpr int AXIS = Bins::AXIS, OF_INPUT = Bins::Order::at(AXIS);
    int sides[MAX_AXES];
    index.at[AXIS] += Bins::RUNS - 1;
    const char *last = find_bin<Bins>(args, index, sides);
    bool whole = index.at[AXIS] < args.extent[AXIS];
    UNROLLED
    FOR_EACH_AXIS (axis)
        whole &= sides[axis] == Bins::Sizes::at(axis);
    if (!whole)
        return false;
    decltype(Bin<Bins, true>{args}.merged()) merged[Bins::RUNS];
    UNROLLED
    for (int r = 0; r < Bins::RUNS; r++)
        merged[r] = Bin<Bins, true>{args, last - r * Bins::Sizes::at(OF_INPUT) * args.in.stride[OF_INPUT]}.merged();
    UNROLLED
    for (int r = 0; r < Bins::RUNS; r++, index.at[AXIS]--)
        store_bin<Pass, Bins>(args, index, merged[r]);
    return true;
}

template <class Pass, class Bins> DEVICE void run_bins(const launch &args)
{
    int lane = threadIdx.x % Bins::LANES, sides[MAX_AXES];
    uint32_t number = blockIdx.x * (BLOCK_THREADS / Bins::LANES) + threadIdx.x / Bins::LANES;
    /* Threads past the end repeat the last bin, since all of a warp must take part in its shuffles. */
    bool stores = lane == 0 && number < args.items.count;
    Index index = item_index(args, number < args.items.count ? number : args.items.count - 1);
    index.at[Bins::AXIS] *= Bins::RUNS;
    if constexpr (Bins::RUNS > 1)
        if (!stores || merge_whole_run<Pass, Bins>(args, index))
            return;
    ROLLED
    for (int r = 0; r < Bins::RUNS && (r == 0 || index.at[Bins::AXIS] < args.extent[Bins::AXIS]);
         r++, index.at[Bins::AXIS]++) {
        auto merged = Bin<Bins, false>{args, find_bin<Bins>(args, index, sides), sides, lane}.merged();
        if (stores)
            store_bin<Pass, Bins>(args, index, merged);
    }
}

#endif
