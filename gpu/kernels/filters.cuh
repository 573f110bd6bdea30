/* What each filter makes of one window, in the order that core/numerics fixes. A filter gets the window as ListedTaps
 * or TabledTaps. The table in gpu/codegen/ops.c names these functions. */
#ifndef HALOD_GPU_KERNELS_FILTERS_CUH
#define HALOD_GPU_KERNELS_FILTERS_CUH

#include "gpu/kernels/stages.cuh"

/* The cells of a small window, spelt out in the source, with weights from `args.values`. */
template <class T, int N> struct ListedTaps {
    using Cell = T;
    static constexpr int COUNT = N;
    const launch &args;
    int first_weight;
    T cells[N];

    DEVICE Number<T> weight(int t) const
    {
        return value<Number<T>>(args, first_weight + t);
    }

    template <class Visit> DEVICE void each(Visit visit) const
    {
        UNROLLED
        for (int t = 0; t < N; t++)
            visit(t, cells[t]);
    }
};

/* A large window, from the pass's table of taps. All lanes read the same tap, which costs one broadcast. */
template <class T, int N, class At> struct TabledTaps {
    using Cell = T;
    static constexpr int COUNT = N;
    const tap *taps;
    const At &at;

    DEVICE Number<T> weight(int t) const
    {
        return Number<T>(load<double>(&taps[t].weight));
    }

    template <class Visit> DEVICE void each(Visit visit) const
    {
        for (int t = 0; t < N; t++) {
            auto outer = load<Run<int16_t, LAST_AXIS>>(taps[t].offset);
            int16_t last = load<int16_t>(&taps[t].offset[LAST_AXIS]);
            visit(t, at(outer.cell[0], outer.cell[1], outer.cell[2], outer.cell[3], last));
        }
    }
};

template <class Taps, class T = typename Taps::Cell> DEVICE T plain_sum(const Taps &taps)
{
    T sum = T(-0.0);
    taps.each([&](int, T cell) { sum = sum + cell; });
    return sum;
}

DEVICE float fused(float a, float b, float c)
{
    return fmaf(a, b, c);
}

DEVICE double fused(double a, double b, double c)
{
    return fma(a, b, c);
}

template <class T> OFTEN Pair<T> fused(T a, Pair<T> b, Pair<T> c)
{
    return {fused(a, b.sum, c.sum), fused(a, b.weight, c.weight)};
}

template <class Taps, class T = typename Taps::Cell> DEVICE T weighted_sum(const Taps &taps)
{
    T total = T(-0.0), run = T(-0.0);
    taps.each([&](int t, T cell) {
        if (t % TAP_RUN == 0) {
            total = total + run;
            run = T(-0.0);
        }
        run = fused(taps.weight(t), cell, run);
    });
    return total + run;
}

/* The bits of number / divisor, for a constant divisor, without the branch of a division. The remainder is exact, and
 * the quotient by an odd integer is too far from a tie for the correction's own error to show. */
template <class T> DEVICE T quotient(T number, double divisor)
{
    if (!(divisor < 0x1p20 && divisor == int(divisor) && int(divisor) % 2 == 1))
        return number / T(divisor);
    T inverse = 1 / T(divisor), guess = number * inverse, excess = fused(T(divisor), guess, -number);
    return isnan(excess) ? guess : fused(-excess, inverse, guess);
}

/* Gives the bits of BOX_SCALE. */
template <class T> DEVICE T scaled(T sum, double divisor)
{
    return divisor == 9 ? BOX_SCALE(T, sum, 9) : quotient(sum, divisor);
}

template <class T> DEVICE Pair<T> scaled(Pair<T> pair, double divisor)
{
    return {scaled(pair.sum, divisor), scaled(pair.weight, divisor)};
}

template <class Taps, class T = typename Taps::Cell> DEVICE T stddev(const Taps &taps, bool skips)
{
    double count = 0, mean = 0, distances = 0, squares = 0;
    taps.each([&](int, T cell) { stddev_take_first(&count, &mean, cell, skips); });
    auto per_cell = [&](double total) { return skips ? total / count : quotient(total, Taps::COUNT); };
    mean = per_cell(mean);
    taps.each([&](int, T cell) { stddev_take_second(&distances, &squares, cell, mean, skips); });
    return T(stddev_of_variance(per_cell(squares - per_cell(distances * distances))));
}

template <class Taps, class Key = typename Taps::Cell> DEVICE Key minimum(const Taps &taps)
{
    Key found = Key(~Key(0));
    taps.each([&](int, Key key) { found = lesser(key, found); });
    return found;
}

