#include "gpu/runtime/interior.h"

#include "core/array/grid.h"
#include "gpu/codegen/shapes.h"

enum {
    MOST_ROWS_OF_BLOCKS = 65535,
    CACHE_LINE = 128,
    RESIDENT_WARPS = 16, /* Of strips that loop. */
    WAVES_OF_STRIPS = 4, /* With fewer, the last blocks leave much of the device idle. */
};

/* The axis of the array along which the kernel's rows run. */
static int row_axis_of(const struct interior_plan *plan)
{
    return plan->channels ? ROW_AXIS : LAST_AXIS;
}

static struct region interleaved(int channels, struct region region)
{
    if (channels) {
        region = region_with(&region, LAST_AXIS, region.start[ROW_AXIS] * channels, region.stop[ROW_AXIS] * channels);
        region = region_with(&region, ROW_AXIS, 0, 1);
    }
    return region;
}

/* False unless the view has every channel, without gaps. */
static bool interleave_view(int channels, struct view *view)
{
    if (!channels || !view->data)
        return true;
    bool dense = view->region.start[LAST_AXIS] == 0 && view->region.stop[LAST_AXIS] == channels &&
                 view->stride[ROW_AXIS] == channels * view->cell_size;
    view->region = interleaved(channels, view->region);
    view->stride[LAST_AXIS] = channels == 1 ? view->cell_size : view->stride[LAST_AXIS];
    return dense;
}

static bool interleave_views(int channels, struct kernel_views *views)
{
    bool dense = interleave_view(channels, &views->in) && interleave_view(channels, &views->out);
    for (int i = 0; i < MOST_OPERANDS; i++)
        dense &= interleave_view(channels, &views->operands[i]);
    return dense;
}

static void keep_within(struct region *region, int axis, int64_t start, int64_t stop)
{
    region->start[axis] = max64(region->start[axis], start);
    region->stop[axis] = min64(region->stop[axis], stop);
}

/* The results that no boundary or rim touches, and whose loads all lie in the input. */
static struct region away_from_edges(const struct kernel_launcher *launcher, const struct region *region)
{
    const struct kernel_plan *plan = launcher->plan;
    const struct region *held = &launcher->views->in.region;
    struct region interior = *region;
    FOR_EACH_AXIS (axis) {
        int64_t before = 0, after = 0, extent = launcher->arguments->array_extent[axis];
        bool is_whole = plan->interior.kind == INTERIOR_PATCHES && plan->interior.patches.whole_axes >> axis & 1;
        for (const struct op *op = plan->ops.items + plan->ops.count; op-- > plan->ops.items;) {
            const struct stage *stage = &op->stage;
            if (op->is_rim && stage->rim_before[axis] + stage->rim_after[axis] > 0)
                keep_within(&interior, axis, before + stage->rim_before[axis], extent - after - stage->rim_after[axis]);
            if (!op_has_window(op) || is_whole)
                continue;
            before += stage->before[axis];
            after += stage->after[axis];
            if (op_boundary(op, axis) != BOUNDARY_WRAP)
                keep_within(&interior, axis, before, extent - after);
        }
        if (axis == row_axis_of(&plan->interior))
            before = after = ceil_div(plan->interior.margin, max64(plan->interior.channels, 1));
        keep_within(&interior, axis, held->start[axis] + before, held->stop[axis] - after);
    }
    return interior;
}

/* How many cells lie between the start of a cache line of the output and the region's first. */
static int64_t cells_past_line(const struct kernel_launcher *launcher, const struct region *region)
{
    return (int64_t)((uintptr_t)view_at(&launcher->views->out, region->start) % CACHE_LINE) /
           launcher->views->out.cell_size;
}

/* Narrows a region of the array until its rows are whole, aligned words. False if nothing is left. */
static bool trim_to_words(const struct kernel_launcher *launcher, struct region *region)
{
    const struct interior_plan *plan = &launcher->plan->interior;
    int axis = row_axis_of(plan);
    for (int step = 0; step < 2 * plan->cells && !region_empty(region); step++) {
        struct region rows = interleaved(plan->channels, *region);
        if (cells_past_line(launcher, &rows) % plan->cells != 0)
            region->start[axis]++;
        else if (region_extent(&rows, LAST_AXIS) % plan->cells != 0)
            region->stop[axis]--;
        else
            return true;
    }
    return false;
}

static bool can_make(const struct kernel_launcher *launcher, const struct region *rows)
{
    const struct interior_plan *plan = &launcher->plan->interior;
    struct ops ops = kernel_ops(launcher->plan);
    struct halo halo = halo_of(&ops, plan->channels);
    int64_t extent[MAX_AXES];
    FOR_EACH_AXIS (axis) {
        int64_t least = plan->kind == INTERIOR_PATCHES ? plan->patches.extent[axis] : axis == LAST_AXIS ? WARP : 1;
        if (region_extent(rows, axis) < least)
            return false;
        /* The rows of the halo must be aligned too, even where there is one row of results. */
        extent[axis] = region_extent(rows, axis) + halo_span(&halo, axis);
    }
    launcher_set_region(launcher, rows);
    return launcher_is_aligned(launcher, plan->cells, extent);
}

