/* As loops.inc, for keys of one width. The includer defines `key`, NAME, and LINE_BYTES: what the loops of fixed
 * length cover, which is 1 in plain C. A row's last line overlaps the one before it. */

#define KEYS_IN_LINE ((LINE_BYTES + (int64_t)sizeof(key) - 1) / (int64_t)sizeof(key))
#define KEYS_AT(address) ((const key *)(address))
#define MISSING_KEY ((key) ~(key)0)
#define PLAIN_KEYS kernels_for_keys(&kernels_generic, sizeof(key))

PORTABLE key NAME(lesser)(key a, key b)
{
    return a < b ? a : b;
}

PORTABLE key NAME(greater)(key a, key b)
{
    return a > b ? a : b;
}

PORTABLE bool NAME(rekey_loop)(key *out, const key *in, struct keying keying, int64_t length, bool to_keys, bool marked)
{
    key greatest[KEYS_IN_LINE] = {0}, any = 0;
    for (int64_t done = 0; done < length; done += KEYS_IN_LINE) {
        int64_t first = min64(done, length - KEYS_IN_LINE);
        INDEPENDENT
        for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
            key made =
                to_keys ? NAME(to_key)(&keying, in[first + i], marked) : NAME(from_key)(&keying, in[first + i], marked);
            out[first + i] = made;
            greatest[i] = to_keys ? NAME(greater)(greatest[i], made) : 0;
        }
    }
    for (int64_t i = 0; i < KEYS_IN_LINE && to_keys; i++)
        any = NAME(greater)(any, greatest[i]);
    return any == MISSING_KEY;
}

static bool NAME(rekey)(void *out, const void *in, const struct stage *stage, int64_t length)
{
    bool marked = stage->keying.marker_key != stage->keying.missing_key;
    if (length < KEYS_IN_LINE && KEYS_IN_LINE > 1)
        return PLAIN_KEYS->rekey(out, in, stage, length);
    if (stage->kind == STAGE_TO_KEYS)
        return marked ? NAME(rekey_loop)(out, in, stage->keying, length, true, true)
                      : NAME(rekey_loop)(out, in, stage->keying, length, true, false);
    return marked ? NAME(rekey_loop)(out, in, stage->keying, length, false, true)
                  : NAME(rekey_loop)(out, in, stage->keying, length, false, false);
}

/* A float is missing if it is above infinity, and a key if it is the greatest. */
static void NAME(mask)(void *out, const void *cells, const void *operand, const struct stage *stage, int64_t length)
{
    enum dtype dtype = stage->dtype;
    key takes_holes = stage->missing == MISSING_PRESERVE ? MISSING_KEY : 0;
    key takes_others = stage->missing == MISSING_FILL ? MISSING_KEY : 0;
    key bits = dtype_is_float(dtype) ? MISSING_KEY >> 1 : MISSING_KEY;
    key largest = dtype_is_float(dtype) ? (key)cell_bits(dtype, INFINITY) : MISSING_KEY - 1;
    INDEPENDENT
    for (int64_t i = 0; i < length; i++) {
        key cell = KEYS_AT(cells)[i], mask = KEYS_AT(operand)[i];
        key taken = (key)(mask & bits) > largest ? takes_holes : takes_others;
        ((key *)out)[i] = (key)(mask & taken) | (key)(cell & ~taken);
    }
}

/* The least of up to four rows of taps; with `again`, the results so far are one more. */
PORTABLE void NAME(least_of_four)(key *out, const char *in, const int64_t *offsets, int64_t count, int64_t length,
                                  bool again)
{
    const key *a = KEYS_AT(in + offsets[0]), *b = KEYS_AT(in + offsets[min64(1, count - 1)]);
    const key *c = KEYS_AT(in + offsets[min64(2, count - 1)]), *d = KEYS_AT(in + offsets[min64(3, count - 1)]);
    for (int64_t done = 0; done < length; done += KEYS_IN_LINE) {
        int64_t first = min64(done, length - KEYS_IN_LINE);
        INDEPENDENT
        for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
            key least =
                NAME(lesser)(NAME(lesser)(a[first + i], b[first + i]), NAME(lesser)(c[first + i], d[first + i]));
            out[first + i] = again ? NAME(lesser)(least, out[first + i]) : least;
        }
    }
}

