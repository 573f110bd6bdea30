/* The four ways to run a filter that works one axis at a time. A filter is a class with:
 *
 *   Cell                                    the type that it works in
 *   window(args, axis, first, read)         one result, from read(0) to read(size - 1); `first` is read(0)'s index
 *   finish(args, value)                     what the launch stores for it
 *   Scan, with take(n, term) and value(), and join(suffix, prefix)   for segments, as in numerics/box.h */
#ifndef HALOD_GPU_KERNELS_SEPARABLE_CUH
#define HALOD_GPU_KERNELS_SEPARABLE_CUH

#include "gpu/kernels/cells.cuh"

/* Both of the last two axes at once, through shared memory: room for a tile with its halo, and for that again without
 * the rows of the halo. */
template <class Filter> DEVICE void filter_plane(const launch &args)
{
    using T = typename Filter::Cell;
    Tile tile(args);
    if (!tile.exists)
        return;
    int height = tile.extent[ROW_AXIS], width = tile.extent[LAST_AXIS];
    int rows = height + stage_size(&args.stage, ROW_AXIS) - 1, pitch = width + stage_size(&args.stage, LAST_AXIS) - 1;
    int64_t top = tile.start.at[ROW_AXIS] - args.stage.before[ROW_AXIS];
    int64_t left = tile.start.at[LAST_AXIS] - args.stage.before[LAST_AXIS];
    T *cells = shared_memory<T>(), *columns = cells + rows * pitch;
    ROLLED
    for (int y = threadIdx.y; y < rows; y += blockDim.y)
        read_row(args, tile.input(), tile.start.with(ROW_AXIS, top + y).with(LAST_AXIS, left), pitch, sizeof(T),
                 [&](int x, uint64_t bits) { cells[y * pitch + x] = same_bits<T>(bits); });
    __syncthreads();
    for (int y = threadIdx.y; y < height; y += blockDim.y)
        for (int x = threadIdx.x; x < pitch; x += blockDim.x)
            columns[y * pitch + x] =
                Filter::window(args, ROW_AXIS, top + y, [&](int i) { return cells[(y + i) * pitch + x]; });
    __syncthreads();
    char *out = tile.output(tile.start);
    int64_t stride = tile.output_stride(ROW_AXIS);
    for (int y = threadIdx.y; y < height; y += blockDim.y) {
        for (int x = threadIdx.x; x < width; x += blockDim.x) {
            T value = Filter::window(args, LAST_AXIS, left + x, [&](int i) { return columns[y * pitch + x + i]; });
            store(out + y * stride + x * int(sizeof(T)), Filter::finish(args, value));
        }
    }
}

/* Gives each thread lines of the tile along `args.axis`, which is not the last: a warp's lines lie side by side. */
template <class T, class Visit> DEVICE void for_each_line(const launch &args, Visit visit)
{
    Tile tile(args);
    if (!tile.exists)
        return;
    int length = tile.collapse(args.axis);
    tile.for_each_row([&](const Index &row) {
        ROLLED
        for (int x = threadIdx.x; x < tile.extent[LAST_AXIS]; x += blockDim.x) {
            Index index = row.with(LAST_AXIS, row.at[LAST_AXIS] + x);
            Line<T> line = {args, tile.input(), index, args.axis};
            visit(line, index.along(args.axis) - args.stage.before[args.axis], length, tile.output(index),
                  tile.output_stride(args.axis));
        }
    });
}

/* One axis, window by window. A thread's windows overlap, so all but one of each window's cells come from L1. */
template <class Filter> DEVICE void filter_axis(const launch &args)
{
    using T = typename Filter::Cell;
    for_each_line<T>(args, [&](Line<T> &line, int64_t first, int length, char *out, int64_t stride) {
        ROLLED
        for (int n = 0; n < length; n++) {
            T value = Filter::window(args, args.axis, first + n, [&](int i) { return line(first + n + i); });
            store(out + n * stride, Filter::finish(args, value));
        }
    });
}

