/* Many 3 x 3 means in one trip over memory. Four rows at a time go through all the steps, and each step keeps only the
 * two rows before them, so a strip's whole state stays in L1. Each level starts one cell further in than the one
 * before, which keeps every store aligned. Lanes past a level's last cell hold garbage that no result depends on. */

#define MEANS_ROW_BYTES (MEANS_STRIP_BYTES + CELL * 2 * MOST_MEANS + CACHE_LINE)

/* Makes four rows of `vectors` from six. Meanwhile it prefetches the input row at `ahead`. */
PORTABLE void NAME(means_step)(char *const out[ROWS_TOGETHER], const char *const in[ROWS_TOGETHER + 2], int64_t vectors,
                               bool stream, const char *ahead)
{
    const char *from[ROWS_TOGETHER + 2];
    char *to[ROWS_TOGETHER];
    reals sums[ROWS_TOGETHER];
    UNROLLED
    for (int r = 0; r < ROWS_TOGETHER + 2; r++)
        from[r] = in[r];
    UNROLLED
    for (int r = 0; r < ROWS_TOGETHER; r++)
        to[r] = out[r];
    UNROLLED
    for (int r = 0; r < ROWS_TOGETHER; r++)
        sums[r] = NAME(column_sums)(from + r, 0);
    for (int64_t at = 0; at < vectors * VECTOR_BYTES; at += VECTOR_BYTES) {
        reals cells[ROWS_TOGETHER + 2];
        prefetch_at(ahead, at);
        UNROLLED
        for (int r = 0; r < ROWS_TOGETHER + 2; r++)
            cells[r] = VECTOR_AT(from[r] + at + VECTOR_BYTES);
        UNROLLED
        for (int r = 0; r < ROWS_TOGETHER; r++) {
            reals next = (cells[r] + cells[r + 1]) + cells[r + 2];
            reals sum = (sums[r] + (reals)SHIFT_BYTES(sums[r], next, CELL)) +
                        (2 * CELL == VECTOR_BYTES ? next : (reals)SHIFT_BYTES(sums[r], next, 2 * CELL % VECTOR_BYTES));
            if (stream)
                STREAM(to[r] + at, BOX_SCALE(real, sum, 9));
            else
                VECTOR_AT(to[r] + at) = BOX_SCALE(real, sum, 9);
            sums[r] = next;
        }
    }
}

static void NAME(means)(const struct means_strip *strip)
{
    _Alignas(CACHE_LINE) char memory[2 * MOST_MEANS + 2 * ROWS_TOGETHER][MEANS_ROW_BYTES];
    const int64_t steps = strip->steps, last = strip->count + 2 * steps - 1;
    char *kept[MOST_MEANS][2], *spare[ROWS_TOGETHER], *made[ROWS_TOGETHER];
    memset(memory, 0, (size_t)(steps + ROWS_TOGETHER) * 2 * sizeof *memory);
    for (int r = 0; r < ROWS_TOGETHER; r++) {
        spare[r] = memory[r];
        made[r] = memory[ROWS_TOGETHER + r];
    }
    for (int64_t i = 0; i < 2 * steps; i++)
        kept[i / 2][i % 2] = memory[i + 2L * ROWS_TOGETHER];
    bool whole = strip->length % LANES == 0;
    bool stream = strip->stream && ((uintptr_t)strip->out | (uintptr_t)strip->out_stride) % CACHE_LINE == 0;
    /* The input's rows from `row` on give the results' from `row - 2 * steps`. */
    for (int64_t row = 2; row <= last; row += ROWS_TOGETHER) {
        const char *in[ROWS_TOGETHER + 2];
        for (int r = 0; r < ROWS_TOGETHER + 2; r++)
            in[r] = strip->in[min64(row - 2 + r, last)];
        int64_t first = row - 2 * steps;
        bool direct = whole && first >= 0 && first + ROWS_TOGETHER <= strip->count;
        for (int64_t step = 1, asked = 0; step <= steps; step++) {
            int64_t vectors = ceil_div(strip->length + 2 * (steps - step), LANES);
            bool asks = asked * steps <= (step - 1) * ROWS_TOGETHER;
            const char *ahead = asks ? strip->in[min64(row + 2L * ROWS_TOGETHER + asked++, last)] : in[0];
            if (step == steps && direct) {
                char *out[ROWS_TOGETHER];
                for (int r = 0; r < ROWS_TOGETHER; r++)
                    out[r] = strip->out + (first + r) * strip->out_stride;
                if (stream)
                    NAME(means_step)(out, in, vectors, true, ahead);
                else
                    NAME(means_step)(out, in, vectors, false, ahead);
            } else {
                NAME(means_step)(spare, in, vectors, false, ahead);
            }
            /* Of the six rows just read, the last two are kept for the next four, and the others are free. */
            char *freed[ROWS_TOGETHER] = {kept[step - 1][0], kept[step - 1][1], made[0], made[1]};
            kept[step - 1][0] = made[2];
            kept[step - 1][1] = made[3];
            UNROLLED
            for (int r = 0; r < ROWS_TOGETHER; r++) {
                made[r] = spare[r];
                spare[r] = freed[r];
            }
            for (int r = 0; r < ROWS_TOGETHER + 2 && step < steps; r++)
                in[r] = r < 2 ? kept[step][r] : made[r - 2];
        }
        for (int64_t r = max64(-first, 0); !direct && r < min64(ROWS_TOGETHER, strip->count - first); r++)
            memcpy(strip->out + (first + r) * strip->out_stride, made[r], (size_t)(strip->length * CELL));
    }
}
