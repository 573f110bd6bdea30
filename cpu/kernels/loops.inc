/* Loops over single cells, which the compiler turns into vector code for each instruction set that includes them. */
#include "core/numerics/checksum.h"
#include "core/numerics/functions.h"
#include "core/numerics/taps.h"
#include "cpu/kernels/hints.h"

enum { FILTER_STRIP = 128 }; /* The results whose running sums a kernel of filters.inc keeps at once. */

#define CALL_FOR_DTYPE(dtype, ...)                \
    switch (dtype) {                              \
    default:                                      \
        CONSTANT_CASE(DTYPE_BOOL, __VA_ARGS__)    \
        CONSTANT_CASE(DTYPE_INT8, __VA_ARGS__)    \
        CONSTANT_CASE(DTYPE_UINT8, __VA_ARGS__)   \
        CONSTANT_CASE(DTYPE_INT16, __VA_ARGS__)   \
        CONSTANT_CASE(DTYPE_UINT16, __VA_ARGS__)  \
        CONSTANT_CASE(DTYPE_INT32, __VA_ARGS__)   \
        CONSTANT_CASE(DTYPE_UINT32, __VA_ARGS__)  \
        CONSTANT_CASE(DTYPE_INT64, __VA_ARGS__)   \
        CONSTANT_CASE(DTYPE_UINT64, __VA_ARGS__)  \
        CONSTANT_CASE(DTYPE_FLOAT16, __VA_ARGS__) \
        CONSTANT_CASE(DTYPE_FLOAT32, __VA_ARGS__) \
        CONSTANT_CASE(DTYPE_FLOAT64, __VA_ARGS__) \
    }

PORTABLE void checksum_loop(enum dtype dtype, uint64_t *result, const void *cells, int64_t first, int64_t length)
{
    uint64_t sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += checksum_term(checksum_bits(dtype, cells, i), (uint64_t)(first + i));
    *result = sum;
}

static uint64_t checksum(const void *cells, enum dtype dtype, int64_t first, int64_t length)
{
    uint64_t sum;
    CALL_FOR_DTYPE(dtype, checksum_loop, &sum, cells, first, length)
    return sum;
}

PORTABLE void finish_loop(enum statistic statistic, double *out, const struct moment_strip *strip, int64_t length)
{
    INDEPENDENT
    for (int64_t i = 0; i < length; i++)
        out[i] = moments_result(moment_strip_get(strip, i, statistic == STATISTIC_STDDEV), statistic);
}

static void finish_moments(double *out, const struct moment_strip *strip, enum statistic statistic, int64_t length)
{
    switch (statistic) {
    default:
        CONSTANT_CASE(STATISTIC_SUM, finish_loop, out, strip, length)
        CONSTANT_CASE(STATISTIC_MEAN, finish_loop, out, strip, length)
        CONSTANT_CASE(STATISTIC_STDDEV, finish_loop, out, strip, length)
    }
}
