/* A long box along one axis at O(1) a cell, by the segments of core/numerics/box.h. An item of work is one segment of
 * one line. Its suffixes wait in the output for their prefixes.
 *
 * The stage has a Scan, and its apply takes the joined scans in place of a window. */
#ifndef HALOD_GPU_KERNELS_SEGMENTS_CUH
#define HALOD_GPU_KERNELS_SEGMENTS_CUH

#include "gpu/kernels/windows.cuh"

/* Its results are numbered from 0, and some at either end may lie outside the launch. */
template <class Pass, int AXIS> struct Segment {
    using Stage = typename Pass::Windows::First;
    using T = typename Stage::In;
    static constexpr int SIZE = Stage::size(AXIS);
    const launch &args;
    Index start;

    static DEVICE Index start_of(const launch &args, uint32_t number)
    {
        Index index = item_index(args, number);
        index.at[AXIS] = index.at[AXIS] * SIZE - floor_mod(args.origin[AXIS] - Stage::Before::at(AXIS), SIZE);
        return index;
    }

    DEVICE Index moved(int cells) const
    {
        Index index = start;
        index.at[AXIS] += cells;
        return index;
    }

    DEVICE bool is_wanted(int n) const
    {
        return uint64_t(start.at[AXIS] + n) < uint64_t(args.extent[AXIS]);
    }

    /* The first cell of window `n`. */
    DEVICE T input(int n) const
    {
        return load_anywhere<Pass>(args, moved(n - Stage::Before::at(AXIS)));
    }

    DEVICE void put_suffix(int n, T suffix) const
    {
        if (is_wanted(n))
            store(address_of(args.out, moved(n)), suffix);
    }

    DEVICE void put_prefix(int n, T prefix) const
    {
        if (!is_wanted(n))
            return;
        Place place = place_at<Pass>(args, moved(n));
        T suffix = load_fresh<T>(address_of(args.out, place.index));
        auto result = Stage::apply(args, Stage::Scan::join(suffix, prefix), place);
        store_result<Pass>(args, place, result);
    }
};

/* Along any axis but the last, a warp's lines lie side by side. */
template <class Pass, int AXIS> DEVICE void run_segments(const launch &args)
{
    using Line = Segment<Pass, AXIS>;
    uint32_t number = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (number >= args.items.count)
        return;
    Line line = {args, Line::start_of(args, number)};
    int first = int(max64(-line.start.at[AXIS], 0));
    int stop = int(min64(args.extent[AXIS] - line.start.at[AXIS], Line::SIZE));
    typename Line::Stage::Scan suffix, prefix;
    ROLLED
    for (int n = Line::SIZE - 1; n >= first; n--) {
        suffix.take(Line::SIZE - 1 - n, line.input(n));
        line.put_suffix(n, suffix.value());
    }
    ROLLED
    for (int n = 0; n < stop; n++) {
        if (n > 0)
            prefix.take(n - 1, line.input(n + Line::SIZE - 1));
        line.put_prefix(n, prefix.value());
    }
}

/* Along the last axis, for a block of one warp. Each lane scans a segment of its own. Their cells pass through a square
 * in shared memory, so that memory is still read and written a row at a time. */
template <class Pass> DEVICE void run_row_segments(const launch &args)
{
    using Line = Segment<Pass, LAST_AXIS>;
    using T = typename Line::T;
    constexpr int SIZE = Line::SIZE;
    int lane = threadIdx.x, count = int(min64(args.items.count - blockIdx.x * WARP, WARP));
    auto square = [](int row, int column) -> T & {
        return shared<T>(row * (WARP + 1) + column, WARP * sizeof(segment));
    };
    /* Calls visit(line, its cell of the square, that cell's number) across the square that starts at number `first`. */
    auto sweep = [&](int first, auto visit) {
        __syncwarp();
        for (int row = 0; row < count && first + lane < SIZE; row++)
            visit(Line{args, shared<Index>(row)}, square(row, lane), first + lane);
        __syncwarp();
    };
    shared<Index>(lane) = Line::start_of(args, blockIdx.x * WARP + lane);
    typename Line::Stage::Scan suffix, prefix;
    ROLLED
    for (int first = (SIZE - 1) / WARP * WARP; first >= 0; first -= WARP) {
        sweep(first, [](const Line &line, T &cell, int n) { cell = line.input(n); });
        for (int i = int(min64(WARP, SIZE - first)) - 1; lane < count && i >= 0; i--) {
            suffix.take(SIZE - 1 - (first + i), square(lane, i));
            square(lane, i) = suffix.value();
        }
        sweep(first, [](const Line &line, T &cell, int n) { line.put_suffix(n, cell); });
    }
    ROLLED
    for (int first = 0; first < SIZE; first += WARP) {
        sweep(first, [](const Line &line, T &cell, int n) { cell = line.input(n + SIZE - 1); });
        for (int i = 0; lane < count && i < WARP && first + i < SIZE; i++) {
            if (first + i > 0)
                prefix.take(first + i - 1, square(lane, i));
            square(lane, i) = prefix.value();
        }
        sweep(first, [](const Line &line, T &cell, int n) { line.put_prefix(n, cell); });
    }
}

#endif
