#include "gpu/codegen/plan.h"

#include <stdlib.h>

#include "gpu/codegen/shapes.h"

struct builder {
    struct pass_plan *plan;
    struct kernel_plan open; /* The kernel that takes the next op, if it can. */
    bool out_of_memory;
};

static struct kernel_plan kernel_reading(int buffer, enum dtype dtype)
{
    return (struct kernel_plan){.input = buffer, .input_dtype = dtype, .dtype = dtype, .stores = true};
}

/* Whether the open kernel's input is plain cells in memory. */
static bool reads_rows(const struct builder *builder)
{
    return builder->open.source == SOURCE_CELLS && !builder->open.bins &&
           (builder->open.input != PASS_INPUT || !builder->plan->pass->source.remap.active);
}

static void close_kernel(struct builder *builder)
{
    struct pass_plan *plan = builder->plan;
    kernel_choose_shape(&builder->open, plan);
    if (!LIST_APPEND(plan->kernels, builder->open)) {
        builder->out_of_memory = true;
        free(builder->open.ops.items);
    }
    bool pairs = builder->open.gives_pairs;
    builder->open = kernel_reading(FIRST_RESULTS + (int)plan->kernels.count - 1, builder->open.dtype);
    builder->open.takes_pairs = builder->open.gives_pairs = pairs;
}

/* Makes sure that the cells so far are in memory, by closing the open kernel if it has work. Returns their buffer. */
static int store_so_far(struct builder *builder)
{
    if (builder->open.ops.count > 0 || !reads_rows(builder))
        close_kernel(builder);
    return builder->open.input;
}

static void append(struct builder *builder, struct op op)
{
    builder->out_of_memory |= !LIST_APPEND(builder->open.ops, op);
    builder->open.dtype = op.stage.dtype;
    builder->open.gives_pairs = op.gives_pairs;
}

/* The op's operands are the buffers from `first` on. */
static void append_with_operands(struct builder *builder, struct op op, int first)
{
    struct kernel_plan *open = &builder->open;
    op.operand = open->operand_count;
    for (int i = 0; i < op.stage.operand_count; i++) {
        open->operands[open->operand_count] = first + i;
        open->operand_dtypes[open->operand_count++] = op.stage.operands[i].dtype;
    }
    append(builder, op);
}

static void add_cellwise(struct builder *builder, struct op op, int first_operand)
{
    if (!kernel_takes_cellwise(&builder->open, &op) ||
        builder->open.operand_count + op.stage.operand_count > MOST_OPERANDS)
        store_so_far(builder);
    append_with_operands(builder, op, first_operand);
}

/* Where a filter finds its input again, to put cells of it back. */
struct kept {
    int buffer;
    enum dtype dtype;
    int conversions; /* The stages just before the filter's, through which the buffer's cells have yet to go. */
};

static struct kept keep_input(struct builder *builder)
{
    const struct kernel_plan *open = &builder->open;
    bool only_converts = reads_rows(builder) && !open->takes_pairs;
    for (size_t i = 0; i < open->ops.count; i++) {
        const struct op *op = &open->ops.items[i];
        only_converts &=
            (op->stage.kind == STAGE_CONVERT || op->stage.kind == STAGE_TO_KEYS) && !op_counts_unmarked(op);
    }
    if (!only_converts)
        store_so_far(builder);
    return (struct kept){open->input, open->input_dtype, (int)open->ops.count};
}

static struct op mask_of(const struct stage *stage, struct kept kept)
{
    struct op op = {
        .stage = stage_of_mask(stage), .prefix = stage - kept.conversions, .prefix_count = kept.conversions};
    op.stage.operands[0].dtype = kept.dtype;
    return op;
}

/* If `kept` has no buffer, the rim is a constant, or keeps cells that a map's window already holds. */
static void add_rim(struct builder *builder, const struct stage *stage, struct kept kept)
{
    struct op op = mask_of(stage, kept);
    bool any = false;
    FOR_EACH_AXIS (axis)
        any |= (op.stage.rim_before[axis] = stage->rim_before[axis]) +
                   (op.stage.rim_after[axis] = stage->rim_after[axis]) >
               0;
    op.is_rim = true;
    op.stage.rim = stage->rim;
    op.stage.keeps_rim = stage->keeps_rim;
    op.stage.operand_count = stage->keeps_rim && kept.buffer != NO_BUFFER;
    if (any && stage->kind == STAGE_MAP)
        append(builder, op);
    else if (any)
        add_cellwise(builder, op, kept.buffer);
}

/* Makes a separable stage into one op for each axis, and returns their number. A constant boundary must be filtered by
 * the earlier axes too, so the first op applies it for all axes. Any other boundary only repeats lines, so its own
 * axis's op applies it. */
