#include "gpu/codegen/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gpu/codegen/runs.h"
#include "gpu/codegen/shapes.h"
#include "gpu/codegen/writer.h"

static const char *cell_type(enum dtype dtype, bool pairs)
{
    return !pairs ? type_of(dtype) : dtype == DTYPE_FLOAT32 ? "Pair<float>" : "Pair<double>";
}

static const char *result_type(const struct writer *writer, const struct op *op)
{
    bool is_key = op->stage.kind == STAGE_TO_KEYS || op->stage.kind == STAGE_RANK;
    return writer->ranks_floats && is_key ? "float" : cell_type(op->stage.dtype, op->gives_pairs);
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
    if (op->gives_pairs) {
        fprintf(writer->text, "paired(x%d)", cell);
        return;
    }
    if (stage->arithmetic == ARITHMETIC_RESCALE && stage->operand_count == 0) {
        fprintf(writer->text, "unpaired(x%d, value<%s>(args, %d))", cell, type, number);
        return;
    }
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
    if (writer->ranks_floats) {
        fprintf(writer->text, stage->kind == STAGE_TO_KEYS ? "x%d" : "with_plain_nan(x%d)", cell);
        return;
    }
    int missing_bits = add_value(writer, how->missing_bits), marker_key = add_value(writer, how->marker_key);
    fprintf(writer->text,
            "rekeyed<%s>(x%d, {%#" PRIx64 "UL, %#" PRIx64 "UL, %#" PRIx64 "UL, value<uint64_t>(args, %d), %#" PRIx64
            "UL, value<uint64_t>(args, %d)}, %d, %d)",
            type_of(stage->dtype), cell, how->flip, how->negative_flip, how->largest, missing_bits, how->missing_key,
            marker_key, stage->kind == STAGE_TO_KEYS, how->marker_key != how->missing_key);
}

/* The cell that a mask or a rim may put back. */
static void write_kept(struct writer *writer, const struct op *op)
{
    const char *type = type_of(op->stage.operands[0].dtype);
    fprintf(writer->text, "[&](%s x0) { ", type);
    for (int i = 0; i < op->prefix_count; i++) {
        fprintf(writer->text, "auto x%d = ", i + 1);
        if (op->prefix[i].kind == STAGE_CONVERT)
            write_conversion(writer, &op->prefix[i].conversion, i);
        else
            write_keying(writer, &op->prefix[i], i);
        fputs("; ", writer->text);
    }
    fprintf(writer->text, "return x%d; }(same_bits<%s>(place.operands[%d]))", op->prefix_count, type, op->operand);
}

static void write_mask(struct writer *writer, const struct op *op, int cell)
{
    fprintf(writer->text, "masked(x%d, dtype(%d), ", cell, op->stage.dtype);
    write_kept(writer, op);
    fprintf(writer->text, ", %d)", op->stage.missing);
}

static void write_rim(struct writer *writer, const struct op *op, int cell)
{
    const struct stage *stage = &op->stage;
    fprintf(writer->text, "on_rim<%s, %s>(args, place) ? ", by_axis(stage->rim_before).text,
            by_axis(stage->rim_after).text);
    if (!stage->keeps_rim)
        fprintf(writer->text, "value<%s>(args, %d)", type_of(stage->dtype), add_value(writer, stage->rim.u64));
    else if (stage->operand_count)
        write_kept(writer, op);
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
        write_mask(writer, op, cell);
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
        struct tap tap = op_tap(writer->pass, op, t);
        fputs(t ? ", " : "", writer->text);
        write_at(writer, (int32_t[]){tap.offset[0], tap.offset[1], tap.offset[2], tap.offset[3], tap.offset[4]});
        if (stage->kind == STAGE_CORRELATE)
            add_value(writer, cell_bits(stage->dtype, tap.weight));
    }
    fputs("}}", writer->text);
}

