/* Compares every kernel of every instruction set that this processor has with plain C, bit for bit, on seeded input.
 * It needs no library, so that it can be built for another processor and run under emulation. */
#include <stdio.h>

#include "core/base/list.h"
#include "core/numerics/taps.h"
#include "cpu/kernels.h"
#include "tests/unit/dice.h"

enum { TRIALS = 400, ROW_BYTES = 2560, ROWS = 320, BYTES = ROW_BYTES * ROWS };

static _Alignas(64) char input[BYTES], outputs[2][BYTES];

static double random_value(struct dice *dice, int flavour)
{
    static const double odd[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e300, 1e-310, 1e-42, 65520, 0.5, 2.5, 0x1p63};
    double unit = unit_interval(dice_bits(dice));
    if (flavour == 0 && dice_between(dice, 0, 40) == 0)
        return odd[dice_between(dice, 0, COUNT_OF(odd) - 1)];
    if (flavour == 1)
        return ldexp(unit - 0.5, (int)dice_between(dice, -600, 600));
    if (flavour == 4)
        return ldexp(dice_bits(dice) & 1 ? 1 + unit : -1 - unit,
                     -(int)dice_between(dice, 0, dice_bits(dice) % 2000 ? 14 : 40));
    return flavour == 2 ? 1e9 + unit : flavour == 3 ? (unit < 0.5 ? -0.0 : 0.0) : 600 * unit - 300;
}

static void fill_input(struct dice *dice, enum dtype dtype, int64_t bytes)
{
    int flavour = (int)dice_between(dice, 0, 5);
    for (int64_t i = 0; i < bytes / dtype_size(dtype); i++)
        cell_store(dtype, input, i, random_value(dice, flavour));
}

/* Each trial draws its arguments, makes one call that writes to `out`, and gives the type of what it wrote. */

static enum dtype pick_real(struct dice *dice)
{
    return dice_bits(dice) & 1 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}

static double pick_divisor(struct dice *dice)
{
    return (const double[]){0, 9, 49}[dice_between(dice, 0, 2)];
}

static enum dtype try_means(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum { MOST_ROWS = 14 };
    enum dtype dtype = pick_real(dice);
    const char *rows[MOST_ROWS + 2 * MOST_MEANS];
    struct means_strip strip = {.in = rows, .out_stride = ROW_BYTES, .steps = dice_between(dice, 1, MOST_MEANS)};
    strip.out = out + 8 * dice_between(dice, 0, 1);
    strip.count = dice_between(dice, 1, MOST_ROWS);
    strip.length = min64(dice_between(dice, 1, 300), MEANS_STRIP_BYTES / dtype_size(dtype));
    strip.stream = dice_bits(dice) & 1;
    for (size_t row = 0; row < COUNT_OF(rows); row++)
        rows[row] = input + 8 * dice_between(dice, 0, 500);
    fill_input(dice, dtype, 6000);
    kernels_for(kernels, dtype)->means(&strip);
    return dtype;
}

static enum dtype try_stream(struct dice *dice, const struct kernels *kernels, char *out)
{
    fill_input(dice, DTYPE_UINT8, 600);
    out += dice_between(dice, 0, 70);
    kernels->stream(out, input + 3, dice_between(dice, 0, 500));
    return DTYPE_UINT8;
}

static enum dtype try_box_segmented(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum { STRIDE = 800 };
    enum dtype dtype = pick_real(dice);
    struct box_rows rows = {.in = input, .out_stride = STRIDE, .in_stride = STRIDE};
    rows.out = out;
    rows.count = dice_between(dice, 1, 60);
    rows.width = dice_between(dice, 1, 90);
    rows.size = dice_between(dice, BOX_DIRECT_MOST + 1, 150);
    rows.phase = dice_between(dice, 0, rows.size - 1);
    rows.divisor = pick_divisor(dice);
    fill_input(dice, dtype, (rows.count + rows.size) * STRIDE);
    kernels_for(kernels, dtype)->box_segmented(&rows);
    return dtype;
}

