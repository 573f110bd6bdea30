/* Turns cells of one width, in squares that fit the registers. The includer defines `cell`, SIDE and NAME. */

typedef cell NAME(line) __attribute__((vector_size(SIDE * sizeof(cell)), aligned(1), may_alias));

/* Where shuffles across the halves of a vector are slow, the loads do that part. */
#ifdef LOAD_HALVES
#define PART ((int)(16 / sizeof(cell)))
#else
#define PART SIDE
#endif

/* Half of each part of two lines, from its cell `from`, taking turns. */
PORTABLE NAME(line) NAME(interleave)(NAME(line) a, NAME(line) b, int from)
{
    NAME(line) picks;
    FULLY_UNROLLED
    for (int64_t i = 0; i < SIDE; i++)
        picks[i] = (cell)(i / PART * PART + from + i % PART / 2 + i % 2 * SIDE);
#ifdef __clang__
    for (int i = 0; i < SIDE; i++)
        picks[i] = picks[i] < SIDE ? a[picks[i]] : b[picks[i] - SIDE];
    return picks;
#else
    return __builtin_shuffle(a, b, picks);
#endif
}

/* Past the input's `length` rows, the last is taken again. */
PORTABLE NAME(line) NAME(load_parts)(const char *in, int64_t stride, int64_t row, int64_t length)
{
    const char *first = in + min64(row, length - 1) * stride;
#ifdef LOAD_HALVES
    if (PART < SIDE)
        return *(NAME(line) *)(words[]){(words)LOAD_HALVES(first, in + min64(row + PART, length - 1) * stride)};
#endif
    return *(const NAME(line) *)first;
}

/* As many perfect shuffles as a part has halvings make a transposition. It stores only the first `rows`. */
PORTABLE void NAME(turn_square)(char *out, int64_t out_stride, const char *in, int64_t in_stride, int64_t rows,
                                int64_t length)
{
    const int rounds = __builtin_ctz(PART);
    FULLY_UNROLLED
    for (int64_t first = 0; first < SIDE; first += PART) {
        NAME(line) lines[2][PART];
        FULLY_UNROLLED
        for (int i = 0; i < PART; i++)
            lines[0][i] = NAME(load_parts)(in + first * (int64_t)sizeof(cell), in_stride, i, length);
        FULLY_UNROLLED
        for (int round = 0; round < rounds; round++) {
            FULLY_UNROLLED
            for (int i = 0; i < PART; i++)
                lines[~round & 1][i] =
                    NAME(interleave)(lines[round & 1][i / 2], lines[round & 1][i / 2 + PART / 2], i % 2 * PART / 2);
        }
        FULLY_UNROLLED
        for (int i = 0; i < PART; i++)
            if (first + i < rows)
                *(NAME(line) *)(out + (first + i) * out_stride) = lines[rounds & 1][i];
    }
}

/* With a constant number of channels, the compiler finds the few shuffles that these two need. */
PORTABLE void NAME(deinterleave_loop)(int64_t channels, struct turn turn)
{
    INDEPENDENT
    for (int64_t x = 0; x < turn.length; x++) {
        UNROLLED
        for (int64_t c = 0; c < channels; c++)
            ((cell *)(turn.out + c * turn.out_stride))[x] = ((const cell *)turn.in)[x * channels + c];
    }
}

PORTABLE void NAME(interleave_loop)(int64_t channels, struct turn turn)
{
    INDEPENDENT
    for (int64_t y = 0; y < turn.rows; y++) {
        UNROLLED
        for (int64_t c = 0; c < channels; c++)
            ((cell *)turn.out)[y * channels + c] = ((const cell *)(turn.in + c * turn.in_stride))[y];
    }
}

/* Fewer rows than a square has, whose cells lie together in the input. A line that is loaded runs into the next. */
static void NAME(deinterleave_rows)(struct turn turn)
{
    switch (turn.rows) {
        CONSTANT_CASE(2, NAME(deinterleave_loop), turn)
        CONSTANT_CASE(3, NAME(deinterleave_loop), turn)
        CONSTANT_CASE(4, NAME(deinterleave_loop), turn)
    default:
        for (; turn.length >= 2L * SIDE; turn.length -= SIDE) {
            NAME(turn_square)(turn.out, turn.out_stride, turn.in, turn.in_stride, turn.rows, SIDE);
            turn.out += SIDE * sizeof(cell);
            turn.in += SIDE * turn.in_stride;
        }
        kernels_generic.turn[__builtin_ctz(sizeof(cell))](&turn);
    }
}

/* The reverse. What a store puts past its line, the next one overwrites. */
static void NAME(interleave_rows)(struct turn turn)
{
    switch (turn.length) {
        CONSTANT_CASE(2, NAME(interleave_loop), turn)
        CONSTANT_CASE(3, NAME(interleave_loop), turn)
        CONSTANT_CASE(4, NAME(interleave_loop), turn)
    default:
        for (; turn.rows >= 2L * SIDE; turn.rows -= SIDE) {
            NAME(turn_square)(turn.out, turn.out_stride, turn.in, turn.in_stride, SIDE, turn.length);
            turn.out += SIDE * turn.out_stride;
            turn.in += SIDE * sizeof(cell);
        }
        kernels_generic.turn[__builtin_ctz(sizeof(cell))](&turn);
    }
}

static void NAME(turn)(const struct turn *turn)
{
    if (turn->rows < SIDE || turn->length < SIDE) {
        prefetcher_report(turn->prefetcher, turn->rows * turn->length / SIDE * 4);
        if (turn->rows < SIDE && turn->in_stride == turn->rows * (int64_t)sizeof(cell))
            NAME(deinterleave_rows)(*turn);
        else if (turn->length < SIDE && turn->out_stride == turn->length * (int64_t)sizeof(cell))
            NAME(interleave_rows)(*turn);
        else
            kernels_generic.turn[__builtin_ctz(sizeof(cell))](turn);
        return;
    }
    const struct turn own = *turn;
    for (int64_t across = 0; across < own.length; across += SIDE) {
        int64_t column = min64(across, own.length - SIDE);
        for (int64_t down = 0; down < own.rows; down += SIDE) {
            int64_t row = min64(down, own.rows - SIDE);
            const char *in = own.in + column * own.in_stride + row * (int64_t)sizeof(cell);
            prefetcher_report(own.prefetcher, 8 * (int64_t)SIDE);
            NAME(turn_square)
            (own.out + row * own.out_stride + column * (int64_t)sizeof(cell), own.out_stride, in, own.in_stride, SIDE,
             SIDE);
        }
    }
}

#undef cell
#undef SIDE
#undef PART
#undef NAME
