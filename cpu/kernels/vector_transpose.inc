/* Transposes cells of one width, in squares that fit the registers. The includer defines `cell`, SIDE and NAME. */

typedef cell NAME(line) __attribute__((vector_size(SIDE * sizeof(cell)), aligned(1), may_alias));

/* Where shuffles across the halves of a vector are slow, the loads do that part. */
#ifdef LOAD_HALVES
#define PART ((int)(16 / sizeof(cell)))
#else
#define PART SIDE
#endif

/* Interleaves two lines: half of each PART of both, from its cell `from`. */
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

/* log2(PART) rounds of perfect shuffles transpose a square. It stores only the first `rows`. */
PORTABLE void NAME(transpose_square)(char *out, int64_t out_stride, const char *in, int64_t in_stride, int64_t rows,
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
PORTABLE void NAME(deinterleave_loop)(int64_t channels, struct transposition matrix)
{
    INDEPENDENT
    for (int64_t x = 0; x < matrix.length; x++) {
        UNROLLED
        for (int64_t c = 0; c < channels; c++)
            ((cell *)(matrix.out + c * matrix.out_stride))[x] = ((const cell *)matrix.in)[x * channels + c];
    }
}

PORTABLE void NAME(interleave_loop)(int64_t channels, struct transposition matrix)
{
    INDEPENDENT
    for (int64_t y = 0; y < matrix.rows; y++) {
        UNROLLED
        for (int64_t c = 0; c < channels; c++)
            ((cell *)matrix.out)[y * channels + c] = ((const cell *)(matrix.in + c * matrix.in_stride))[y];
    }
}

/* For fewer output rows than a square has, such as colours, whose cells are adjacent in the input. A load may run into
 * the next input row. */
static void NAME(deinterleave_rows)(struct transposition matrix)
{
    switch (matrix.rows) {
        CONSTANT_CASE(2, NAME(deinterleave_loop), matrix)
        CONSTANT_CASE(3, NAME(deinterleave_loop), matrix)
        CONSTANT_CASE(4, NAME(deinterleave_loop), matrix)
    default:
        for (; matrix.length >= 2L * SIDE; matrix.length -= SIDE) {
            NAME(transpose_square)(matrix.out, matrix.out_stride, matrix.in, matrix.in_stride, matrix.rows, SIDE);
            matrix.out += SIDE * sizeof(cell);
            matrix.in += SIDE * matrix.in_stride;
        }
        kernels_generic.transpose[__builtin_ctz(sizeof(cell))](&matrix);
    }
}

/* The reverse of deinterleave_rows. A store may run past its row, and the next store overwrites the excess. */
static void NAME(interleave_rows)(struct transposition matrix)
{
    switch (matrix.length) {
        CONSTANT_CASE(2, NAME(interleave_loop), matrix)
        CONSTANT_CASE(3, NAME(interleave_loop), matrix)
        CONSTANT_CASE(4, NAME(interleave_loop), matrix)
    default:
        for (; matrix.rows >= 2L * SIDE; matrix.rows -= SIDE) {
            NAME(transpose_square)(matrix.out, matrix.out_stride, matrix.in, matrix.in_stride, SIDE, matrix.length);
            matrix.out += SIDE * matrix.out_stride;
            matrix.in += SIDE * sizeof(cell);
        }
        kernels_generic.transpose[__builtin_ctz(sizeof(cell))](&matrix);
    }
}

static void NAME(transpose)(const struct transposition *matrix)
{
    if (matrix->rows < SIDE || matrix->length < SIDE) {
        prefetcher_report(matrix->prefetcher, matrix->rows * matrix->length / SIDE * 4);
        if (matrix->rows < SIDE && matrix->in_stride == matrix->rows * (int64_t)sizeof(cell))
            NAME(deinterleave_rows)(*matrix);
        else if (matrix->length < SIDE && matrix->out_stride == matrix->length * (int64_t)sizeof(cell))
            NAME(interleave_rows)(*matrix);
        else
            kernels_generic.transpose[__builtin_ctz(sizeof(cell))](matrix);
        return;
    }
    const struct transposition own = *matrix;
    for (int64_t across = 0; across < own.length; across += SIDE) {
        int64_t column = min64(across, own.length - SIDE);
        for (int64_t down = 0; down < own.rows; down += SIDE) {
            int64_t row = min64(down, own.rows - SIDE);
            const char *in = own.in + column * own.in_stride + row * (int64_t)sizeof(cell);
            prefetcher_report(own.prefetcher, 8 * (int64_t)SIDE);
            NAME(transpose_square)
            (own.out + row * own.out_stride + column * (int64_t)sizeof(cell), own.out_stride, in, own.in_stride, SIDE,
             SIDE);
        }
    }
}

#undef cell
#undef SIDE
#undef PART
#undef NAME