static enum dtype try_mean3x3(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum { MOST_ROWS = 13 };
    enum dtype dtype = pick_real(dice);
    fill_input(dice, dtype, (int64_t)ROW_BYTES * MOST_ROWS);
    const char *left[MOST_ROWS], *middle[MOST_ROWS], *right[MOST_ROWS];
    for (int row = 0; row < MOST_ROWS; row++) {
        left[row] = input + 8 * dice_between(dice, 0, 1000);
        middle[row] = input + ROW_BYTES * dice_between(dice, 0, MOST_ROWS - 1) + 8 * dice_between(dice, 0, 1);
        right[row] = input + 8 * dice_between(dice, 0, 1000);
    }
    struct stencil_rows rows = {.left = left, .middle = middle, .right = right, .out_stride = ROW_BYTES};
    rows.out = out + 8 * dice_between(dice, 0, 1);
    rows.count = dice_between(dice, 1, MOST_ROWS - 2);
    rows.length = dice_between(dice, 1, 300);
    rows.stream = dice_bits(dice) & 1;
    kernels_for(kernels, dtype)->mean3x3(&rows);
    return dtype;
}

static enum dtype pick_cells(struct dice *dice, int64_t *length)
{
    enum dtype dtype = (enum dtype)min64(dice_between(dice, 0, DTYPE_COUNT + 3), DTYPE_FLOAT64);
    *length = dice_between(dice, 0, 2500);
    fill_input(dice, dtype, *length * dtype_size(dtype));
    return dtype;
}

/* Often the value of one of the cells. */
static struct marker pick_marker(struct dice *dice, enum dtype from, enum dtype dtype)
{
    double value =
        dice_bits(dice) & 1 ? cell_load(from, input, 0) : (const double[]){0, 3, 1e30, -1e30}[dice_between(dice, 0, 3)];
    return (struct marker){dice_bits(dice) & 1 && !isnan(value) && dtype != DTYPE_BOOL,
                           {.u64 = cell_bits(dtype, value)}};
}

static enum dtype try_convert(struct dice *dice, const struct kernels *kernels, char *out)
{
    int64_t length;
    struct conversion conversion = {.from = pick_cells(dice, &length),
                                    .to = (enum dtype)dice_between(dice, 0, DTYPE_COUNT - 1)};
    conversion.from_marker = pick_marker(dice, conversion.from, conversion.from);
    conversion.to_marker = pick_marker(dice, conversion.from, conversion.to);
    conversion.displaces = dice_bits(dice) & 1 && conversion.to_marker.set && !dtype_is_float(conversion.to);
    *(int64_t *)out = kernels->convert(out + 8, input, &conversion, length);
    return conversion.to;
}

static enum dtype try_arithmetic(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum dtype dtype = pick_real(dice);
    fill_input(dice, dtype, 4000);
    struct stage stage = {.arithmetic = (enum arithmetic)dice_between(dice, 0, ARITHMETIC_RESCALE),
                          .value = pick_divisor(dice)};
    const char *operand = dice_bits(dice) & 1 ? input + 2000 : NULL;
    kernels_for(kernels, dtype)->arithmetic(out, input, operand, &stage, dice_between(dice, 0, 200));
    return dtype;
}

static enum dtype try_skip3x3(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum dtype dtype = pick_real(dice);
    fill_input(dice, dtype, 4 * (int64_t)SKIP3X3_BYTES);
    struct stage stage = {.missing = dice_bits(dice) & 1 ? MISSING_SKIP : MISSING_PRESERVE,
                          .total_weight = (double)(dice_bits(dice) & 1)};
    int64_t length = dice_between(dice, 1, SKIP3X3_BYTES / dtype_size(dtype));
    kernels_for(kernels, dtype)->skip3x3(out, input, (length + 2) * dtype_size(dtype), &stage, length);
    return dtype;
}

static struct tap_rows pick_taps(struct dice *dice, enum dtype dtype, int64_t most, char *out)
{
    static int64_t offsets[3 * TAP_RUN];
    static int32_t adjacent[3 * TAP_RUN];
    static struct stage stage;
    stage = (struct stage){.missing = (enum missing_policy)dice_between(dice, 0, 1), .can_miss = dice_bits(dice) & 1};
    stage.percentile = dice_bits(dice) & 1 ? 50 : (double)dice_between(dice, 0, 100);
    struct tap_rows rows = {
        .in = input, .out_stride = ROW_BYTES, .in_stride = 808, .offsets = offsets, .weights = input, .stage = &stage};
    rows.out = out;
    rows.rows = dice_between(dice, 1, 7);
    rows.length = dice_between(dice, 1, 300);
    rows.count =
        dice_bits(dice) & 1 ? dice_between(dice, 1, most) : (const int64_t[]){9, 25, 27}[dice_between(dice, 0, 2)];
    rows.divisor = pick_divisor(dice);
    rows.adjacent = adjacent;
    rows.stream = dice_bits(dice) & 1;
    /* Often one below another, as along an axis, and often side by side. */
    bool in_line = dice_bits(dice) & 1 && rows.count < 40;
    for (int64_t t = rows.count - 1; t >= 0; t--) {
        adjacent[t] = !in_line && t + 1 < rows.count && dice_bits(dice) % 16 ? adjacent[t + 1] + 1 : 1;
        offsets[t] = in_line           ? t * rows.in_stride
                     : adjacent[t] > 1 ? offsets[t + 1] - dtype_size(dtype)
                                       : dice_between(dice, 400, 1000) * dtype_size(dtype);
    }
    bool square = rows.count == 9 && dice_bits(dice) & 1;
    for (int64_t t = 0; t < rows.count && square; t++) {
        adjacent[t] = (int32_t)(3 - t % 3);
        offsets[t] = t / 3 * rows.in_stride + t % 3 * dtype_size(dtype);
    }
    fill_input(dice, dtype, 42000);
    return rows;
}

