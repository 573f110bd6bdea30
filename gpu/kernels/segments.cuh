/* A long box along one axis at O(1) a cell, by the segments of core/numerics/box.h. An item of work is one segment of
 * one line. A block loads its segments into shared memory, scans each with one thread in either direction, and stores
 * the joined scans. A segment that is longer than SEGMENT_CHUNK goes a chunk at a time, and the suffixes of all but its
 * first chunk wait in the output.
 *
 * The stage has a Scan. */
#ifndef HALOD_GPU_KERNELS_SEGMENTS_CUH
#define HALOD_GPU_KERNELS_SEGMENTS_CUH

#include "gpu/kernels/windows.cuh"

template <class Pass, int AXIS> struct Segments {
    using Stage = typename Pass::Windows::First;
    using T = typename Stage::In;
    enum Half { SUFFIXES, PREFIXES };
    static constexpr int SIZE = Stage::size(AXIS), BEFORE = Stage::Before::at(AXIS),
                         COUNT = SEGMENTS_IN_BLOCK(sizeof(T));
    static constexpr int CHUNK = SIZE < SEGMENT_CHUNK ? SIZE : SEGMENT_CHUNK, PITCH = CHUNK | 1;
    /* To move cells, SHARING threads take a segment, in ROUNDS rounds. A warp's cells are then adjacent in memory. */
    static constexpr int SHARING = AXIS == LAST_AXIS ? WARP : BLOCK_THREADS / COUNT, ROUNDS = (CHUNK - 1) / SHARING + 1;
    static constexpr int AT_ONCE = BLOCK_THREADS / SHARING;

    const launch &args;
    int own_segment = AXIS == LAST_AXIS ? threadIdx.x / WARP : threadIdx.x % COUNT;
    int own_cell = AXIS == LAST_AXIS ? threadIdx.x % WARP : threadIdx.x / COUNT;

    static DEVICE T &cell(Half half, int s, int n)
    {
        return shared<T>(half * COUNT * PITCH + (AXIS == LAST_AXIS ? s * PITCH + n : n * COUNT + s),
                         COUNT * sizeof(segment));
    }

    static DEVICE Index index_in(const segment &own, int n)
    {
        return moved({{own.start[0], own.start[1], own.start[2], own.start[3], own.start[4]}}, AXIS, n);
    }

    DEVICE segment describe(uint32_t item) const
    {
        Index start = item_index(args, lesser(item, args.items.count - 1));
        start.at[AXIS] = start.at[AXIS] * SIZE - floor_mod(args.origin[AXIS] - BEFORE, SIZE);
        int first_wanted = int(max64(-start.at[AXIS], 0)),
            wanted_stop = int(min64(args.extent[AXIS] - start.at[AXIS], SIZE));
        return {{start.at[0], start.at[1], start.at[2], start.at[3], start.at[4]},
                address_of(args.in, moved(start, AXIS, -BEFORE)),
                address_of(args.out, start),
                is_plain(args, moved(start, AXIS, -BEFORE), moved(start, AXIS, 2 * SIZE - 2 - BEFORE)),
                first_wanted,
                item < args.items.count ? wanted_stop - first_wanted : 0};
    }

    /* The number of the first input that a scan needs for the chunk that starts at result `first`. */
    static DEVICE int first_input(Half half, int first)
    {
        return first + (half == PREFIXES ? SIZE - 1 : 0);
    }

    /* Calls visit(round, number in the chunk) for this thread's share of a chunk. */
    template <class Visit> DEVICE void for_each_round(int first, Visit visit) const
    {
        UNROLLED
        for (int round = 0; round < ROUNDS; round++) {
            int n = own_cell + round * SHARING;
            if (((round + 1) * SHARING <= CHUNK || n < CHUNK) && (SIZE == CHUNK || first + n < SIZE))
                visit(round, n);
        }
    }

    /* Loads for the scans from FIRST_HALF to LAST_HALF, but leaves the segments at an edge to `fetch_at_edges`. */
    template <int FIRST_HALF, int LAST_HALF> DEVICE void fetch(int first) const
    {
        constexpr int BATCH = COUNT / AT_ONCE < 4 ? COUNT / AT_ONCE : 4, HALVES = LAST_HALF - FIRST_HALF + 1;
        ROLLED
        for (int batch = 0; batch < COUNT; batch += BATCH * AT_ONCE) {
            typename Pass::In inputs[BATCH * HALVES][ROUNDS] = {};
            UNROLLED
            for (int i = 0; i < BATCH * HALVES; i++) {
                const segment &own = shared<segment>(own_segment + batch + i / HALVES * AT_ONCE);
                const char *in =
                    own.in + (first_input(Half(FIRST_HALF + i % HALVES), first) + own_cell) * args.in.stride[AXIS];
                bool plain = own.plain;
                for_each_round(first, [&](int round, int) {
                    if (plain)
                        inputs[i][round] = load<typename Pass::In>(in);
                    in += SHARING * args.in.stride[AXIS];
                });
            }
            UNROLLED
            for (int i = 0; i < BATCH * HALVES; i++) {
                Half half = Half(FIRST_HALF + i % HALVES);
                int s = own_segment + batch + i / HALVES * AT_ONCE;
                for_each_round(first, [&](int round, int n) {
                    Place place = {index_in(shared<segment>(s), first_input(half, first) + n - BEFORE), true, {}, 0};
                    cell(half, s, n) = Pass::load(args, inputs[i][round], place);
                });
            }
        }
        fetch_at_edges(FIRST_HALF, LAST_HALF, first);
    }

    DEVICE void fetch_at_edges(int first_half, int last_half, int first) const
    {
        ROLLED
        for (int s = own_segment; s < COUNT; s += AT_ONCE) {
            const segment &own = shared<segment>(s);
            if (own.plain)
                continue;
            ROLLED
            for (int half = first_half; half <= last_half; half++) {
                ROLLED
                for (int n = own_cell; n < CHUNK; n += SHARING)
                    cell(Half(half), s, n) =
                        load_anywhere<Pass>(args, index_in(own, first_input(Half(half), first) + n - BEFORE));
            }
        }
    }

    /* Each segment has a thread for its suffixes in the block's first half, and one for its prefixes in the second. */
    DEVICE void scan(Half half, int first, typename Stage::Scan &state) const
    {
        int s = int(threadIdx.x) - half * (BLOCK_THREADS / 2);
        if (unsigned(s) >= COUNT)
            return;
        UNROLLED
        for (int step = 0; step < CHUNK; step++) {
            int n = half == PREFIXES ? step : CHUNK - 1 - step;
            int taken = half == PREFIXES ? first + n - 1 : SIZE - 1 - (first + n);
            if (taken >= 0)
                state.take(taken, cell(half, s, n));
            cell(half, s, n) = state.value();
        }
    }

    /* Calls visit(index, segment, number in the chunk, address) for each wanted result of a chunk. */
    template <class Visit> DEVICE void for_each_result(int first, Visit visit) const
    {
        PARTLY_UNROLLED
        for (int s = 0; s < COUNT; s += AT_ONCE) {
            const segment own = shared<segment>(s + own_segment);
            char *out = own.out + (first + own_cell) * args.out.stride[AXIS];
            for_each_round(first, [&](int, int n) {
                if (unsigned(first + n - own.first_wanted) < unsigned(own.wanted_count))
                    visit(index_in(own, first + n), s + own_segment, n, out);
                out += SHARING * args.out.stride[AXIS];
            });
        }
    }
};

