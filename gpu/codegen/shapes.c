#include "gpu/codegen/shapes.h"

#include "gpu/codegen/runs.h"

enum {
    VALUES_OF_OP = 2, /* The most values that an op needs, besides weights and a map's own. */
    /* For the source and the sink: a fill, or the keying and marker of bins, and a sink's marker. */
    VALUES_OF_ENDS = 4,
    MOST_UNROLLED_BIN = 64,
    LONGEST_LINE = 24,
    LINE_OPERATIONS = 4000,
    /* Below this, a square would be nearly empty, and the caches merge the accesses anyway. */
    NARROWEST_TRANSPOSED = 5,
};

static struct ops ops_with(const struct kernel_plan *kernel, const struct op *more, int count)
{
    return (struct ops){kernel->ops.items, more, (int)kernel->ops.count, (int)kernel->ops.count + count};
}

static bool has_room_for_values(const struct ops *ops)
{
    int count = VALUES_OF_ENDS;
    for (int i = 0; i < ops->count; i++) {
        const struct op *op = op_at(ops, i);
        bool weighted = op_has_window(op) && op->stage.kind == STAGE_CORRELATE && op_is_listed(op);
        count += op->stage.code.parameter_count + op->stage.operand_count + VALUES_OF_OP * op->prefix_count;
        count += VALUES_OF_OP + (weighted ? op_tap_count(op) : 0) + (op_has_window(op) && op->stage.kind == STAGE_RANK);
    }
    return count <= MOST_VALUES;
}

struct tile_room tile_room(enum kernel_shape shape, const struct halo *halo, int64_t shared_bytes)
{
    struct tile_room room = {halo->widest * (halo->windows > 1 ? 2 : 1), 0, 0};
    if (shape == SHAPE_RANKS)
        room = (struct tile_room){ranks_shared_bytes(halo->widest), RANKS_SPARE_BYTES, 0};
    int64_t bytes = shape == SHAPE_RANKS ? shared_bytes : USUAL_SHARED_BYTES;
    room.most_cells = min64((bytes - room.spare) / room.for_cell, MOST_TILE_CELLS);
    return room;
}

/* Whether shared memory holds a tile that is not nearly all halo. */
static bool fits_tile(const struct halo *halo, const struct shape *shape, struct tile_room room)
{
    int64_t cells = 1, side = __builtin_popcount(halo->axes) > 3 ? 2 : 8;
    FOR_EACH_AXIS (axis) {
        int64_t least = axis == LAST_AXIS ? WARP : halo->reach[axis] > 0 ? side : 1;
        cells = min64(cells * (min64(least, shape->extent[axis]) + 2 * (int64_t)halo->reach[axis]), INT32_MAX);
    }
    return cells <= room.most_cells;
}

/* Whether the op's window lies along one short axis of a large array. */
static bool takes_lines(const struct op *op, const struct shape *shape)
{
    unsigned axes = stage_axes(&op->stage);
    if (!op_has_window(op) || !(op_is_listed(op) || op_is_scanned(op)) || __builtin_popcount(axes) != 1 ||
        op->bounded_axes != axes)
        return false;
    int axis = __builtin_ctz(axes);
    return is_worth_compiling(shape) && shape->extent[axis] <= LONGEST_LINE &&
           shape->extent[axis] * op_cost(op) <= LINE_OPERATIONS && op_boundary(op, axis) != BOUNDARY_WRAP;
}

/* Whether the op has too many weights along one axis to list them. */
static bool is_wide(const struct op *op, const struct shape *shape)
{
    unsigned axes = stage_axes(&op->stage);
    if (op->stage.kind != STAGE_CORRELATE || op_is_listed(op) || __builtin_popcount(axes) != 1)
        return false;
    int axis = __builtin_ctz(axes);
    return shape->extent[axis] > LONGEST_LINE && stage_size(&op->stage, axis) - op_tap_count(op) <= WIDE_GAPS;
}

/* Whether the op needs a kernel in which it is the only window. */
static bool stands_alone(const struct op *op, const struct shape *shape)
{
    return op_is_scanned(op) || takes_lines(op, shape) || is_wide(op, shape) ||
           (op->stage.kind == STAGE_RANK && !op_is_listed(op));
}

static bool has_interior(const struct ops *ops, const struct shape *shape)
{
    return choose_interior(ops, shape).kind != INTERIOR_NONE;
}