static enum dtype try_correlate(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum dtype dtype = pick_real(dice);
    struct tap_rows rows = pick_taps(dice, dtype, 3 * (int64_t)TAP_RUN, out);
    kernels_for(kernels, dtype)->correlate(&rows);
    return dtype;
}

/* Any entry of a table of filters but `correlate`, which has its own trial. */
static tap_kernel *pick_filter(struct dice *dice, tap_kernel *const *filters)
{
    int64_t kind = 0;
    while (!filters[kind] || kind == STAGE_CORRELATE)
        kind = dice_between(dice, 0, STAGE_KINDS - 1);
    return filters[kind];
}

static enum dtype try_filters(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum dtype dtype = pick_real(dice);
    struct tap_rows rows = pick_taps(dice, dtype, 40, out);
    pick_filter(dice, kernels_for(kernels, dtype)->filters)(&rows);
    return dtype;
}

static enum dtype pick_keys(struct dice *dice)
{
    return (const enum dtype[]){DTYPE_UINT8, DTYPE_UINT16, DTYPE_UINT32, DTYPE_UINT64}[dice_between(dice, 0, 3)];
}

static enum dtype try_keys(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum dtype dtype = pick_keys(dice);
    const struct key_kernels *keys = kernels_for_keys(kernels, dtype_size(dtype));
    struct tap_rows rows = pick_taps(dice, dtype, NETWORK_MOST, out);
    struct stage stage = {.kind = dice_bits(dice) & 1 ? STAGE_TO_KEYS : STAGE_FROM_KEYS};
    stage.keying = (struct keying){dice_bits(dice),           dice_bits(dice) >> 1,         dice_bits(dice), 77,
                                   0 - (dice_bits(dice) & 1), dice_bits(dice) & 1 ? 100 : 0};
    struct box_rows box = {
        out, input, 808, 808, dice_between(dice, 1, 30), dice_between(dice, 1, 100), dice_between(dice, 2, 20),
        0,   0,     NULL};
    int64_t which = dice_between(dice, 0, 9);
    stage.dtype = dtype;
    stage.missing = (enum missing_policy)dice_between(dice, MISSING_SKIP, MISSING_FILL);
    rows.complete = !rows.stage->can_miss;
    if (which == 0)
        out[4000] = (char)keys->rekey(out, input, &stage, rows.length);
    else if (which == 1)
        keys->mask(out, input, input + 4000, &stage, rows.length);
    else if (which == 2)
        (dice_bits(dice) & 1 ? keys->minimum_segmented : keys->minimum_along)(&box);
    else if (which == 3)
        keys->take_minimum(out, input, rows.length, dice_bits(dice) & 1);
    else if (which == 4)
        keys->gather_strided(out, input, dice_between(dice, 1, 9) * dtype_size(dtype), rows.length);
    else
        pick_filter(dice, keys->filters)(&rows);
    return dtype;
}

static enum dtype try_median_squares(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum dtype dtype = pick_keys(dice);
    int64_t size = dtype_size(dtype);
    struct square_rows rows = {.in = input, .out_stride = 808, .in_stride = 816, .across_stride = size};
    rows.out = out;
    rows.across_stride *= dice_between(dice, 1, 9);
    rows.rows = dice_between(dice, 1, 20);
    rows.length = SLOT_BYTES / size + dice_between(dice, 0, 30);
    rows.side = 1 + 2 * dice_between(dice, 1, 3);
    fill_input(dice, DTYPE_UINT8, (rows.rows + rows.side + 1) * rows.in_stride);
    kernels_for_keys(kernels, size)->median_squares(&rows);
    return dtype;
}