static void NAME(least)(const struct tap_rows *rows)
{
    if (rows->length < KEYS_IN_LINE) {
        PLAIN_KEYS->least(rows);
        return;
    }
    for (int64_t row = 0; row < rows->rows; row++) {
        key *out = (key *)(rows->out + row * rows->out_stride);
        const char *in = rows->in + row * rows->in_stride;
        NAME(least_of_four)(out, in, rows->offsets, rows->count, rows->length, false);
        for (int64_t t = 4; t < rows->count; t += 4)
            NAME(least_of_four)(out, in, rows->offsets + t, rows->count - t, rows->length, true);
        prefetcher_report(rows->prefetcher, rows->length / KEYS_IN_LINE * 2 * rows->count);
    }
}

/* Windows grow fourfold in each sweep, in buffers that stay in L1: the least of four that overlap is that of all their
 * cells. */
static void NAME(least_along)(const struct box_rows *rows)
{
    enum { PIECE = 1024 / sizeof(key) };
    _Alignas(CACHE_LINE) key buffers[2][PIECE + LONGEST_LEAST_ALONG];
    if (rows->width < KEYS_IN_LINE) {
        PLAIN_KEYS->least_along(rows);
        return;
    }
    for (int64_t row = 0; row < rows->count; row++) {
        for (int64_t done = 0; done < rows->width; done += PIECE) {
            int64_t first = min64(done, rows->width - KEYS_IN_LINE), length = min64(PIECE, rows->width - first);
            const key *cells = KEYS_AT(rows->in + row * rows->in_stride) + first;
            for (int64_t covered = 1, sweep = 0; covered < rows->size; sweep++) {
                int64_t offsets[4], grown = min64(4 * covered, rows->size);
                for (int t = 0; t < 4; t++)
                    offsets[t] = min64(t * covered, grown - covered) * (int64_t)sizeof(key);
                key *next =
                    grown < rows->size ? buffers[sweep % 2] : (key *)(rows->out + row * rows->out_stride) + first;
                NAME(least_of_four)(next, (const char *)cells, offsets, 4, length + rows->size - grown, false);
                prefetcher_report(rows->prefetcher, length / KEYS_IN_LINE * 8);
                cells = next;
                covered = grown;
            }
        }
    }
}

/* Lowers a strip's scan by a row. */
PORTABLE void NAME(scan_row)(key *scan, const char *row, int64_t width)
{
    INDEPENDENT
    for (int64_t i = 0; i < width; i++)
        scan[i] = NAME(lesser)(scan[i], KEYS_AT(row)[i]);
}

PORTABLE void NAME(least_segment_strip)(struct box_rows rows, int64_t column, int64_t start, int64_t width)
{
    const char *in = rows.in + column * (int64_t)sizeof(key);
    char *out = rows.out + column * (int64_t)sizeof(key);
    key scan[4 * KEYS_IN_LINE];
    memset(scan, 0xff, sizeof scan);
    for (int64_t i = start + rows.size - 1; i >= start; i--) {
        NAME(scan_row)(scan, in + i * rows.in_stride, width);
        if (i < rows.count)
            memcpy(out + i * rows.out_stride, scan, (size_t)width * sizeof(key));
    }
    memset(scan, 0xff, sizeof scan);
    for (int64_t i = start + 1; i < min64(start + rows.size, rows.count); i++) {
        prefetcher_report(rows.prefetcher, width / KEYS_IN_LINE * 12);
        NAME(scan_row)(scan, in + (i + rows.size - 1) * rows.in_stride, width);
        NAME(scan_row)((key *)(out + i * rows.out_stride), (const char *)scan, width);
    }
}