bool kernel_takes_cellwise(const struct kernel_plan *kernel, const struct op *op)
{
    struct ops ops = ops_with(kernel, op, 1);
    /* Long segments keep their suffixes in the output for a while, so its cells must be as wide as the window's. */
    const struct op *window = first_window(&ops);
    if (window && op_is_scanned(window) && op_tap_count(window) > SEGMENT_CHUNK &&
        op_cell_size(op) != op_cell_size(window))
        return false;
    return has_room_for_values(&ops);
}

bool kernel_takes_windows(const struct kernel_plan *kernel, const struct shape *shape, const struct op *more, int count)
{
    struct ops own = ops_with(kernel, NULL, 0), added = {NULL, more, 0, count}, all = ops_with(kernel, more, count);
    struct halo halo = halo_of(&all, 0);
    /* Operands are fetched, and unmarked holes counted, for the results alone. So no window can follow either. */
    for (int i = 0; i < all.count; i++)
        if (op_counts_unmarked(op_at(&all, i)) || (halo.windows > 1 && stands_alone(op_at(&all, i), shape)))
            return false;
    if (kernel->operand_count > 0 || !has_room_for_values(&all))
        return false;
    if (halo.windows <= 1)
        return true;
    /* Two trips in fast kernels take less time than one in tiles. */
    bool fast_apart = has_interior(&own, shape) || has_interior(&added, shape);
    return fits_tile(&halo, shape, tile_room(SHAPE_TILES, &halo, 0)) && (has_interior(&all, shape) || !fast_apart);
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
    return kernel->input == PASS_INPUT && axis != LAST_AXIS &&
           min64(pass->shape.extent[axis], pass->shape.extent[LAST_AXIS]) >= NARROWEST_TRANSPOSED;
}

static void choose_runs(struct kernel_plan *kernel)
{
    int64_t widest = max64(kernel_input_size(kernel), kernel->stores ? kernel_output_size(kernel) : 1);
    for (int i = 0; i < kernel->operand_count; i++)
        widest = max64(widest, dtype_size(kernel->operand_dtypes[i]));
    kernel->run_cells = (int)min64(WORD_BYTES / widest, kernel->reduction == REDUCTION_NONE ? 8 : 4);
    kernel->runs = kernel->source == SOURCE_RANDOM ? 1 : kernel->reduction != REDUCTION_NONE ? 3 : 2;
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

static bool takes_ranks(const struct op *window, const struct halo *halo, const struct pass_plan *plan)
{
    struct window_runs runs;
    return window->stage.kind == STAGE_RANK && !op_is_listed(window) &&
           fits_tile(halo, &plan->pass->shape, tile_room(SHAPE_RANKS, halo, plan->shared_bytes)) &&
           window_runs_find(plan->pass, window, &runs);
}

void kernel_choose_shape(struct kernel_plan *kernel, const struct pass_plan *plan)
{
    const struct pass *pass = plan->pass;
    struct ops ops = kernel_ops(kernel);
    struct halo halo = halo_of(&ops, 0);
    const struct op *window = first_window(&ops);
    if (kernel->bins) {
        choose_bins(kernel, &pass->shape);
    } else if (!window) {
        kernel->shape = kernel_transposes(kernel, pass) ? SHAPE_TRANSPOSE : SHAPE_CELLWISE;
        kernel->axis = adjacent_axis(&pass->source.remap);
        choose_runs(kernel);
    } else if (op_is_scanned(window) || takes_lines(window, &pass->shape)) {
        kernel->shape = takes_lines(window, &pass->shape) ? SHAPE_LINES : SHAPE_SEGMENTS;
        kernel->axis = __builtin_ctz(halo.axes);
    } else if (is_wide(window, &pass->shape)) {
        kernel->shape = SHAPE_WIDE;
        kernel->axis = __builtin_ctz(halo.axes);
    } else {
        bool tiled = fits_tile(&halo, &pass->shape, tile_room(SHAPE_TILES, &halo, 0));
        kernel->shape = takes_ranks(window, &halo, plan) ? SHAPE_RANKS : tiled ? SHAPE_TILES : SHAPE_DIRECT;
        kernel->tile_axes = tile_axes_of(&halo, &pass->shape);
        kernel->interior = choose_interior(&ops, &pass->shape);
    }
}
