/* The interpreter of cpu/map/interpreter.h, for one float type. The includer defines `real` and NAME. For vectors it
 * also defines PLAIN, `reals` and LANES. */

#define FOR_EACH_CELL \
    INDEPENDENT       \
    for (int64_t i = 0; i < length; i++)

static bool NAME(has_extremes)(enum node_kind function, const real *a, const real *b, int64_t length)
{
    int any = 0;
    if (node_info[function].argument_count == 1)
        for (int64_t i = 0; i < length; i++)
            any |= NAME(is_huge_angle)(a[i]);
    else
        for (int64_t i = 0; i < length; i++)
            any |= NAME(is_huge_division)(a[i], b[i]);
    return any;
}

/* These functions have a slow path for huge arguments, which keeps their loops from being vectorised. This runs them
 * without it. False for another function, or if a cell needs that path. */
static bool NAME(call_if_usual)(enum node_kind function, real *out, const real *a, const real *b, int64_t length)
{
#define USUAL(kind, result)                             \
    case kind:                                          \
        if (NAME(has_extremes)(function, a, b, length)) \
            return false;                               \
        FOR_EACH_CELL out[i] = result;                  \
        return true;
    switch (function) {
        USUAL(NODE_SIN, NAME(sin_if)(a[i], true))
        USUAL(NODE_COS, NAME(cos_if)(a[i], true))
        USUAL(NODE_TAN, NAME(tan_if)(a[i], true))
        USUAL(NODE_REMAINDER, NAME(remainder_if)(a[i], b[i], true))
        USUAL(NODE_FLOOR_DIVIDE, NAME(floor_divide_if)(a[i], b[i], true))
    default:
        return false;
    }
#undef USUAL
}

__attribute__((noinline)) static void NAME(call)(enum node_kind function, real *out, const real *a, const real *b,
                                                 const real *c, int64_t length)
{
#define ARGUMENTS_1 a[i]
#define ARGUMENTS_2 a[i], b[i]
#define ARGUMENTS_3 a[i], b[i], c[i]
#define CASE(kind, name, count, cost)                         \
    case kind:                                                \
        FOR_EACH_CELL out[i] = NAME(name)(ARGUMENTS_##count); \
        break;
    if (NAME(call_if_usual)(function, out, a, b, length))
        return;
    switch (function) {
        NODE_FUNCTIONS(CASE)
    default:
        break;
    }
#undef CASE
}

#ifdef PLAIN
#define REGISTER reals
#else
#define REGISTER real
#endif
#define REGISTER_CELLS ((int64_t)sizeof(REGISTER) / (int64_t)sizeof(real))
#define EACH \
    UNROLLED \
    for (int v = 0; v < vectors; v++)

PORTABLE void *NAME(locate)(const struct map_row *row, const struct address *address, int64_t moved)
{
    return row->bases[address->base] + address->offset + (address->base == BASE_TEMPORARIES ? 0 : moved);
}

/* Runs the instructions for `vectors` registers of results, from cell `first`. */
PORTABLE void NAME(interpret)(const struct map_row *row, int64_t first, int vectors)
{
#define EITHER(opcode, result)              \
    case opcode:                            \
        EACH                                \
        {                                   \
            REGISTER b = m[v];              \
            a[v] = result;                  \
        }                                   \
        break;                              \
    case WITH_NUMBER + (opcode):            \
        EACH                                \
        {                                   \
            REGISTER b = n - (REGISTER){0}; \
            a[v] = result;                  \
        }                                   \
        break;
    REGISTER a[ACCUMULATOR_VECTORS] = {0}, *out = (REGISTER *)((real *)row->out + first);
    int64_t moved = first * (int64_t)sizeof(real);
    for (const struct instruction *at = row->instructions;; at++) {
        REGISTER *m = NAME(locate)(row, at->addresses, moved);
        real n = _Generic((real)0, float : at->number.f32, double : at->number.f64);
        switch (at->opcode) {
            EITHER(DO_LOAD, b)
            EITHER(DO_ADD, a[v] + b)
            EITHER(DO_SUBTRACT, a[v] - b)
            EITHER(DO_SUBTRACT_FROM, b - a[v])
            EITHER(DO_MULTIPLY, a[v] * b)
            EITHER(DO_DIVIDE, a[v] / b)
            EITHER(DO_DIVIDE_INTO, b / a[v])
        case DO_ADD_PRODUCT:
            EACH a[v] += m[v] * n;
            break;
        case DO_SQUARE:
            EACH a[v] *= a[v];
            break;
        case DO_STORE:
            EACH m[v] = a[v];
            break;
        case DO_CALL:
            NAME(call)
            (at->function, (real *)m, NAME(locate)(row, &at->addresses[1], moved),
             NAME(locate)(row, &at->addresses[2], moved), NAME(locate)(row, &at->addresses[3], moved),
             vectors * REGISTER_CELLS);
            EACH a[v] = m[v];
            break;
        case DO_END:
#ifdef PLAIN
            if (row->stream && (uintptr_t)out % CACHE_LINE == 0 && vectors * sizeof *a >= CACHE_LINE) {
                EACH STREAM(out + v, a[v]);
                return;
            }
#endif
            EACH out[v] = a[v];
            return;
        default:
            __builtin_unreachable();
        }
    }
#undef EITHER
}

/* The last registers of a row overlap those before them. */
static void NAME(map)(const struct map_row *row)
{
#ifdef PLAIN
    if (row->length < REGISTER_CELLS) {
        PLAIN.map(row);
        return;
    }
#endif
    for (int64_t done = 0; done < row->length;) {
        int vectors = ACCUMULATOR_VECTORS;
        while (vectors * REGISTER_CELLS > row->length || (vectors / 2 * REGISTER_CELLS >= row->length - done))
            vectors /= 2;
        int64_t first = min64(done, row->length - vectors * REGISTER_CELLS);
        prefetcher_report(row->prefetcher, row->work * vectors);
        if (vectors == ACCUMULATOR_VECTORS)
            NAME(interpret)(row, first, ACCUMULATOR_VECTORS);
        else if (vectors == 4)
            NAME(interpret)(row, first, 4);
        else if (vectors == 2)
            NAME(interpret)(row, first, 2);
        else
            NAME(interpret)(row, first, 1);
        done = first + vectors * REGISTER_CELLS;
    }
}

#undef FOR_EACH_CELL
#undef REGISTER
#undef REGISTER_CELLS
#undef EACH
