/* Loops over single cells, which the compiler turns into vector code for each instruction set that includes them. */
#include "core/numerics/checksum.h"
#include "core/numerics/convert.h"

enum { DOUBLES_IN_L1 = 1024 };

/* Gives each type a loop of its own, by calling an inlined function with the type as a constant. */
#define DTYPE_CASE(constant, function, ...) \
    case constant:                          \
        function(constant, __VA_ARGS__);    \
        break;
#define CALL_FOR_DTYPE(dtype, ...)             \
    switch (dtype) {                           \
    default:                                   \
        DTYPE_CASE(DTYPE_BOOL, __VA_ARGS__)    \
        DTYPE_CASE(DTYPE_INT8, __VA_ARGS__)    \
        DTYPE_CASE(DTYPE_UINT8, __VA_ARGS__)   \
        DTYPE_CASE(DTYPE_INT16, __VA_ARGS__)   \
        DTYPE_CASE(DTYPE_UINT16, __VA_ARGS__)  \
        DTYPE_CASE(DTYPE_INT32, __VA_ARGS__)   \
        DTYPE_CASE(DTYPE_UINT32, __VA_ARGS__)  \
        DTYPE_CASE(DTYPE_INT64, __VA_ARGS__)   \
        DTYPE_CASE(DTYPE_UINT64, __VA_ARGS__)  \
        DTYPE_CASE(DTYPE_FLOAT16, __VA_ARGS__) \
        DTYPE_CASE(DTYPE_FLOAT32, __VA_ARGS__) \
        DTYPE_CASE(DTYPE_FLOAT64, __VA_ARGS__) \
    }

PORTABLE void load_loop(enum dtype dtype, double *restrict out, const void *restrict in, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        out[i] = cell_load(dtype, in, i);
}

PORTABLE void store_loop(enum dtype dtype, void *restrict out, const double *restrict in, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        cell_store(dtype, out, i, in[i]);
}

static void load_doubles(enum dtype dtype, double *out, const void *in, int64_t length)
{
    CALL_FOR_DTYPE(dtype, load_loop, out, in, length)
}

static void store_doubles(enum dtype dtype, void *out, const double *in, int64_t length)
{
    CALL_FOR_DTYPE(dtype, store_loop, out, in, length)
}

static void convert(void *out, enum dtype out_dtype, const void *in, enum dtype in_dtype, int64_t length)
{
    if (in_dtype == DTYPE_FLOAT64) {
        store_doubles(out_dtype, out, in, length);
    } else if (out_dtype == DTYPE_FLOAT64) {
        load_doubles(in_dtype, out, in, length);
    } else {
        _Alignas(64) double doubles[DOUBLES_IN_L1];
        for (int64_t done = 0; done < length; done += DOUBLES_IN_L1) {
            int64_t count = min64(DOUBLES_IN_L1, length - done);
            load_doubles(in_dtype, doubles, (const char *)in + done * dtype_size(in_dtype), count);
            store_doubles(out_dtype, (char *)out + done * dtype_size(out_dtype), doubles, count);
        }
    }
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
