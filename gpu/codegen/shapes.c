#include "gpu/codegen/shapes.h"

enum {
    LONGEST_LISTED_LEAST = 33, /* Segments cost about as much as this many comparisons. */
    MOST_LISTED_SPREAD = 49,
    MOST_LISTED_TAPS = 128,
    VALUES_OF_OP = 2,        /* At most, besides weights and a map's own. */
    VALUES_OF_ENDS = 4,      /* A fill or the keying and marker of bins, and a sink's marker. */
    STRIP_REGISTERS = 232,   /* For cells, of a thread's 255. */
    STRIP_OPERATIONS = 4000, /* In the unrolled loop. More would take long to compile, and overflow the GPU's cache. */
    ROWS_FOR_EACH_OF_HALO = 24,
    MOST_SPARE_LANES = 6,
    NARROWEST_STRIPS = 3 * WARP,
    SHORTEST_STRIP = 8,
    MOST_UNROLLED_BIN = 64,
};

int op_tap_count(const struct op *op)
{
    const struct stage *stage = &op->stage;
    bool is_box = stage->taps.count == 0 && stage->kind != STAGE_CORRELATE;
    return is_box ? stage_size(stage, __builtin_ctz(stage_axes(stage))) : stage->taps.count;
}

static bool is_scanned(const struct op *op)
{
    return op_has_window(op) && op->stage.taps.count == 0 && !op_is_listed(op);
}

bool op_is_listed(const struct op *op)
{
    static const int most[STAGE_KINDS] = {
        [STAGE_BOX] = BOX_DIRECT_MOST,    [STAGE_CORRELATE] = MOST_LISTED_TAPS, [STAGE_SPREAD] = MOST_LISTED_SPREAD,
        [STAGE_LEAST] = MOST_LISTED_TAPS, [STAGE_RANK] = NETWORK_MOST,          [STAGE_MODE] = MOST_LISTED_SPREAD};
    if (op->stage.kind == STAGE_MAP)
        return true;
    bool least_of_box = op->stage.kind == STAGE_LEAST && op->stage.taps.count == 0;
    return op_tap_count(op) <= (least_of_box ? LONGEST_LISTED_LEAST : most[op->stage.kind]);
}

/* A kernel's ops, with some that it might take. */
struct ops {
    const struct op *own, *more;
    int own_count, count;
};

static struct ops ops_with(const struct kernel_plan *kernel, const struct op *more, int count)
{
    return (struct ops){kernel->ops.items, more, (int)kernel->ops.count, (int)kernel->ops.count + count};
}

static const struct op *op_at(const struct ops *ops, int at)
{
    return at < ops->own_count ? &ops->own[at] : &ops->more[at - ops->own_count];
}

static struct halo halo_of(const struct ops *ops)
{
    struct halo halo = {.widest = 1};
    for (int i = 0; i < ops->count; i++) {
        const struct stage *stage = &op_at(ops, i)->stage;
        if (!op_has_window(op_at(ops, i)))
            continue;
        halo.windows++;
        halo.axes |= stage_axes(stage);
        halo.widest = max64(halo.widest, dtype_size(stage->dtype));
        FOR_EACH_AXIS (axis) {
            halo.before[axis] += stage->before[axis];
            halo.after[axis] += stage->after[axis];
            halo.reach[axis] += (int)max64(stage->before[axis], stage->after[axis]);
        }
    }
    return halo;
}

struct halo kernel_halo(const struct kernel_plan *kernel)
{
    struct ops ops = ops_with(kernel, NULL, 0);
    return halo_of(&ops);
}

static bool has_room_for_values(const struct ops *ops)
{
    int count = VALUES_OF_ENDS;
    for (int i = 0; i < ops->count; i++) {
        const struct op *op = op_at(ops, i);
        bool weighted = op_has_window(op) && op->stage.kind == STAGE_CORRELATE && op_is_listed(op);
        count += op->stage.code.parameter_count + op->stage.operand_count;
        count += VALUES_OF_OP + (weighted ? op_tap_count(op) : 0) + (op_has_window(op) && op->stage.kind == STAGE_RANK);
    }
    return count <= MOST_VALUES;
}

/* Whether shared memory holds a tile that is not nearly all halo. */
static bool fits_tile(const struct halo *halo, const struct shape *shape)
{
    int64_t cells = 1, side = __builtin_popcount(halo->axes) > 3 ? 2 : 8;
    FOR_EACH_AXIS (axis) {
        int64_t least = axis == LAST_AXIS ? WARP : halo->reach[axis] > 0 ? side : 1;
        cells = min64(cells * (min64(least, shape->extent[axis]) + 2 * (int64_t)halo->reach[axis]), INT32_MAX);
    }
    return cells <= halo_most_cells(halo);
}

