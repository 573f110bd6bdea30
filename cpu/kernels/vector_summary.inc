/* Exact sums at vector speed.
 *
 * Adding a term to a total that starts at 1.5 * 2^k, far above all terms, rounds the term to a multiple of 2^(k - 52).
 * What was rounded off can be recovered exactly, and goes to a second, finer total in the same way. The totals are
 * exact, so the slow exact_sum is touched once for a thousand cells. Whatever both leave over takes another sweep. */

enum {
    SUMMARY_STEP = 2 * DOUBLE_LANES,
    HEADROOM_BITS = 11,              /* For DOUBLES_IN_L1 terms, and their sign. */
    LEVEL_BITS = 53 - HEADROOM_BITS, /* Taken from each term by one total. */
    QUICK_RANGE = 15,
    SAFE_EXPONENT = 480, /* Within it, a square neither overflows nor loses bits to underflow. */
};

struct totals {
    doubles coarse[2], fine[2];
    double coarse_start, fine_start;
};

/* For terms below 2^exponent. */
PORTABLE struct totals totals_start(int exponent)
{
    double coarse = 1.5 * power_of_two(exponent + HEADROOM_BITS), fine = coarse * power_of_two(-LEVEL_BITS);
    doubles zero = {0};
    return (struct totals){{zero + coarse, zero + coarse}, {zero + fine, zero + fine}, coarse, fine};
}

PORTABLE doubles take_leading_bits(doubles *total, doubles terms)
{
    doubles before = *total;
    *total = before + terms;
    return terms - (*total - before);
}

PORTABLE doubles totals_take(struct totals *totals, int64_t half, doubles terms)
{
    return take_leading_bits(&totals->fine[half], take_leading_bits(&totals->coarse[half], terms));
}

PORTABLE double lane_sum(doubles lanes)
{
    double sum = 0;
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        sum += lanes[lane];
    return sum;
}

PORTABLE void totals_finish(const struct totals *totals, struct exact_sum *sum)
{
    doubles coarse = (totals->coarse[0] - totals->coarse_start) + (totals->coarse[1] - totals->coarse_start);
    doubles fine = (totals->fine[0] - totals->fine_start) + (totals->fine[1] - totals->fine_start);
    exact_add_double(sum, lane_sum(coarse));
    exact_add_double(sum, lane_sum(fine));
}

PORTABLE uint64_t any_lane(words bits)
{
    uint64_t any = 0;
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        any |= bits[lane];
    return any;
}

enum terms { TERMS_VALUES, TERMS_SQUARES, TERMS_SQUARE_ERRORS };

/* Adds the leading bits of terms below 2^exponent, stores the rest of each in `rests`, and says if any is not 0. */
PORTABLE bool sweep(struct exact_sum *sum, enum terms kind, const double *values, double *rests, int64_t count,
                    int exponent)
{
    struct totals totals = totals_start(exponent);
    words left_over = {0};
    for (int64_t i = 0; i < count; i += SUMMARY_STEP) {
        UNROLLED
        for (int64_t half = 0; half < 2; half++) {
            doubles value = *(const doubles *)(values + i + half * DOUBLE_LANES), square = value * value;
            doubles terms = kind == TERMS_VALUES    ? value
                            : kind == TERMS_SQUARES ? square
                                                    : (doubles)FUSED_MULTIPLY_SUBTRACT(value, value, square);
            doubles rest = totals_take(&totals, half, terms);
            *(doubles *)(rests + i + half * DOUBLE_LANES) = rest;
            left_over |= (words)rest;
        }
    }
    totals_finish(&totals, sum);
    return any_lane(left_over) & ~SIGN_BIT;
}

/* Adds every bit of the terms, and returns an exponent such that all were multiples of 2^exponent. */
PORTABLE int add_exactly(struct exact_sum *sum, enum terms kind, const double *values, int64_t count, int exponent)
{
    _Alignas(CACHE_LINE) double rests[DOUBLES_IN_L1];
    bool more = true;
    for (bool first = true; more; first = false, exponent -= 2 * LEVEL_BITS) {
        if (exponent - LEVEL_BITS + HEADROOM_BITS < -1022) {
            for (int64_t i = 0; i < count; i++)
                exact_add_double(sum, rests[i]);
            return -1074;
        }
        more = first ? sweep(sum, kind, values, rests, count, exponent)
                     : sweep(sum, TERMS_VALUES, rests, rests, count, exponent);
    }
    return exponent;
}