/* One axis at O(1) a cell. The suffixes wait in the output for their prefixes. */
template <class Filter> DEVICE void filter_segments(const launch &args)
{
    using T = typename Filter::Cell;
    int size = stage_size(&args.stage, args.axis);
    for_each_line<T>(args, [&](Line<T> &line, int64_t first, int length, char *out, int64_t stride) {
        ROLLED
        for (int start = -int(floor_mod(first, size)); start < length; start += size) {
            typename Filter::Scan suffix, prefix;
            ROLLED
            for (int taken = 0, n = start + size - 1; n >= start && n >= 0; taken++, n--) {
                suffix.take(taken, line(first + n));
                if (n < length)
                    store(out + n * stride, suffix.value());
            }
            ROLLED
            for (int n = start; n < start + size && n < length; n++) {
                if (n > start)
                    prefix.take(n - start - 1, line(first + n + size - 1));
                if (n >= 0)
                    store(out + n * stride,
                          Filter::finish(args, Filter::join(load_fresh<T>(out + n * stride), prefix.value())));
            }
        }
    });
}

/* The last axis at O(1) a cell, for a block of one warp whose input is one view with the whole halo in it. Each lane
 * scans a segment of its own. Their cells pass through a square in shared memory, so that memory is still read and
 * written a row at a time. */
template <class Filter> struct RowSegments {
    using T = typename Filter::Cell;
    const launch &args;
    int size, lane, count;
    row_segment *segments;
    T (*square)[WARP + 1];

    /* Calls visit(segment, cell of the square, place in the segment) across the square from place `start`. */
    template <class Visit> DEVICE void sweep(int start, Visit visit)
    {
        __syncwarp();
        for (int s = 0; s < count && start + lane < size; s++)
            visit(segments[s], square[s][lane], start + lane);
        __syncwarp();
    }

    DEVICE void store_suffixes()
    {
        typename Filter::Scan scan;
        ROLLED
        for (int start = (size - 1) / WARP * WARP; start >= 0; start -= WARP) {
            sweep(start, [](const row_segment &segment, T &cell, int n) {
                cell = n >= segment.first ? load<T>(segment.in + n * int(sizeof(T))) : T();
            });
            for (int i = int(min64(WARP, size - start)) - 1; lane < count && i >= 0; i--) {
                scan.take(size - 1 - (start + i), square[lane][i]);
                square[lane][i] = scan.value();
            }
            sweep(start, [](const row_segment &segment, T &cell, int n) {
                if (n >= segment.first && n < segment.stop)
                    store(segment.out + n * int(sizeof(T)), cell);
            });
        }
    }

    DEVICE void join_prefixes()
    {
        typename Filter::Scan scan;
        ROLLED
        for (int start = 0; start < size; start += WARP) {
            sweep(start, [&](const row_segment &segment, T &cell, int n) {
                cell = n > 0 && n < segment.stop ? load<T>(segment.in + (n + size - 1) * int(sizeof(T))) : T();
            });
            for (int i = 0; lane < count && i < WARP && start + i < size; i++) {
                if (start + i > 0)
                    scan.take(start + i - 1, square[lane][i]);
                square[lane][i] = scan.value();
            }
            sweep(start, [&](const row_segment &segment, T &cell, int n) {
                char *out = segment.out + n * int(sizeof(T));
                if (n >= segment.first && n < segment.stop)
                    store(out, Filter::finish(args, Filter::join(load_fresh<T>(out), cell)));
            });
        }
    }
};

template <class Filter> DEVICE void filter_row_segments(const launch &args)
{
    using T = typename Filter::Cell;
    Tile tile(args);
    if (!tile.exists)
        return;
    row_segment *segments = shared_memory<row_segment>();
    RowSegments<Filter> warp = {args,
                                stage_size(&args.stage, LAST_AXIS),
                                int(threadIdx.x),
                                0,
                                segments,
                                reinterpret_cast<T(*)[WARP + 1]>(segments + WARP)};
    int size = warp.size, before = args.stage.before[LAST_AXIS], width = tile.extent[LAST_AXIS];
    int phase = int(floor_mod(tile.start.at[LAST_AXIS] - before, size)), in_row = (phase + width + size - 1) / size;
    ROLLED
    for (int done = 0, total = tile.rows() * in_row; done < total; done += WARP) {
        warp.count = int(min64(WARP, total - done));
        if (warp.lane < warp.count) {
            int number = done + warp.lane, start = number % in_row * size - phase;
            Index index = tile.row(number / in_row);
            index.at[LAST_AXIS] += start;
            segments[warp.lane] = {address_in(args.views + tile.input().first, index) - before * int(sizeof(T)),
                                   tile.output(index), start < 0 ? -start : 0, int(min64(size, width - start))};
        }
        warp.store_suffixes();
        warp.join_prefixes();
    }
}

#endif
