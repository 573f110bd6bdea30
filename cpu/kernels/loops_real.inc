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
