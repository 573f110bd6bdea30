/* The sinks. Both end in additions of integers, so the order in which threads and blocks run cannot show. */
#include "core/numerics/checksum.h"
#include "gpu/kernels/cells.cuh"

template <class Combine> DEVICE uint64_t across_warp(uint64_t value, Combine combine)
{
    UNROLLED
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = combine(value, uint64_t(__shfl_xor_sync(ALL_LANES, (unsigned long long)value, distance)));
    return value;
}

DEVICE int thread_number()
{
    return int(threadIdx.y * blockDim.x + threadIdx.x);
}

DEVICE void add_from_warp(void *total, uint64_t value)
{
    value = across_warp(value, [](uint64_t a, uint64_t b) { return a + b; });
    if (thread_number() % WARP == 0 && value)
        atomic_add(total, value);
}

DEVICE void raise_from_warp(void *greatest, uint64_t value)
{
    value = across_warp(value, [](uint64_t a, uint64_t b) { return a > b ? a : b; });
    if (thread_number() % WARP == 0)
        atomic_max(greatest, value);
}

KERNEL(checksum_cells, BLOCK_THREADS, launch)
{
    Tile tile(args);
    enum dtype dtype = args.stage.dtype;
    uint64_t sum = 0;
    if (!tile.exists)
        return;
    tile.for_each_row([&](const Index &row) {
        int64_t first = 0;
        UNROLLED
        FOR_EACH_AXIS (axis)
            first = first * args.edges.extent[axis] + row.at[axis];
        read_row(args, tile.input(), row, tile.extent[LAST_AXIS], int(dtype_size(dtype)), [&](int i, uint64_t bits) {
            sum += checksum_term(checksum_canonical(dtype, bits), uint64_t(first + i));
        });
    });
    add_from_warp(&args.summary->checksum, sum);
}

RARE void add_to_limbs(exact_sum *sum, bool negative, uint64_t magnitude, int exponent)
{
    int64_t parts[3];
    int first = exact_split(magnitude, exponent, parts);
    UNROLLED
    for (int i = 0; i < 3; i++)
        if (parts[i])
            atomic_add(&sum->limb[first + i], uint64_t(negative ? -parts[i] : parts[i]));
}

DEVICE void add_to_limbs(exact_sum *sum, double value)
{
    int exponent;
    uint64_t mantissa = exact_mantissa(value, &exponent);
    if (mantissa)
        add_to_limbs(sum, value < 0, mantissa, exponent);
}

/* A sum in two registers. Knuth's two-sum recovers what each addition rounds off, and only what both leave over, which
 * is seldom anything, goes to the block's limbs. */
struct Expansion {
    double parts[2] = {0, 0};

    DEVICE void add(exact_sum *limbs, double term)
    {
        UNROLLED
        for (double &part : parts) {
            double sum = part + term, taken = sum - part;
            term = (part - (sum - taken)) + (term - taken);
            part = sum;
        }
        if (term != 0)
            add_to_limbs(limbs, term);
    }

    /* Folds the warp's sums into one first: the lanes would all want the same limbs at once. */
    DEVICE void flush(exact_sum *limbs)
    {
        int lane = thread_number() % WARP;
        ROLLED
        for (int distance = WARP / 2; distance > 0; distance /= 2) {
            double high = __shfl_xor_sync(ALL_LANES, parts[0], distance);
            double low = __shfl_xor_sync(ALL_LANES, parts[1], distance);
            if (lane < distance) {
                add(limbs, high);
                add(limbs, low);
            }
        }
        if (lane == 0) {
            add_to_limbs(limbs, parts[0]);
            add_to_limbs(limbs, parts[1]);
        }
    }
};

struct Tally {
    exact_sum *sum_limbs, *square_limbs;
    Expansion sum = {}, squares = {}, square_errors = {};
    unsigned count = 0, missing = 0;
    uint64_t greatest = 0, least_complement = 0;

    DEVICE void add_slowly(bool negative, uint64_t magnitude, int exponent)
    {
        uint64_t low = magnitude & 0xffffffffU, high = magnitude >> 32;
        add_to_limbs(sum_limbs, negative, magnitude, exponent);
        add_to_limbs(square_limbs, false, low * low, 2 * exponent);
        add_to_limbs(square_limbs, false, low * high, 2 * exponent + 33);
        add_to_limbs(square_limbs, false, high * high, 2 * exponent + 64);
    }

    DEVICE void take(enum dtype dtype, struct marker marker, uint64_t bits)
    {
        double value = marked_value(dtype, marker, bits), magnitude = fabs(value);
        if (value != value) {
            missing++;
            return;
        }
        count++;
        uint64_t key = dtype_fits_double(dtype) ? summary_key(value) : dtype == DTYPE_INT64 ? bits ^ SIGN_BIT : bits;
        greatest = key > greatest ? key : greatest;
        least_complement = ~key > least_complement ? ~key : least_complement;
        /* In this range a double holds the cell, and its square neither overflows nor loses bits to underflow. */
        if (value == 0 || (magnitude > 0x1p-480 && magnitude < (dtype_fits_double(dtype) ? 0x1p480 : 0x1p53))) {
            double square = value * value;
            sum.add(sum_limbs, value);
            squares.add(square_limbs, square);
            square_errors.add(square_limbs, fma(value, value, -square));
        } else if (magnitude < INFINITY) {
            int exponent = 0;
            uint64_t whole = value < 0 ? 0 - bits : bits;
            uint64_t mantissa = dtype_fits_double(dtype) ? exact_mantissa(value, &exponent) : whole;
            add_slowly(value < 0, mantissa, exponent);
        }
    }
};

/* Needs shared memory for two exact sums. The marker is that of the stage's conversion. */
KERNEL(summarize_cells, BLOCK_THREADS, launch)
{
    Tile tile(args);
    if (!tile.exists)
        return;
    exact_sum *limbs = shared_memory<exact_sum>();
    for (int i = thread_number(); i < EXACT_LIMBS; i += BLOCK_THREADS)
        limbs[0].limb[i] = limbs[1].limb[i] = 0;
    __syncthreads();
    Tally tally = {&limbs[0], &limbs[1]};
    enum dtype dtype = args.stage.dtype;
    tile.for_each_row([&](const Index &row) {
        read_row(args, tile.input(), row, tile.extent[LAST_AXIS], int(dtype_size(dtype)),
                 [&](int, uint64_t bits) { tally.take(dtype, args.stage.conversion.from_marker, bits); });
    });
    tally.sum.flush(&limbs[0]);
    tally.squares.flush(&limbs[1]);
    tally.square_errors.flush(&limbs[1]);
    add_from_warp(&args.summary->count, tally.count);
    add_from_warp(&args.summary->missing, tally.missing);
    raise_from_warp(&args.summary->greatest_key, tally.greatest);
    raise_from_warp(&args.summary->least_key_complement, tally.least_complement);
    __syncthreads();
    for (int i = thread_number(); i < EXACT_LIMBS; i += BLOCK_THREADS) {
        if (limbs[0].limb[i])
            atomic_add(&args.summary->sum.limb[i], uint64_t(limbs[0].limb[i]));
        if (limbs[1].limb[i])
            atomic_add(&args.summary->squares.limb[i], uint64_t(limbs[1].limb[i]));
    }
}