static void write_filter(struct writer *writer, const struct op *op)
{
    const struct stage *stage = &op->stage;
    const struct gpu_filter *filter = &gpu_filters[stage->kind];
    /* Every weight along the axis has rounded to zero. */
    if (op_tap_count(op) == 0) {
        fputs("In(-0.0)", writer->text);
        return;
    }
    fprintf(writer->text, "%s(", filter->function);
    write_taps(writer, op);
    if (filter->takes_can_miss)
        fprintf(writer->text, ", %d", stage->can_miss);
    if (filter->takes_skips)
        fprintf(writer->text, ", %d", stage->missing != MISSING_PROPAGATE);
    fputs(stage->kind == STAGE_RANK ? ", ranking(args)" : "", writer->text);
    fputs(")", writer->text);
}

static void write_ranking(struct writer *writer, const struct stage *stage)
{
    bool skips = stage->missing != MISSING_PROPAGATE;
    fprintf(writer->text,
            "    static DEVICE Ranking ranking(const launch &args)\n    {\n"
            "        return {%d, %d, %d, value<double>(args, %d)};\n    }\n",
            stage->can_miss, skips, skips ? 0 : rank_of(stage->percentile, stage->taps.count),
            add_value(writer, double_bits(stage->percentile)));
}

static void write_table(struct writer *writer, const struct stage *stage)
{
    const struct tap *taps = &writer->pass->taps[stage->taps.first];
    int axis = __builtin_ctz(stage_axes(stage));
    fprintf(writer->text,
            "    static constexpr int TAPS = %d, RISING = %d;\n"
            "    static DEVICE const tap *taps(const launch &args)\n    {\n"
            "        return args.taps + value<int>(args, %d);\n    }\n",
            (int)stage->taps.count, taps[0].offset[axis] < taps[1].offset[axis],
            add_value(writer, (uint64_t)stage->taps.first));
}

static void write_scaled_filter(struct writer *writer, const struct op *op, bool template_filters)
{
    bool scales = stage_is_linear(&op->stage) && op->stage.divisor != 1;
    fprintf(writer->text, "        [[maybe_unused]] In x0 = %s", scales ? "scaled(" : "");
    if (template_filters)
        fputs("at", writer->text);
    else
        write_filter(writer, op);
    if (scales)
        fprintf(writer->text, ", %a)", op->stage.divisor);
    fputs(";\n", writer->text);
}

/* A stage of gpu/kernels/windows.cuh: `op`, and the cellwise ops from there to `stop`. `given` is whether the kernel
 * works out the window's result. */
static void write_window(struct writer *writer, const struct op *op, const struct op *stop, int number,
                         bool template_filters)
{
    const struct stage *stage = &op->stage;
    struct halo halo = halo_of(&(struct ops){op, NULL, 1, 1}, writer->channels);
    int32_t boundaries[MAX_AXES];
    bool padded = false;
    FOR_EACH_AXIS (axis)
        padded |= (boundaries[axis] = (int32_t)op_boundary(op, axis)) == BOUNDARY_CONSTANT;
    fprintf(writer->text, "struct Stage%d : Window<%s, %s, %s, %s, %s, %d> {\n", number, result_type(writer, op),
            result_type(writer, &stop[-1]), by_axis(halo.before).text, by_axis(halo.after).text,
            by_axis(boundaries).text, padded ? add_value(writer, stage->pad.u64) : -1);
    if (stage->kind == STAGE_RANK)
        write_ranking(writer, stage);
    if (writer->is_wide)
        write_table(writer, stage);
    if (op_is_scanned(op))
        fprintf(writer->text, "    using Scan = %s<In>;\n", gpu_filters[stage->kind].scan);
    fputs("    template <class At> static DEVICE Out apply(const launch &args, const At &at, Place &place)\n    {\n",
          writer->text);
    if (stage->kind == STAGE_MAP)
        write_map(writer, op, 0);
    else
        write_scaled_filter(writer, op, template_filters);
    write_cellwise_ops(writer, op + 1, stop);
}

static const struct op *next_window(const struct op *op, const struct op *stop)
{
    while (op < stop && !op_has_window(op))
        op++;
    return op;
}

