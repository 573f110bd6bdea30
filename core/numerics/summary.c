#include "core/numerics/summary.h"

static void add_magnitude(struct summary *summary, bool negative, uint64_t magnitude, int exponent)
{
    exact_add(&summary->sum, negative, magnitude, exponent);
    exact_add_square(&summary->squares, magnitude, exponent);
}

void summary_add_cells(struct summary *summary, enum dtype dtype, const void *cells, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        double value = cell_load(dtype, cells, i);
        if (isnan(value)) {
            summary->missing++;
            continue;
        }
        summary->count++;
        if (!dtype_fits_double(dtype)) {
            uint64_t bits = ((const uint64_t *)cells)[i];
            summary_see_key(summary, dtype == DTYPE_INT64 ? bits ^ SIGN_BIT : bits);
            add_magnitude(summary, value < 0, value < 0 ? 0 - bits : bits, 0);
            continue;
        }
        summary_see_key(summary, summary_key(value));
        if (isfinite(value)) {
            int exponent;
            uint64_t mantissa = exact_mantissa(value, &exponent);
            add_magnitude(summary, value < 0, mantissa, exponent);
        }
    }
}

void summary_merge(struct summary *into, const struct summary *other)
{
    into->count += other->count;
    into->missing += other->missing;
    into->unmarked += other->unmarked;
    into->checksum += other->checksum;
    if (other->count) {
        summary_see_key(into, other->greatest_key);
        summary_see_key(into, ~other->least_key_complement);
    }
    for (int i = 0; i < EXACT_LIMBS; i++) {
        into->sum.limb[i] += other->sum.limb[i];
        into->squares.limb[i] += other->squares.limb[i];
    }
    exact_carry(&into->sum);
    exact_carry(&into->squares);
}

/* Rounds the integer in `limbs`, whose carries are settled, to `result * 2^exponent`, with an even exponent. */
static double round_limbs(const int64_t *limbs, int count, int *exponent)
{
    int top = count - 1;
    while (top > 2 && limbs[top] == 0)
        top--;
    __extension__ unsigned __int128 leading = 0;
    for (int i = top; i >= top - 2; i--)
        leading = leading << 32 | (uint64_t)limbs[i];
    /* A sticky bit, far below the last that a double keeps, stands for all lower limbs and breaks a tie. */
    for (int i = top - 3; i >= 0; i--)
        leading |= limbs[i] != 0;
    *exponent = 32 * (top - 2);
    return (double)leading;
}

static void add_product(int64_t *limbs, int64_t a, int64_t b, int sign)
{
    uint64_t product = (uint64_t)a * (uint64_t)b;
    limbs[0] += sign * (int64_t)(product & 0xffffffffU);
    limbs[1] += sign * (int64_t)(product >> 32);
}

/* sqrt(count * squares - sum^2) / count. The difference is exact, so a large offset costs no accuracy. */
static double standard_deviation(const struct exact_sum *magnitude, const struct exact_sum *squares, int64_t count)
{
    enum { LIMBS = 2 * EXACT_LIMBS + 1, FRACTION_LIMBS = EXACT_FRACTION_BITS / 32 };
    int64_t difference[LIMBS] = {0};
    for (int i = 0; i < EXACT_LIMBS; i++) {
        add_product(difference + FRACTION_LIMBS + i, squares->limb[i], count & 0xffffffff, 1);
        add_product(difference + FRACTION_LIMBS + i + 1, squares->limb[i], count >> 32, 1);
        for (int j = 0; magnitude->limb[i] && j < EXACT_LIMBS; j++)
            add_product(difference + i + j, magnitude->limb[i], magnitude->limb[j], -1);
    }
    for (int i = 0; i + 1 < LIMBS; i++) {
        difference[i + 1] += difference[i] >> 32;
        difference[i] &= 0xffffffff;
    }
    int exponent;
    double leading = round_limbs(difference, LIMBS, &exponent);
    return ldexp(sqrt(leading) / (double)count, exponent / 2 - EXACT_FRACTION_BITS);
}

static union cell cell_of_key(enum dtype dtype, uint64_t key)
{
    if (dtype == DTYPE_UINT64)
        return (union cell){.u64 = key};
    return (union cell){.u64 = dtype == DTYPE_INT64 || key & SIGN_BIT ? key ^ SIGN_BIT : ~key};
}

struct statistics summary_statistics(const struct summary *summary, enum dtype dtype)
{
    struct statistics result = {0, NAN, NAN, {.f64 = NAN}, {.f64 = NAN}, DTYPE_FLOAT64};
    if (summary->count == 0)
        return result;
    result.extreme_dtype = dtype_fits_double(dtype) ? DTYPE_FLOAT64 : dtype;
    result.least = cell_of_key(dtype, ~summary->least_key_complement);
    result.greatest = cell_of_key(dtype, summary->greatest_key);
    if (dtype_is_float(dtype) && (isinf(result.least.f64) || isinf(result.greatest.f64))) {
        result.sum = result.mean = result.least.f64 + result.greatest.f64;
        return result;
    }

    struct summary carried = {0};
    summary_merge(&carried, summary);
    double sign = carried.sum.limb[EXACT_LIMBS - 1] < 0 ? -1 : 1;
    for (int i = 0; sign < 0 && i < EXACT_LIMBS; i++)
        carried.sum.limb[i] = -carried.sum.limb[i];
    exact_carry(&carried.sum);
    int exponent;
    double leading = sign * round_limbs(carried.sum.limb, EXACT_LIMBS, &exponent);
    result.sum = ldexp(leading, exponent - EXACT_FRACTION_BITS);
    result.mean = ldexp(leading / (double)summary->count, exponent - EXACT_FRACTION_BITS);
    result.stddev = standard_deviation(&carried.sum, &carried.squares, summary->count);
    return result;
}
