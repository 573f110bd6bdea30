/* Box sums along one axis. A row's last vector overlaps the one before it, in place of a scalar tail. */

PORTABLE reals NAME(scaled)(reals sum, double divisor)
{
    if (divisor == 0)
        return sum;
    return BOX_SCALE(real, sum, divisor);
}

/* A scan of up to four vectors side by side, as in numerics/box.h. */
struct NAME(scan) {
    reals carry[4], run[4];
};

PORTABLE void NAME(scan_begin)(struct NAME(scan) * scan, int64_t vectors)
{
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        scan->carry[v] = scan->run[v] = EVERY_LANE((real)-0.0);
}

/* The processor's prefetcher does not follow a strip down the rows, so each strip prefetches the next. */
PORTABLE void NAME(scan_row)(struct NAME(scan) * scan, const char *row, uint64_t taken, int64_t vectors,
                             struct prefetcher *prefetcher)
{
    if (__builtin_expect(taken % 4 == 0, false)) {
        prefetcher_report(prefetcher, 32 * vectors);
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            BOX_SCAN_STEP(scan->carry[v], scan->run[v], taken, VECTOR_AT(row + v * VECTOR_BYTES));
    } else {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            BOX_SCAN_STEP(scan->carry[v], scan->run[v], 1, VECTOR_AT(row + v * VECTOR_BYTES));
    }
    UNROLLED
    for (int64_t at = 0; at < vectors * VECTOR_BYTES; at += CACHE_LINE)
        prefetch_at(row, vectors * VECTOR_BYTES + at + CACHE_LINE - 1);
}

PORTABLE void NAME(box_suffixes)(const struct box_rows *rows, const char *in, char *out, int64_t start, int64_t vectors)
{
    struct NAME(scan) scan;
    NAME(scan_begin)(&scan, vectors);
    for (int64_t taken = 0, i = start + rows->size - 1; i >= max64(start, 0); taken++, i--) {
        NAME(scan_row)(&scan, in + i * rows->in_stride, (uint64_t)taken, vectors, rows->prefetcher);
        if (i >= rows->count)
            continue;
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            VECTOR_AT(out + i * rows->out_stride + v * VECTOR_BYTES) = scan.carry[v] + scan.run[v];
    }
}

PORTABLE void NAME(box_prefixes)(const struct box_rows *rows, const char *in, char *out, int64_t start, int64_t vectors,
                                 bool scales)
{
    struct NAME(scan) scan;
    NAME(scan_begin)(&scan, vectors);
    for (int64_t i = start; i < min64(start + rows->size, rows->count); i++) {
        if (i > start)
            NAME(scan_row)
        (&scan, in + (i + rows->size - 1) * rows->in_stride, (uint64_t)(i - start - 1), vectors, rows->prefetcher);
        if (i < 0)
            continue;
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            char *result = out + i * rows->out_stride + v * VECTOR_BYTES;
            reals sum = VECTOR_AT(result) + (scan.carry[v] + scan.run[v]);
            if (scales)
                sum = BOX_SCALE(real, sum, rows->divisor);
            VECTOR_AT(result) = sum;
        }
    }
}

PORTABLE void NAME(box_segment_strip)(struct box_rows rows, int64_t column, int64_t start, int64_t vectors)
{
    const char *in = rows.in + column * CELL;
    char *out = rows.out + column * CELL;
    NAME(box_suffixes)(&rows, in, out, start, vectors);
    if (rows.divisor == 0)
        NAME(box_prefixes)(&rows, in, out, start, vectors, false);
    else
        NAME(box_prefixes)(&rows, in, out, start, vectors, true);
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