/* The struct that gpu/kernels/cells.cuh describes. */
static void write_pass(struct writer *writer, const struct kernel_plan *kernel, bool template_filters)
{
    static const struct op no_ops[1];
    FILE *text = writer->text;
    const struct op *ops = kernel->ops.count ? kernel->ops.items : no_ops, *stop = ops + kernel->ops.count;
    const struct op *first = next_window(ops, stop);
    int windows = 0;
    for (const struct op *op = first, *next; op < stop; op = next) {
        next = next_window(op + 1, stop);
        write_window(writer, op, next, windows++, template_filters);
    }
    const char *input = cell_type(kernel->input_dtype, kernel->takes_pairs);
    fprintf(text, "struct Pass {\n    using In = %s;\n    using Loaded = %s;\n    using Out = %s;\n", input,
            first > ops ? result_type(writer, &first[-1]) : input, cell_type(kernel->dtype, kernel->gives_pairs));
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

static void write_strips(FILE *text, const struct interior_plan *plan)
{
    const struct strip_plan *strips = &plan->strips;
    fprintf(text,
            "struct Strips {\n    static constexpr int CELLS = %d, AXIS = %d, MARGIN = %d, UNROLL = %d, AHEAD = %d, "
            "WARPS = %d;\n    static constexpr bool SHUFFLES = %d, LOOPS = %d;\n};\n\n"
            "KERNEL(strips, Strips::WARPS * WARP, launch)\n{\n    run_strips<Pass, Strips>(args);\n}\n",
            plan->cells, strips->axis, plan->margin, strips->unroll, strips->ahead, plan->warps, strips->shuffles,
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
    bool on_keys = bins->statistic >= STATISTIC_MINIMUM;
    struct conversion conversion = {
        .from = bins->dtype, .to = on_keys ? bins->dtype : DTYPE_FLOAT64, .from_marker = bins->marker};
    struct op ops[] = {{.stage = {.kind = STAGE_CONVERT, .conversion = conversion}},
                       {.stage = {.kind = STAGE_TO_KEYS, .dtype = kernel->input_dtype, .keying = bins->keying}}};
    bool converts = !on_keys || (dtype_is_float(bins->dtype) && bins->marker.set);
    fputs(converts ? "        Place place = {};\n" : "", text);
    write_cellwise_ops(writer, ops + !converts, ops + 1 + on_keys);
}

static bool kernel_scans(const struct kernel_plan *kernel)
{
    struct ops ops = kernel_ops(kernel);
    const struct op *window = first_window(&ops);
    return window && op_is_scanned(window);
}

static void write_ranks(struct writer *writer, const struct kernel_plan *kernel)
{
    struct ops ops = kernel_ops(kernel);
    const struct op *window = first_window(&ops);
    struct window_runs found;
    window_runs_find(writer->pass, window, &found);
    fputs("const WindowRun window_runs[] = {\n", writer->text);
    for (const struct window_run *run = found.runs; run < found.runs + found.count; run++)
        fprintf(writer->text, "    {%d, %d, %d, %d, %d, %d},\n", run->offset[0], run->offset[1], run->offset[2],
                run->offset[3], run->offset[4], run->length);
    fprintf(writer->text,
            "};\n\nKERNEL(ranks, BLOCK_THREADS, launch)\n{\n    run_ranks<Pass, %u, %d, %d>(args, window_runs);\n}\n",
            kernel->tile_axes, found.axis, op_tap_count(window));
}

static void write_kernel(struct writer *writer, const struct kernel_plan *kernel, const char *name)
{
    static const char *const sources[] = {
        [SOURCE_CELLS] = "FromMemory", [SOURCE_RANDOM] = "FromRandom", [SOURCE_FILL] = "FromFill"};
    FILE *text = writer->text;
    if (kernel->bins)
        write_bins(writer, kernel);
    fprintf(text, "KERNEL(%s, BLOCK_THREADS, launch)\n{\n    run_%s<Pass", name, name);
    if (kernel->shape == SHAPE_CELLWISE) {
        fprintf(text, ", %s, ", sources[kernel->source]);
        write_sink(writer, kernel);
        fprintf(text, ", %d, %d, %d", kernel->stores, kernel->run_cells, kernel->runs);
    } else if (kernel->shape == SHAPE_BINS) {
        fputs(", Bins", text);
    } else if (kernel->shape == SHAPE_TILES) {
        fprintf(text, ", %u, %d", kernel->tile_axes, (int)kernel_halo(kernel).widest);
    } else if (kernel->shape == SHAPE_LINES) {
        fprintf(text, ", %d, %d, %d", kernel->axis, (int)writer->pass->shape.extent[kernel->axis],
                kernel_scans(kernel));
    } else if (kernel->shape != SHAPE_DIRECT) {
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

/* A minimum or maximum of float32 that spreads NaN gives what keys would, in fewer instructions. */
static bool can_rank_floats(const struct kernel_plan *kernel)
{
    struct ops ops = kernel_ops(kernel);
    const struct op *window = first_window(&ops), *stop = ops.own + ops.count;
    int keyings = 0;
    for (const struct op *op = ops.own; op < stop; op++)
        keyings += op->stage.kind == STAGE_TO_KEYS || op->stage.kind == STAGE_FROM_KEYS;
    return window->stage.kind == STAGE_RANK && window->stage.missing == MISSING_PROPAGATE && keyings == 2 &&
           window > ops.own && window + 1 < stop && window[-1].stage.kind == STAGE_TO_KEYS &&
           window[1].stage.kind == STAGE_FROM_KEYS && window[1].stage.dtype == DTYPE_FLOAT32;
}

struct kernel_source kernel_source(const struct pass *pass, const struct kernel_plan *kernel, bool interior,
                                   union cell values[MOST_VALUES])
{
    static const struct template
    {
        const char *name, *header;
    }
    general[] = {[SHAPE_CELLWISE] = {"cellwise", "sinks"}, [SHAPE_TRANSPOSE] = {"transpose", "cellwise"},
                 [SHAPE_BINS] = {"bins", "bins"},          [SHAPE_TILES] = {"tiles", "tiles"},
                 [SHAPE_RANKS] = {"ranks", "ranks"},       [SHAPE_LINES] = {"lines", "lines"},
                 [SHAPE_DIRECT] = {"direct", "tiles"},     [SHAPE_SEGMENTS] = {"segments", "segments"},
                 [SHAPE_WIDE] = {"wide", "wide"}},
    fast[] = {[INTERIOR_STRIPS] = {"strips", "strips"}, [INTERIOR_PATCHES] = {"patches", "patches"}};
    const struct interior_plan *plan = &kernel->interior;
    const struct template *template = interior ? &fast[plan->kind] : &general[kernel->shape];
    bool patches = interior && plan->kind == INTERIOR_PATCHES;
    struct kernel_source source = {template->name, NULL};
    size_t size;
    struct writer writer = {open_memstream(&source.text, &size),
                            pass,
                            values,
                            .channels = interior ? plan->channels : 0,
                            .ranks_floats = patches && can_rank_floats(kernel),
                            .is_wide = kernel->shape == SHAPE_WIDE};
    if (!writer.text)
        return source;
    if (kernel->source == SOURCE_FILL)
        add_value(&writer, pass->source.fill.u64);
    if (kernel_has_map(kernel))
        fputs("#include \"gpu/kernels/maps.cuh\"\n", writer.text);
    fprintf(writer.text, "#include \"gpu/kernels/%s.cuh\"\n\n", template->header);
    write_pass(&writer, kernel,
               interior ? patches && plan->patches.method != PATCH_BY_STAGES
                        : kernel_scans(kernel) || kernel->shape == SHAPE_RANKS || kernel->shape == SHAPE_WIDE);
    if (patches)
        write_patches(&writer, kernel);
    else if (interior)
        write_strips(writer.text, plan);
    else if (kernel->shape == SHAPE_RANKS)
        write_ranks(&writer, kernel);
    else
        write_kernel(&writer, kernel, source.name);
    source.text = text_stream_finish(writer.text, &source.text);
    if (writer.out_of_memory) {
        free(source.text);
        source.text = NULL;
    }
    return source;
}

struct kernel_source copy_kernel_source(void)
{
    return (struct kernel_source){"copy_words", strdup("#include \"gpu/kernels/copy.cuh\"\n")};
}
