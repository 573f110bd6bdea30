/* Weighted sums, in the order of numerics/taps.h. Loads are what limits these, so each is used several times: by
 * several rows of results where the taps lie one below another, and shifted in registers where they lie side by
 * side. */

#define CORRELATE_DOWN_ROWS 4
#define CORRELATE_DOWN_VECTORS (VECTOR_BYTES == 32 ? 2 : 4)

PORTABLE void NAME(correlate_put)(char *out, reals sum, double divisor, bool stream)
{
    if (stream)
        STREAM(out, NAME(scaled)(sum, divisor));
    else
        VECTOR_AT(out) = NAME(scaled)(sum, divisor);
}

/* A load that straddles two cache lines costs two, and with 64-byte vectors nearly all would. The last vector is still
 * loaded, since shifting would need cells beyond the window. */
#define CORRELATE_SHIFTED(shift)                                                                                      \
    if ((shift) >= LANES || (shift) >= count)                                                                         \
        return;                                                                                                       \
    weight = EVERY_LANE(weights[shift]);                                                                              \
    UNROLLED                                                                                                          \
    for (int64_t v = 0; v + 1 < vectors; v++)                                                                         \
        sums[v] = NAME(FUSED_MULTIPLY_ADD)(                                                                           \
            weight, (reals)SHIFT_BYTES(cells[v], cells[v + 1], (shift)*CELL % VECTOR_BYTES), sums[v]);                \
    sums[vectors - 1] = NAME(FUSED_MULTIPLY_ADD)(weight, VECTOR_AT(in + (vectors - 1) * VECTOR_BYTES + (shift)*CELL), \
                                                 sums[vectors - 1]);

/* Takes `count` taps of adjacent cells, at most LANES. */
PORTABLE void NAME(correlate_adjacent)(reals sums[CORRELATE_VECTORS], const char *in, const real *weights,
                                       int64_t count, int64_t vectors)
{
    reals cells[CORRELATE_VECTORS], weight = EVERY_LANE(weights[0]);
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        cells[v] = VECTOR_AT(in + v * VECTOR_BYTES);
        sums[v] = NAME(FUSED_MULTIPLY_ADD)(weight, cells[v], sums[v]);
    }
    // clang-format off
    CORRELATE_SHIFTED(1) CORRELATE_SHIFTED(2) CORRELATE_SHIFTED(3) CORRELATE_SHIFTED(4) CORRELATE_SHIFTED(5)
    CORRELATE_SHIFTED(6) CORRELATE_SHIFTED(7) CORRELATE_SHIFTED(8) CORRELATE_SHIFTED(9) CORRELATE_SHIFTED(10)
    CORRELATE_SHIFTED(11) CORRELATE_SHIFTED(12) CORRELATE_SHIFTED(13) CORRELATE_SHIFTED(14) CORRELATE_SHIFTED(15)
    // clang-format on
}

PORTABLE void NAME(correlate_strip)(const struct tap_rows *rows, char *out, const char *in, int64_t vectors)
{
    bool stream = rows->stream && rows->count <= TAP_RUN && (uintptr_t)out % CACHE_LINE == 0 &&
                  vectors * VECTOR_BYTES >= CACHE_LINE;
    prefetcher_report(rows->prefetcher, vectors * (2 * rows->count + 8));
    for (int64_t first = 0; first == 0 || first < rows->count; first += TAP_RUN) {
        reals sums[CORRELATE_VECTORS];
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            sums[v] = EVERY_LANE((real)-0.0);
        for (int64_t t = first, stop = min64(first + TAP_RUN, rows->count), count; t < stop; t += count) {
            count = VECTOR_BYTES == CACHE_LINE ? min64(min64(rows->adjacent[t], LANES), stop - t) : 1;
            NAME(correlate_adjacent)(sums, in + rows->offsets[t], (const real *)rows->weights + t, count, vectors);
        }
        double divisor = first + TAP_RUN >= rows->count ? rows->divisor : 0;
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            if (first > 0)
                sums[v] += VECTOR_AT(out + v * VECTOR_BYTES);
            NAME(correlate_put)(out + v * VECTOR_BYTES, sums[v], divisor, stream);
        }
    }
}

/* The last strip of a row is the narrowest that reaches its end, and overlaps the one before it. */
static void NAME(correlate_rows)(struct tap_rows rows)
{
    for (int64_t row = 0; row < rows.rows; row++) {
        for (int64_t done = 0, vectors; done < rows.length; done += vectors * LANES) {
            int64_t left = rows.length - done;
            vectors = left > 4 * LANES && rows.length >= CORRELATE_VECTORS * LANES ? CORRELATE_VECTORS
                      : left > LANES && rows.length >= 4 * LANES                   ? 4
                                                                                   : 1;
            int64_t offset = min64(done, rows.length - vectors * LANES) * CELL;
            char *out = rows.out + row * rows.out_stride + offset;
            const char *in = rows.in + row * rows.in_stride + offset;
            if (vectors == CORRELATE_VECTORS)
                NAME(correlate_strip)(&rows, out, in, CORRELATE_VECTORS);
            else if (vectors == 4)
                NAME(correlate_strip)(&rows, out, in, 4);
            else
                NAME(correlate_strip)(&rows, out, in, 1);
        }
    }
}