/* Each sweep counts one value and finds the next, so an image of a few classes takes a few sweeps. */
template <class Taps, class Key = typename Taps::Cell> DEVICE Key mode(const Taps &taps, bool can_miss, bool skips)
{
    const Key greatest = Key(~Key(0));
    Key value = minimum(taps), best = greatest;
    int most = 0, of_greatest = 0;
    taps.each([&](int, Key key) { of_greatest += key == greatest; });
    ROLLED
    while (value != greatest) {
        Key next = greatest;
        int count = 0;
        taps.each([&](int, Key key) {
            count += key == value;
            next = key > value && key < next ? key : next;
        });
        best = count > most ? value : best;
        most = count > most ? count : most;
        value = next;
    }
    return (can_miss ? !skips && of_greatest > 0 : of_greatest > most) ? greatest : best;
}

/* How a rank filter picks its result. `rank` serves where no key is left out. */
struct Ranking {
    bool can_miss, skips;
    int rank;
    double percentile;

    /* The place of the result among the sorted keys, or -1 if it is missing. */
    DEVICE int wanted(int count, int missing) const
    {
        if (!can_miss)
            return rank;
        if (!skips)
            return missing > 0 ? -1 : rank;
        return missing == count ? -1 : rank_of(percentile, count - missing);
    }
};

/* A sorting network in registers. The compiler drops the comparisons that a constant rank does not need. */
template <class Key, int N> DEVICE Key percentile(const ListedTaps<Key, N> &taps, const Ranking &ranking)
{
    const Key greatest = Key(~Key(0));
    Key keys[N];
    int missing = 0;
    taps.each([&](int t, Key key) {
        keys[t] = key;
        missing += key == greatest;
    });
#define SORTING_ROUND(bit, wanted, distance)           \
    UNROLLED                                           \
    for (int i = 0; i + (distance) < N; i++) {         \
        if ((i & (bit)) == (wanted)) {                 \
            Key a = keys[i], b = keys[i + (distance)]; \
            keys[i] = lesser(a, b);                    \
            keys[i + (distance)] = greater(a, b);      \
        }                                              \
    }
    SORTING_ROUNDS(SORTING_ROUND)
#undef SORTING_ROUND
    int rank = ranking.wanted(N, missing);
    Key result = greatest;
    UNROLLED
    for (int t = 0; t < N; t++)
        result = (ranking.skips || t == ranking.rank) && t == rank ? keys[t] : result;
    return result;
}

/* Finds the result two bits at a time, from the top: it is the greatest value that at most `rank` keys are below. */
template <class Key, int N, class At> DEVICE Key percentile(const TabledTaps<Key, N, At> &taps, const Ranking &ranking)
{
    const Key greatest = Key(~Key(0));
    Key any = 0, all = greatest, result = 0;
    int missing = 0;
    taps.each([&](int, Key key) {
        missing += key == greatest;
        any |= key;
        all &= key;
    });
    int rank = ranking.wanted(N, missing);
    ROLLED
    for (int shift = 8 * sizeof(Key) - 2; shift >= 0 && rank >= 0; shift -= 2) {
        Key unit = Key(Key(1) << shift), digits = Key(3 * unit);
        if (((any ^ all) & digits) == 0) {
            result |= all & digits;
            continue;
        }
        int below[3] = {0, 0, 0};
        taps.each([&](int, Key key) {
            UNROLLED
            for (int digit = 0; digit < 3; digit++)
                below[digit] += key < Key(result + (digit + 1) * unit);
        });
        result += Key(((below[0] <= rank) + (below[1] <= rank) + (below[2] <= rank)) * unit);
    }
    return rank < 0 ? greatest : result;
}

/* The scans of segments.cuh. */
template <class T> struct SumScan {
    T carry = T(-0.0), run = T(-0.0);

    static DEVICE T join(T suffix, T prefix)
    {
        return suffix + prefix;
    }

    DEVICE void take(int taken, T term)
    {
        BOX_SCAN_STEP(carry, run, taken, term);
    }

    DEVICE T value() const
    {
        return carry + run;
    }
};

template <class Key> struct MinimumScan {
    Key found = Key(~Key(0));

    static DEVICE Key join(Key a, Key b)
    {
        return lesser(a, b);
    }

    DEVICE void take(int, Key key)
    {
        found = join(found, key);
    }

    DEVICE Key value() const
    {
        return found;
    }
};

#endif
