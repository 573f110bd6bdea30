/* The stages that read a list of taps, in the order of numerics/taps.h. Their input is one view with the whole halo in
 * it. A warp's cells are adjacent, so each tap is one coalesced load, and all but a window's first come from cache. */
#include "gpu/kernels/taps.cuh"

/* Calls visit(in, out, left) for a thread's cells, `group` at a time: `left` of them exist, blockDim.x apart. */
template <class Visit> DEVICE void for_each_window(const launch &args, int group, Visit visit)
{
    Tile tile(args);
    if (!tile.exists)
        return;
    const view *cells = args.views + tile.input().first;
    Taps taps(args, cells);
    int size = int(dtype_size(args.stage.dtype)), width = tile.extent[LAST_AXIS], step = blockDim.x;
    tile.for_each_row([&](const Index &row) {
        const char *in = address_in(cells, row);
        char *out = tile.output(row);
        ROLLED
        for (int x = threadIdx.x; x < width; x += group * step)
            visit(taps, in + x * size, out + x * size, (width - x + step - 1) / step);
    });
}

enum { GROUP = 4 }; /* Cells that share the reading of a tap. */

template <class T> DEVICE void correlate(const launch &args)
{
    int apart = int(blockDim.x * sizeof(T));
    for_each_window(args, GROUP, [&](const Taps &taps, const char *in, char *out, int left) {
        WeightedSum<T> sums[GROUP];
        ROLLED
        for (int t = 0; t < taps.count; t++) {
            const char *cell = in + taps.offset(t);
            T weight = T(taps.weight(t));
            UNROLLED
            for (int c = 0; c < GROUP; c++)
                sums[c].take(t, weight, c < left ? load<T>(cell + c * apart) : T());
        }
        UNROLLED
        for (int c = 0; c < GROUP; c++)
            if (c < left)
                store(out + c * apart, scaled(args, sums[c].value()));
    });
}

template <class T> DEVICE void spread(const launch &args)
{
    bool skips = args.stage.missing != MISSING_PROPAGATE;
    for_each_window(args, 1, [&](const Taps &taps, const char *in, char *out, int) {
        double count = 0, mean = 0, distances = 0, squares = 0;
        for (int t = 0; t < taps.count; t++)
            spread_take_first(&count, &mean, load<T>(in + taps.offset(t)), skips);
        mean /= count;
        for (int t = 0; t < taps.count; t++)
            spread_take_second(&distances, &squares, load<T>(in + taps.offset(t)), mean, skips);
        store(out, T(spread_result(count, distances, squares)));
    });
}

KERNEL(least_of_taps, BLOCK_THREADS, launch)
{
    int size = int(dtype_size(args.stage.dtype));
    for_each_window(args, 1, [&](const Taps &taps, const char *in, char *out, int) {
        uint64_t least = UINT64_MAX;
        for (int t = 0; t < taps.count; t++) {
            uint64_t key = load_bits(in + taps.offset(t), size);
            least = key < least ? key : least;
        }
        store_bits(out, size, least);
    });
}

/* The place of the result among the sorted keys, or -1 if it is missing. */
DEVICE int wanted_rank(const launch &args, int count, int missing)
{
    if (!args.stage.can_miss)
        missing = 0;
    if (missing > 0 && (missing == count || args.stage.missing == MISSING_PROPAGATE))
        return -1;
    return rank_of(args.stage.percentile, count - missing);
}

/* A sorting network in registers, for at most SIZE taps. */
template <class Key, int SIZE> DEVICE void rank_by_network(const launch &args)
{
    int size = int(dtype_size(args.stage.dtype));
    Key greatest = Key(dtype_all_ones(args.stage.dtype));
    for_each_window(args, 1, [&](const Taps &taps, const char *in, char *out, int) {
        Key keys[SIZE];
        int missing = 0;
        UNROLLED
        for (int t = 0; t < SIZE; t++) {
            keys[t] = t < taps.count ? Key(load_bits(in + taps.offset(t), sizeof(Key) == 8 ? 8 : size)) : greatest;
            missing += t < taps.count && keys[t] == greatest;
        }
#define SORTING_ROUND(bit, wanted, distance)           \
    UNROLLED                                           \
    for (int i = 0; i + (distance) < SIZE; i++) {      \
        if ((i & (bit)) == (wanted)) {                 \
            Key a = keys[i], b = keys[i + (distance)]; \
            keys[i] = a < b ? a : b;                   \
            keys[i + (distance)] = a < b ? b : a;      \
        }                                              \
    }
        SORTING_ROUNDS(SORTING_ROUND)
#undef SORTING_ROUND
        int rank = wanted_rank(args, taps.count, missing);
        Key result = greatest;
        UNROLLED
        for (int t = 0; t < SIZE; t++)
            result = t == rank ? keys[t] : result;
        store_bits(out, size, result);
    });
}

/* Finds the result two bits at a time, from the top: it is the greatest value that at most `rank` keys are below. */
KERNEL(rank_by_counting, BLOCK_THREADS, launch)
{
    int size = int(dtype_size(args.stage.dtype));
    uint64_t greatest = dtype_all_ones(args.stage.dtype);
    for_each_window(args, 1, [&](const Taps &taps, const char *in, char *out, int) {
        int missing = 0;
        uint64_t any = 0, all = greatest;
        for (int t = 0; t < taps.count; t++) {
            uint64_t key = load_bits(in + taps.offset(t), size);
            missing += key == greatest;
            any |= key;
            all &= key;
        }
        int rank = wanted_rank(args, taps.count, missing);
        uint64_t result = 0;
        ROLLED
        for (int shift = 8 * size - 2; shift >= 0 && rank >= 0; shift -= 2) {
            uint64_t unit = uint64_t(1) << shift;
            if (((any ^ all) & 3 * unit) == 0) {
                result |= all & 3 * unit;
                continue;
            }
            int below[3] = {0, 0, 0};
            for (int t = 0; t < taps.count; t++) {
                uint64_t key = load_bits(in + taps.offset(t), size);
                UNROLLED
                for (int digit = 0; digit < 3; digit++)
                    below[digit] += key < result + (digit + 1) * unit;
            }
            result += ((below[0] <= rank) + (below[1] <= rank) + (below[2] <= rank)) * unit;
        }
        store_bits(out, size, rank < 0 ? greatest : result);
    });
}

TEMPLATE_KERNEL(correlate_f32, BLOCK_THREADS, correlate<float>)
TEMPLATE_KERNEL(correlate_f64, BLOCK_THREADS, correlate<double>)
TEMPLATE_KERNEL(spread_f32, BLOCK_THREADS, spread<float>)
TEMPLATE_KERNEL(spread_f64, BLOCK_THREADS, spread<double>)
TEMPLATE_KERNEL(rank_of_few, NETWORK_THREADS, rank_by_network<uint32_t, FEW_TAPS>)
TEMPLATE_KERNEL(rank_of_few_wide, NETWORK_THREADS, rank_by_network<uint64_t, FEW_TAPS>)
TEMPLATE_KERNEL(rank_of_some, NETWORK_THREADS, rank_by_network<uint32_t, NETWORK_MOST>)
TEMPLATE_KERNEL(rank_of_some_wide, NETWORK_THREADS, rank_by_network<uint64_t, NETWORK_MOST>)
