/* As loops.inc, for one float type. The includer defines `real` and NAME. */

#include "cpu/kernels/loops_map.inc"
#include "cpu/kernels/loops_moments.inc"

PORTABLE void NAME(arithmetic_loop)(enum arithmetic arithmetic, real *out, const real *cells, const real *operand,
                                    real value, int64_t length)
{
    if (operand) {
        INDEPENDENT
        for (int64_t i = 0; i < length; i++)
            out[i] = ARITHMETIC_RESULT(real, arithmetic, cells[i], operand[i], value);
    } else {
        INDEPENDENT
        for (int64_t i = 0; i < length; i++)
            out[i] = ARITHMETIC_RESULT(real, arithmetic, cells[i], value, value);
    }
}

static void NAME(arithmetic)(void *out, const void *cells, const void *operand, const struct stage *stage,
                             int64_t length)
{
    switch (stage->arithmetic) {
        CONSTANT_CASE(ARITHMETIC_PRESENCE, NAME(arithmetic_loop), out, cells, NULL, 0, length)
        CONSTANT_CASE(ARITHMETIC_ZEROED, NAME(arithmetic_loop), out, cells, NULL, 0, length)
        CONSTANT_CASE(ARITHMETIC_OPERAND, NAME(arithmetic_loop), out, cells, operand, 0, length)
        CONSTANT_CASE(ARITHMETIC_RESCALE, NAME(arithmetic_loop), out, cells, operand, (real)stage->value, length)
    }
}

PORTABLE void NAME(skip3x3_loop)(real *out, const real *sums, const real *weights, const real *cells, real total,
                                 int64_t length, bool preserves)
{
    INDEPENDENT
    for (int64_t i = 0; i < length; i++) {
        real sum = (sums[i] + sums[i + 1]) + sums[i + 2], weight = (weights[i] + weights[i + 1]) + weights[i + 2];
        real result = ARITHMETIC_RESULT(real, ARITHMETIC_RESCALE, sum, weight, total), cell = cells[i];
        out[i] = preserves && isnan(cell) ? cell : result;
    }
}

static void NAME(skip3x3)(void *out, const char *in, int64_t in_stride, const struct stage *stage, int64_t length)
{
    _Alignas(CACHE_LINE) real sums[SKIP3X3_BYTES / sizeof(real) + 2], weights[SKIP3X3_BYTES / sizeof(real) + 2];
    const real *above = (const real *)in, *level = (const real *)(in + in_stride),
               *below = (const real *)(in + 2 * in_stride);
#define COLUMN_SUM(arithmetic)                                                                                     \
    ((ARITHMETIC_RESULT(real, arithmetic, above[i], 1, 0) + ARITHMETIC_RESULT(real, arithmetic, level[i], 1, 0)) + \
     ARITHMETIC_RESULT(real, arithmetic, below[i], 1, 0))
    INDEPENDENT
    for (int64_t i = 0; i < length + 2; i++) {
        sums[i] = COLUMN_SUM(ARITHMETIC_ZEROED);
        weights[i] = COLUMN_SUM(ARITHMETIC_PRESENCE);
    }
#undef COLUMN_SUM
    if (stage->missing == MISSING_PRESERVE)
        NAME(skip3x3_loop)(out, sums, weights, level + 1, (real)stage->total_weight, length, true);
    else
        NAME(skip3x3_loop)(out, sums, weights, level + 1, (real)stage->total_weight, length, false);
}

PORTABLE void NAME(stddev_strip)(const struct tap_rows *rows, real *out, const char *in, int64_t length, bool skips)
{
    double count[STDDEV_STRIP] = {0}, mean[STDDEV_STRIP] = {0}, distances[STDDEV_STRIP] = {0},
           squares[STDDEV_STRIP] = {0};
    for (int64_t t = 0; t < rows->count; t++) {
        /* A loop for each sum, since GCC 12 makes no vectors of the two together. */
        for (int64_t i = 0; i < length && skips; i++)
            stddev_take_first(&count[i], &(double){0}, ((const real *)(in + rows->offsets[t]))[i], skips);
        for (int64_t i = 0; i < length; i++)
            stddev_take_first(&(double){0}, &mean[i], ((const real *)(in + rows->offsets[t]))[i], skips);
    }
    for (int64_t i = 0; i < length; i++) {
        count[i] = skips ? count[i] : (double)rows->count;
        mean[i] /= count[i];
    }
    for (int64_t t = 0; t < rows->count; t++)
        for (int64_t i = 0; i < length; i++)
            stddev_take_second(&distances[i], &squares[i], ((const real *)(in + rows->offsets[t]))[i], mean[i], skips);
    for (int64_t i = 0; i < length; i++)
        out[i] = (real)stddev_result(count[i], distances[i], squares[i]);
}

static void NAME(stddev)(const struct tap_rows *rows)
{
    for (int64_t row = 0; row < rows->rows; row++) {
        for (int64_t done = 0; done < rows->length; done += STDDEV_STRIP) {
            real *out = (real *)(rows->out + row * rows->out_stride) + done;
            const char *in = rows->in + row * rows->in_stride + done * (int64_t)sizeof(real);
            if (rows->stage->missing == MISSING_PROPAGATE)
                NAME(stddev_strip)(rows, out, in, min64(STDDEV_STRIP, rows->length - done), false);
            else
                NAME(stddev_strip)(rows, out, in, min64(STDDEV_STRIP, rows->length - done), true);
        }
    }
}