template <class Pass, int AXIS> DEVICE void run_segments(const launch &args)
{
    using Block = Segments<Pass, AXIS>;
    using Stage = typename Block::Stage;
    constexpr int SIZE = Block::SIZE, CHUNK = Block::CHUNK;
    Block block = {args};
    if (threadIdx.x < Block::COUNT)
        shared<segment>(threadIdx.x) = block.describe(blockIdx.x * Block::COUNT + threadIdx.x);
    typename Stage::Scan state;
    ROLLED
    for (int first = (SIZE - 1) / CHUNK * CHUNK; first > 0; first -= CHUNK) {
        __syncthreads();
        block.template fetch<Block::SUFFIXES, Block::SUFFIXES>(first);
        __syncthreads();
        block.scan(Block::SUFFIXES, first, state);
        __syncthreads();
        block.for_each_result(
            first, [](const Index &, int s, int n, char *out) { store(out, Block::cell(Block::SUFFIXES, s, n)); });
    }
    ROLLED
    for (int first = 0; first < SIZE; first += CHUNK) {
        __syncthreads();
        if (first == 0)
            block.template fetch<Block::SUFFIXES, Block::PREFIXES>(0);
        else
            block.template fetch<Block::PREFIXES, Block::PREFIXES>(first);
        __syncthreads();
        if (first == 0)
            block.scan(Block::SUFFIXES, 0, state);
        block.scan(Block::PREFIXES, first, state);
        __syncthreads();
        block.for_each_result(first, [&](const Index &index, int s, int n, char *out) {
            Place place = place_at<Pass>(args, index);
            auto suffix = first == 0 ? Block::cell(Block::SUFFIXES, s, n) : load_fresh<typename Block::T>(out);
            store(out, Stage::apply(args, Stage::Scan::join(suffix, Block::cell(Block::PREFIXES, s, n)), place));
            report_unmarked(args, place);
        });
    }
}

#endif
