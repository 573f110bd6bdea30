/* Percentiles by selection networks, for keys of one width. Part of loops_keys.inc. */

/* Unrolled with a constant `size`, so that the keys stay in registers and the compiler drops the comparisons that no
 * result needs. */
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
PORTABLE void NAME(median_line)(key *out, const char *in, const struct rank_taps *taps, int size)
{
    INDEPENDENT
    for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
        key keys[NETWORK_MOST];
        FULLY_UNROLLED
        for (int t = 0; t < size; t++)
            keys[t] = KEYS_AT(in + taps->offsets[t])[i];
        NAME(sort)(keys, size);
        out[i] = keys[size / 2];
    }
}

struct NAME(triple) {
    NAME(line) low, middle, high;
};

PORTABLE struct NAME(triple) NAME(sorted_triple)(const char *in, int64_t stride)
{
    prefetch_at(in, 2 * stride + CACHE_LINE);
    NAME(line) a = LINE_AT(in), b = LINE_AT(in + stride), c = LINE_AT(in + 2 * stride);
    NAME(line) low = NAME(lesser_line)(a, b), high = NAME(greater_line)(a, b), above = NAME(greater_line)(low, c);
    return (struct NAME(triple)){NAME(lesser_line)(low, c), NAME(lesser_line)(high, above),
                                 NAME(greater_line)(high, above)};
}

PORTABLE NAME(line) NAME(middle)(NAME(line) a, NAME(line) b, NAME(line) c)
{
    return NAME(greater_line)(NAME(lesser_line)(a, b), NAME(lesser_line)(NAME(greater_line)(a, b), c));
}

/* Given three sorted triples, the median of all nine is the median of the greatest `low`, the median `middle` and the
 * least `high`. */
PORTABLE NAME(line) NAME(median_of_triples)(struct NAME(triple) a, struct NAME(triple) b, struct NAME(triple) c)
{
    return NAME(middle)(NAME(greater_line)(NAME(greater_line)(a.low, b.low), c.low),
                        NAME(middle)(a.middle, b.middle, c.middle),
                        NAME(lesser_line)(NAME(lesser_line)(a.high, b.high), c.high));
}

/* Walks down a band, so that each row is sorted once. Two results share the work on the two rows between them. */
PORTABLE void NAME(median3x3_lines)(char *out, const char *in, const struct square_rows *rows, int64_t count)
{
    struct NAME(triple) first = NAME(sorted_triple)(in, rows->across_stride);
    struct NAME(triple) second = NAME(sorted_triple)(in += rows->in_stride, rows->across_stride);
    for (; count > 0; count -= 2, out += 2 * rows->out_stride) {
        struct NAME(triple) third = NAME(sorted_triple)(in += rows->in_stride, rows->across_stride);
        LINE_AT(out) = NAME(median_of_triples)(second, third, first);
        if (count == 1)
            break;
        struct NAME(triple) fourth = NAME(sorted_triple)(in += rows->in_stride, rows->across_stride);
        LINE_AT(out + rows->out_stride) = NAME(median_of_triples)(second, third, fourth);
        first = third;
        second = fourth;
    }
}

static void NAME(median3x3)(struct square_rows rows)
{
    enum { BAND_ROWS = 16 };
    for (int64_t row = 0; row < rows.rows; row += BAND_ROWS) {
        int64_t count = min64(BAND_ROWS, rows.rows - row);
        for (int64_t done = 0; done < rows.length; done += KEYS_IN_LINE) {
            int64_t offset = min64(done, rows.length - KEYS_IN_LINE) * (int64_t)sizeof(key);
            prefetcher_report(rows.prefetcher, 20 * count);
            NAME(median3x3_lines)
            (rows.out + row * rows.out_stride + offset, rows.in + row * rows.in_stride + offset, &rows, count);
        }
    }
}

/* Batcher's odd-even merge of two sorted lists. They meet in the middle of a network for twice `half` keys, a power of
 * two, and the comparisons that would reach beyond them are left out. */
PORTABLE void NAME(merge)(key *out, const key *a, int a_count, const key *b, int b_count, int half)
{
    FULLY_UNROLLED
    for (int i = 0; i < a_count; i++)
        out[i] = a[i];
    FULLY_UNROLLED
    for (int i = 0; i < b_count; i++)
        out[a_count + i] = b[i];
    const int rounds = __builtin_ctz(half) + 1;
    FULLY_UNROLLED
    for (int round = 0; round < rounds; round++) {
        const int distance = half >> round;
        FULLY_UNROLLED
        for (int i = 0; i < a_count + b_count - distance; i++) {
            if (round == 0 || ((i + half - a_count) & distance)) {
                key low = NAME(lesser)(out[i], out[i + distance]);
                out[i + distance] = NAME(greater)(out[i], out[i + distance]);
                out[i] = low;
            }
        }
    }
}