/* The scheme of numerics/box.h. The least of keys is exact, so segments may start anywhere. */
static void NAME(least_segmented)(const struct box_rows *rows)
{
    if (rows->width < KEYS_IN_LINE) {
        PLAIN_KEYS->least_segmented(rows);
        return;
    }
    for (int64_t start = 0; start < rows->count; start += rows->size) {
        int64_t done = 0;
        for (; done + 4 * KEYS_IN_LINE <= rows->width; done += 4 * KEYS_IN_LINE)
            NAME(least_segment_strip)(*rows, done, start, 4 * KEYS_IN_LINE);
        for (; done < rows->width; done += KEYS_IN_LINE)
            NAME(least_segment_strip)(*rows, min64(done, rows->width - KEYS_IN_LINE), start, KEYS_IN_LINE);
    }
}

/* Unrolled with a constant `size`, so that the keys stay in registers and what no result needs falls away. */
PORTABLE void NAME(sort)(key keys[NETWORK_MOST], int size)
{
#define SORTING_ROUND(bit, wanted, distance)                                     \
    FULLY_UNROLLED                                                               \
    for (int i = 0; i < NETWORK_MOST - (distance); i++) {                        \
        if ((i & (bit)) == (wanted) && i + (distance) < size) {                  \
            key low = NAME(lesser)(keys[i], keys[i + (distance)]);               \
            keys[i + (distance)] = NAME(greater)(keys[i], keys[i + (distance)]); \
            keys[i] = low;                                                       \
        }                                                                        \
    }
    SORTING_ROUNDS(SORTING_ROUND)
#undef SORTING_ROUND
}

/* For windows in which no cell is missing. */
PORTABLE void NAME(median_line)(key *out, const char *in, const struct ranking *ranking, int size)
{
    INDEPENDENT
    for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
        key keys[NETWORK_MOST];
        FULLY_UNROLLED
        for (int t = 0; t < size; t++)
            keys[t] = KEYS_AT(in + ranking->offsets[t])[i];
        NAME(sort)(keys, size);
        out[i] = keys[size / 2];
    }
}

PORTABLE key NAME(middle)(key a, key b, key c)
{
    return NAME(greater)(NAME(lesser)(a, b), NAME(lesser)(NAME(greater)(a, b), c));
}

/* Each row's three cells are sorted once for all the results that use them. The median of nine is then the middle one
 * of the greatest low, the middle middle and the least high. */
PORTABLE void NAME(median3x3_lines)(char *out, int64_t out_stride, const char *in, int64_t in_stride)
{
    INDEPENDENT
    for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
        key low[MEDIAN_ROWS + 2], middle[MEDIAN_ROWS + 2], high[MEDIAN_ROWS + 2];
        FULLY_UNROLLED
        for (int r = 0; r < MEDIAN_ROWS + 2; r++) {
            const key *cells = KEYS_AT(in + r * in_stride) + i;
            low[r] = NAME(lesser)(NAME(lesser)(cells[0], cells[1]), cells[2]);
            middle[r] = NAME(middle)(cells[0], cells[1], cells[2]);
            high[r] = NAME(greater)(NAME(greater)(cells[0], cells[1]), cells[2]);
        }
        /* Two results share the two rows between them. */
        FULLY_UNROLLED
        for (int r = 0; r < MEDIAN_ROWS; r++) {
            int shared = r / 2 * 2 + 1, own = r % 2 ? r + 2 : r;
            ((key *)(out + r * out_stride))[i] =
                NAME(middle)(NAME(greater)(NAME(greater)(low[shared], low[shared + 1]), low[own]),
                             NAME(middle)(middle[shared], middle[shared + 1], middle[own]),
                             NAME(lesser)(NAME(lesser)(high[shared], high[shared + 1]), high[own]));
        }
    }
}

