/* The body of functions.h, which includes it once for each type. */
#ifdef TYPED

#define FRACTION_BITS BY_TYPE(23, 52)
#define EXPONENT_BIAS BY_TYPE(127, 1023)
/* Adding this rounds a number to a whole one, which is then in the lowest bits of the sum. */
#define ROUNDER BY_TYPE(0x1.8p23f, 0x1.8p52)
#define FMA LIBM(fma)
#define ABS LIBM(fabs)
#define WITH_SIGN(size, sign) LIBM(copysign)((real)(size), (real)(sign))
#define HALF_PI BY_TYPE(0x1.921fb6p0f, 0x1.921fb54442d18p0)
#define HALF_PI_LOW BY_TYPE(-0x1.777a5cp-25f, 0x1.1a62633145c07p-54)
#define LN2 BY_TYPE(0x1.62e43p-1f, 0x1.62e42fefa39efp-1)
#define LN2_LOW BY_TYPE(-0x1.05c61p-29f, 0x1.abc9e3b39803fp-56)
#define LOG2_E ((real)1.4426950408889634)
#define EXP_IS_ZERO_BELOW BY_TYPE(-104.0f, -746.0)
#define EXP_IS_INFINITE_ABOVE BY_TYPE(89.0f, 710.0)
#define POLYNOMIAL(terms, x) TYPED(horner)(terms, sizeof(terms) / sizeof(real), x)