/* The scheme of cpu/rank/network.h, written out for four squares of side 5 or 7. Each row is sorted once, and each pair
 * of rows is merged once. Two results share all their rows but one. */
PORTABLE void NAME(median_lines)(int side, char *out, const char *in, const struct square_lines *lines)
{
    INDEPENDENT
    for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
        key rows[MEDIAN_ROWS + LONGEST_SIDE - 1][NETWORK_MOST], pairs[LONGEST_SIDE / 2 + 1][2 * LONGEST_SIDE];
        key four[4 * LONGEST_SIDE], six[6 * LONGEST_SIDE];
        FULLY_UNROLLED
        for (int r = 0; r < MEDIAN_ROWS + side - 1; r++) {
            FULLY_UNROLLED
            for (int t = 0; t < side; t++)
                rows[r][t] = KEYS_AT(in + lines->in[r] + t * lines->across)[i];
            NAME(sort)(rows[r], side);
        }
        FULLY_UNROLLED
        for (int p = 0; p <= side / 2; p++)
            NAME(merge)(pairs[p], rows[2 * p + 1], side, rows[2 * p + 2], side, 8);
        FULLY_UNROLLED
        for (int p = 1; p >= 0; p--) {
            if (side == 5 || p == 1)
                NAME(merge)(four, pairs[1], 2 * side, pairs[side == 5 ? 2 * p : 2], 2 * side, 16);
            /* Of 28 keys, the least three and the greatest three cannot be the median of 49. */
            if (side == 7)
                NAME(merge)(six, four + 3, 22, pairs[p ? 3 : 0], 14, 32);
            const key *highest = side == 5 ? &four[25 / 2] : &six[49 / 2 - 3];
            FULLY_UNROLLED
            for (int r = 2 * p + 1; r >= 2 * p; r--) {
                key median = *highest;
                FULLY_UNROLLED
                for (int t = 0; t < side; t++)
                    median = NAME(lesser)(median, NAME(greater)(highest[-1 - t], rows[r % 2 ? r + side - 1 : r][t]));
                ((key *)(out + lines->out[r]))[i] = median;
            }
        }
    }
}

PORTABLE void NAME(median_of_squares)(int side, struct square_rows rows)
{
    const struct square_lines lines = square_lines_of(&rows);
    for (int64_t down = 0; down < rows.rows; down += MEDIAN_ROWS) {
        int64_t row = max64(min64(down, rows.rows - MEDIAN_ROWS), 0);
        for (int64_t done = 0; done < rows.length; done += KEYS_IN_LINE) {
            int64_t offset = min64(done, rows.length - KEYS_IN_LINE) * (int64_t)sizeof(key);
            char *out = rows.out + row * rows.out_stride + offset;
            const char *in = rows.in + row * rows.in_stride + offset;
            prefetcher_report(rows.prefetcher, (int64_t)side * side * side * MEDIAN_ROWS);
            NAME(median_lines)(side, out, in, &lines);
        }
    }
}

static void NAME(median_squares)(const struct square_rows *rows)
{
    if (rows->side == 3)
        NAME(median3x3)(*rows);
    else if (rows->side == 5)
        NAME(median_of_squares)(5, *rows);
    else
        NAME(median_of_squares)(7, *rows);
}

/* Any percentile of at most `size` keys, with any policy. */
PORTABLE void NAME(percentile_line)(key *out, const char *in, const struct rank_taps *taps, int size)
{
    key always = !taps->can_miss, least_present = taps->least_present;
    INDEPENDENT
    for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
        key keys[NETWORK_MOST], present = 0;
        FULLY_UNROLLED
        for (int t = 0; t < size; t++) {
            keys[t] = KEYS_AT(in + taps->offsets[t])[i] | (key)taps->padding[t];
            present += (keys[t] != MISSING_KEY) | always;
        }
        NAME(sort)(keys, size);
        key result = keys[0];
        FULLY_UNROLLED
        for (int t = 1; t < size; t++)
            result = present >= (key)taps->present_for_rank[t] ? keys[t] : result;
        out[i] = present < least_present ? MISSING_KEY : result;
    }
}

