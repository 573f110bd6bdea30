/* The sinks of run_cellwise. Both end in additions of integers, so the order in which threads and blocks run cannot
 * show. */
#ifndef HALOD_GPU_KERNELS_SINKS_CUH
#define HALOD_GPU_KERNELS_SINKS_CUH

#include "core/numerics/checksum.h"
#include "gpu/kernels/cellwise.cuh"

/* Combines the numbers of a warp. The first lane gets the result. */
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

    template <class T, int CELLS, int RUNS> DEVICE void take(const Results<T, CELLS, RUNS> &results)
    {
        UNROLLED
        for (int n = 0; n < RUNS * CELLS; n++) {
            int r = n / CELLS, c = n % CELLS;
            uint64_t bits =
                checksum_canonical(static_cast<enum dtype>(DTYPE), same_bits<uint64_t>(results.runs[r].cell[c]));
            sum += c < results.count[r] ? checksum_term(bits, uint64_t(results.number[r] + c)) : 0;
        }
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

/* A sum of terms of at most 2^exponent, at half an Expansion's cost. Each part starts far above all that it will take,
 * so a subtraction recovers what an addition rounds off. */
struct BoundedSum {
    double parts[2];

    static DEVICE double offset(int exponent, int part)
    {
        int own = exponent + SUMMED_CELLS_BITS + 1 - part * (52 - SUMMED_CELLS_BITS);
        return 1.5 * power_of_two(own);
    }

    DEVICE explicit BoundedSum(int exponent) : parts{offset(exponent, 0), offset(exponent, 1)}
    {
    }

    /* Gives what is too small for either part. */
    DEVICE double add(double term)
    {
        UNROLLED
        for (double &part : parts) {
            double sum = part + term;
            term -= sum - part;
            part = sum;
        }
        return term;
    }

    DEVICE void drain(int exponent, Expansion &into, exact_sum *limbs) const
    {
        ROLLED
        for (int part = 0; part < 2; part++)
            into.add(limbs, (part ? parts[1] : parts[0]) - offset(exponent, part));
    }
};

/* Needs shared memory for two exact sums. A block takes fewer than 2^30 cells, so its limbs need no carry. */
template <int DTYPE, int MARKER_SLOT> struct StatsSink {
    static constexpr enum dtype TYPE = static_cast<enum dtype>(DTYPE);
    static constexpr bool SQUARES_ROUND = TYPE == DTYPE_FLOAT64 || (TYPE >= DTYPE_INT32 && TYPE <= DTYPE_UINT64);
    static constexpr int LEAST_EXPONENT = -400, HEADROOM = 3, ERROR_BITS = 53;
    const launch &args;
    exact_sum *sum_limbs = &shared<exact_sum>(0), *square_limbs = &shared<exact_sum>(1);
    Expansion sum = {}, squares = {}, square_errors = {};
    /* Cells below `bound`, which is 2^exponent, go to these first. */
    int exponent = LEAST_EXPONENT;
    double bound = power_of_two(exponent);
    BoundedSum near_sum{exponent}, near_squares{2 * exponent}, near_errors{2 * exponent - ERROR_BITS};
    unsigned count = 0, taken = 0;
    uint64_t greatest = 0, least = UINT64_MAX;

    DEVICE explicit StatsSink(const launch &arguments) : args(arguments)
    {
        ROLLED
        for (int i = threadIdx.x; i < EXACT_LIMBS; i += BLOCK_THREADS)
            sum_limbs->limb[i] = square_limbs->limb[i] = 0;
        __syncthreads();
    }

    DEVICE void add_slowly(double cell, uint64_t bits)
    {
        int power = 0;
        uint64_t magnitude = dtype_fits_double(TYPE) ? exact_mantissa(cell, &power) : cell < 0 ? 0 - bits : bits;
        uint64_t low = magnitude & 0xffffffffU, high = magnitude >> 32;
        add_to_limbs(sum_limbs, cell < 0, magnitude, power);
        add_to_limbs(square_limbs, false, low * low, 2 * power);
        add_to_limbs(square_limbs, false, low * high, 2 * power + 33);
        add_to_limbs(square_limbs, false, high * high, 2 * power + 64);
    }

    DEVICE void drain()
    {
        near_sum.drain(exponent, sum, sum_limbs);
        near_squares.drain(2 * exponent, squares, square_limbs);
        if (SQUARES_ROUND)
            near_errors.drain(2 * exponent - ERROR_BITS, square_errors, square_limbs);
    }

    DEVICE void raise_bound(double magnitude)
    {
        drain();
        exponent = lesser(int(double_bits(magnitude) >> 52) - 1023 + HEADROOM, dtype_fits_double(TYPE) ? 480 : 53);
        bound = power_of_two(exponent);
        near_sum = BoundedSum(exponent);
        near_squares = BoundedSum(2 * exponent);
        near_errors = BoundedSum(2 * exponent - ERROR_BITS);
    }

    DEVICE double value_of(uint64_t bits) const
    {
        return marked_value(TYPE, marker_in(args, MARKER_SLOT), bits);
    }

    DEVICE void count_in(uint64_t bits, bool exists)
    {
        double cell = value_of(bits);
        uint64_t key = dtype_fits_double(TYPE) ? summary_key(cell) : TYPE == DTYPE_INT64 ? bits ^ SIGN_BIT : bits;
        bool counts = exists && cell == cell;
        taken += exists;
        count += counts;
        greatest = counts && key > greatest ? key : greatest;
        least = counts && key < least ? key : least;
    }

    /* Gives what the bounded sums could not take of the cell, of its square, and of that square's error. */
    DEVICE Run<double, 3> add_near(double cell)
    {
        double square = cell * cell;
        return {{near_sum.add(cell), near_squares.add(square),
                 SQUARES_ROUND ? near_errors.add(fma(cell, cell, -square)) : 0}};
    }

    DEVICE void add_carefully(uint64_t bits)
    {
        double cell = value_of(bits), magnitude = fabs(cell);
        /* In this range a double holds the cell, and its square neither overflows nor loses bits to underflow. */
        if (!(magnitude > 0x1p-480 && magnitude < (dtype_fits_double(TYPE) ? 0x1p480 : 0x1p53))) {
            if (magnitude > 0 && magnitude < INFINITY)
                add_slowly(cell, bits);
            return;
        }
        if (magnitude >= bound)
            raise_bound(magnitude);
        Run<double, 3> left = add_near(cell);
        sum.add(sum_limbs, left.cell[0]);
        squares.add(square_limbs, left.cell[1]);
        square_errors.add(square_limbs, left.cell[2]);
    }

    /* The bounded sums nearly always take every cell exactly, so this tries them without a branch. If that fails, it
     * restores them and takes the cells one by one. */
    template <class T, int CELLS, int RUNS> DEVICE void take(const Results<T, CELLS, RUNS> &results)
    {
        constexpr int COUNT = RUNS * CELLS;
        BoundedSum before[] = {near_sum, near_squares, near_errors};
        T cells[COUNT];
        bool fits = true;
        uint64_t left_over = 0;
        UNROLLED
        for (int n = 0; n < COUNT; n++) {
            bool exists = n % CELLS < results.count[n / CELLS];
            cells[n] = exists ? results.runs[n / CELLS].cell[n % CELLS] : T(0);
            uint64_t bits = same_bits<uint64_t>(cells[n]);
            double cell = value_of(bits) == value_of(bits) ? value_of(bits) : 0;
            count_in(bits, exists);
            fits &= fabs(cell) < bound;
            Run<double, 3> left = add_near(cell);
            left_over |= double_bits(left.cell[0]) | double_bits(left.cell[1]) | double_bits(left.cell[2]);
        }
        if (fits && (left_over & ~SIGN_BIT) == 0)
            return;
        near_sum = before[0];
        near_squares = before[1];
        near_errors = before[2];
        /* The cells are shifted along the array, since a variable index would move them from registers to memory. */
        ROLLED
        for (int round = 0; round < COUNT; round++) {
            add_carefully(same_bits<uint64_t>(cells[0]));
            UNROLLED
            for (int n = 1; n < COUNT; n++)
                cells[n - 1] = cells[n];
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
        drain();
        sum.flush(sum_limbs);
        squares.flush(square_limbs);
        square_errors.flush(square_limbs);
        add_from_warp(&args.summary->count, count);
        add_from_warp(&args.summary->missing, taken - count);
        raise_from_warp(&args.summary->greatest_key, greatest);
        raise_from_warp(&args.summary->least_key_complement, ~least);
        __syncthreads();
        ROLLED
        for (int i = threadIdx.x; i < EXACT_LIMBS; i += BLOCK_THREADS) {
            add_limb(&args.summary->sum, sum_limbs, i);
            add_limb(&args.summary->squares, square_limbs, i);
        }
    }
};

#endif
