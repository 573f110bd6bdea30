/* Box sums along one axis. A row's last vector overlaps the one before it, in place of a scalar tail. */

PORTABLE reals NAME(scaled)(reals sum, double divisor)
{
    if (divisor == 0)
        return sum;
    return BOX_SCALE(real, sum, divisor);
}

PORTABLE void NAME(box_segment_strip)(struct box_rows rows, int64_t column, int64_t start, int64_t vectors)
{
    const char *in = rows.in + column * CELL;
    char *out = rows.out + column * CELL;
    reals carry[4], run[4];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        carry[v] = run[v] = EVERY_LANE((real)-0.0);
    for (int64_t taken = 0, i = start + rows.size - 1; i >= max64(start, 0); taken++, i--) {
        prefetcher_report(rows.prefetcher, 8 * vectors);
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            BOX_SCAN_STEP(carry[v], run[v], taken, VECTOR_AT(in + i * rows.in_stride + v * VECTOR_BYTES));
            if (i < rows.count)
                VECTOR_AT(out + i * rows.out_stride + v * VECTOR_BYTES) = carry[v] + run[v];
        }
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        carry[v] = run[v] = EVERY_LANE((real)-0.0);
    for (int64_t i = start; i < min64(start + rows.size, rows.count); i++) {
        const char *term = in + (i + rows.size - 1) * rows.in_stride;
        prefetcher_report(rows.prefetcher, 16 * vectors);
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            if (i > start)
                BOX_SCAN_STEP(carry[v], run[v], i - start - 1, VECTOR_AT(term + v * VECTOR_BYTES));
            if (i >= 0) {
                char *result = out + i * rows.out_stride + v * VECTOR_BYTES;
                reals sum = VECTOR_AT(result) + (carry[v] + run[v]);
                VECTOR_AT(result) = NAME(scaled)(sum, rows.divisor);
            }
        }
    }
}

static void NAME(box_segmented)(const struct box_rows *rows)
{
    if (rows->width < LANES) {
        PLAIN.box_segmented(rows);
        return;
    }
    for (int64_t start = -rows->phase; start < rows->count; start += rows->size) {
        int64_t done = 0;
        for (; done + 4 * LANES <= rows->width; done += 4 * LANES)
            NAME(box_segment_strip)(*rows, done, start, 4);
        for (; done < rows->width; done += LANES)
            NAME(box_segment_strip)(*rows, min64(done, rows->width - LANES), start, 1);
    }
}
