#include "gpu/codegen/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gpu/codegen/shapes.h"
#include "gpu/codegen/writer.h"

static struct short_text by_axis(const int32_t numbers[MAX_AXES])
{
    struct short_text text;
    snprintf(text.text, sizeof text.text, "ByAxis<%d, %d, %d, %d, %d>", numbers[0], numbers[1], numbers[2], numbers[3],
             numbers[4]);
    return text;
}

static void write_conversion(struct writer *writer, const struct conversion *how, int cell)
{
    int from = add_marker(writer, how->from_marker), to = add_marker(writer, how->to_marker);
    fprintf(writer->text,
            "converted<%s>(x%d, {dtype(%d), dtype(%d), marker_in(args, %d), marker_in(args, %d), %d}, place)",
            type_of(how->to), cell, how->from, how->to, from, to, how->displaces);
}

static void write_arithmetic(struct writer *writer, const struct op *op, int cell)
{
    const struct stage *stage = &op->stage;
    const char *type = type_of(stage->dtype);
    int number = add_value(writer, cell_bits(stage->dtype, stage->value));
    fprintf(writer->text, "combined(%d, x%d, ", stage->arithmetic, cell);
    if (stage->operand_count)
        fprintf(writer->text, "same_bits<%s>(place.operands[%d])", type, op->operand);
    else
        fprintf(writer->text, "value<%s>(args, %d)", type, number);
    fprintf(writer->text, ", value<%s>(args, %d))", type, number);
}

static void write_keying(struct writer *writer, const struct stage *stage, int cell)
{
    const struct keying *how = &stage->keying;
    int missing_bits = add_value(writer, how->missing_bits), marker_key = add_value(writer, how->marker_key);
    fprintf(writer->text,
            "rekeyed<%s>(x%d, {%#" PRIx64 "UL, %#" PRIx64 "UL, %#" PRIx64 "UL, value<uint64_t>(args, %d), %#" PRIx64
            "UL, value<uint64_t>(args, %d)}, %d, %d)",
            type_of(stage->dtype), cell, how->flip, how->negative_flip, how->largest, missing_bits, how->missing_key,
            marker_key, stage->kind == STAGE_TO_KEYS, how->marker_key != how->missing_key);
}

static void write_rim(struct writer *writer, const struct op *op, int cell)
{
    const struct stage *stage = &op->stage;
    fprintf(writer->text, "on_rim<%s, %s>(args, place) ? ", by_axis(stage->rim_before).text,
            by_axis(stage->rim_after).text);
    if (!stage->keeps_rim)
        fprintf(writer->text, "value<%s>(args, %d)", type_of(stage->dtype), add_value(writer, stage->rim.u64));
    else if (stage->operand_count)
        fprintf(writer->text, "same_bits<%s>(place.operands[%d])", type_of(stage->dtype), op->operand);
    else
        fputs("at(0, 0, 0, 0, 0)", writer->text);
    fprintf(writer->text, " : x%d", cell);
}

/* The op's result, from the variable x`cell`. */
static void write_cellwise(struct writer *writer, const struct op *op, int cell)
{
    const struct stage *stage = &op->stage;
    if (op->is_rim)
        write_rim(writer, op, cell);
    else if (stage->kind == STAGE_CONVERT)
        write_conversion(writer, &stage->conversion, cell);
    else if (stage->kind == STAGE_ARITHMETIC)
        write_arithmetic(writer, op, cell);
    else if (stage->kind == STAGE_MASK)
        fprintf(writer->text, "masked(x%d, dtype(%d), place.operands[%d], %d)", cell, stage->dtype, op->operand,
                stage->missing);
    else
        write_keying(writer, stage, cell);
}

/* Takes x0 through the cellwise ops from `op` to `stop`, and ends the function. */
static void write_cellwise_ops(struct writer *writer, const struct op *op, const struct op *stop)
{
    int cell = 0;
    for (; op < stop; op++, cell++) {
        if (stage_is_map(&op->stage)) {
            write_map(writer, op, cell + 1);
            continue;
        }
        fprintf(writer->text, "        [[maybe_unused]] auto x%d = ", cell + 1);
        write_cellwise(writer, op, cell);
        fputs(";\n", writer->text);
    }
    fprintf(writer->text, "        return x%d;\n    }\n};\n\n", cell);
}

