/* Which kernels run each stage, and how their work is cut among blocks. */
#include "core/numerics/box.h"
#include "gpu/program.h"

enum {
    CELLWISE_CELLS = 16 * BLOCK_THREADS,
    REDUCTION_CELLS = 128 * BLOCK_THREADS, /* A block's closing atomics are paid once for these. */
    MOST_SHARED_BYTES = 48 << 10,          /* What every architecture gives a block without being asked. */
    PLANE_ROWS = 32,
    PLANE_CELLS = 2048,
    LINE_LENGTH = 32,
    SEGMENTS_IN_LINE = 4,
    TALLEST_STRIP = 128,
    SHORTEST_STRIP = 16,
    BLOCKS_THAT_FILL_A_MULTIPROCESSOR = 8,
};

/* The stages that one function lowers, and the level that they make. */
struct stages {
    const struct stage *first;
    int count, level;
};

static enum kernel of_type(enum kernel f32_kernel, enum dtype dtype)
{
    return f32_kernel + (dtype == DTYPE_FLOAT64);
}

static struct target level_of(struct stages stages)
{
    return (struct target){.level = stages.level, .dtype = stages.first->dtype, .is_level = true};
}

static struct plane add_cellwise(struct wave *wave, enum kernel kernel, const struct stage *stage, struct plane in,
                                 struct target target)
{
    struct plane out;
    struct call *call = wave_add_call(wave, kernel, in, target, &out);
    call_set_stage(call, stage, in);
    call_set_row_tiles(wave, call, CELLWISE_CELLS, LAST_AXIS, 0);
    return out;
}

static struct plane lower_convert(struct wave *wave, struct stages stages, struct plane in)
{
    return add_cellwise(wave, KERNEL_convert_cells, stages.first, in, level_of(stages));
}

static struct plane lower_mean3x3(struct wave *wave, struct stages stages, struct plane in)
{
    enum dtype dtype = stages.first->dtype;
    enum kernel kernel = stages.count == 1                   ? KERNEL_mean3x3_once_f32
                         : stages.count <= MEAN3X3_FEW_STEPS ? KERNEL_mean3x3_few_f32
                                                             : KERNEL_mean3x3_many_f32;
    struct plane out;
    struct call *call = wave_add_call(wave, of_type(kernel, dtype), in, level_of(stages), &out);
    call_set_stage(call, stages.first, in);
    call->arguments.steps = stages.count;
    call->geometry.threads_x = WARP;
    call->geometry.threads_y = MEAN3X3_WARPS;
    int64_t lanes = WARP - 2 * mean3x3_halo_lanes(stages.count, dtype_size(dtype));
    int64_t rows = call_extent(wave, call).stop[ROW_AXIS];
    int64_t tile[MAX_AXES] = {1, 1, 1, 0, MEAN3X3_WARPS * lanes * WORD_BYTES / dtype_size(dtype)};
    /* A tall strip reads few rows twice, but a small array needs short ones to keep the device busy. */
    for (int64_t most = TALLEST_STRIP; most >= SHORTEST_STRIP; most /= 2) {
        tile[ROW_AXIS] = ceil_div(rows, ceil_div(rows, most));
        call_set_tiles(wave, call, tile);
        if ((int64_t)call->geometry.blocks * call->geometry.pieces >=
            (int64_t)BLOCKS_THAT_FILL_A_MULTIPROCESSOR * wave->gpu->multiprocessors)
            break;
    }
    return out;
}

/* The float32 kernels of a filter in separable.cuh. */
struct separable_kernels {
    enum kernel plane, axis, segments, row_segments;
    int64_t longest_direct;
};

static int64_t plane_shared_bytes(const struct stage *stage, int64_t rows, int64_t columns)
{
    return (2 * rows + stage_size(stage, ROW_AXIS) - 1) * (columns + stage_size(stage, LAST_AXIS) - 1) *
           dtype_size(stage->dtype);
}

static bool fits_plane(const struct stage *stage)
{
    return stage_size(stage, LAST_AXIS) > 1 && plane_shared_bytes(stage, PLANE_ROWS, WARP) <= MOST_SHARED_BYTES;
}

static void set_plane_tiles(const struct wave *wave, struct call *call)
{
    const struct stage *stage = &call->arguments.stage;
    int64_t tile[MAX_AXES] = {1, 1, 1, min64(call_extent(wave, call).stop[ROW_AXIS], PLANE_ROWS), WARP};
    while (2 * tile[ROW_AXIS] * tile[LAST_AXIS] <= PLANE_CELLS &&
           plane_shared_bytes(stage, tile[ROW_AXIS], 2 * tile[LAST_AXIS]) <= MOST_SHARED_BYTES)
        tile[LAST_AXIS] *= 2;
    call_set_tiles(wave, call, tile);
    call->geometry.threads_x = tile[ROW_AXIS] < 4 ? BLOCK_THREADS : WARP;
    call->geometry.threads_y = BLOCK_THREADS / call->geometry.threads_x;
    call->geometry.shared_bytes = (unsigned)plane_shared_bytes(stage, tile[ROW_AXIS], tile[LAST_AXIS]);
}