#define RANK_KERNEL(line, size)                                                                           \
    static __attribute__((noinline)) void NAME(line##_##size)(key *restrict out, const char *restrict in, \
                                                              const struct rank_taps *restrict taps)      \
    {                                                                                                     \
        NAME(line)(out, in, taps, size);                                                                  \
    }
RANK_KERNEL(median_line, 9)
RANK_KERNEL(median_line, 27)
RANK_KERNEL(percentile_line, 9)
RANK_KERNEL(percentile_line, 16)
RANK_KERNEL(percentile_line, 25)
RANK_KERNEL(percentile_line, 32)
#undef RANK_KERNEL

static void NAME(rank)(const struct tap_rows *rows)
{
    if (rows->length < KEYS_IN_LINE) {
        PLAIN_KEYS->filters[STAGE_RANK](rows);
        return;
    }
    int64_t count = rows->count;
    bool median = rows->stage->percentile == 50 && rows->complete;
    struct rank_taps taps = rank_taps_for(rows);
    void (*run_line)(key *, const char *, const struct rank_taps *) = median && count == 9    ? NAME(median_line_9)
                                                                      : median && count == 27 ? NAME(median_line_27)
                                                                      : count <= 9            ? NAME(percentile_line_9)
                                                                      : count <= 16           ? NAME(percentile_line_16)
                                                                      : count <= 25           ? NAME(percentile_line_25)
                                                                                    : NAME(percentile_line_32);
    for (int64_t row = 0; row < rows->rows; row++) {
        for (int64_t done = 0; done < rows->length; done += KEYS_IN_LINE) {
            int64_t offset = min64(done, rows->length - KEYS_IN_LINE) * (int64_t)sizeof(key);
            prefetcher_report(rows->prefetcher, 8 * count);
            run_line((key *)(rows->out + row * rows->out_stride + offset), rows->in + row * rows->in_stride + offset,
                     &taps);
        }
    }
}

static void NAME(select)(const struct network_line *line)
{
    const struct network_line own = *line;
    for (int64_t i = 0; i < own.input_count; i++) {
        UNROLLED
        for (int64_t at = 0; at < SLOT_BYTES; at += KEYS_IN_LINE * (int64_t)sizeof(key)) {
            key *to = (key *)(own.slots + i * SLOT_BYTES + at);
            const key *from = KEYS_AT(own.in + own.offsets[i] + at);
            INDEPENDENT
            for (int64_t k = 0; k < KEYS_IN_LINE; k++)
                to[k] = from[k];
        }
    }
    prefetcher_report(own.prefetcher, 8 * own.comparator_count);
    for (int64_t c = 0; c < own.comparator_count; c++) {
        const struct comparator comparator = own.comparators[c];
        const key *a = KEYS_AT(own.slots + (int64_t)comparator.a * SLOT_BYTES),
                  *b = KEYS_AT(own.slots + (int64_t)comparator.b * SLOT_BYTES);
        key *lesser = (key *)(own.slots + (int64_t)comparator.lesser * SLOT_BYTES),
            *greater = (key *)(own.slots + (int64_t)comparator.greater * SLOT_BYTES);
        UNROLLED
        for (int64_t first = 0; first < SLOT_BYTES / (int64_t)sizeof(key); first += KEYS_IN_LINE) {
            INDEPENDENT
            for (int64_t k = 0; k < KEYS_IN_LINE; k++) {
                key x = a[first + k], y = b[first + k];
                lesser[first + k] = NAME(lesser)(x, y);
                greater[first + k] = NAME(greater)(x, y);
            }
        }
    }
}

static void NAME(count_missing)(uint16_t *counts, const char *in, const int64_t *offsets, int64_t count, int sign)
{
    enum { LANES = SLOT_BYTES / sizeof(key) };
    for (int64_t first = 0; first < count; first += UINT8_MAX) {
        key run[LANES] = {0};
        for (int64_t t = first; t < min64(first + UINT8_MAX, count); t++) {
            UNROLLED
            for (int64_t lane = 0; lane < LANES; lane += KEYS_IN_LINE) {
                INDEPENDENT
                for (int64_t k = 0; k < KEYS_IN_LINE; k++)
                    run[lane + k] += KEYS_AT(in + offsets[t])[lane + k] == MISSING_KEY;
            }
        }
        INDEPENDENT
        for (int64_t k = 0; k < LANES; k++)
            counts[k] += (uint16_t)((uint16_t)sign * run[k]);
    }
}
