/* The general kernels for windows: any axes, boundary and alignment. They make small arrays, the frame around strips
 * and patches, and all that those cannot. */
#ifndef HALOD_GPU_KERNELS_TILES_CUH
#define HALOD_GPU_KERNELS_TILES_CUH

#include "gpu/kernels/windows.cuh"

/* A tile's halo is the same on both sides, so it also holds every cell that a boundary folds back to. */
template <class Windows> DEVICE constexpr int reach(int axis)
{
    if constexpr (Windows::COUNT == 0) {
        return 0 * axis;
    } else {
        int before = Windows::First::Before::at(axis), after = Windows::First::After::at(axis);
        return (before > after ? before : after) + reach<typename Windows::Rest>(axis);
    }
}

/* A block takes one tile through all the stages, which meet in two buffers of shared memory. AXES has a bit
 * for each axis along which the tile may be longer than one cell, and WIDEST is the size of the largest cell. */
template <class Pass, unsigned AXES, int WIDEST> struct Tile {
    using All = typename Pass::Windows;
    const launch &args;
    Index start;
    int extent[MAX_AXES], stride[MAX_AXES], cells = 1; /* The last two count the halo. */
    unsigned edges;

    static DEVICE constexpr bool spans(int axis)
    {
        return AXES >> axis & 1;
    }

    DEVICE explicit Tile(const launch &arguments) : args(arguments)
    {
        const tiled_box *box = args.tiles.boxes + args.tiles.count - 1;
        while (blockIdx.x < box->first_block)
            box--;
        unsigned number = blockIdx.x - box->first_block;
        Index first, last;
        UNROLLED
        for (int axis = LAST_AXIS; axis >= 0; axis--) {
            unsigned step = spans(axis) ? box->tile[axis] : 1, length = box->extent[axis], offset = 0;
            if (length > step) {
                unsigned count = (length + step - 1) / step;
                offset = number % count * step;
                number /= count;
            }
            start.at[axis] = box->start[axis] + offset;
            extent[axis] = spans(axis) ? int(length - offset < step ? length - offset : step) : 1;
            stride[axis] = cells;
            cells *= extent[axis] + 2 * reach<All>(axis);
            first.at[axis] = start.at[axis] - reach<All>(axis);
            last.at[axis] = start.at[axis] + extent[axis] - 1 + reach<All>(axis);
        }
        edges = edge_axes(args, first, last);
    }

    /* Numbers the cells of the tile and the halo of `Windows`, in C order. */
    template <class Windows> struct Numbering {
        unsigned length[MAX_AXES], multiplier[MAX_AXES], count = 1;

        DEVICE explicit Numbering(const Tile &tile)
        {
            UNROLLED
            FOR_EACH_AXIS (axis) {
                count *= length[axis] = tile.extent[axis] + 2 * reach<Windows>(axis);
                multiplier[axis] = (1U << 31) / length[axis] + 1; /* Exact up to MOST_TILE_CELLS. */
            }
        }

        DEVICE Index index(Index start, unsigned number) const
        {
            UNROLLED
            for (int axis = LAST_AXIS; axis >= 0; axis--) {
                if (spans(axis)) {
                    unsigned rest = AXES & ((1U << axis) - 1) ? __umulhi(2 * number, multiplier[axis]) : 0;
                    start.at[axis] += int(number - rest * length[axis]) - reach<Windows>(axis);
                    number = rest;
                }
            }
            return start;
        }
    };

    /* Calls visit(index) for this thread's share of those. */
    template <class Windows, class Visit> DEVICE void for_each_cell(Visit visit) const
    {
        Numbering<Windows> numbering(*this);
        ROLLED
        for (unsigned cell = threadIdx.x; cell < numbering.count; cell += BLOCK_THREADS)
            visit(numbering.index(start, cell));
    }

    /* Calls put(slot, cell) for this thread's share of the first window's inputs. Several loads are in flight at once.
     */
    template <class Put> DEVICE void fill(Put put) const
    {
        constexpr int AT_ONCE = 4;
        Numbering<All> numbering(*this);
        Index corner = start;
        bool corner_exists = All::First::fold(args, corner, ~AXES);
        corner = held_index(args, corner, ~AXES);
        ROLLED
        for (int first = threadIdx.x; first < cells; first += AT_ONCE * BLOCK_THREADS) {
            Place places[AT_ONCE];
            bool exists[AT_ONCE];
            typename Pass::In inputs[AT_ONCE];
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++) {
                Index index = numbering.index(corner, lesser(first + i * BLOCK_THREADS, cells - 1));
                exists[i] = All::First::fold(args, index, edges & AXES) && corner_exists;
                places[i] = {held_index(args, index, edges & AXES), true, {}, 0};
            }
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++)
                inputs[i] = load<typename Pass::In>(address_of(args.in, places[i].index));
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++)
                if (first + i * BLOCK_THREADS < cells)
                    put(first + i * BLOCK_THREADS,
                        exists[i] ? Pass::load(args, inputs[i], places[i]) : All::First::pad(args));
        }
    }

    DEVICE int slot_of(const Index &index) const
    {
        int slot = 0;
        UNROLLED
        FOR_EACH_AXIS (axis)
            slot += spans(axis) ? (int(index.at[axis] - start.at[axis]) + reach<All>(axis)) * stride[axis] : 0;
        return slot;
    }

    template <class Stage> DEVICE typename Stage::Out apply(int buffer, Place &place) const
    {
        int centre = slot_of(place.index);
        auto at = [&](int d0, int d1, int d2, int d3, int d4) {
            int offsets[] = {d0, d1, d2, d3, d4}, slot = centre;
            UNROLLED
            FOR_EACH_AXIS (axis)
                slot += Stage::size(axis) > 1 ? offsets[axis] * stride[axis] : 0;
            return shared<typename Stage::In>(slot, buffer);
        };
        return Stage::apply(args, at, place);
    }

    /* Runs `Windows`, whose input lies in the buffer that starts at byte `buffer`. */
    template <class Windows> DEVICE void run(int buffer) const
    {
        using Stage = typename Windows::First;
        using Later = typename Windows::Rest;
        __syncthreads();
        if constexpr (Later::COUNT == 0) {
            for_each_cell<Later>([&](const Index &index) {
                Place place = place_at<Pass>(args, index);
                auto result = apply<Stage>(buffer, place);
                store_result<Pass>(args, place, result);
            });
        } else {
            int other = cells * WIDEST - buffer;
            for_each_cell<Later>([&](const Index &index) {
                /* A cell beyond the array is computed as the one that the next stage's boundary puts there. */
                Place place = {index, true, {}, 0};
                bool exists = Later::First::fold(args, place.index, edges);
                UNROLLED
                FOR_EACH_AXIS (axis) /* No result needs one that folds out of the tile's halo. */
                    exists &= Later::First::Boundaries::at(axis) == BOUNDARY_WRAP ||
                              unsigned(place.index.at[axis] - start.at[axis] + reach<Later>(axis)) <
                                  unsigned(extent[axis] + 2 * reach<Later>(axis));
                shared<typename Stage::Out>(slot_of(index), other) =
                    exists ? apply<Stage>(buffer, place) : Later::First::pad(args);
            });
            run<Later>(other);
        }
    }
};