static int split_by_axis(const struct stage *stage, bool pairs, struct op ops[MAX_AXES])
{
    struct op whole = {.stage = *stage, .gives_pairs = pairs, .bounded_axes = stage_axes(stage)};
    unsigned constant_axes = 0;
    FOR_EACH_AXIS (axis)
        constant_axes |= stage->boundary[axis] == BOUNDARY_CONSTANT ? whole.bounded_axes & 1U << axis : 0;
    ops[0] = whole;
    int count = 0;
    for (unsigned axes = stage_axes(stage); axes && stage->taps.count == 0; axes &= axes - 1) {
        int axis = __builtin_ctz(axes);
        struct op *op = &ops[count];
        *op = whole;
        op->bounded_axes = count++ == 0 ? 1U << axis | constant_axes : 1U << axis & ~constant_axes;
        FOR_EACH_AXIS (other)
            if (other != axis)
                op->stage.before[other] = op->stage.after[other] = 0;
        op->stage.divisor = axes == 1U << axis ? stage->divisor : 1;
        if (stage->kind == STAGE_SEPARABLE) {
            op->stage.kind = STAGE_CORRELATE;
            op->stage.taps = stage->axis_taps[axis];
        }
    }
    return stage->taps.count > 0 ? 1 : count;
}

static struct op pairing_op(const struct stage *stage, enum arithmetic arithmetic)
{
    struct op op = {.stage = stage_of_arithmetic(stage, arithmetic, stage->total_weight)};
    op.gives_pairs = arithmetic == ARITHMETIC_ZEROED;
    return op;
}

/* A filter that takes several kernels must begin a new one. It makes cells far beyond the array, and the tiles of an
 * earlier kernel would not hold the cells that those fold back to. */
static void add_windows(struct builder *builder, const struct stage *stage)
{
    const struct shape *shape = &builder->plan->pass->shape;
    bool skips = stage_skips_in_sums(stage);
    struct op ops[1 + MAX_AXES] = {pairing_op(stage, ARITHMETIC_ZEROED)};
    int count = skips + split_by_axis(stage, skips, ops + skips);
    int together = kernel_window_count(&builder->open) ? count : (int)min64(count, skips + 1);
    if (count > 0 && (!reads_rows(builder) || !kernel_takes_windows(&builder->open, shape, ops, together)))
        store_so_far(builder);
    bool shared = kernel_window_count(&builder->open) > 0;
    for (int i = 0; i < count; i++) {
        if (i > skips && !shared && !kernel_takes_windows(&builder->open, shape, &ops[i], 1))
            store_so_far(builder);
        append(builder, ops[i]);
    }
    if (skips)
        add_cellwise(builder, pairing_op(stage, ARITHMETIC_RESCALE), NO_BUFFER);
}

static void add_filter(struct builder *builder, const struct stage *stage)
{
    struct kept kept =
        stage_puts_back(stage) || stage->keeps_rim ? keep_input(builder) : (struct kept){.buffer = NO_BUFFER};
    add_windows(builder, stage);
    if (stage_puts_back(stage))
        add_cellwise(builder, mask_of(stage, kept), kept.buffer);
    add_rim(builder, stage, kept);
}

static void add_map(struct builder *builder, const struct stage *stage, int first_operand)
{
    struct op op = {.stage = *stage, .bounded_axes = stage_axes(stage)};
    if (!reads_rows(builder) || !kernel_takes_windows(&builder->open, &builder->plan->pass->shape, &op, 1))
        store_so_far(builder);
    append_with_operands(builder, op, first_operand);
    add_rim(builder, stage, (struct kept){.buffer = NO_BUFFER});
}

/* Exact sums are bound by arithmetic, so a sink gains little from sharing a kernel with windows, and has its own. */
static void add_ending(struct builder *builder, bool stores)
{
    struct pass_plan *plan = builder->plan;
    struct kernel_plan *open = &builder->open;
    if (plan->pass->reduction != REDUCTION_NONE &&
        (kernel_window_count(open) || open->bins || kernel_transposes(open, plan->pass))) {
        plan->results = store_so_far(builder);
        stores = false;
    }
    open->reduction = plan->pass->reduction;
    open->stores = stores || open->reduction == REDUCTION_NONE;
    bool ends_with_results = open->stores;
    close_kernel(builder);
    plan->results = ends_with_results ? open->input : plan->results;
}

struct status pass_plan_make(const struct pass *pass, bool stores, int64_t shared_bytes, struct pass_plan *plan)
{
    *plan = (struct pass_plan){.pass = pass, .shared_bytes = shared_bytes, .results = NO_BUFFER};
    struct builder builder = {plan, kernel_reading(PASS_INPUT, pass->source.dtype), false};
    builder.open.source = pass->source.kind;
    builder.open.bins = pass->source.bins.active ? &pass->source.bins : NULL;
    for (int s = 0; s < pass->stage_count; s++) {
        const struct stage *stage = &pass->stages[s];
        int first_operand = FIRST_OPERAND + pass_operand_count(pass, s);
        if (stage->kind == STAGE_MAP) {
            add_map(&builder, stage, first_operand);
        } else if (stage_has_window(stage)) {
            add_filter(&builder, stage);
        } else {
            add_cellwise(&builder, (struct op){.stage = *stage}, first_operand);
            add_rim(&builder, stage, (struct kept){first_operand, stage->dtype, 0});
        }
    }
    add_ending(&builder, stores);
    return builder.out_of_memory ? status_no_memory() : status_ok();
}

void pass_plan_free(struct pass_plan *plan)
{
    for (size_t k = 0; k < plan->kernels.count; k++)
        free(plan->kernels.items[k].ops.items);
    free(plan->kernels.items);
}
