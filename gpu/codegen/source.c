#include "gpu/codegen/source.h"

#include <stdlib.h>

#include "gpu/codegen/runs.h"
#include "gpu/codegen/shapes.h"
#include "gpu/codegen/writer.h"

static const struct op *next_window(const struct op *op, const struct op *stop)
{
    while (op < stop && !op_has_window(op))
        op++;
    return op;
}

/* Writes the struct that gpu/kernels/cells.cuh describes. */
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

/* Writes the struct that gpu/kernels/bins.cuh describes. The sides of large bins follow the array's shape, so they are
 * left to the launch, or each shape would cost a compile. */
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

/* Whether a network can compare float32 cells directly. The GPU's minimum and maximum propagate NaN, so they give what
 * keys would, in fewer instructions. */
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

struct kernel_template {
    const char *name, *header;
};

static const struct kernel_template general_templates[] = {
    [SHAPE_CELLWISE] = {"cellwise", "sinks"}, [SHAPE_TRANSPOSE] = {"transpose", "cellwise"},
    [SHAPE_BINS] = {"bins", "bins"},          [SHAPE_TILES] = {"tiles", "tiles"},
    [SHAPE_RANKS] = {"ranks", "ranks"},       [SHAPE_LINES] = {"lines", "lines"},
    [SHAPE_DIRECT] = {"direct", "tiles"},     [SHAPE_SEGMENTS] = {"segments", "segments"},
    [SHAPE_WIDE] = {"wide", "wide"},
};

static const struct kernel_template interior_templates[] = {
    [INTERIOR_STRIPS] = {"strips", "strips"},
    [INTERIOR_PATCHES] = {"patches", "patches"},
};

struct kernel_source kernel_source(const struct pass *pass, const struct kernel_plan *kernel, bool interior,
                                   union cell values[MOST_VALUES])
{
    const struct interior_plan *plan = &kernel->interior;
    const struct kernel_template *chosen =
        interior ? &interior_templates[plan->kind] : &general_templates[kernel->shape];
    bool patches = interior && plan->kind == INTERIOR_PATCHES;
    struct kernel_source source = {chosen->name, NULL};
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
    fprintf(writer.text, "#include \"gpu/kernels/%s.cuh\"\n\n", chosen->header);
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