static void NAME(median3x3)(struct tap_rows rows)
{
    for (int64_t down = 0; down < rows.rows; down += MEDIAN_ROWS) {
        int64_t row = min64(down, rows.rows - MEDIAN_ROWS);
        for (int64_t done = 0; done < rows.length; done += KEYS_IN_LINE) {
            int64_t offset = min64(done, rows.length - KEYS_IN_LINE) * (int64_t)sizeof(key);
            prefetcher_report(rows.prefetcher, 20 * (int64_t)MEDIAN_ROWS);
            NAME(median3x3_lines)
            (rows.out + row * rows.out_stride + offset, rows.out_stride,
             rows.in + rows.offsets[0] + row * rows.in_stride + offset, rows.in_stride);
        }
    }
}

/* Any percentile of at most `size` keys, with any policy. */
PORTABLE void NAME(percentile_line)(key *out, const char *in, const struct ranking *ranking, int size)
{
    key always = !ranking->can_miss, least_present = ranking->least_present;
    INDEPENDENT
    for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
        key keys[NETWORK_MOST], present = 0;
        FULLY_UNROLLED
        for (int t = 0; t < size; t++) {
            keys[t] = KEYS_AT(in + ranking->offsets[t])[i] | (key)ranking->padding[t];
            present += (keys[t] != MISSING_KEY) | always;
        }
        NAME(sort)(keys, size);
        key result = keys[0];
        FULLY_UNROLLED
        for (int t = 1; t < size; t++)
            result = present >= (key)ranking->present_for_rank[t] ? keys[t] : result;
        out[i] = present < least_present ? MISSING_KEY : result;
    }
}

#define RANK_KERNEL(line, size)                                                                           \
    static __attribute__((noinline)) void NAME(line##_##size)(key *restrict out, const char *restrict in, \
                                                              const struct ranking *restrict ranking)     \
    {                                                                                                     \
        NAME(line)(out, in, ranking, size);                                                               \
    }
RANK_KERNEL(median_line, 9)
RANK_KERNEL(median_line, 25)
RANK_KERNEL(median_line, 27)
RANK_KERNEL(percentile_line, 9)
RANK_KERNEL(percentile_line, 16)
RANK_KERNEL(percentile_line, 25)
RANK_KERNEL(percentile_line, 32)
#undef RANK_KERNEL

static void NAME(rank)(const struct tap_rows *rows)
{
    if (rows->length < KEYS_IN_LINE) {
        PLAIN_KEYS->rank(rows);
        return;
    }
    int64_t count = rows->count;
    bool median = rows->stage->percentile == 50 && rows->complete;
    if (median && KEYS_IN_LINE > 1 && rows->rows >= MEDIAN_ROWS && is_square_of_3(rows, sizeof(key))) {
        NAME(median3x3)(*rows);
        return;
    }
    struct ranking ranking = ranking_for(rows);
    void (*line)(key *, const char *, const struct ranking *) = median && count == 9    ? NAME(median_line_9)
                                                                : median && count == 25 ? NAME(median_line_25)
                                                                : median && count == 27 ? NAME(median_line_27)
                                                                : count <= 9            ? NAME(percentile_line_9)
                                                                : count <= 16           ? NAME(percentile_line_16)
                                                                : count <= 25           ? NAME(percentile_line_25)
                                                                                        : NAME(percentile_line_32);
    for (int64_t row = 0; row < rows->rows; row++) {
        for (int64_t done = 0; done < rows->length; done += KEYS_IN_LINE) {
            int64_t offset = min64(done, rows->length - KEYS_IN_LINE) * (int64_t)sizeof(key);
            prefetcher_report(rows->prefetcher, 8 * count);
            line((key *)(rows->out + row * rows->out_stride + offset), rows->in + row * rows->in_stride + offset,
                 &ranking);
        }
    }
}

static void NAME(lower)(void *least, const void *keys, int64_t length, bool into_one)
{
    key *out = least, all = *out;
    if (into_one) {
        for (int64_t i = 0; i < length; i++)
            all = NAME(lesser)(all, KEYS_AT(keys)[i]);
        *out = all;
        return;
    }
    INDEPENDENT
    for (int64_t i = 0; i < length; i++)
        out[i] = NAME(lesser)(out[i], KEYS_AT(keys)[i]);
}