static struct tap tap_of(const struct writer *writer, const struct stage *stage, int t)
{
    if (stage->taps.count > 0)
        return writer->pass->taps[stage->taps.first + t];
    struct tap tap = {0};
    int axis = __builtin_ctz(stage_axes(stage));
    tap.offset[axis] = (int16_t)(t - stage->before[axis]);
    return tap;
}

static void write_taps(struct writer *writer, const struct op *op)
{
    const struct stage *stage = &op->stage;
    int count = op_tap_count(op);
    if (!op_is_listed(op)) {
        fprintf(writer->text, "TabledTaps<In, %d, At>{args.taps + value<int>(args, %d), at}", count,
                add_value(writer, (uint64_t)stage->taps.first));
        return;
    }
    fprintf(writer->text, "ListedTaps<In, %d>{args, %d, {", count, writer->value_count);
    for (int t = 0; t < count; t++) {
        struct tap tap = tap_of(writer, stage, t);
        fprintf(writer->text, "%sat(%d, %d, %d, %d, %d)", t ? ", " : "", tap.offset[0], tap.offset[1], tap.offset[2],
                tap.offset[3], tap.offset[4]);
        if (stage->kind == STAGE_CORRELATE)
            add_value(writer, cell_bits(stage->dtype, tap.weight));
    }
    fputs("}}", writer->text);
}

static void write_filter(struct writer *writer, const struct op *op)
{
    static const char *const functions[STAGE_KINDS] = {[STAGE_BOX] = "plain_sum", [STAGE_CORRELATE] = "weighted_sum",
                                                       [STAGE_SPREAD] = "spread", [STAGE_LEAST] = "least",
                                                       [STAGE_RANK] = "ranked",   [STAGE_MODE] = "commonest"};
    const struct stage *stage = &op->stage;
    bool skips = stage->missing != MISSING_PROPAGATE;
    /* Every weight along the axis has rounded to zero. */
    if (op_tap_count(op) == 0) {
        fputs("In(-0.0)", writer->text);
        return;
    }
    fprintf(writer->text, "%s(", functions[stage->kind]);
    write_taps(writer, op);
    if (stage->kind == STAGE_SPREAD)
        fprintf(writer->text, ", %d", skips);
    if (stage->kind == STAGE_MODE)
        fprintf(writer->text, ", %d, %d", stage->can_miss, skips);
    if (stage->kind == STAGE_RANK)
        fprintf(writer->text, ", {%d, %d, %d, value<double>(args, %d)}", stage->can_miss, skips,
                skips ? 0 : rank_of(stage->percentile, stage->taps.count),
                add_value(writer, double_bits(stage->percentile)));
    fputs(")", writer->text);
}

static void write_scaled_filter(struct writer *writer, const struct op *op, bool scanned)
{
    bool scales = stage_is_linear(&op->stage) && op->stage.divisor != 1;
    fprintf(writer->text, "        [[maybe_unused]] In x0 = %s", scales ? "scaled(" : "");
    if (scanned)
        fputs("at", writer->text);
    else
        write_filter(writer, op);
    if (scales)
        fprintf(writer->text, ", %a)", op->stage.divisor);
    fputs(";\n", writer->text);
}

/* A stage of gpu/kernels/windows.cuh: `op`, and the cellwise ops from there to `stop`. */
static void write_window(struct writer *writer, const struct op *op, const struct op *stop, int number, bool scanned)
{
    const struct stage *stage = &op->stage;
    int32_t boundaries[MAX_AXES];
    bool padded = false;
    FOR_EACH_AXIS (axis)
        padded |= (boundaries[axis] = (int32_t)op_boundary(op, axis)) == BOUNDARY_CONSTANT;
    fprintf(writer->text, "struct Stage%d : Window<%s, %s, %s, %s, %s, %d> {\n", number, type_of(stage->dtype),
            type_of(stop[-1].stage.dtype), by_axis(stage->before).text, by_axis(stage->after).text,
            by_axis(boundaries).text, padded ? add_value(writer, stage->pad.u64) : -1);
    if (scanned)
        fprintf(writer->text, "    using Scan = %s<In>;\n", stage->kind == STAGE_BOX ? "SumScan" : "LeastScan");
    fputs("    template <class At> static DEVICE Out apply(const launch &args, const At &at, Place &place)\n    {\n",
          writer->text);
    if (stage->kind == STAGE_MAP)
        write_map(writer, op, 0);
    else
        write_scaled_filter(writer, op, scanned);
    write_cellwise_ops(writer, op + 1, stop);
}

