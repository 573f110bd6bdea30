/* Minima, for keys of one width. Part of loops_keys.inc. */

PORTABLE void NAME(minimum_of_four_lines)(char *out, const char *const in[4], int64_t at, bool again)
{
    NAME(line)
    minimum = NAME(lesser_line)(NAME(lesser_line)(LINE_AT(in[0] + at), LINE_AT(in[1] + at)),
                                NAME(lesser_line)(LINE_AT(in[2] + at), LINE_AT(in[3] + at)));
    LINE_AT(out + at) = again ? NAME(lesser_line)(minimum, LINE_AT(out + at)) : minimum;
}

/* The minimum of up to four taps, along a row. With `again`, it includes the results so far. */
PORTABLE void NAME(minimum_of_four)(key *out, const char *in, const int64_t *offsets, int64_t count, int64_t length,
                                    bool again)
{
    const char *const rows[] = {in + offsets[0], in + offsets[min64(1, count - 1)], in + offsets[min64(2, count - 1)],
                                in + offsets[min64(3, count - 1)]};
    int64_t last = (length - KEYS_IN_LINE) * (int64_t)sizeof(key);
    for (int64_t at = 0; at < last; at += LINE_SIZE)
        NAME(minimum_of_four_lines)((char *)out, rows, at, again);
    NAME(minimum_of_four_lines)((char *)out, rows, last, again);
}

static void NAME(minimum)(const struct tap_rows *rows)
{
    if (rows->length < KEYS_IN_LINE) {
        PLAIN_KEYS->filters[STAGE_MINIMUM](rows);
        return;
    }
    for (int64_t row = 0; row < rows->rows; row++) {
        key *out = (key *)(rows->out + row * rows->out_stride);
        const char *in = rows->in + row * rows->in_stride;
        NAME(minimum_of_four)(out, in, rows->offsets, rows->count, rows->length, false);
        for (int64_t t = 4; t < rows->count; t += 4)
            NAME(minimum_of_four)(out, in, rows->offsets + t, rows->count - t, rows->length, true);
        prefetcher_report(rows->prefetcher, rows->length / KEYS_IN_LINE * 2 * rows->count);
    }
}

/* Windows grow fourfold in each sweep, in buffers that stay in L1: the minimum of four that overlap is that of all
 * their cells. */
static void NAME(minimum_along)(const struct box_rows *rows)
{
    enum { PART_CELLS = 2048 / sizeof(key) };
    _Alignas(CACHE_LINE) key buffers[2][PART_CELLS + LONGEST_MINIMUM_ALONG];
    if (rows->width < KEYS_IN_LINE) {
        PLAIN_KEYS->minimum_along(rows);
        return;
    }
    for (int64_t row = 0; row < rows->count; row++) {
        for (int64_t done = 0; done < rows->width; done += PART_CELLS) {
            int64_t first = min64(done, rows->width - KEYS_IN_LINE), length = min64(PART_CELLS, rows->width - first);
            const key *cells = KEYS_AT(rows->in + row * rows->in_stride) + first;
            for (int64_t covered = 1, sweep = 0; covered < rows->size; sweep++) {
                int64_t offsets[4], grown = min64(4 * covered, rows->size);
                for (int t = 0; t < 4; t++)
                    offsets[t] = min64(t * covered, grown - covered) * (int64_t)sizeof(key);
                key *next =
                    grown < rows->size ? buffers[sweep % 2] : (key *)(rows->out + row * rows->out_stride) + first;
                NAME(minimum_of_four)(next, (const char *)cells, offsets, 4, length + rows->size - grown, false);
                prefetcher_report(rows->prefetcher, length / KEYS_IN_LINE * 8);
                cells = next;
                covered = grown;
            }
        }
    }
}

/* The windows that start in one segment, for a strip of `lines`. */
PORTABLE void NAME(minimum_segment_strip)(struct box_rows rows, int64_t column, int64_t start, int64_t lines)
{
    int64_t count = min64(rows.size, rows.count - start);
    const char *in = rows.in + start * rows.in_stride + column * (int64_t)sizeof(key);
    char *out = rows.out + start * rows.out_stride + column * (int64_t)sizeof(key);
    NAME(line) scan[4];
    UNROLLED
    for (int64_t v = 0; v < lines; v++)
        scan[v] = ~(NAME(line)){0};
    for (int64_t i = rows.size - 1; i >= 0; i--) {
        if (i % 4 == 0)
            prefetcher_report(rows.prefetcher, lines * 16);
        UNROLLED
        for (int64_t v = 0; v < lines; v++) {
            scan[v] = NAME(lesser_line)(scan[v], LINE_AT(in + i * rows.in_stride + v * LINE_SIZE));
            if (i < count)
                LINE_AT(out + i * rows.out_stride + v * LINE_SIZE) = scan[v];
        }
    }
    UNROLLED
    for (int64_t v = 0; v < lines; v++)
        scan[v] = ~(NAME(line)){0};
    for (int64_t i = 1; i < count; i++) {
        if (i % 4 == 0)
            prefetcher_report(rows.prefetcher, lines * 16);
        UNROLLED
        for (int64_t v = 0; v < lines; v++) {
            char *result = out + i * rows.out_stride + v * LINE_SIZE;
            scan[v] = NAME(lesser_line)(scan[v], LINE_AT(in + (i + rows.size - 1) * rows.in_stride + v * LINE_SIZE));
            LINE_AT(result) = NAME(lesser_line)(scan[v], LINE_AT(result));
        }
    }
}

/* The scheme of numerics/box.h. A minimum is exact, so segments may start anywhere. */
static void NAME(minimum_segmented)(const struct box_rows *rows)
{
    if (rows->width < KEYS_IN_LINE) {
        PLAIN_KEYS->minimum_segmented(rows);
        return;
    }
    for (int64_t start = 0; start < rows->count; start += rows->size) {
        int64_t done = 0;
        for (; done + 4 * KEYS_IN_LINE <= rows->width; done += 4 * KEYS_IN_LINE)
            NAME(minimum_segment_strip)(*rows, done, start, 4);
        for (; done < rows->width; done += KEYS_IN_LINE)
            NAME(minimum_segment_strip)(*rows, min64(done, rows->width - KEYS_IN_LINE), start, 1);
    }
}