PORTABLE void NAME(pick_loop)(int64_t step, key *out, const key *in, int64_t length)
{
    INDEPENDENT
    for (int64_t i = 0; i < length; i++)
        out[i] = in[i * step];
}

static void NAME(pick)(void *out, const void *in, int64_t stride, int64_t length)
{
    switch (stride / (int64_t)sizeof(key)) {
        CONSTANT_CASE(1, NAME(pick_loop), out, in, length)
        CONSTANT_CASE(2, NAME(pick_loop), out, in, length)
        CONSTANT_CASE(3, NAME(pick_loop), out, in, length)
        CONSTANT_CASE(4, NAME(pick_loop), out, in, length)
        CONSTANT_CASE(8, NAME(pick_loop), out, in, length)
    default:
        NAME(pick_loop)(stride / (int64_t)sizeof(key), out, in, length);
    }
}

/* Counts `value` in each window, and finds the next larger one. */
PORTABLE void NAME(sweep)(const char *in, const struct tap_rows *rows, const key *value, uint16_t *count, key *next)
{
    typedef key line __attribute__((vector_size(KEYS_IN_LINE * sizeof(key)), aligned(1), may_alias));
    line wanted = *(const line *)value, least = ~(line){0};
    memset(count, 0, KEYS_IN_LINE * sizeof *count);
    for (int64_t first = 0; first < rows->count; first += UINT8_MAX) {
        line run = {0};
        for (int64_t t = first; t < min64(first + UINT8_MAX, rows->count); t++) {
            line cells = *(const line *)(in + rows->offsets[t]), larger = cells | (line)(cells <= wanted);
            run -= (line)(cells == wanted);
            least ^= (least ^ larger) & (line)(larger < least);
        }
        *(line *)next = run;
        for (int64_t i = 0; i < KEYS_IN_LINE; i++)
            count[i] += (uint16_t)next[i];
    }
    *(line *)next = least;
}

/* A map of a few classes takes a few sweeps. */
static void NAME(mode_of_line)(key *out, const char *in, const struct tap_rows *rows)
{
    key value[KEYS_IN_LINE] = {0}, next[KEYS_IN_LINE], best[KEYS_IN_LINE] = {0}, more = 1;
    uint16_t count[KEYS_IN_LINE], most[KEYS_IN_LINE] = {0};
    bool skips = rows->stage->can_miss && rows->stage->missing != MISSING_PROPAGATE;
    /* What the greatest key's count has to beat: nothing if it spreads, and if it is left out, any other. */
    uint16_t counts = rows->stage->can_miss ? 0 : UINT16_MAX, loses = skips ? UINT16_MAX : 0;
    while (more) {
        NAME(sweep)(in, rows, value, count, next);
        more = 0;
        INDEPENDENT
        for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
            uint16_t for_greatest = (most[i] & counts) | (most[i] > 0 ? loses : 0);
            uint16_t to_beat = value[i] == MISSING_KEY ? for_greatest : most[i];
            best[i] = count[i] > to_beat ? value[i] : best[i];
            most[i] = count[i] > to_beat ? count[i] : most[i];
            more |= (key)~value[i];
            value[i] = next[i];
        }
    }
    memcpy(out, best, sizeof best);
}

static void NAME(mode)(const struct tap_rows *rows)
{
    if (rows->length < KEYS_IN_LINE) {
        PLAIN_KEYS->mode(rows);
        return;
    }
    for (int64_t row = 0; row < rows->rows; row++) {
        for (int64_t done = 0; done < rows->length; done += KEYS_IN_LINE) {
            int64_t offset = min64(done, rows->length - KEYS_IN_LINE) * (int64_t)sizeof(key);
            NAME(mode_of_line)
            ((key *)(rows->out + row * rows->out_stride + offset), rows->in + row * rows->in_stride + offset, rows);
        }
    }
}

#undef key
#undef NAME