static int registers_of(enum dtype dtype)
{
    return dtype_size(dtype) == 8 ? 2 : 1;
}

/* Roughly, the instructions for one result. */
static int operations_of(const struct op *op)
{
    enum stage_kind kind = op->stage.kind;
    if (stage_is_map(&op->stage))
        return op->stage.code.cost;
    if (!op_has_window(op))
        return op->is_rim ? 0 : kind == STAGE_CONVERT && !dtype_is_float(op->stage.dtype) ? 20 : 3;
    return op_tap_count(op) * (kind >= STAGE_RANK     ? 10
                               : kind == STAGE_SPREAD ? 8
                                                      : 1) +
           (op->stage.divisor > 9 ? 8 : 0);
}

/* The registers that a lane needs for the rows of all windows, and for `ahead` rows on their way from memory. */
static int lane_registers(const struct ops *ops, const struct strip_plan *strips, int cell_registers, int ahead)
{
    int registers = (ahead + 1) * strips->cells * cell_registers;
    for (int i = 0; i < ops->count; i++) {
        const struct op *op = op_at(ops, i);
        const struct stage *stage = &op->stage;
        if (op_has_window(op))
            registers += (stage_size(stage, strips->axis) - 1) * (strips->cells + stage_size(stage, LAST_AXIS) - 1) *
                         registers_of(stage->dtype);
        for (int o = 0; o < stage->operand_count; o++)
            registers += ahead * strips->cells * registers_of(stage->operands[o].dtype);
    }
    return registers;
}

/* The window's other axis; or, if it has none, the one before the last. -1 if it has several. */
static int strip_axis(const struct halo *halo)
{
    unsigned others = halo->axes & ~(1U << LAST_AXIS);
    return others & (others - 1) ? -1 : others ? __builtin_ctz(others) : ROW_AXIS;
}

static struct strip_plan plan_strips(const struct ops *ops, const struct shape *shape)
{
    struct halo halo = halo_of(ops);
    struct strip_plan none = {0}, strips = {.axis = strip_axis(&halo)};
    int operations = 0, side = (int)max64(halo.before[LAST_AXIS], halo.after[LAST_AXIS]);
    bool has_map = false;
    for (int i = 0; i < ops->count; i++) {
        has_map |= stage_is_map(&op_at(ops, i)->stage);
        if (op_has_window(op_at(ops, i)) && !op_is_listed(op_at(ops, i)))
            return none;
        operations += operations_of(op_at(ops, i));
    }
    if (strips.axis < 0 || shape->extent[LAST_AXIS] < NARROWEST_STRIPS + 2 * side ||
        shape->extent[strips.axis] < SHORTEST_STRIP + 2 * halo.reach[strips.axis])
        return none;
    int cell_registers = halo.widest == 8 ? 2 : 1;
    strips.shuffles = side > 2 || halo.reach[strips.axis] > 2;
    strips.loops = strips.shuffles;
    strips.cells = strips.shuffles ? 4 : 4 / cell_registers;
    /* Strips that loop take most of a lane's registers, and blocks of one warp leave the fewest unused. */
    strips.warps = strips.loops ? 1 : halo.reach[strips.axis] > 1 ? 2 : 4;
    strips.ahead = strips.unroll = strips.loops || halo.reach[strips.axis] > 1 ? 8 : 4;
    strips.tallest = ROWS_FOR_EACH_OF_HALO * (halo.before[strips.axis] + halo.after[strips.axis] + 1);
    while (strips.cells > 0 && lane_registers(ops, &strips, cell_registers, strips.unroll / 2) > STRIP_REGISTERS)
        strips.cells /= 2;
    if (strips.cells == 0 || (has_map && operations * strips.cells > 2 * STRIP_OPERATIONS))
        return none;
    /* A strip that does not loop must be taller than the windows after its first. */
    bool is_one_map = halo.windows == 1 && has_map;
    while (strips.unroll > (strips.loops || is_one_map ? 1 : 4) &&
           (operations * strips.cells * strips.unroll > STRIP_OPERATIONS ||
            lane_registers(ops, &strips, cell_registers, strips.unroll) > STRIP_REGISTERS))
        strips.ahead = strips.unroll /= 2;
    strips.margin = strips.shuffles ? (int)round_up(side, strips.cells) : side > 2 ? 4 : (int)max64(side, 1);
    bool fits = strips.shuffles ? strips.margin <= MOST_SPARE_LANES * strips.cells : strips.margin <= strips.cells;
    return fits ? strips : none;
}

bool kernel_takes_cellwise(const struct kernel_plan *kernel, const struct op *op)
{
    struct ops ops = ops_with(kernel, op, 1);
    /* The suffixes of segments wait in the output. */
    for (size_t i = 0; i < kernel->ops.count; i++)
        if (is_scanned(&kernel->ops.items[i]) && dtype_size(op->stage.dtype) != dtype_size(kernel->dtype))
            return false;
    return has_room_for_values(&ops);
}