/* Adds one row of the input to the rows of results from `first` to `last`. It is tap `t` of the topmost row. */
PORTABLE void NAME(correlate_down_row)(reals sums[CORRELATE_DOWN_ROWS][CORRELATE_DOWN_VECTORS],
                                       const struct tap_rows *rows, const char *in, int64_t t, int first, int last)
{
    reals cells[CORRELATE_DOWN_VECTORS];
    UNROLLED
    for (int v = 0; v < CORRELATE_DOWN_VECTORS; v++)
        cells[v] = VECTOR_AT(in + t * rows->in_stride + v * (int64_t)VECTOR_BYTES);
    UNROLLED
    for (int r = first; r <= last; r++) {
        reals weight = EVERY_LANE(((const real *)rows->weights)[t - r]);
        UNROLLED
        for (int v = 0; v < CORRELATE_DOWN_VECTORS; v++)
            sums[r][v] = NAME(FUSED_MULTIPLY_ADD)(weight, cells[v], sums[r][v]);
    }
}

PORTABLE void NAME(correlate_down_block)(const struct tap_rows *rows, char *out, const char *in)
{
    reals sums[CORRELATE_DOWN_ROWS][CORRELATE_DOWN_VECTORS];
    prefetcher_report(rows->prefetcher, (rows->count + 8) * CORRELATE_DOWN_ROWS * CORRELATE_DOWN_VECTORS);
    FULLY_UNROLLED
    for (int i = 0; i < CORRELATE_DOWN_ROWS * CORRELATE_DOWN_VECTORS; i++)
        sums[i / CORRELATE_DOWN_VECTORS][i % CORRELATE_DOWN_VECTORS] = EVERY_LANE((real)-0.0);
    UNROLLED
    for (int t = 0; t < CORRELATE_DOWN_ROWS - 1; t++)
        NAME(correlate_down_row)(sums, rows, in, t, 0, t);
    for (int64_t t = CORRELATE_DOWN_ROWS - 1; t < rows->count; t++)
        NAME(correlate_down_row)(sums, rows, in, t, 0, CORRELATE_DOWN_ROWS - 1);
    UNROLLED
    for (int r = 1; r < CORRELATE_DOWN_ROWS; r++)
        NAME(correlate_down_row)(sums, rows, in, rows->count + r - 1, r, CORRELATE_DOWN_ROWS - 1);
    bool stream = rows->stream && ((uintptr_t)out | (uintptr_t)rows->out_stride) % CACHE_LINE == 0;
    FULLY_UNROLLED
    for (int64_t i = 0; i < (int64_t)CORRELATE_DOWN_ROWS * CORRELATE_DOWN_VECTORS; i++) {
        int64_t r = i / CORRELATE_DOWN_VECTORS, v = i % CORRELATE_DOWN_VECTORS;
        NAME(correlate_put)(out + r * rows->out_stride + v * VECTOR_BYTES, sums[r][v], rows->divisor, stream);
    }
}

/* A strip goes down all the rows before the next, so that the rows that its blocks share are still in L1. Strips start
 * on the input's cache lines. */
static void NAME(correlate_down)(struct tap_rows rows)
{
    const int64_t width = (int64_t)CORRELATE_DOWN_VECTORS * VECTOR_BYTES, bytes = rows.length * CELL;
    const char *in = rows.in + rows.offsets[0];
    int64_t start = rows.stream || rows.in_stride % CACHE_LINE ? 0 : -(int64_t)((uintptr_t)in % CACHE_LINE);
    for (; start < bytes; start += width) {
        int64_t offset = max64(min64(start, bytes - width), 0);
        for (int64_t down = 0; down < rows.rows; down += CORRELATE_DOWN_ROWS) {
            int64_t row = min64(down, rows.rows - CORRELATE_DOWN_ROWS);
            NAME(correlate_down_block)
            (&rows, rows.out + row * rows.out_stride + offset, in + row * rows.in_stride + offset);
        }
    }
}

static void NAME(correlate)(const struct tap_rows *rows)
{
    bool downwards = rows->count >= CORRELATE_DOWN_ROWS - 1 && rows->count <= TAP_RUN &&
                     rows->rows >= CORRELATE_DOWN_ROWS && rows->length >= CORRELATE_DOWN_VECTORS * LANES;
    for (int64_t t = 1; t < rows->count && downwards; t++)
        downwards = rows->offsets[t] - rows->offsets[t - 1] == rows->in_stride;
    if (downwards)
        NAME(correlate_down)(*rows);
    else if (rows->length >= LANES)
        NAME(correlate_rows)(*rows);
    else
        PLAIN.correlate(rows);
}
