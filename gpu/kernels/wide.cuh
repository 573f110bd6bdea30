/* A weighted sum of hundreds of taps along one axis. An item of work is WIDE_RESULTS results of one line. For each run
 * of taps, a block loads what its items need into shared memory, and each thread adds the run to a few neighbouring
 * results, so that one load serves many of them.
 *
 * The stage has TAPS, and taps(args). Their offsets rise if it has RISING, or else fall, and skip at most WIDE_GAPS
 * cells. */
#ifndef HALOD_GPU_KERNELS_WIDE_CUH
#define HALOD_GPU_KERNELS_WIDE_CUH

#include "gpu/kernels/windows.cuh"

template <class Pass, int AXIS> struct WideBlock {
    using Stage = typename Pass::Windows::First;
    using T = typename Stage::In;
    static constexpr int ITEMS = SEGMENTS_IN_BLOCK(sizeof(T)), OWN = WIDE_RESULTS * ITEMS / BLOCK_THREADS, GROUP = 16;
    /* To move cells, SHARING threads take an item. A warp's cells are then adjacent in memory. */
    static constexpr int SHARING = AXIS == LAST_AXIS ? WARP : BLOCK_THREADS / ITEMS;

    const launch &args;
    int moved_item = AXIS == LAST_AXIS ? threadIdx.x / WARP : threadIdx.x % ITEMS;
    int moved_cell = AXIS == LAST_AXIS ? threadIdx.x % WARP : threadIdx.x / ITEMS;
    int own_item = threadIdx.x % ITEMS, own_first = threadIdx.x / ITEMS * OWN;

    static DEVICE Number<T> &weight(int t)
    {
        return shared<Number<T>>(t);
    }

    static DEVICE int &distance(int t)
    {
        return shared<int>(t, TAP_RUN * sizeof(double));
    }

    static DEVICE T &cell(int item, int n)
    {
        return shared<T>(item * WIDE_PITCH + n, WIDE_TAP_BYTES);
    }

    /* Calls visit(item, the index of its first result) for those of the block's items that this thread helps to
     * move. */
    template <class Visit> DEVICE void for_each_item(Visit visit) const
    {
        ROLLED
        for (int item = moved_item; item < ITEMS; item += BLOCK_THREADS / SHARING) {
            uint32_t number = blockIdx.x * ITEMS + item;
            if (number >= args.items.count)
                break;
            Index start = item_index(args, number);
            start.at[AXIS] *= WIDE_RESULTS;
            visit(item, start);
        }
    }

    DEVICE void fetch(const tap *taps, int count) const
    {
        int lowest = load<int16_t>(&taps[Stage::RISING ? 0 : count - 1].offset[AXIS]);
        int cells = load<int16_t>(&taps[Stage::RISING ? count - 1 : 0].offset[AXIS]) - lowest + WIDE_RESULTS;
        if (int(threadIdx.x) < count) {
            weight(threadIdx.x) = Number<T>(load<double>(&taps[threadIdx.x].weight));
            distance(threadIdx.x) = load<int16_t>(&taps[threadIdx.x].offset[AXIS]) - lowest;
        }
        for_each_item([&](int item, const Index &start) {
            Index first = moved(start, AXIS, lowest);
            if (!is_plain(args, first, moved(first, AXIS, cells - 1))) {
                ROLLED
                for (int n = moved_cell; n < cells; n += SHARING)
                    cell(item, n) = load_anywhere<Pass>(args, moved(first, AXIS, n));
                return;
            }
            const char *in = address_of(args.in, moved(first, AXIS, moved_cell));
            PARTLY_UNROLLED
            for (int n = moved_cell; n < cells; n += SHARING, in += SHARING * args.in.stride[AXIS]) {
                Place place = {moved(first, AXIS, n), true, {}, 0};
                cell(item, n) = Pass::load(args, load<typename Pass::In>(in), place);
            }
        });
    }

    /* Takes N taps that lie side by side. */
    template <int N> DEVICE void add_taps(int first, T (&sums)[OWN]) const
    {
        int at = own_first + distance(Stage::RISING ? first : first + N - 1);
        T cells[OWN + N - 1];
        UNROLLED
        for (int n = 0; n < OWN + N - 1; n++)
            cells[n] = cell(own_item, at + n);
        UNROLLED
        for (int t = 0; t < N; t++) {
            Number<T> factor = weight(first + t);
            UNROLLED
            for (int n = 0; n < OWN; n++)
                sums[n] = fused(factor, cells[n + (Stage::RISING ? t : N - 1 - t)], sums[n]);
        }
    }

    /* In the order of weighted_sum. */
    DEVICE void add_run(int count, T (&totals)[OWN]) const
    {
        T sums[OWN];
        UNROLLED
        for (int n = 0; n < OWN; n++)
            sums[n] = T(-0.0);
        ROLLED
        for (int first = 0; first < count; first += GROUP) {
            if (first + GROUP <= count &&
                distance(first + GROUP - 1) - distance(first) == (Stage::RISING ? GROUP - 1 : 1 - GROUP)) {
                add_taps<GROUP>(first, sums);
                continue;
            }
            ROLLED
            for (int t = first; t < first + GROUP && t < count; t++)
                add_taps<1>(t, sums);
        }
        UNROLLED
        for (int n = 0; n < OWN; n++)
            totals[n] = totals[n] + sums[n];
    }
};

template <class Pass, int AXIS> DEVICE void run_wide(const launch &args)
{
    using Block = WideBlock<Pass, AXIS>;
    using Stage = typename Block::Stage;
    Block block = {args};
    bool has_item = blockIdx.x * Block::ITEMS + block.own_item < args.items.count;
    typename Block::T totals[Block::OWN];
    UNROLLED
    for (int n = 0; n < Block::OWN; n++)
        totals[n] = typename Block::T(-0.0);
    ROLLED
    for (int first = 0; first < Stage::TAPS; first += TAP_RUN) {
        int count = Stage::TAPS - first < TAP_RUN ? Stage::TAPS - first : TAP_RUN;
        block.fetch(Stage::taps(args) + first, count);
        __syncthreads();
        if (has_item)
            block.add_run(count, totals);
        __syncthreads();
    }
    UNROLLED
    for (int n = 0; n < Block::OWN; n++)
        Block::cell(block.own_item, block.own_first + n) = totals[n];
    __syncthreads();
    block.for_each_item([&](int item, const Index &start) {
        ROLLED
        for (int n = block.moved_cell; n < WIDE_RESULTS && start.at[AXIS] + n < args.extent[AXIS];
             n += Block::SHARING) {
            Place place = place_at<Pass>(args, moved(start, AXIS, n));
            auto result = Stage::apply(args, Block::cell(item, n), place);
            store_result<Pass>(args, place, result);
        }
    });
}

#endif
