/* The sinks of run_cellwise. Both end in additions of integers, so the order in which threads and blocks run cannot
 * show. */
#ifndef HALOD_GPU_KERNELS_SINKS_CUH
#define HALOD_GPU_KERNELS_SINKS_CUH

#include "core/numerics/checksum.h"
#include "gpu/kernels/cellwise.cuh"

/* The first lane gets the whole warp's. */
template <class Combine> DEVICE uint64_t across_warp(uint64_t number, Combine combine)
{
    UNROLLED
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        number = combine(number, from_lane(number, distance));
    return number;
}

DEVICE void add_from_warp(void *total, uint64_t number)
{
    number = across_warp(number, [](uint64_t a, uint64_t b) { return a + b; });
    if (threadIdx.x % WARP == 0 && number)
        atomic_add(total, number);
}

DEVICE void raise_from_warp(void *greatest, uint64_t number)
{
    number = across_warp(number, [](uint64_t a, uint64_t b) { return a > b ? a : b; });
    if (threadIdx.x % WARP == 0)
        atomic_max(greatest, number);
}

template <int DTYPE> struct ChecksumSink {
    const launch &args;
    uint64_t sum = 0;

    DEVICE explicit ChecksumSink(const launch &arguments) : args(arguments)
    {
    }

    DEVICE void take(uint64_t bits, int64_t number)
    {
        sum += checksum_term(checksum_canonical(static_cast<enum dtype>(DTYPE), bits), uint64_t(number));
    }

    DEVICE void finish()
    {
        add_from_warp(&args.summary->checksum, sum);
    }
};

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
        int lane = threadIdx.x % WARP;
        ROLLED
        for (int distance = WARP / 2; distance > 0; distance /= 2) {
            double high = from_lane(parts[0], distance), low = from_lane(parts[1], distance);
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

/* Needs shared memory for two exact sums. A block takes fewer than 2^30 cells, so its limbs need no carry. */
template <int DTYPE, int MARKER_SLOT> struct StatsSink {
    static constexpr enum dtype TYPE = static_cast<enum dtype>(DTYPE);
    const launch &args;
    exact_sum *sum_limbs = &shared<exact_sum>(0), *square_limbs = &shared<exact_sum>(1);
    Expansion sum = {}, squares = {}, square_errors = {};
    unsigned count = 0, missing = 0;
    uint64_t greatest = 0, least_complement = 0;

    DEVICE explicit StatsSink(const launch &arguments) : args(arguments)
    {
        for (int i = threadIdx.x; i < EXACT_LIMBS; i += BLOCK_THREADS)
            sum_limbs->limb[i] = square_limbs->limb[i] = 0;
        __syncthreads();
    }

    DEVICE void add_slowly(bool negative, uint64_t magnitude, int exponent)
    {
        uint64_t low = magnitude & 0xffffffffU, high = magnitude >> 32;
        add_to_limbs(sum_limbs, negative, magnitude, exponent);
        add_to_limbs(square_limbs, false, low * low, 2 * exponent);
        add_to_limbs(square_limbs, false, low * high, 2 * exponent + 33);
        add_to_limbs(square_limbs, false, high * high, 2 * exponent + 64);
    }

    DEVICE void take(uint64_t bits, int64_t)
    {
        double cell = marked_value(TYPE, marker_in(args, MARKER_SLOT), bits), magnitude = fabs(cell);
        if (cell != cell) {
            missing++;
            return;
        }
        count++;
        uint64_t key = dtype_fits_double(TYPE) ? summary_key(cell) : TYPE == DTYPE_INT64 ? bits ^ SIGN_BIT : bits;
        greatest = key > greatest ? key : greatest;
        least_complement = ~key > least_complement ? ~key : least_complement;
        /* In this range a double holds the cell, and its square neither overflows nor loses bits to underflow. */
        if (cell == 0 || (magnitude > 0x1p-480 && magnitude < (dtype_fits_double(TYPE) ? 0x1p480 : 0x1p53))) {
            double square = cell * cell;
            sum.add(sum_limbs, cell);
            squares.add(square_limbs, square);
            if (TYPE == DTYPE_FLOAT64 || (!dtype_is_float(TYPE) && dtype_size(TYPE) >= 4))
                square_errors.add(square_limbs, fma(cell, cell, -square));
        } else if (magnitude < INFINITY) {
            int exponent = 0;
            uint64_t whole = cell < 0 ? 0 - bits : bits;
            uint64_t mantissa = dtype_fits_double(TYPE) ? exact_mantissa(cell, &exponent) : whole;
            add_slowly(cell < 0, mantissa, exponent);
        }
    }

    /* Carries as it goes, or the limbs of a long batch's blocks could overflow together. */
    static DEVICE void add_limb(exact_sum *total, const exact_sum *block, int i)
    {
        int64_t own = i + 1 < EXACT_LIMBS ? block->limb[i] & 0xffffffff : block->limb[i];
        int64_t limb = own + (i > 0 ? block->limb[i - 1] >> 32 : 0);
        if (limb)
            atomic_add(&total->limb[i], uint64_t(limb));
    }

    DEVICE void finish()
    {
        sum.flush(sum_limbs);
        squares.flush(square_limbs);
        square_errors.flush(square_limbs);
        add_from_warp(&args.summary->count, count);
        add_from_warp(&args.summary->missing, missing);
        raise_from_warp(&args.summary->greatest_key, greatest);
        raise_from_warp(&args.summary->least_key_complement, least_complement);
        __syncthreads();
        for (int i = threadIdx.x; i < EXACT_LIMBS; i += BLOCK_THREADS) {
            add_limb(&args.summary->sum, sum_limbs, i);
            add_limb(&args.summary->squares, square_limbs, i);
        }
    }
};

#endif