/* False if a value is NaN or infinite. */
static bool find_range(const double *values, int64_t count, double *least, double *greatest)
{
    doubles first = *(const doubles *)values, low[2] = {first, first}, high[2] = {first, first};
    words any_set = {0}, any_clear = {0}, not_finite = {0};
    for (int64_t i = 0; i < count; i += SUMMARY_STEP) {
        UNROLLED
        for (int64_t half = 0; half < 2; half++) {
            doubles value = *(const doubles *)(values + i + half * DOUBLE_LANES);
            low[half] = LESSER(low[half], value);
            high[half] = GREATER(high[half], value);
            any_set |= (words)value;
            any_clear |= ~(words)value;
            not_finite |= (words)(value * 0);
        }
    }
    doubles lows = LESSER(low[0], low[1]), highs = GREATER(high[0], high[1]);
    *least = *greatest = values[0];
    for (int lane = 0; lane < DOUBLE_LANES; lane++) {
        *least = lows[lane] < *least ? lows[lane] : *least;
        *greatest = highs[lane] > *greatest ? highs[lane] : *greatest;
    }
    /* Comparisons cannot tell the zeros apart, but the signs that were seen can. */
    if (*least == 0)
        *least = any_lane(any_set) & SIGN_BIT ? -0.0 : 0.0;
    if (*greatest == 0)
        *greatest = any_lane(any_clear) & SIGN_BIT ? 0.0 : -0.0;
    return !(any_lane(not_finite) & ~SIGN_BIT);
}

/* `count` is a multiple of SUMMARY_STEP. If a value is not finite, this takes none and returns false. */
static bool summarize_finite(struct summary *summary, const double *values, int64_t count, bool squares_round)
{
    double least, greatest;
    if (!find_range(values, count, &least, &greatest))
        return false;
    double magnitude = -least > greatest ? -least : greatest;
    int exponent = magnitude == 0 ? 0 : (int)(double_bits(magnitude) >> 52) - 1022;
    if (exponent > SAFE_EXPONENT || exponent < -SAFE_EXPONENT + 2 * LEVEL_BITS) {
        summary_add_cells(summary, DTYPE_FLOAT64, values, count);
        return true;
    }
    summary->count += count;
    summary_see_key(summary, summary_key(least));
    summary_see_key(summary, summary_key(greatest));
    if (add_exactly(&summary->sum, TERMS_VALUES, values, count, exponent) >= -SAFE_EXPONENT) {
        add_exactly(&summary->squares, TERMS_SQUARES, values, count, 2 * exponent);
        if (squares_round)
            add_exactly(&summary->squares, TERMS_SQUARE_ERRORS, values, count, 2 * exponent - 53);
        return true;
    }
    for (int64_t i = 0; i < count; i++) {
        uint64_t mantissa = exact_mantissa(values[i], &exponent);
        exact_add_square(&summary->squares, mantissa, exponent);
    }
    return true;
}

/* Two totals, of which the fine one is known to round nothing. */
struct quick_totals {
    doubles coarse, fine;
    double start;
};

PORTABLE struct quick_totals quick_start(int exponent)
{
    double start = 1.5 * power_of_two(exponent + HEADROOM_BITS);
    return (struct quick_totals){(doubles){0} + start, {0}, start};
}

PORTABLE void quick_finish(const struct quick_totals *totals, struct exact_sum *sum)
{
    exact_add_double(sum, lane_sum(totals->coarse - totals->start));
    exact_add_double(sum, lane_sum(totals->fine));
}

/* Sums the usual case in one sweep. It assumes that the values stay below the same power of two as those so far, and
 * that none but 0 is more than QUICK_RANGE powers of two under it. All that the coarse totals round off then fits the
 * fine ones. If that proves wrong, it takes nothing and returns false. */
