/* The general kernels for windows: any axes, boundary and alignment. They make small arrays, the frame around the
 * strips, and all that strips cannot. */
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
    int extent[MAX_AXES], stride[MAX_AXES], buffer_bytes;
    bool plain;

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
        int cells = 1;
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
        buffer_bytes = cells * WIDEST;
        plain = is_plain(args, first, last);
    }

    /* Calls visit(index) for this thread's share of the tile and the halo of `Windows`. */
    template <class Windows, class Visit> DEVICE void for_each_cell(Visit visit) const
    {
        unsigned length[MAX_AXES], multiplier[MAX_AXES], cells = 1;
        UNROLLED
        FOR_EACH_AXIS (axis) {
            cells *= length[axis] = extent[axis] + 2 * reach<Windows>(axis);
            multiplier[axis] = (1U << 31) / length[axis] + 1; /* Exact up to MOST_TILE_CELLS. */
        }
        ROLLED
        for (unsigned cell = threadIdx.x; cell < cells; cell += BLOCK_THREADS) {
            Index index = start;
            unsigned number = cell;
            UNROLLED
            for (int axis = LAST_AXIS; axis >= 0; axis--) {
                if (spans(axis)) {
                    unsigned rest = __umulhi(2 * number, multiplier[axis]);
                    index.at[axis] += int(number - rest * length[axis]) - reach<Windows>(axis);
                    number = rest;
                }
            }
            visit(index);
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
            int other = buffer_bytes - buffer;
            for_each_cell<Later>([&](const Index &index) {
                /* A cell beyond the array is computed as the one that the next stage's boundary puts there. */
                Place place = {index, true, {}, 0};
                bool exists = plain || Later::First::fold(args, place.index);
                UNROLLED
                FOR_EACH_AXIS (axis) /* No result needs one that folds out of the tile's halo. */
                    exists &= plain || uint64_t(place.index.at[axis] - start.at[axis] + reach<Later>(axis)) <
                                           uint64_t(extent[axis] + 2 * reach<Later>(axis));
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
    tile.template for_each_cell<typename Pass::Windows>([&](const Index &index) {
        shared<typename Pass::Loaded>(tile.slot_of(index)) =
            tile.plain ? load_inside<Pass>(args, index) : load_anywhere<Pass>(args, index);
    });
    tile.template run<typename Pass::Windows>(0);
}

/* One window that is too large for shared memory. A thread makes one result, and the caches share the inputs. */
template <class Pass> DEVICE void run_direct(const launch &args)
{
    using Stage = typename Pass::Windows::First;
    uint32_t number = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (number >= args.items.count)
        return;
    Index centre = item_index(args, number);
    auto moved = [&](int d0, int d1, int d2, int d3, int d4) {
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
    bool plain = is_plain(args, first, last);
    auto at = [&](int d0, int d1, int d2, int d3, int d4) {
        Index index = moved(d0, d1, d2, d3, d4);
        return plain ? load_inside<Pass>(args, index) : load_anywhere<Pass>(args, index);
    };
    Place place = place_at<Pass>(args, centre);
    auto result = Stage::apply(args, at, place);
    store_result<Pass>(args, place, result);
}

#endif