/* Adds the launch for the first of the axes in `target->halo_axes`, or for the last two, and takes them off. */
static struct plane add_axis(struct wave *wave, const struct separable_kernels *kernels, struct target *target,
                             struct plane in)
{
    struct stage stage = *target->halo_of;
    int axis = __builtin_ctz(target->halo_axes);
    int64_t size = stage_size(&stage, axis);
    if (axis == LAST_AXIS)
        stage.before[ROW_AXIS] = stage.after[ROW_AXIS] = 0;
    bool as_plane = axis >= ROW_AXIS && fits_plane(&stage);
    if (axis == LAST_AXIS && !as_plane && !in.extended)
        in = add_cellwise(wave, KERNEL_convert_cells, &stage, in, *target);
    enum kernel kernel = as_plane                         ? kernels->plane
                         : axis == LAST_AXIS              ? kernels->row_segments
                         : size > kernels->longest_direct ? kernels->segments
                                                          : kernels->axis;
    target->halo_axes &= as_plane ? 0 : ~(1U << axis);
    target->is_level = target->halo_axes == 0;
    if (!target->is_level)
        stage.divisor = 1;
    struct plane out;
    struct call *call = wave_add_call(wave, of_type(kernel, stage.dtype), in, *target, &out);
    call_set_stage(call, &stage, in);
    call->arguments.axis = axis;
    if (as_plane) {
        set_plane_tiles(wave, call);
    } else if (axis == LAST_AXIS) {
        call_set_row_tiles(wave, call, size * WARP * SEGMENTS_IN_LINE, LAST_AXIS, 0);
        call->geometry.threads_x = WARP;
        call->geometry.threads_y = 1;
        call->geometry.shared_bytes = (unsigned)row_segments_shared_bytes(dtype_size(stage.dtype));
    } else {
        call_set_row_tiles(wave, call, BLOCK_THREADS, axis,
                           size > kernels->longest_direct ? SEGMENTS_IN_LINE * size : LINE_LENGTH);
    }
    return out;
}

/* The first launch goes by the boundaries, and leaves the halo of the other axes in its results. */
static struct plane lower_separable(struct wave *wave, const struct separable_kernels *kernels, struct stages stages,
                                    struct plane cells)
{
    struct target target = {.level = stages.level, .dtype = stages.first->dtype, .halo_of = stages.first};
    FOR_EACH_AXIS (axis)
        target.halo_axes |= (unsigned)(stage_size(stages.first, axis) > 1) << axis;
    if (!target.halo_axes)
        return lower_convert(wave, stages, cells);
    while (target.halo_axes)
        cells = add_axis(wave, kernels, &target, cells);
    return cells;
}

static struct plane lower_box(struct wave *wave, struct stages stages, struct plane in)
{
    static const struct separable_kernels kernels = {KERNEL_box_plane_f32, KERNEL_box_axis_f32, KERNEL_box_segments_f32,
                                                     KERNEL_box_row_segments_f32, BOX_DIRECT_MOST};
    return lower_separable(wave, &kernels, stages, in);
}

static struct plane (*const lower_stage[STAGE_KINDS])(struct wave *, struct stages, struct plane) = {
    [STAGE_CONVERT] = lower_convert,
    [STAGE_BOX] = lower_box,
};

/* Gives level `*level`: `random` makes the type that it is converted to at once. */
static struct plane lower_source(struct wave *wave, int *level)
{
    const struct pass *pass = wave->pass;
    struct stage as_is = {.input_dtype = pass->source.dtype, .dtype = pass->source.dtype};
    if (pass->source.kind == SOURCE_CELLS) {
        struct plane inputs = {.kind = PLANE_INPUTS};
        bool copied_out = pass->stage_count == 0 && wave->parts.items->task->output.data;
        return copied_out ? lower_convert(wave, (struct stages){&as_is, 0, 0}, inputs) : inputs;
    }
    bool random = pass->source.kind == SOURCE_RANDOM;
    *level = random && pass->stage_count > 0 && pass->stages[0].kind == STAGE_CONVERT;
    struct stages stages = {*level ? pass->stages : &as_is, *level, *level};
    return add_cellwise(wave, random ? KERNEL_random_cells : KERNEL_fill_cells, stages.first,
                        (struct plane){.kind = PLANE_NONE}, level_of(stages));
}

static void lower_reduction(struct wave *wave, struct plane results)
{
    bool stats = wave->pass->reduction == REDUCTION_STATS;
    struct call *call = wave_add_reduction(wave, stats ? KERNEL_summarize_cells : KERNEL_checksum_cells, results);
    call->arguments.stage.dtype = pass_dtype(wave->pass);
    call->geometry.shared_bytes = stats ? 2 * sizeof(struct exact_sum) : 0;
    call_set_row_tiles(wave, call, REDUCTION_CELLS, LAST_AXIS, 0);
}

void wave_lower(struct wave *wave)
{
    const struct pass *pass = wave->pass;
    int level = 0;
    struct plane cells = lower_source(wave, &level);
    while (level < pass->stage_count) {
        const struct stage *stage = &pass->stages[level];
        int repeats = pass_mean3x3_repeats(pass, level, MEAN3X3_MOST_STEPS);
        level += repeats ? repeats : 1;
        struct stages stages = {stage, repeats ? repeats : 1, level};
        cells = (repeats ? lower_mean3x3 : lower_stage[stage->kind])(wave, stages, cells);
        if (!repeats)
            wave_paint_rim(wave, stage, cells);
    }
    if (pass->reduction != REDUCTION_NONE)
        lower_reduction(wave, cells);
}