static const struct op *next_window(const struct op *op, const struct op *stop)
{
    while (op < stop && !op_has_window(op))
        op++;
    return op;
}

/* The struct that gpu/kernels/cells.cuh describes. */
static void write_pass(struct writer *writer, const struct kernel_plan *kernel)
{
    static const struct op no_ops[1];
    FILE *text = writer->text;
    const struct op *ops = kernel->ops.count ? kernel->ops.items : no_ops, *stop = ops + kernel->ops.count;
    const struct op *first = next_window(ops, stop);
    int windows = 0;
    for (const struct op *op = first, *next; op < stop; op = next) {
        next = next_window(op + 1, stop);
        write_window(writer, op, next, windows++, kernel->shape == SHAPE_SEGMENTS);
    }
    fprintf(text, "struct Pass {\n    using In = %s;\n    using Loaded = %s;\n    using Out = %s;\n",
            type_of(kernel->input_dtype), type_of(first > ops ? first[-1].stage.dtype : kernel->input_dtype),
            type_of(kernel->dtype));
    fputs("    using Operands = List<", text);
    for (int i = 0; i < kernel->operand_count; i++)
        fprintf(text, "%s%s", i ? ", " : "", type_of(kernel->operand_dtypes[i]));
    fputs(">;\n    using Windows = List<", text);
    for (int i = 0; i < windows; i++)
        fprintf(text, "%sStage%d", i ? ", " : "", i);
    fputs(">;\n    static DEVICE Loaded load(const launch &args, In x0, Place &place)\n    {\n", text);
    write_cellwise_ops(writer, ops, first);
}

static void write_sink(struct writer *writer, const struct kernel_plan *kernel)
{
    if (kernel->reduction == REDUCTION_STATS)
        fprintf(writer->text, "StatsSink<%d, %d>", kernel->dtype, add_marker(writer, writer->pass->marker));
    else if (kernel->reduction == REDUCTION_CHECKSUM)
        fprintf(writer->text, "ChecksumSink<%d>", kernel->dtype);
    else
        fputs("NoSink", writer->text);
}

static void write_strips(FILE *text, const struct strip_plan *strips)
{
    fprintf(text,
            "struct Strips {\n    static constexpr int CELLS = %d, AXIS = %d, MARGIN = %d, UNROLL = %d, AHEAD = %d, "
            "WARPS = %d;\n    static constexpr bool SHUFFLES = %d, LOOPS = %d;\n};\n\n"
            "KERNEL(strips, Strips::WARPS * WARP, launch)\n{\n    run_strips<Pass, Strips>(args);\n}\n",
            strips->cells, strips->axis, strips->margin, strips->unroll, strips->ahead, strips->warps, strips->shuffles,
            strips->loops);
}

/* The struct that gpu/kernels/bins.cuh describes. Sides that follow the array's shape would cost a compile for each. */
static void write_bins(struct writer *writer, const struct kernel_plan *kernel)
{
    const struct bins *bins = kernel->bins;
    FILE *text = writer->text;
    int32_t sizes[MAX_AXES], order[MAX_AXES];
    FOR_EACH_AXIS (axis) {
        sizes[axis] = kernel->runs > 1 || bins->size[axis] == 1 ? (int32_t)bins->size[axis] : 0;
        order[axis] = bins->order.active ? (uint8_t)bins->order.axis[axis] : axis;
    }
    fprintf(text,
            "struct Bins {\n    using Cell = %s;\n    using Read = %s;\n    using Sizes = %s;\n    using Order = %s;\n"
            "    static constexpr int STATISTIC = %d, WORDS_IN = %d, WORDS_OUT = %d, CAN_MISS = %d, LANES = %d, RUNS = "
            "%d, AXIS = %d;\n"
            "    static DEVICE Read read(const launch &args, Cell x0)\n    {\n",
            type_of(bins->dtype), type_of(kernel->input_dtype), by_axis(sizes).text, by_axis(order).text,
            bins->statistic, bins->words_in, bins->words_out, bins->can_miss, bins_have_lanes(bins) ? BIN_LANES : 1,
            kernel->runs, kernel->axis);
    bool on_keys = bins->statistic >= STATISTIC_LEAST;
    struct conversion conversion = {
        .from = bins->dtype, .to = on_keys ? bins->dtype : DTYPE_FLOAT64, .from_marker = bins->marker};
    struct op ops[] = {{.stage = {.kind = STAGE_CONVERT, .conversion = conversion}},
                       {.stage = {.kind = STAGE_TO_KEYS, .dtype = kernel->input_dtype, .keying = bins->keying}}};
    bool converts = !on_keys || (dtype_is_float(bins->dtype) && bins->marker.set);
    fputs(converts ? "        Place place = {};\n" : "", text);
    write_cellwise_ops(writer, ops + !converts, ops + 1 + on_keys);
}

