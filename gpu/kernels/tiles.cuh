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

/* Whether the first window along an axis may take cells from its other end. */
template <class Windows> DEVICE constexpr bool may_wrap(int axis)
{
    if constexpr (Windows::COUNT == 0)
        return axis >= 0;
    else if (Windows::First::size(axis) == 1)
        return may_wrap<typename Windows::Rest>(axis);
    else
        return Windows::First::Boundaries::at(axis) == BOUNDARY_WRAP;
}

/* A cell's distance from its tile's first result. Arithmetic on an Index takes three times the instructions. */
struct Offset {
    int at[MAX_AXES];
};

/* Offsets from `first` to `last` along an axis. An end that is far from the tile is clamped. */
struct Span {
    int first, last;

    static DEVICE Span from(int64_t first, int64_t stop)
    {
        constexpr int64_t FAR = 1 << 20;
        return {int(max64(min64(first, FAR), -FAR)), int(max64(min64(stop - 1, FAR), -FAR))};
    }

    DEVICE bool has(int offset) const
    {
        return offset >= first && offset <= last;
    }
};

/* A block takes one tile through all the stages, which meet in two buffers of shared memory. AXES has a bit
 * for each axis along which the tile may be longer than one cell, and WIDEST is the size of the largest cell. */
template <class Pass, unsigned AXES, int WIDEST> struct Tile {
    using All = typename Pass::Windows;
    const launch &args;
    Index start;
    int extent[MAX_AXES], stride[MAX_AXES], cells = 1; /* The last two count the halo. */
    Span array[MAX_AXES], held[MAX_AXES];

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
            int64_t global = args.origin[axis] + start.at[axis];
            array[axis] = Span::from(-global, args.array_extent[axis] - global);
            held[axis] = Span::from(args.held.start[axis] - global, args.held.stop[axis] - global);
        }
    }

    static DEVICE Index index_of(Index corner, const Offset &offset)
    {
        UNROLLED
        FOR_EACH_AXIS (axis)
            corner.at[axis] += spans(axis) ? offset.at[axis] : 0;
        return corner;
    }

    static DEVICE char *address_from(const strided &cells, const Index &corner, const Offset &offset)
    {
        return address_of(cells, corner) + offset_of(cells.stride, index_of({}, offset));
    }

    /* Stage::fold, along the tile's axes. Most cells fold once at most, which needs no division. */
    template <class Stage> DEVICE bool fold(Offset &offset) const
    {
        bool exists = true;
        UNROLLED
        FOR_EACH_AXIS (axis) {
            int boundary = Stage::Boundaries::at(axis), at = offset.at[axis];
            if (!spans(axis) || boundary == BOUNDARY_WRAP)
                continue;
            Span span = array[axis];
            int end = clamped(at, span.first, span.last), outwards = clamped(at - end, -1, 1);
            exists &= boundary != BOUNDARY_CONSTANT || span.has(at);
            offset.at[axis] = boundary == BOUNDARY_REFLECT  ? 2 * end - at + outwards
                              : boundary == BOUNDARY_MIRROR ? 2 * end - at
                                                            : end;
            if (boundary <= BOUNDARY_MIRROR && !span.has(offset.at[axis]))
                offset.at[axis] = span.first + int(folded_index(boundary, at - span.first, span.last + 1 - span.first));
        }
        return exists;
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

        DEVICE Offset offset(unsigned number) const
        {
            Offset found = {};
            UNROLLED
            for (int axis = LAST_AXIS; axis >= 0; axis--) {
                if (spans(axis)) {
                    unsigned rest = AXES & ((1U << axis) - 1) ? __umulhi(2 * number, multiplier[axis]) : 0;
                    found.at[axis] = int(number - rest * length[axis]) - reach<Windows>(axis);
                    number = rest;
                }
            }
            return found;
        }
    };

    /* Calls visit(offset) for this thread's share of the cells of the tile and that halo. */
    template <class Windows, class Visit> DEVICE void for_each_cell(Visit visit) const
    {
        Numbering<Windows> numbering(*this);
        ROLLED
        for (unsigned cell = threadIdx.x; cell < numbering.count; cell += BLOCK_THREADS)
            visit(numbering.offset(cell));
    }

    /* Calls put(slot, cell) for this thread's share of the first window's inputs. Several loads are in flight at
     * once. */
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
            const char *addresses[AT_ONCE];
            bool exists[AT_ONCE];
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++) {
                int slot = first + i * BLOCK_THREADS;
                Offset offset = numbering.offset(slot < cells ? slot : cells - 1);
                exists[i] = fold<typename All::First>(offset) && corner_exists;
                bool is_held = true;
                UNROLLED
                FOR_EACH_AXIS (axis) {
                    if (spans(axis) && may_wrap<All>(axis))
                        is_held &= held[axis].has(offset.at[axis]);
                    else if (spans(axis))
                        offset.at[axis] = clamped(offset.at[axis], held[axis].first, held[axis].last);
                }
                places[i] = {index_of(corner, offset), true, {}, 0};
                addresses[i] = address_from(args.in, corner, offset);
                if (!is_held) {
                    places[i].index = held_index(args, places[i].index, AXES);
                    addresses[i] = address_of(args.in, places[i].index);
                }
            }
            typename Pass::In inputs[AT_ONCE];
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++)
                inputs[i] = load<typename Pass::In>(addresses[i]);
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++)
                if (first + i * BLOCK_THREADS < cells)
                    put(first + i * BLOCK_THREADS,
                        exists[i] ? Pass::load(args, inputs[i], places[i]) : All::First::pad(args));
        }
    }

    DEVICE int slot_of(const Offset &offset) const
    {
        int slot = 0;
        UNROLLED
        FOR_EACH_AXIS (axis)
            slot += spans(axis) ? (offset.at[axis] + reach<All>(axis)) * stride[axis] : 0;
        return slot;
    }

    template <class Stage> DEVICE typename Stage::Out apply(int buffer, const Offset &offset, Place &place) const
    {
        int centre = slot_of(offset);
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
            for_each_cell<Later>([&](const Offset &offset) {
                Place place = place_at<Pass>(args, index_of(start, offset));
                store(address_from(args.out, start, offset), apply<Stage>(buffer, offset, place));
                report_unmarked(args, place);
            });
        } else {
            int other = cells * WIDEST - buffer;
            for_each_cell<Later>([&](Offset offset) {
                /* A cell beyond the array is computed as the one that the next stage's boundary puts there. */
                int slot = slot_of(offset);
                bool exists = fold<typename Later::First>(offset);
                UNROLLED
                FOR_EACH_AXIS (axis) /* No result needs one that folds out of the tile's halo. */
                    exists &= Later::First::Boundaries::at(axis) == BOUNDARY_WRAP ||
                              Span{-reach<Later>(axis), extent[axis] - 1 + reach<Later>(axis)}.has(offset.at[axis]);
                Place place = {index_of(start, offset), true, {}, 0};
                shared<typename Stage::Out>(slot, other) =
                    exists ? apply<Stage>(buffer, offset, place) : Later::First::pad(args);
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
    bool plain = is_plain(args, first, last);
    auto at = [&](int d0, int d1, int d2, int d3, int d4) {
        Index index = neighbour(d0, d1, d2, d3, d4);
        return plain ? load_inside<Pass>(args, index) : load_anywhere<Pass>(args, index);
    };
    Place place = place_at<Pass>(args, centre);
    auto result = Stage::apply(args, at, place);
    store_result<Pass>(args, place, result);
}

#endif
