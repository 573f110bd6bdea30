/* The operations of a map, in float32 (name_f32) and float64 (name_f64). Maths libraries differ in their last bits, so
 * these are made of what IEEE 754 rounds exactly. They have no branches, so that loops over them become vector code.
 *
 * A NaN is a missing value, and makes every result NaN. The error is at most 4 ulp. */
#ifndef HALOD_CORE_NUMERICS_FUNCTIONS_H
#define HALOD_CORE_NUMERICS_FUNCTIONS_H

#include "core/numerics/portable.h"

/* Each polynomial is a minimax fit, from its constant term up. The function that uses it says what it approximates. */
#define EXP_TERMS_f32 0.999999702f, 0.499991477f, 0.166676372f, 0.0418980271f, 0.00829030946f
#define ATANH_TERMS_f32 0.400001526f, 0.285471231f, 0.234188035f
#define SIN_TERMS_f32 -0.166666552f, 0.00833216682f, -0.000195156943f
#define COS_TERMS_f32 -0.5f, 0.0416666232f, -0.00138867414f, 2.43883442e-05f
#define ATAN_TERMS_f32                                                                                       \
    -0.333331674f, 0.199941367f, -0.142142147f, 0.106789723f, -0.0758065134f, 0.0435544252f, -0.0165817291f, \
        0.00297472579f
#define TANH_TERMS_f32 -0.333333164f, 0.133327201f, -0.0538948625f, 0.0214596875f, -0.00766968215f, 0.00174443959f
#define EXP_TERMS_f64                                                                                               \
    1.0, 0.5000000000000012, 0.16666666666666213, 0.041666666666517055, 0.008333333333551409, 0.001388888894655455, \
        0.00019841269434034197, 2.480149042639092e-05, 2.7557628594579213e-06, 2.763110992263951e-07,               \
        2.49909760444994e-08
#define ATANH_TERMS_f64                                                                                    \
    0.3999999999999998, 0.28571428571445195, 0.22222222217519938, 0.18181818872055647, 0.1538455676698127, \
        0.13336320977536512, 0.11674753488171637, 0.11989505409531519
#define SIN_TERMS_f64                                                                          \
    -0.1666666666666663, 0.008333333333322115, -0.00019841269829563076, 2.755731360480753e-06, \
        -2.5050744123793265e-08, 1.5895964479945289e-10
#define COS_TERMS_f64                                                                                  \
    -0.5, 0.041666666666666484, -0.0013888888888863222, 2.480158728465029e-05, -2.755731324460581e-07, \
        2.0875596435539937e-09, -1.1353907935067628e-11
#define ATAN_TERMS_f64                                                                                                 \
    -0.3333333333333309, 0.1999999999995477, -0.14285714282765605, 0.11111111012605099, -0.09090907101145504,          \
        0.07692280978668958, -0.06666413317665697, 0.05880582652411832, -0.052537617734044806, 0.047231454863544006,   \
        -0.04221331658206783, 0.03668568059922206, -0.029973150077470125, 0.022069903756489272, -0.013980630085212718, \
        0.007253191643768534, -0.002914106771828594, 0.0008416346445041768, -0.00015439602754673156,                   \
        1.3449080783420304e-05
#define TANH_TERMS_f64                                                                                           \
    -0.3333333333333327, 0.13333333333324637, -0.05396825396391933, 0.021869488427114912, -0.008863233908074024, \
        0.0035921124843518158, -0.001455733169769893, 0.0005895665660200732, -0.000237637711463708,              \
        9.347241296512962e-05, -3.364873714036551e-05, 9.512226420172672e-06, -1.491142927720375e-06

/* An angle as `rest` plus a number of quarter turns, of which only the lowest two bits count. */
struct quarter_turns {
    double rest;
    uint32_t count;
};

/* Reduces a finite angle of 1 or more by Payne and Hanek's method. The leading bits of 2 / pi would only add whole
 * turns at the angle's exponent, so they are skipped, and the next 192 are enough. */
PORTABLE_CALL struct quarter_turns quarter_turns_of(double angle)
{
    enum { LIMBS = 6, LEADING_ZEROS = 64 };
    static const uint32_t two_over_pi[] = {
        0,          0,          0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
        0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
        0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
        0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
        0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab};
    uint64_t mantissa = (double_bits(angle) & (UINT64_MAX >> 12)) | (uint64_t)1 << 52;
    int skipped = (int)(double_bits(angle) >> 52) - 1075 - 2 + LEADING_ZEROS;
    uint32_t product[LIMBS] = {0};
    for (int half = 0; half < 2; half++) {
        uint64_t carry = 0;
        for (int i = LIMBS - 1; i >= half; i--) {
            uint64_t pair = (uint64_t)two_over_pi[skipped / 32 + i] << 32 | two_over_pi[skipped / 32 + i + 1];
            carry += (uint64_t)(uint32_t)(pair >> (32 - skipped % 32)) * (uint32_t)(mantissa >> 32 * half) +
                     product[i - half];
            product[i - half] = (uint32_t)carry;
            carry >>= 32;
        }
    }
    /* The top two bits count quarter turns. Past half of one, the count rounds up and the rest is negative. */
    uint32_t flip = product[0] >> 29 & 1 ? UINT32_MAX : 0;
    double high = 0, low = 0;
    for (int i = 0; i < LIMBS; i++) {
        double part = (double)((product[i] ^ flip) & (i ? UINT32_MAX : UINT32_MAX >> 2)) * power_of_two(-30 - 32 * i);
        double sum = high + part;
        low += part - (sum - high);
        high = sum;
    }
    double rest = fma(high, 0x1.921fb54442d18p0, fma(high, 0x1.1a62633145c07p-54, low * 0x1.921fb54442d18p0));
    struct quarter_turns turns = {flip ? -rest : rest, (product[0] >> 30) - flip};
    return turns;
}

#define real float
#define real_bits uint32_t
#define TYPED(name) name##_f32
#define LIBM(name) name##f
#define BY_TYPE(single, wide) single
#include "core/numerics/functions_typed.h"

#define real double
#define real_bits uint64_t
#define TYPED(name) name##_f64
#define LIBM(name) name
#define BY_TYPE(single, wide) wide
#include "core/numerics/functions_typed.h"

#endif