static void write_kernel(struct writer *writer, const struct kernel_plan *kernel, const char *name)
{
    static const char *const sources[] = {
        [SOURCE_CELLS] = "FromMemory", [SOURCE_RANDOM] = "FromRandom", [SOURCE_FILL] = "FromFill"};
    FILE *text = writer->text;
    bool along_rows = kernel->shape == SHAPE_SEGMENTS && kernel->axis == LAST_AXIS;
    if (kernel->bins)
        write_bins(writer, kernel);
    fprintf(text, "KERNEL(%s, %s, launch)\n{\n    run_%s%s<Pass", name, along_rows ? "WARP" : "BLOCK_THREADS",
            along_rows ? "row_" : "", name);
    if (kernel->shape == SHAPE_CELLWISE) {
        fprintf(text, ", %s, ", sources[kernel->source]);
        write_sink(writer, kernel);
        fprintf(text, ", %d, %d, %d", kernel->stores, kernel->run_cells, kernel->runs);
    } else if (kernel->shape == SHAPE_BINS) {
        fputs(", Bins", text);
    } else if (kernel->shape == SHAPE_TILES) {
        fprintf(text, ", %u, %d", kernel->tile_axes, (int)kernel_halo(kernel).widest);
    } else if (kernel->shape != SHAPE_DIRECT && !along_rows) {
        fprintf(text, ", %d", kernel->axis);
    }
    fputs(">(args);\n}\n", text);
}

static bool kernel_has_map(const struct kernel_plan *kernel)
{
    for (size_t i = 0; i < kernel->ops.count; i++)
        if (stage_is_map(&kernel->ops.items[i].stage))
            return true;
    return false;
}

struct kernel_source kernel_source(const struct pass *pass, const struct kernel_plan *kernel, bool strips,
                                   union cell values[MOST_VALUES])
{
    static const struct {
        const char *name, *header;
    } templates[] = {[SHAPE_CELLWISE] = {"cellwise", "sinks"}, [SHAPE_TRANSPOSE] = {"transpose", "cellwise"},
                     [SHAPE_BINS] = {"bins", "bins"},          [SHAPE_TILES] = {"tiles", "tiles"},
                     [SHAPE_DIRECT] = {"direct", "tiles"},     [SHAPE_SEGMENTS] = {"segments", "segments"}};
    struct kernel_source source = {strips ? "strips" : templates[kernel->shape].name, NULL};
    size_t size;
    struct writer writer = {open_memstream(&source.text, &size), pass, values, 0};
    if (!writer.text)
        return source;
    if (kernel->source == SOURCE_FILL)
        add_value(&writer, pass->source.fill.u64);
    if (kernel_has_map(kernel))
        fputs("#include \"gpu/kernels/maps.cuh\"\n", writer.text);
    fprintf(writer.text, "#include \"gpu/kernels/%s.cuh\"\n\n", strips ? "strips" : templates[kernel->shape].header);
    write_pass(&writer, kernel);
    if (strips)
        write_strips(writer.text, &kernel->strips);
    else
        write_kernel(&writer, kernel, source.name);
    source.text = text_stream_finish(writer.text, &source.text);
    return source;
}

struct kernel_source copy_kernel_source(void)
{
    return (struct kernel_source){"copy_words", strdup("#include \"gpu/kernels/copy.cuh\"\n")};
}
