/* As loops.inc, for keys of one width. The includer defines `key`, NAME and LINE_BYTES. A line is the keys that are
 * processed at once: a vector, or one key in plain C. A row's last line overlaps the one before it. */

#define KEYS_IN_LINE ((LINE_BYTES + (int64_t)sizeof(key) - 1) / (int64_t)sizeof(key))
#define KEYS_AT(address) ((const key *)(address))
#define MISSING_KEY ((key) ~(key)0)
#define PLAIN_KEYS kernels_for_keys(&kernels_generic, sizeof(key)) /* For rows shorter than a line. */
#define LINE_AT(address) (*(NAME(line) *)(address))
#define LINE_SIZE (KEYS_IN_LINE * (int64_t)sizeof(key))

typedef key NAME(line) __attribute__((vector_size(KEYS_IN_LINE * sizeof(key)), aligned(1), may_alias));

PORTABLE key NAME(lesser)(key a, key b)
{
    return a < b ? a : b;
}

PORTABLE key NAME(greater)(key a, key b)
{
    return a > b ? a : b;
}

PORTABLE NAME(line) NAME(lesser_line)(NAME(line) a, NAME(line) b)
{
    key lesser[KEYS_IN_LINE];
    INDEPENDENT
    for (int64_t i = 0; i < KEYS_IN_LINE; i++)
        lesser[i] = NAME(lesser)(a[i], b[i]);
    return LINE_AT(lesser);
}

PORTABLE NAME(line) NAME(greater_line)(NAME(line) a, NAME(line) b)
{
    key greater[KEYS_IN_LINE];
    INDEPENDENT
    for (int64_t i = 0; i < KEYS_IN_LINE; i++)
        greater[i] = NAME(greater)(a[i], b[i]);
    return LINE_AT(greater);
}

PORTABLE key NAME(rekey_span)(key *out, const key *in, const struct keying *keying, int64_t length, bool to_keys,
                              bool marked)
{
    key greatest = 0;
    INDEPENDENT
    for (int64_t i = 0; i < length; i++) {
        out[i] = to_keys ? NAME(to_key)(keying, in[i], marked) : NAME(from_key)(keying, in[i], marked);
        greatest = to_keys ? NAME(greater)(greatest, out[i]) : 0;
    }
    return greatest;
}

PORTABLE bool NAME(rekey_loop)(key *out, const key *in, struct keying keying, int64_t length, bool to_keys, bool marked)
{
    int64_t whole = length & -KEYS_IN_LINE, last = length - KEYS_IN_LINE;
    bool saw_greatest = NAME(rekey_span)(out, in, &keying, whole, to_keys, marked) == MISSING_KEY;
    if (whole < length)
        saw_greatest |= NAME(rekey_span)(out + last, in + last, &keying, KEYS_IN_LINE, to_keys, marked) == MISSING_KEY;
    return saw_greatest;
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
    key takes_missing = stage->missing == MISSING_PRESERVE ? MISSING_KEY : 0;
    key takes_others = stage->missing == MISSING_FILL ? MISSING_KEY : 0;
    key bits = dtype_is_float(dtype) ? MISSING_KEY >> 1 : MISSING_KEY;
    key largest = dtype_is_float(dtype) ? (key)cell_bits(dtype, INFINITY) : MISSING_KEY - 1;
    INDEPENDENT
    for (int64_t i = 0; i < length; i++) {
        key cell = KEYS_AT(cells)[i], mask = KEYS_AT(operand)[i];
        key taken = (key)(mask & bits) > largest ? takes_missing : takes_others;
        ((key *)out)[i] = (key)(mask & taken) | (key)(cell & ~taken);
    }
}

static void NAME(take_minimum)(void *minima, const void *keys, int64_t length, bool into_one)
{
    key *out = minima, all = *out;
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

PORTABLE void NAME(gather_loop)(int64_t step, key *out, const key *in, int64_t length)
{
    INDEPENDENT
    for (int64_t i = 0; i < length; i++)
        out[i] = in[i * step];
}

static void NAME(gather_strided)(void *out, const void *in, int64_t stride, int64_t length)
{
    switch (stride / (int64_t)sizeof(key)) {
        CONSTANT_CASE(1, NAME(gather_loop), out, in, length)
        CONSTANT_CASE(2, NAME(gather_loop), out, in, length)
        CONSTANT_CASE(3, NAME(gather_loop), out, in, length)
        CONSTANT_CASE(4, NAME(gather_loop), out, in, length)
        CONSTANT_CASE(8, NAME(gather_loop), out, in, length)
    default:
        NAME(gather_loop)(stride / (int64_t)sizeof(key), out, in, length);
    }
}

/* Counts `value` in each window, and finds the next larger one. */
PORTABLE void NAME(sweep)(const char *in, const struct tap_rows *rows, const key *value, uint16_t *count, key *next)
{
    typedef NAME(line) line;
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

/* It takes one sweep for each distinct value, so an image of a few classes is quick. */
static void NAME(mode_of_line)(key *out, const char *in, const struct tap_rows *rows)
{
    key value[KEYS_IN_LINE] = {0}, next[KEYS_IN_LINE], best[KEYS_IN_LINE] = {0}, more = 1;
    uint16_t count[KEYS_IN_LINE], most[KEYS_IN_LINE] = {0};
    bool skips = rows->stage->can_miss && rows->stage->missing != MISSING_PROPAGATE;
    /* These set the count that the greatest key must beat to win. If it is a missing cell that propagates, that is 0.
     * If it is skipped, it wins only where there is no other key. */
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

/* The commonest key; the smallest, in a tie. */
static void NAME(mode)(const struct tap_rows *rows)
{
    if (rows->length < KEYS_IN_LINE) {
        PLAIN_KEYS->filters[STAGE_MODE](rows);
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

#include "cpu/kernels/loops_minimum.inc"
#include "cpu/kernels/loops_rank.inc"

static tap_kernel *const NAME(filters)[STAGE_KINDS] = {
    [STAGE_MINIMUM] = NAME(minimum), [STAGE_RANK] = NAME(rank), KEY_FILTERS(AS_FILTER)};

#undef key
#undef NAME