PORTABLE bool summarize_quickly(struct summary *summary, const double *values, int64_t count, bool squares_round)
{
    int64_t extremes =
        max64((int64_t)(summary->greatest_key ^ SIGN_BIT), (int64_t)(summary->least_key_complement ^ SIGN_BIT));
    int exponent = (int)(extremes >> 52) - 1022;
    if (exponent > SAFE_EXPONENT || exponent < -SAFE_EXPONENT + 2 * LEVEL_BITS)
        return false;
    struct quick_totals sum = quick_start(exponent), squares = quick_start(2 * exponent),
                        errors = quick_start(2 * exponent - 53);
    uint64_t least_magnitude = double_bits(power_of_two(exponent - QUICK_RANGE));
    doubles low = *(const doubles *)values, high = low;
    words too_small = {0};
    for (int64_t i = 0; i < count; i += DOUBLE_LANES) {
        doubles value = *(const doubles *)(values + i), square = value * value;
        prefetch_at(values + i, 4096);
        low = LESSER(low, value);
        high = GREATER(high, value);
        words magnitude = (words)value & ~SIGN_BIT;
        too_small |= (magnitude - least_magnitude) & -magnitude;
        sum.fine += take_leading_bits(&sum.coarse, value);
        squares.fine += take_leading_bits(&squares.coarse, square);
        if (squares_round)
            errors.fine += take_leading_bits(&errors.coarse, (doubles)FUSED_MULTIPLY_SUBTRACT(value, value, square));
    }
    double least = values[0], greatest = values[0], limit = power_of_two(exponent);
    for (int lane = 0; lane < DOUBLE_LANES; lane++) {
        least = low[lane] < least ? low[lane] : least;
        greatest = high[lane] > greatest ? high[lane] : greatest;
    }
    if (any_lane(too_small) & SIGN_BIT || !(least > -limit && greatest < limit) || isnan(lane_sum(sum.fine)))
        return false;
    if (least == 0 || greatest == 0)
        find_range(values, count, &least, &greatest);
    summary->count += count;
    summary_see_key(summary, summary_key(least));
    summary_see_key(summary, summary_key(greatest));
    quick_finish(&sum, &summary->sum);
    quick_finish(&squares, &summary->squares);
    quick_finish(&errors, &summary->squares);
    return true;
}

static void summarize_doubles(struct summary *summary, const double *values, int64_t count, bool squares_round)
{
    _Alignas(CACHE_LINE) double finite[DOUBLES_IN_L1];
    int64_t whole = count / SUMMARY_STEP * SUMMARY_STEP;
    bool quick = whole && (squares_round ? summarize_quickly(summary, values, whole, true)
                                         : summarize_quickly(summary, values, whole, false));
    if (whole && !quick && !summarize_finite(summary, values, whole, squares_round)) {
        int64_t kept = 0, missing = 0;
        for (int64_t i = 0; i < count; i++) {
            finite[kept] = values[i];
            kept += isfinite(values[i]) != 0;
            missing += isnan(values[i]) != 0;
        }
        summary->missing += missing;
        for (int64_t i = 0; kept + missing < count && i < count; i++)
            if (isinf(values[i]))
                summary_add_cells(summary, DTYPE_FLOAT64, values + i, 1);
        values = finite;
        count = kept;
        whole = count / SUMMARY_STEP * SUMMARY_STEP;
        if (whole)
            summarize_finite(summary, values, whole, squares_round);
    }
    summary_add_cells(summary, DTYPE_FLOAT64, values + whole, count - whole);
}

static void summarize(struct summary *summary, enum dtype dtype, const void *cells, int64_t length)
{
    if (!dtype_fits_double(dtype)) {
        summary_add_cells(summary, dtype, cells, length);
        return;
    }
    bool squares_round = dtype_size(dtype) >= 4 && dtype != DTYPE_FLOAT32;
    _Alignas(CACHE_LINE) double loaded[DOUBLES_IN_L1];
    for (int64_t done = 0; done < length; done += DOUBLES_IN_L1) {
        int64_t count = min64(DOUBLES_IN_L1, length - done);
        const void *values = (const char *)cells + done * dtype_size(dtype);
        if (dtype != DTYPE_FLOAT64)
            load_doubles(dtype, loaded, values, count);
        summarize_doubles(summary, dtype == DTYPE_FLOAT64 ? values : loaded, count, squares_round);
    }
}