bool kernel_takes_windows(const struct kernel_plan *kernel, const struct shape *shape, const struct op *more, int count)
{
    struct ops own = ops_with(kernel, NULL, 0), added = {NULL, more, 0, count}, all = ops_with(kernel, more, count);
    struct halo halo = halo_of(&all);
    /* Operands are fetched, and holes reported, for the results alone. */
    for (int i = 0; i < all.count; i++)
        if (op_counts_unmarked(op_at(&all, i)) || (halo.windows > 1 && is_scanned(op_at(&all, i))))
            return false;
    if (kernel->operand_count > 0 || !has_room_for_values(&all))
        return false;
    if (halo.windows == 1)
        return true;
    /* Two trips in strips are faster than one in tiles. */
    bool apart_in_strips = plan_strips(&own, shape).cells || plan_strips(&added, shape).cells;
    return fits_tile(&halo, shape) && (plan_strips(&all, shape).cells || !apart_in_strips);
}

/* The result's axis along which the inputs' cells are nearest each other. */
static int adjacent_axis(const struct remap *remap)
{
    int axis = LAST_AXIS;
    while (remap->active && remap->axis[axis] != LAST_AXIS)
        axis--;
    return axis;
}

bool kernel_transposes(const struct kernel_plan *kernel, const struct pass *pass)
{
    int axis = adjacent_axis(&pass->source.remap);
    return kernel->input == PASS_INPUT && axis != LAST_AXIS && pass->shape.extent[axis] > 1;
}

static void choose_runs(struct kernel_plan *kernel)
{
    int64_t widest = max64(dtype_size(kernel->input_dtype), kernel->stores ? dtype_size(kernel->dtype) : 1);
    for (int i = 0; i < kernel->operand_count; i++)
        widest = max64(widest, dtype_size(kernel->operand_dtypes[i]));
    kernel->run_cells = (int)min64(WORD_BYTES / widest, kernel->reduction == REDUCTION_NONE ? 8 : 4);
    kernel->runs = kernel->source == SOURCE_RANDOM ? 1 : kernel->reduction != REDUCTION_NONE || widest < 4 ? 2 : 4;
}

/* A tile spans its windows' axes and the last, and one more, which fills it when those are short. */
static unsigned tile_axes_of(const struct halo *halo, const struct shape *shape)
{
    unsigned axes = halo->axes | 1U << LAST_AXIS;
    for (int axis = ROW_AXIS; axis >= shape_first_axis(shape); axis--)
        if (!(axes & 1U << axis))
            return axes | 1U << axis;
    return axes;
}

/* A thread's bins lie along an outer axis if they can, so that those of a warp still lie side by side. */
static void choose_bins(struct kernel_plan *kernel, const struct shape *shape)
{
    const struct bins *bins = kernel->bins;
    bool unrolled = bins_items(bins) <= MOST_UNROLLED_BIN && !bins_have_lanes(bins) &&
                    bins->statistic != STATISTIC_MODE && bins->words_in == 1 && bins->words_out == 1;
    kernel->shape = SHAPE_BINS;
    kernel->runs = !unrolled ? 1 : bins_items(bins) <= 4 ? 8 : bins_items(bins) <= 16 ? 4 : 2;
    kernel->axis = unrolled ? 0 : LAST_AXIS;
    while (kernel->axis < LAST_AXIS && shape->extent[kernel->axis] < 2 * (int64_t)kernel->runs)
        kernel->axis++;
}

void kernel_choose_shape(struct kernel_plan *kernel, const struct pass *pass)
{
    struct ops ops = ops_with(kernel, NULL, 0);
    struct halo halo = halo_of(&ops);
    if (kernel->bins) {
        choose_bins(kernel, &pass->shape);
        return;
    }
    if (halo.windows == 0) {
        kernel->shape = kernel_transposes(kernel, pass) ? SHAPE_TRANSPOSE : SHAPE_CELLWISE;
        kernel->axis = adjacent_axis(&pass->source.remap);
        choose_runs(kernel);
        return;
    }
    kernel->shape = fits_tile(&halo, &pass->shape) ? SHAPE_TILES : SHAPE_DIRECT;
    for (int i = 0; i < ops.count; i++) {
        if (is_scanned(op_at(&ops, i))) {
            kernel->shape = SHAPE_SEGMENTS;
            kernel->axis = __builtin_ctz(halo.axes);
        }
    }
    kernel->tile_axes = tile_axes_of(&halo, &pass->shape);
    kernel->strips = plan_strips(&ops, &pass->shape);
}