static enum dtype try_network(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum { SLOTS = 300, COUNTS_AT = SLOTS * SLOT_BYTES };
    enum dtype dtype = pick_keys(dice);
    const struct key_kernels *keys = kernels_for_keys(kernels, dtype_size(dtype));
    int64_t offsets[SLOTS];
    struct comparator comparators[SLOTS];
    for (int i = 0; i < SLOTS; i++) {
        uint16_t a = (uint16_t)dice_between(dice, 0, SLOTS - 2), lesser = dice_bits(dice) & 1 ? a : 0;
        offsets[i] = 8 * dice_between(dice, 0, 100);
        comparators[i] = (struct comparator){a, (uint16_t)dice_between(dice, 0, SLOTS - 1), lesser, a + 1};
    }
    uint64_t rarity = (uint64_t)dice_between(dice, 2, 40);
    for (int i = 0; i < 200; i++)
        ((uint64_t *)input)[i] = dice_bits(dice) % rarity ? UINT64_MAX : dice_bits(dice);
    keys->select(&(struct network_line){out, input, offsets, comparators, SLOTS, SLOTS, NULL});
    keys->count_missing((uint16_t *)(out + COUNTS_AT), input, offsets, SLOTS, dice_bits(dice) & 1 ? 1 : -1);
    return dtype;
}

static enum dtype try_map(struct dice *dice, const struct kernels *kernels, char *out)
{
    static _Alignas(CACHE_LINE) char temporaries[2 * TEMPORARY_BYTES];
    enum dtype dtype = pick_real(dice);
    struct instruction code[6];
    fill_input(dice, dtype, 8000);
    for (size_t i = 0; i < COUNT_OF(code); i++) {
        code[i] = (struct instruction){.opcode = (int32_t)dice_between(dice, 0, DO_SQUARE)};
        cell_store(dtype, &code[i].number, 0, random_value(dice, 0));
        for (size_t a = 0; a < COUNT_OF(code[i].addresses); a++)
            code[i].addresses[a] = (struct address){BASE_ARRAYS, 8 * dice_between(dice, 0, 500)};
    }
    code[0].opcode = DO_LOAD;
    code[2].opcode = DO_STORE;
    code[2].addresses[0] = code[3].addresses[1] = (struct address){BASE_TEMPORARIES, 0};
    code[3].opcode = DO_CALL;
    code[3].function = (enum node_kind)dice_between(dice, NODE_ADD, NODE_KINDS - 1);
    code[3].addresses[0] = (struct address){BASE_TEMPORARIES, TEMPORARY_BYTES};
    code[4].opcode = DO_MULTIPLY;
    code[5].opcode = DO_END;
    struct map_row row = {.instructions = code, .bases = {temporaries, input}, .length = dice_between(dice, 1, 400)};
    row.out = out + 8 * dice_between(dice, 0, 1);
    row.stream = dice_bits(dice) & 1;
    kernels_for(kernels, dtype)->map(&row);
    return dtype;
}

static enum dtype try_moments(struct dice *dice, const struct kernels *kernels, char *out)
{
    enum dtype dtype = pick_real(dice);
    enum statistic statistic = (enum statistic)dice_between(dice, STATISTIC_SUM, STATISTIC_STDDEV);
    int64_t length = dice_between(dice, 1, BIN_STRIP);
    bool in_lanes = dice_bits(dice) & 1;
    struct moment_strip strip = {0};
    fill_input(dice, dtype, 8000);
    const void *rows[] = {input, input + 800, input + 1600, input + 2400, input + 8, input + 16};
    for (int call = 0; call < 3; call++) {
        int count = in_lanes ? 1 : (int)dice_between(dice, 1, MOMENT_ROWS);
        kernels_for(kernels, dtype)
            ->take_moments(&strip, rows + call, count, length, statistic == STATISTIC_STDDEV, in_lanes);
    }
    kernels->finish_moments((double *)out, &strip, statistic, length);
    return DTYPE_FLOAT64;
}

