/* Turns cells of one width, in squares that fit the registers. The includer defines `cell`, SIDE and NAME. */

typedef cell NAME(line) __attribute__((vector_size(SIDE * sizeof(cell)), aligned(1), may_alias));

/* Half of each line, from cell `from`, taking turns. */
PORTABLE NAME(line) NAME(interleave)(NAME(line) a, NAME(line) b, int from)
{
    NAME(line) picks;
    FULLY_UNROLLED
    for (int64_t i = 0; i < SIDE; i++)
        picks[i] = (cell)(from + i / 2 + i % 2 * SIDE);
#ifdef __clang__
    for (int i = 0; i < SIDE; i++)
        picks[i] = picks[i] < SIDE ? a[picks[i]] : b[picks[i] - SIDE];
    return picks;
#else
    return __builtin_shuffle(a, b, picks);
#endif
}

/* As many perfect shuffles as the side has halvings make a transposition. */
PORTABLE void NAME(turn_square)(char *out, int64_t out_stride, const char *in, int64_t in_stride)
{
    NAME(line) lines[2][SIDE];
    FULLY_UNROLLED
    for (int i = 0; i < SIDE; i++)
        lines[0][i] = *(const NAME(line) *)(in + i * in_stride);
    const int rounds = __builtin_ctz(SIDE);
    FULLY_UNROLLED
    for (int round = 0; round < rounds; round++) {
        FULLY_UNROLLED
        for (int i = 0; i < SIDE; i++)
            lines[~round & 1][i] =
                NAME(interleave)(lines[round & 1][i / 2], lines[round & 1][i / 2 + SIDE / 2], i % 2 * SIDE / 2);
    }
    FULLY_UNROLLED
    for (int i = 0; i < SIDE; i++)
        *(NAME(line) *)(out + i * out_stride) = lines[rounds & 1][i];
}

static void NAME(turn)(const struct turn *turn)
{
    if (turn->rows < SIDE || turn->length < SIDE) {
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
            (own.out + row * own.out_stride + column * (int64_t)sizeof(cell), own.out_stride, in, own.in_stride);
        }
    }
}

#undef cell
#undef SIDE
#undef NAME
