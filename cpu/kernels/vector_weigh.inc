/* Weighted sums, in the order of numerics/taps.h. A strip is as many vectors as keep the multipliers busy, and goes
 * down all the rows before the next, so that the rows that it shares with the last result are still in L1. */

PORTABLE void NAME(weigh_strip)(const struct tap_rows *rows, char *out, const char *in, int64_t vectors)
{
    const real *weights = rows->weights;
    const int64_t *offsets = rows->offsets;
    for (int64_t first = 0; first == 0 || first < rows->count; first += TAP_RUN) {
        reals sums[WEIGH_VECTORS];
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            sums[v] = EVERY_LANE((real)-0.0);
        for (int64_t t = first, stop = min64(first + TAP_RUN, rows->count); t < stop; t++) {
            const char *cells = in + offsets[t];
            reals weight = EVERY_LANE(weights[t]);
            UNROLLED
            for (int64_t v = 0; v < vectors; v++)
                sums[v] = NAME(FUSED_MULTIPLY_ADD)(weight, VECTOR_AT(cells + v * VECTOR_BYTES), sums[v]);
        }
        double divisor = first + TAP_RUN >= rows->count ? rows->divisor : 0;
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            if (first > 0)
                sums[v] += VECTOR_AT(out + v * VECTOR_BYTES);
            VECTOR_AT(out + v * VECTOR_BYTES) = NAME(scaled)(sums[v], divisor);
        }
    }
}

PORTABLE void NAME(weigh_column)(const struct tap_rows *rows, int64_t column, int64_t vectors)
{
    const struct tap_rows own = *rows;
    for (int64_t row = 0; row < own.rows; row++)
        NAME(weigh_strip)
    (&own, own.out + row * own.out_stride + column * CELL, own.in + row * own.in_stride + column * CELL, vectors);
}

static void NAME(weigh)(const struct tap_rows *rows)
{
    if (rows->length < LANES) {
        PLAIN.weigh(rows);
        return;
    }
    /* The last strip is the narrowest that reaches the end, and overlaps the one before it. */
    for (int64_t done = 0, length = rows->length; done < length;) {
        int64_t left = length - done, vectors = left > 4 * LANES && length >= WEIGH_VECTORS * LANES ? WEIGH_VECTORS
                                                : left > LANES && length >= 4 * LANES               ? 4
                                                                                                    : 1;
        int64_t column = min64(done, length - vectors * LANES);
        if (vectors == WEIGH_VECTORS)
            NAME(weigh_column)(rows, column, WEIGH_VECTORS);
        else if (vectors == 4)
            NAME(weigh_column)(rows, column, 4);
        else
            NAME(weigh_column)(rows, column, 1);
        done += vectors * LANES;
    }
}