static enum dtype try_transpose(struct dice *dice, const struct kernels *kernels, char *out)
{
    int64_t width = dice_between(dice, 0, CELL_WIDTHS - 1);
    struct transposition matrix = {NULL, input, 808, 816, dice_between(dice, 1, 50), dice_between(dice, 1, 50), NULL};
    matrix.out = out;
    int64_t channels = dice_between(dice, 1, dice_bits(dice) & 1 ? 4 : 17), pixels = dice_between(dice, 1, 100);
    if (dice_bits(dice) & 1)
        matrix = dice_bits(dice) & 1
                     ? (struct transposition){out, input, 808, channels << width, channels, pixels, NULL}
                     : (struct transposition){out, input, channels << width, 816, pixels, channels, NULL};
    for (int64_t i = 0; i <= matrix.length * matrix.in_stride / 8; i++)
        ((uint64_t *)input)[i] = dice_bits(dice);
    kernels->transpose[width](&matrix);
    return DTYPE_UINT8;
}

static enum dtype try_random(struct dice *dice, const struct kernels *kernels, char *out)
{
    struct random_source source = {.seed = dice_bits(dice), .offset = -3, .scale = 40, .ceiling = 36.5};
    source.distribution = (enum distribution)dice_between(dice, 0, 1);
    source.whole = dice_bits(dice) & 1;
    int64_t first = (dice_between(dice, 0, 3) << 33) + dice_between(dice, 0, 600);
    kernels->random((double *)out, &source, max64(first - 300, 0), dice_between(dice, 0, 700));
    return DTYPE_FLOAT64;
}

static enum dtype try_checksum(struct dice *dice, const struct kernels *kernels, char *out)
{
    int64_t length;
    enum dtype dtype = pick_cells(dice, &length);
    *(uint64_t *)out = kernels->checksum(input, dtype, dice_between(dice, 0, INT64_C(1) << 40), length);
    return DTYPE_UINT64;
}

static enum dtype try_summarize(struct dice *dice, const struct kernels *kernels, char *out)
{
    int64_t length;
    enum dtype dtype = pick_cells(dice, &length);
    struct summary summary = {0}, carried = {0};
    /* The second call can take the quick path, which needs the extremes from the first. */
    for (int call = 0; call < 2; call++)
        kernels->summarize(&summary, dtype, input, length);
    summary_merge(&carried, &summary);
    memcpy(out, &carried, sizeof carried);
    return DTYPE_UINT64;
}

static const struct {
    const char *name;
    enum dtype (*run)(struct dice *dice, const struct kernels *kernels, char *out);
} trials[] = {
    {"means", try_means},
    {"stream", try_stream},
    {"box_segmented", try_box_segmented},
    {"mean3x3", try_mean3x3},
    {"convert", try_convert},
    {"random", try_random},
    {"checksum", try_checksum},
    {"summarize", try_summarize},
    {"arithmetic", try_arithmetic},
    {"correlate", try_correlate},
    {"filters", try_filters},
    {"keys", try_keys},
    {"transpose", try_transpose},
    {"skip3x3", try_skip3x3},
    {"map", try_map},
    {"moments", try_moments},
    {"median_squares", try_median_squares},
    {"network", try_network},
};

/* Also compares what lies around the results, so that a write out of bounds shows. */
static bool agrees_with_plain_c(const struct kernels *kernels, size_t which, uint64_t seed)
{
    enum { COMPARED = 64 << 10 };
    enum dtype dtype = DTYPE_UINT8;
    for (int side = 0; side < 2; side++) {
        struct dice dice = {seed << 32};
        memset(outputs[side], 0x5a, COMPARED);
        dtype = trials[which].run(&dice, side ? kernels : &kernels_generic, outputs[side]);
    }
    if (memcmp(outputs[0], outputs[1], COMPARED) == 0)
        return true;
    for (int64_t i = 0; i < COMPARED / dtype_size(dtype); i++) {
        if (checksum_bits(dtype, outputs[0], i) != checksum_bits(dtype, outputs[1], i)) {
            printf("%s %s, seed %d: %s cell %d is %a, not %a\n", kernels->name, trials[which].name, (int)seed,
                   dtype_names[dtype], (int)i, cell_load(dtype, outputs[1], i), cell_load(dtype, outputs[0], i));
            return false;
        }
    }
    return true;
}

int main(void)
{
    int passed = 0, failures = 0;
    for (const struct kernels *const *kernels = kernels_supported() + 1; *kernels; kernels++) {
        printf("checking %s\n", (*kernels)->name);
        for (size_t which = 0; which < COUNT_OF(trials); which++) {
            bool good = true;
            for (uint64_t seed = 0; seed < TRIALS && good; seed++)
                good = agrees_with_plain_c(*kernels, which, seed);
            passed += good;
            failures += !good;
        }
    }
    printf("%d passed, %d failed\n", passed, failures);
    return failures > 0;
}
