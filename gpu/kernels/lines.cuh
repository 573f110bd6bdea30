/* One window along an axis of a few cells, such as colour, where nearly every tap meets the boundary. A thread takes a
 * whole line, so the compiler resolves the boundary. */
#ifndef HALOD_GPU_KERNELS_LINES_CUH
#define HALOD_GPU_KERNELS_LINES_CUH

#include "gpu/kernels/windows.cuh"

/* Computes result `n` in the same order as segments.cuh. */
template <class Stage, int AXIS, class CellAt> DEVICE typename Stage::In scanned_window(int n, CellAt cell_at)
{
    constexpr int SIZE = Stage::size(AXIS);
    int first = n - Stage::Before::at(AXIS), in_suffix = SIZE - int(floor_mod(first, SIZE));
    typename Stage::Scan suffix, prefix;
    UNROLLED
    for (int t = 0; t < SIZE; t++) {
        if (t < in_suffix)
            suffix.take(t, cell_at(first + in_suffix - 1 - t));
        else
            prefix.take(t - in_suffix, cell_at(first + t));
    }
    return Stage::Scan::join(suffix.value(), prefix.value());
}

template <class Pass, int AXIS, int LENGTH, bool SCANS> DEVICE void run_lines(const launch &args)
{
    using Stage = typename Pass::Windows::First;
    uint32_t number = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (number >= args.items.count)
        return;
    Index first = item_index(args, number), held = held_index(args, first);
    int origin = int(args.origin[AXIS]);
    typename Stage::In cells[LENGTH];
    UNROLLED
    for (int n = 0; n < LENGTH; n++) {
        held.at[AXIS] = clamped(n, int(args.held.start[AXIS]), int(args.held.stop[AXIS]) - 1) - origin;
        cells[n] = load_inside<Pass>(args, held);
    }
    auto cell_at = [&](int index) {
        int64_t own = boundary_index(static_cast<enum boundary>(Stage::Boundaries::at(AXIS)), index, LENGTH);
        return own < 0 ? Stage::pad(args) : cells[own];
    };
    UNROLLED
    for (int n = 0; n < LENGTH; n++) {
        [[maybe_unused]] auto at = [&](int d0, int d1, int d2, int d3, int d4) {
            return cell_at(n + d0 + d1 + d2 + d3 + d4);
        };
        if (unsigned(n - origin) >= unsigned(args.extent[AXIS]))
            continue;
        Place place = place_at<Pass>(args, moved(first, AXIS, n - origin));
        typename Pass::Out result;
        if constexpr (SCANS)
            result = Stage::apply(args, scanned_window<Stage, AXIS>(n, cell_at), place);
        else
            result = Stage::apply(args, at, place);
        store_result<Pass>(args, place, result);
    }
}

#endif