template <class Pass, unsigned AXES, int WIDEST> DEVICE void run_tiles(const launch &args)
{
    Tile<Pass, AXES, WIDEST> tile(args);
    tile.fill([](int slot, typename Pass::Loaded cell) { shared<typename Pass::Loaded>(slot) = cell; });
    tile.template run<typename Pass::Windows>(0);
}

/* One window along an axis of a few cells, such as colour, where nearly every tap meets the boundary. A thread takes a
 * whole line, so the compiler resolves the boundary. */
template <class Pass, int AXIS, int LENGTH> DEVICE void run_lines(const launch &args)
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
    UNROLLED
    for (int n = 0; n < LENGTH; n++) {
        auto at = [&](int d0, int d1, int d2, int d3, int d4) {
            constexpr auto BOUNDARY = static_cast<enum boundary>(Stage::Boundaries::at(AXIS));
            int index = n + d0 + d1 + d2 + d3 + d4;
            bool inside = index >= 0 && index < LENGTH;
            return !inside && BOUNDARY == BOUNDARY_CONSTANT
                       ? Stage::pad(args)
                       : cells[inside ? index : boundary_index(BOUNDARY, index, LENGTH)];
        };
        if (unsigned(n - origin) >= unsigned(args.extent[AXIS]))
            continue;
        Place place = place_at<Pass>(args, moved(first, AXIS, n - origin));
        auto result = Stage::apply(args, at, place);
        store_result<Pass>(args, place, result);
    }
}

/* One window that is too large for shared memory. A thread makes one result, and the caches share the inputs. */
template <class Pass> DEVICE void run_direct(const launch &args)
{
    using Stage = typename Pass::Windows::First;
    uint32_t number = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (number >= args.items.count)
        return;
    Index centre = item_index(args, number);
    auto neighbour = [&](int d0, int d1, int d2, int d3, int d4) {
        int offsets[] = {d0, d1, d2, d3, d4};
        Index index = centre;
        UNROLLED
        FOR_EACH_AXIS (axis)
            index.at[axis] += Stage::size(axis) > 1 ? offsets[axis] : 0;
        return index;
    };
    Index first = centre, last = centre;
    UNROLLED
    FOR_EACH_AXIS (axis) {
        first.at[axis] -= Stage::Before::at(axis);
        last.at[axis] += Stage::After::at(axis);
    }
    bool plain = edge_axes(args, first, last) == 0;
    auto at = [&](int d0, int d1, int d2, int d3, int d4) {
        Index index = neighbour(d0, d1, d2, d3, d4);
        return plain ? load_inside<Pass>(args, index) : load_anywhere<Pass>(args, index);
    };
    Place place = place_at<Pass>(args, centre);
    auto result = Stage::apply(args, at, place);
    store_result<Pass>(args, place, result);
}

#endif