PORTABLE real_bits TYPED(bits_of)(real x)
{
    real_bits bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

PORTABLE real TYPED(from_bits)(real_bits bits)
{
    real x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

PORTABLE real TYPED(horner)(const real *terms, int count, real x)
{
    real sum = terms[count - 1];
    PORTABLE_UNROLLED
    for (int i = count - 2; i >= 0; i--)
        sum = FMA(sum, x, terms[i]);
    return sum;
}

#define ONE_LINER(name, parameters, result)                                       \
    PORTABLE real TYPED(name) parameters /* NOLINT(bugprone-macro-parentheses) */ \
    {                                                                             \
        return result;                                                            \
    }
#define COMPARISON(name, test) \
    ONE_LINER(name, (real a, real b), ((a != a) | (b != b)) ? (real)NAN : (test) ? (real)1 : 0)

// clang-format off
ONE_LINER(add, (real a, real b), a + b)
ONE_LINER(subtract, (real a, real b), a - b)
ONE_LINER(multiply, (real a, real b), a * b)
ONE_LINER(divide, (real a, real b), a / b)
ONE_LINER(min, (real a, real b), ((a < b) | (a != a)) ? a : b)
ONE_LINER(max, (real a, real b), ((a > b) | (a != a)) ? a : b)
ONE_LINER(where, (real test, real a, real b), test != test ? test : test != 0 ? a : b)
ONE_LINER(abs, (real x), ABS(x))
ONE_LINER(sign, (real x), x != x ? x : x > 0 ? (real)1 : x < 0 ? (real)-1 : 0)
ONE_LINER(sqrt, (real x), LIBM(sqrt)(x))
ONE_LINER(floor, (real x), LIBM(floor)(x))
ONE_LINER(ceil, (real x), LIBM(ceil)(x))
ONE_LINER(round, (real x), LIBM(rint)(x))
ONE_LINER(isnan, (real x), x != x ? (real)1 : 0)
COMPARISON(less, a < b)
COMPARISON(less_equal, a <= b)
COMPARISON(equal, a == b)
COMPARISON(not_equal, a != b)
// clang-format on

/* e^(x + low) is the result over `scale`, times 2^k. The lowest bits of `*exponent` are k + bias. The polynomial is
 * (e^r - 1) / r. */
PORTABLE real TYPED(exp_mantissa)(real x, real low, real scale, int bias, real_bits *exponent)
{
    const real terms[] = {1, TYPED(EXP_TERMS)};
    const int last = sizeof terms / sizeof(real) - 1;
    real rounded = FMA(x, LOG2_E, ROUNDER + (real)bias), k = rounded - (ROUNDER + (real)bias);
    real r = FMA(k, -LN2_LOW, FMA(k, -LN2, x)) + low, sum = terms[last] * scale;
    PORTABLE_UNROLLED
    for (int i = last - 1; i >= 0; i--)
        sum = FMA(sum, r, terms[i] * scale);
    *exponent = TYPED(bits_of)(rounded);
    return sum;
}

/* 2^k may overflow the type where the result does not, so it is applied in halves. */
PORTABLE real TYPED(exp_of_pair)(real x, real low)
{
    real_bits exponent;
    x = x < EXP_IS_ZERO_BELOW ? EXP_IS_ZERO_BELOW : x;
    x = x > EXP_IS_INFINITE_ABOVE ? EXP_IS_INFINITE_ABOVE : x;
    real mantissa = TYPED(exp_mantissa)(x, low, 1, 2 * EXPONENT_BIAS, &exponent);
    return mantissa * TYPED(from_bits)(exponent / 2 << FRACTION_BITS) *
           TYPED(from_bits)((exponent - exponent / 2) << FRACTION_BITS);
}

ONE_LINER(exp, (real x), TYPED(exp_of_pair)(x, (real)-0.0))

/* Gives the same bits as exp in fewer steps, where x is known not to be positive, as in every Gaussian weight. */
PORTABLE real TYPED(decay)(real x)
{
    real_bits exponent;
    x = x < EXP_IS_ZERO_BELOW ? EXP_IS_ZERO_BELOW : x;
    real mantissa = TYPED(exp_mantissa)(x, (real)-0.0, (real)0x1p-63, EXPONENT_BIAS + 63, &exponent);
    return mantissa * TYPED(from_bits)(exponent << FRACTION_BITS);
}

/* A positive x is 2^exponent times 1 plus the result, which is between the square roots of a half and of two. */
PORTABLE real TYPED(split_exponent)(real x, real *exponent)
{
    bool subnormal = x < BY_TYPE(0x1p-126f, 0x1p-1022);
    real_bits least = TYPED(bits_of)((real)0.70710678118654752), one = TYPED(bits_of)(1);
    real_bits bits = TYPED(bits_of)(subnormal ? x * (real)0x1p60 : x) + (one - least);
    *exponent = TYPED(from_bits)(TYPED(bits_of)(ROUNDER) + (bits >> FRACTION_BITS)) -
                (subnormal ? ROUNDER + EXPONENT_BIAS + 60 : ROUNDER + EXPONENT_BIAS);
    return TYPED(from_bits)((bits & (((real_bits)1 << FRACTION_BITS) - 1)) + least) - 1;
}

/* log(1 + f) is 2 atanh(s) for s = f / (2 + f). That is 2 s + 2/3 s^3 + s^5 times the polynomial of s^2. */
PORTABLE real TYPED(log_near_one)(real f)
{
    const real terms[] = {(real)2 / 3, TYPED(ATANH_TERMS)};
    real s = f / (2 + f), z = s * s;
    return FMA(s, FMA(z, POLYNOMIAL(terms, z), -f), f);
}

PORTABLE real TYPED(log_or_special)(real x, real usual)
{
    return x == 0 ? (real)-INFINITY : x < 0 ? (real)NAN : x < (real)INFINITY ? usual : x;
}

PORTABLE real TYPED(log)(real x)
{
    real exponent, rest = TYPED(log_near_one)(TYPED(split_exponent)(x, &exponent));
    return TYPED(log_or_special)(x, FMA(exponent, LN2, FMA(exponent, LN2_LOW, rest)));
}

PORTABLE real TYPED(log10)(real x)
{
    const real of_two = BY_TYPE(0x1.344136p-2f, 0x1.34413509f79ffp-2);
    const real of_two_low = BY_TYPE(-0x1.ec10cp-27f, -0x1.9dc1da994fd21p-59);
    real exponent, rest = TYPED(log_near_one)(TYPED(split_exponent)(x, &exponent));
    return TYPED(log_or_special)(x, FMA(exponent, of_two, FMA(rest, (real)0.43429448190325183, exponent * of_two_low)));
}

/* The logarithm of a positive x as the result plus `*low`. A power multiplies its error by up to a thousand. */
PORTABLE real TYPED(log_as_pair)(real x, real *low)
{
    const real terms[] = {TYPED(ATANH_TERMS)}, two_thirds = (real)2 / 3;
    const real two_thirds_low = BY_TYPE(-0x1.555556p-26f, 0x1.5555555555555p-55);
    real exponent, f = TYPED(split_exponent)(x, &exponent), inverse = 1 / (2 + f);
    real s = f * inverse, s_low = FMA(-s, f, FMA(-2, s, f)) * inverse;
    real z = s * s, cube = z * s, cube_low = FMA(FMA(s, s, -z), s, FMA(z, s, -cube));
    real third = cube * two_thirds, third_low = FMA(cube, two_thirds, -third);
    third_low = FMA(cube_low, two_thirds, FMA(cube, two_thirds_low, third_low));
    real series = 2 * s + third, series_low = third - (series - 2 * s) + third_low;
    series_low += FMA(cube * z, POLYNOMIAL(terms, z), FMA(z, 2, 2) * s_low);
    real whole = exponent * LN2, whole_low = FMA(exponent, LN2_LOW, FMA(exponent, LN2, -whole));
    real sum = whole + series, sum_low = series - (sum - whole) + whole_low + series_low, high = sum + sum_low;
    *low = sum_low - (high - sum);
    return high;
}

PORTABLE real TYPED(pow)(real x, real y)
{
    real low, high = TYPED(log_or_special)(ABS(x), TYPED(log_as_pair)(ABS(x), &low));
    real product = y * high, product_low = FMA(y, low, FMA(y, high, -product));
    real result = TYPED(exp_of_pair)(product, ABS(product) < -EXP_IS_ZERO_BELOW ? product_low : 0);
    result = ((y == 0) | (ABS(x) == 1)) ? (real)1 : result;
    bool whole = LIBM(rint)(y) == y, odd = whole & (2 * LIBM(rint)(y / 2) != y);
    bool undefined = (x != x) | (y != y) | ((x < 0) & (x > (real)-INFINITY) & !whole);
    return undefined ? (real)NAN : WITH_SIGN(result, odd ? x : 1);
}

/* The polynomial is (tanh(a) - a) / a^3, of a^2. */
PORTABLE real TYPED(tanh)(real x)
{
    const real terms[] = {TYPED(TANH_TERMS)};
    real a = ABS(x), z = a * a;
    real small = FMA(a * z, POLYNOMIAL(terms, z), a), large = 1 - 2 / (TYPED(exp)(2 * a) + 1);
    return WITH_SIGN(a < (real)0.75 ? small : large, x);
}

/* For t from 0 to 1. The polynomial is (atan(t) - t) / t^3, of t^2. */
PORTABLE real TYPED(atan_of_ratio)(real t, bool inverted)
{
    const real terms[] = {TYPED(ATAN_TERMS)};
    real z = t * t, angle = FMA(t * z, POLYNOMIAL(terms, z), t);
    return inverted ? HALF_PI - (angle - HALF_PI_LOW) : angle;
}

PORTABLE real TYPED(atan)(real x)
{
    real a = ABS(x), inverse = 1 / (a > 1 ? a : 1);
    return WITH_SIGN(TYPED(atan_of_ratio)(a > 1 ? inverse : a, a > 1), x);
}

PORTABLE real TYPED(atan2)(real y, real x)
{
    real a = ABS(y), b = ABS(x), ratio = (a > b ? b : a) / (a > b ? a : b);
    real angle = TYPED(atan_of_ratio)(a != b ? ratio : a == 0 ? (real)0 : 1, a > b);
    return WITH_SIGN(WITH_SIGN(1, x) < 0 ? 2 * HALF_PI - (angle - 2 * HALF_PI_LOW) : angle, y);
}

// clang-format off
ONE_LINER(asin, (real x), TYPED(atan2)(x, LIBM(sqrt)(FMA(-x, x, 1))))
ONE_LINER(acos, (real x), TYPED(atan2)(LIBM(sqrt)(FMA(-x, x, 1)), x))
// clang-format on

/* Scales by a power of two where a square would overflow or lose bits. */
PORTABLE real TYPED(hypot)(real a, real b)
{
    const real limit = BY_TYPE(0x1p50f, 0x1p500), step = BY_TYPE(0x1p100f, 0x1p600);
    real size = ABS(a) + ABS(b), scale = size > limit ? 1 / step : size < 1 / limit ? step : 1;
    a *= scale;
    b *= scale;
    return LIBM(sqrt)(FMA(a, a, b * b)) * TYPED(from_bits)(2 * TYPED(bits_of)(1) - TYPED(bits_of)(scale));
}

/* The functions below have a slow path for extreme arguments. `usual` promises that the arguments are not extreme. */

PORTABLE bool TYPED(is_huge_angle)(real x)
{
    return (ABS(x) > BY_TYPE(0x1p15f, 0x1p30)) & (ABS(x) < (real)INFINITY);
}

/* Gives the sine and the cosine of x less its quarter turns, and their count. The polynomials are (sin(r) - r) / r^3
 * and (cos(r) - 1) / r^2, of r^2. */
PORTABLE real_bits TYPED(reduce_angle)(real x, bool usual, real *sine, real *cosine)
{
    const real sine_terms[] = {TYPED(SIN_TERMS)}, cosine_terms[] = {1, TYPED(COS_TERMS)};
    real a = ABS(x), rounded = FMA(a, (real)0.63661977236758134, ROUNDER), k = rounded - ROUNDER;
    real r = FMA(k, BY_TYPE(0x1.ee59dap-50f, 0x1.f1976b7ed8fbcp-110), FMA(k, -HALF_PI_LOW, FMA(k, -HALF_PI, a)));
    real_bits count = TYPED(bits_of)(rounded);
    if (!usual && TYPED(is_huge_angle)(x)) {
        struct quarter_turns turns = quarter_turns_of(a);
        r = (real)turns.rest;
        count = turns.count;
    }
    real z = r * r;
    *sine = FMA(r * z, POLYNOMIAL(sine_terms, z), r);
    *cosine = POLYNOMIAL(cosine_terms, z);
    return count;
}

PORTABLE real TYPED(sine_after_turns)(real x, bool usual, real_bits more)
{
    real sine, cosine;
    real_bits count = TYPED(reduce_angle)(x, usual, &sine, &cosine) + more;
    return TYPED(from_bits)(TYPED(bits_of)(count & 1 ? cosine : sine) ^ (count & 2) << BY_TYPE(30, 62));
}

PORTABLE real TYPED(sin_if)(real x, bool usual)
{
    return TYPED(sine_after_turns)(x, usual, 0) * WITH_SIGN(1, x);
}

PORTABLE real TYPED(cos_if)(real x, bool usual)
{
    return TYPED(sine_after_turns)(x, usual, 1);
}

PORTABLE real TYPED(tan_if)(real x, bool usual)
{
    real sine, cosine;
    real_bits count = TYPED(reduce_angle)(x, usual, &sine, &cosine);
    return (count & 1 ? -cosine : sine) / (count & 1 ? sine : cosine) * WITH_SIGN(1, x);
}

PORTABLE bool TYPED(is_huge_division)(real a, real b)
{
    return (ABS(a / b) >= BY_TYPE(0x1p23f, 0x1p52)) | (ABS(b) == (real)INFINITY);
}

/* C's fmod, which is exact. The rounded quotient may be one too large. */
PORTABLE real TYPED(fmod_if)(real a, real b, bool usual)
{
    if (!usual && TYPED(is_huge_division)(a, b))
        return LIBM(fmod)(a, b);
    real rest = FMA(-LIBM(floor)(ABS(a / b)), ABS(b), ABS(a));
    return WITH_SIGN(rest < 0 ? rest + ABS(b) : rest, a);
}

PORTABLE real TYPED(remainder_if)(real a, real b, bool usual)
{
    real rest = TYPED(fmod_if)(a, b, usual);
    return rest == 0 ? WITH_SIGN(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Python's floor division agrees with the remainder, where the floor of the rounded quotient need not. */
PORTABLE real TYPED(floor_divide_if)(real a, real b, bool usual)
{
    real rest = TYPED(fmod_if)(a, b, usual),
         near = (a - rest) / b - (((rest != 0) & ((rest < 0) != (b < 0))) ? (real)1 : 0);
    real below = LIBM(floor)(near), whole = near - below > (real)0.5 ? below + 1 : below;
    return b == 0 ? a / b : near == 0 ? WITH_SIGN(0, a / b) : whole;
}

// clang-format off
ONE_LINER(sin, (real x), TYPED(sin_if)(x, false))
ONE_LINER(cos, (real x), TYPED(cos_if)(x, false))
ONE_LINER(tan, (real x), TYPED(tan_if)(x, false))
ONE_LINER(remainder, (real a, real b), TYPED(remainder_if)(a, b, false))
ONE_LINER(floor_divide, (real a, real b), TYPED(floor_divide_if)(a, b, false))
// clang-format on

#undef FRACTION_BITS
#undef EXPONENT_BIAS
#undef ROUNDER
#undef FMA
#undef ABS
#undef WITH_SIGN
#undef HALF_PI
#undef HALF_PI_LOW
#undef LN2
#undef LN2_LOW
#undef LOG2_E
#undef EXP_IS_ZERO_BELOW
#undef EXP_IS_INFINITE_ABOVE
#undef POLYNOMIAL
#undef ONE_LINER
#undef COMPARISON
#undef real
#undef real_bits
#undef TYPED
#undef LIBM
#undef BY_TYPE
#endif
