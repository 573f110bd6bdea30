/* Which kernels run a stage that has a window, and how their work is cut among blocks. */
#include "core/numerics/box.h"
#include "gpu/program.h"

enum {
    MOST_SHARED_BYTES = 48 << 10, /* What every architecture gives a block without being asked. */
    PLANE_ROWS = 32,
    PLANE_CELLS = 2048,
    LINE_LENGTH = 32,
    SEGMENTS_IN_LINE = 4,
    TAP_TILE_CELLS = 4 * BLOCK_THREADS,
    TALLEST_STRIP = 128,
    SHORTEST_STRIP = 16,
    BLOCKS_THAT_FILL_A_MULTIPROCESSOR = 8,
};

/* Takes the kernel for float32, or for the narrowest keys. */
static enum kernel of_type(enum kernel first, enum dtype dtype)
{
    return first + (dtype_is_float(dtype) ? dtype == DTYPE_FLOAT64 : __builtin_ctzll((uint64_t)dtype_size(dtype)));
}

struct plane wave_add_mean3x3(struct wave *wave, const struct stage *stage, int steps, struct plane in,
                              struct target target)
{
    enum dtype dtype = stage->dtype;
    enum kernel kernel = steps == 1                   ? KERNEL_mean3x3_once_f32
                         : steps <= MEAN3X3_FEW_STEPS ? KERNEL_mean3x3_few_f32
                                                      : KERNEL_mean3x3_many_f32;
    struct plane out;
    struct call *call = wave_add_call(wave, of_type(kernel, dtype), in, target, &out);
    call_set_stage(call, stage, in);
    call->arguments.steps = steps;
    call->geometry.threads_x = WARP;
    call->geometry.threads_y = MEAN3X3_WARPS;
    int64_t lanes = WARP - 2 * mean3x3_halo_lanes(steps, dtype_size(dtype));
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

/* `whole` is the target with all of the stage's halo that is left. */
static struct plane extend(struct wave *wave, const struct stage *stage, struct plane in, struct target whole)
{
    whole.is_level = false;
    return in.extended ? in : wave_add_cellwise(wave, stage, in, (struct plane){0}, whole);
}

static enum kernel kernel_for_taps(const struct stage *stage)
{
    bool wide = dtype_size(stage->dtype) == 8;
    if (stage->kind == STAGE_LEAST)
        return KERNEL_least_of_taps;
    if (stage->kind != STAGE_RANK)
        return of_type(stage->kind == STAGE_SPREAD ? KERNEL_spread_f32 : KERNEL_correlate_f32, stage->dtype);
    if (stage->taps.count > NETWORK_MOST)
        return KERNEL_rank_by_counting;
    return (stage->taps.count > FEW_TAPS ? KERNEL_rank_of_some : KERNEL_rank_of_few) + wide;
}

static struct plane add_taps(struct wave *wave, const struct stage *stage, struct plane in, struct target target)
{
    in = extend(wave, stage, in, target);
    target.halo_axes = 0;
    struct plane out;
    struct call *call = wave_add_call(wave, kernel_for_taps(stage), in, target, &out);
    call_set_stage(call, stage, in);
    call_set_row_tiles(wave, call, TAP_TILE_CELLS, LAST_AXIS, 0);
    if (stage->kind == STAGE_RANK) {
        call->geometry.threads_x = (unsigned)min64(call->geometry.threads_x, NETWORK_THREADS);
        call->geometry.threads_y = NETWORK_THREADS / call->geometry.threads_x;
    }
    return out;
}

/* The kernels of a filter in separable.cuh. Windows above `longest_direct` go by segments. */
static const struct separable_kernels {
    enum kernel plane, axis, segments, row_segments;
    int64_t longest_direct;
} separable_kernels[STAGE_KINDS] = {
    [STAGE_BOX] = {KERNEL_box_plane_f32, KERNEL_box_axis_f32, KERNEL_box_segments_f32, KERNEL_box_row_segments_f32,
                   BOX_DIRECT_MOST},
    [STAGE_SEPARABLE] = {.plane = KERNEL_weigh_plane_f32, .axis = KERNEL_weigh_axis_f32, .longest_direct = INT64_MAX},
    [STAGE_LEAST] = {.plane = KERNEL_least_plane_u8,
                     .segments = KERNEL_least_segments_u8,
                     .row_segments = KERNEL_least_row_segments_u8},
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
static struct plane add_axis(struct wave *wave, struct target *target, struct plane in)
{
    struct stage stage = *target->halo_of;
    const struct separable_kernels *kernels = &separable_kernels[stage.kind];
    struct target whole = *target;
    int axis = __builtin_ctz(target->halo_axes);
    int64_t size = stage_size(&stage, axis);
    if (axis == LAST_AXIS)
        stage.before[ROW_AXIS] = stage.after[ROW_AXIS] = 0;
    bool as_plane = axis >= ROW_AXIS && fits_plane(&stage), by_segments = size > kernels->longest_direct;
    target->halo_axes &= as_plane ? 0 : ~(1U << axis);
    if (axis == LAST_AXIS && !as_plane && !by_segments) {
        stage.taps = stage.axis_taps[axis];
        return add_taps(wave, &stage, in, whole);
    }
    if (axis == LAST_AXIS && !as_plane)
        in = extend(wave, &stage, in, whole);
    enum kernel kernel = as_plane            ? kernels->plane
                         : axis == LAST_AXIS ? kernels->row_segments
                         : by_segments       ? kernels->segments
                                             : kernels->axis;
    struct target made = *target;
    if (made.halo_axes) {
        made.is_level = false;
        stage.divisor = 1;
    }
    struct plane out;
    struct call *call = wave_add_call(wave, of_type(kernel, stage.dtype), in, made, &out);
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
                           max64(by_segments ? SEGMENTS_IN_LINE * size : 0, LINE_LENGTH));
    }
    return out;
}

/* The first launch goes by the boundaries, and leaves the halo of the other axes in its results. */
struct plane wave_add_windowed(struct wave *wave, const struct stage *stage, struct plane in, struct target target)
{
    target.halo_of = stage;
    target.halo_axes = stage_axes(stage);
    if (stage->taps.count > 0)
        return add_taps(wave, stage, in, target);
    if (!target.halo_axes)
        return wave_add_cellwise(wave, stage, in, (struct plane){0}, target);
    while (target.halo_axes)
        in = add_axis(wave, &target, in);
    return in;
}