/* A tall strip reads few rows twice, but a small array needs short ones to keep the device busy. */
static int64_t strip_height(const struct kernel_launcher *launcher, const struct region *interior, int64_t block_width)
{
    const struct interior_plan *plan = &launcher->plan->interior;
    const struct strip_plan *strips = &plan->strips;
    struct ops ops = kernel_ops(launcher->plan);
    struct halo halo = halo_of(&ops, plan->channels);
    int64_t span = halo_span(&halo, strips->axis),
            lag = span - (stage_size(&first_window(&ops)->stage, strips->axis) - 1);
    if (!strips->loops)
        return strips->unroll - lag;
    int64_t blocks = (int64_t)launcher->gpu->multiprocessors * RESIDENT_WARPS / plan->warps * WAVES_OF_STRIPS;
    int64_t height = min64(max64(region_cells(interior) / block_width / blocks, 2 * span + 1), strips->tallest);
    return round_up(height + lag, strips->unroll) - lag;
}

static struct status launch_strips(const struct kernel_launcher *launcher, const struct region *interior)
{
    const struct interior_plan *plan = &launcher->plan->interior;
    const struct strip_plan *strips = &plan->strips;
    struct launch *arguments = launcher->arguments;
    int64_t block_width = (int64_t)plan->warps * (WARP * plan->cells - (strips->shuffles ? 2 * plan->margin : 0));
    int64_t height = strip_height(launcher, interior, block_width);
    /* CUDA limits the rows and layers of a grid of blocks. */
    struct region layers = region_with(interior, strips->axis, 0, 1);
    layers = region_with(&layers, LAST_AXIS, 0, 1);
    struct grid chunks = grid_of_chunks(&layers, MOST_ROWS_OF_BLOCKS);
    chunks.whole = *interior;
    chunks.step[strips->axis] = height * MOST_ROWS_OF_BLOCKS;
    chunks.step[LAST_AXIS] = MOST_CELLS;
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&chunks, interior); !failed(status) && grid_walk_next(&walk);) {
        launcher_set_region(launcher, &walk.part);
        int64_t counts[MAX_AXES], skew = cells_past_line(launcher, &walk.part);
        FOR_EACH_AXIS (axis)
            counts[axis] = axis == strips->axis || axis == LAST_AXIS ? 1 : arguments->extent[axis];
        arguments->items = items_of(counts);
        arguments->strips.height = (int32_t)height;
        arguments->strips.skew = (int32_t)skew;
        struct geometry geometry = {{(unsigned)ceil_div(skew + arguments->extent[LAST_AXIS], block_width),
                                     (unsigned)ceil_div(arguments->extent[strips->axis], height),
                                     arguments->items.count},
                                    (unsigned)plan->warps * WARP,
                                    0};
        status = launcher_launch(launcher, geometry);
    }
    return status;
}

static struct status launch_patches(const struct kernel_launcher *launcher, const struct region *interior)
{
    const struct interior_plan *plan = &launcher->plan->interior;
    const struct patch_plan *patches = &plan->patches;
    struct region items = {0};
    FOR_EACH_AXIS (axis)
        items.stop[axis] = ceil_div(region_extent(interior, axis),
                                    (int64_t)patches->extent[axis] * (axis == patches->stack_axis ? plan->warps : 1));
    launcher_set_region(launcher, interior);
    struct grid chunks = grid_of_chunks(&items, MOST_CELLS);
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&chunks, &items); !failed(status) && grid_walk_next(&walk);) {
        int64_t counts[MAX_AXES];
        FOR_EACH_AXIS (axis) {
            counts[axis] = region_extent(&walk.part, axis);
            launcher->arguments->patches.first_item[axis] = walk.part.start[axis];
        }
        launcher->arguments->items = items_of(counts);
        int64_t blocks =
            ceil_div(launcher->arguments->items.count, (int64_t)WARP * (patches->stack_axis < 0 ? plan->warps : 1));
        status =
            launcher_launch(launcher, (struct geometry){{(unsigned)blocks, 1, 1}, (unsigned)plan->warps * WARP, 0});
    }
    return status;
}

struct status interior_run(struct kernel_launcher launcher, const struct region *region, struct region *made)
{
    const struct interior_plan *plan = &launcher.plan->interior;
    struct kernel_views views = *launcher.views;
    struct region inner = away_from_edges(&launcher, region);
    bool has_channels = inner.start[LAST_AXIS] == 0 && inner.stop[LAST_AXIS] == plan->channels;
    *made = (struct region){0};
    launcher.views = &views;
    if ((plan->channels && !has_channels) || !interleave_views(plan->channels, &views) ||
        !trim_to_words(&launcher, &inner))
        return status_ok();
    struct region rows = interleaved(plan->channels, inner);
    if (!can_make(&launcher, &rows))
        return status_ok();
    *made = inner;
    return plan->kind == INTERIOR_STRIPS ? launch_strips(&launcher, &rows) : launch_patches(&launcher, &rows);
}
