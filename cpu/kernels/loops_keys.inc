/* As loops.inc, for keys of one width. The includer defines `key`, NAME, and LINE_BYTES: what the loops of fixed
 * length cover, which is 1 in plain C. A row's last line overlaps the one before it. */

#define KEYS_IN_LINE ((LINE_BYTES + (int64_t)sizeof(key) - 1) / (int64_t)sizeof(key))
#define KEYS_AT(address) ((const key *)(address))
#define MISSING_KEY ((key) ~(key)0)
#define PLAIN_KEYS kernels_for_keys(&kernels_generic, sizeof(key))

static void NAME(rekey)(void *out, const void *in, const struct stage *stage, int64_t length)
{
    const struct keying keying = stage->keying;
    if (stage->kind == STAGE_TO_KEYS) {
        INDEPENDENT
        for (int64_t i = 0; i < length; i++)
            ((key *)out)[i] = NAME(to_key)(&keying, KEYS_AT(in)[i]);
    } else {
        INDEPENDENT
        for (int64_t i = 0; i < length; i++)
            ((key *)out)[i] = NAME(from_key)(&keying, KEYS_AT(in)[i]);
    }
}

/* A float is missing if it is above infinity, and a key if it is the greatest. */
static void NAME(mask)(void *out, const void *cells, const void *operand, enum dtype dtype, int64_t length)
{
    key bits = dtype_is_float(dtype) ? MISSING_KEY >> 1 : MISSING_KEY;
    key largest = dtype_is_float(dtype) ? (key)cell_bits(dtype, INFINITY) : MISSING_KEY - 1;
    INDEPENDENT
    for (int64_t i = 0; i < length; i++) {
        key cell = KEYS_AT(cells)[i], mask = KEYS_AT(operand)[i];
        ((key *)out)[i] = (key)(mask & bits) > largest ? mask : cell;
    }
}

PORTABLE key NAME(lesser)(key a, key b)
{
    return a < b ? a : b;
}

PORTABLE key NAME(greater)(key a, key b)
{
    return a > b ? a : b;
}

/* Up to four taps at a time; with `again`, the results so far are one more. */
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
    }
}

PORTABLE void NAME(lower_to)(key *least, const key *other, int64_t length)
{
    INDEPENDENT
    for (int64_t i = 0; i < length; i++)
        least[i] = NAME(lesser)(least[i], other[i]);
}

/* The scheme of numerics/box.h. The least of keys is exact, so segments may start anywhere. */
static void NAME(least_segmented)(const struct box_rows *rows)
{
    enum { STRIP = 512 / sizeof(key) };
    for (int64_t start = 0; start < rows->count; start += rows->size) {
        for (int64_t column = 0; column < rows->width; column += STRIP) {
            const char *in = rows->in + column * (int64_t)sizeof(key);
            char *out = rows->out + column * (int64_t)sizeof(key);
            int64_t width = min64(STRIP, rows->width - column);
            key scan[STRIP];
            memset(scan, 0xff, sizeof scan);
            for (int64_t i = start + rows->size - 1; i >= start; i--) {
                NAME(lower_to)(scan, KEYS_AT(in + i * rows->in_stride), width);
                if (i < rows->count)
                    memcpy(out + i * rows->out_stride, scan, (size_t)width * sizeof(key));
            }
            memset(scan, 0xff, sizeof scan);
            for (int64_t i = start + 1; i < min64(start + rows->size, rows->count); i++) {
                NAME(lower_to)(scan, KEYS_AT(in + (i + rows->size - 1) * rows->in_stride), width);
                NAME(lower_to)((key *)(out + i * rows->out_stride), scan, width);
            }
        }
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

/* A missing cell makes the result missing. */
PORTABLE void NAME(median_line)(key *out, const char *in, const struct ranking *ranking, int size)
{
    key missing = ranking->can_miss ? MISSING_KEY : 0;
    INDEPENDENT
    for (int64_t i = 0; i < KEYS_IN_LINE; i++) {
        key keys[NETWORK_MOST], greatest = 0;
        FULLY_UNROLLED
        for (int t = 0; t < size; t++) {
            keys[t] = KEYS_AT(in + ranking->offsets[t])[i];
            greatest = NAME(greater)(greatest, keys[t]);
        }
        NAME(sort)(keys, size);
        out[i] = keys[size / 2] | (greatest == MISSING_KEY ? missing : 0);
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
    struct ranking ranking = ranking_for(rows);
    int64_t count = rows->count;
    bool median = rows->stage->percentile == 50 && rows->stage->missing == MISSING_PROPAGATE;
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
            line((key *)(rows->out + row * rows->out_stride + offset), rows->in + row * rows->in_stride + offset,
                 &ranking);
        }
    }
}

#undef key
#undef NAME
