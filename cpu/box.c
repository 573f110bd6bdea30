/* A box sum of any size, one axis after another. */
#include "core/numerics/box.h"
#include "cpu/stages.h"

/* One axis of the sum. `in` is indexed like `out`, at the first cell of each window. */
struct axis_sum {
    const struct real_kernels *kernels;
    struct view in, out;
    int axis;
    int64_t size, phase;
    double divisor;
};

static void sum_directly(const struct axis_sum *sum)
{
    struct row_walk walk;
    row_walk_begin(&walk, &sum->out, &sum->in, &sum->out.region);
    do
        sum->kernels->box_direct(walk.to, sum->in.data + walk.from_offset, sum->in.stride[sum->axis], sum->size,
                                 walk.length, sum->divisor);
    while (row_walk_next(&walk));
}

static void sum_by_segments(const struct axis_sum *sum)
{
    const struct region *region = &sum->out.region;
    struct box_rows rows = {.out_stride = sum->out.stride[sum->axis],
                            .in_stride = sum->in.stride[sum->axis],
                            .count = region_extent(region, sum->axis),
                            .size = sum->size,
                            .phase = sum->phase,
                            .divisor = sum->divisor};
    struct region first_layer = region_with(region, sum->axis, region->start[sum->axis], region->start[sum->axis] + 1);
    struct row_walk walk;
    row_walk_begin(&walk, &sum->out, &sum->in, &first_layer);
    do {
        rows.out = walk.to;
        rows.in = sum->in.data + walk.from_offset;
        rows.width = walk.length;
        sum->kernels->box_segmented(&rows);
    } while (row_walk_next(&walk));
}

/* A scan along the last axis would use one lane, so the tile is turned to put its longest other axis there. */
static bool sum_turned(struct workspace *workspace, const struct axis_sum *sum)
{
    int across = 0;
    for (int axis = 1; axis < LAST_AXIS; axis++)
        if (region_extent(&sum->out.region, axis) >= region_extent(&sum->out.region, across))
            across = axis;
    struct view in = view_swap_axes(&sum->in, across, LAST_AXIS), out = view_swap_axes(&sum->out, across, LAST_AXIS);
    in.region = out.region;
    in.region.stop[across] += sum->size - 1;
    struct axis_sum turned = *sum;
    turned.axis = across;
    if (!workspace_view(workspace, SCRATCH_C, &in.region, in.cell_size, &turned.in) ||
        !workspace_view(workspace, SCRATCH_D, &out.region, out.cell_size, &turned.out))
        return false;
    view_copy(&turned.in, &in, &in.region);
    sum_by_segments(&turned);
    struct view results = view_swap_axes(&turned.out, across, LAST_AXIS);
    view_copy(&sum->out, &results, &sum->out.region);
    return true;
}

static bool sum_axis(struct workspace *workspace, const struct stage *stage, int axis, const struct view *in,
                     const struct view *out, double divisor)
{
    struct axis_sum sum = {
        kernels_for(workspace->kernels, stage->dtype), *in, *out, axis, stage_size(stage, axis), 0, divisor};
    struct region firsts = out->region;
    firsts.start[axis] -= stage->before[axis];
    sum.in.data = view_at(in, firsts.start);
    sum.in.region = out->region;
    sum.phase = floor_mod(firsts.start[axis], sum.size);
    if (sum.size <= BOX_DIRECT_MOST)
        sum_directly(&sum);
    else if (axis != LAST_AXIS)
        sum_by_segments(&sum);
    else
        return sum_turned(workspace, &sum);
    return true;
}

bool stage_box(struct workspace *workspace, const struct stage *stage, const struct view *in, const struct view *out)
{
    int last = LAST_AXIS;
    while (last > 0 && stage_size(stage, last) == 1)
        last--;
    struct region remaining = stage_windows(stage, &out->region);
    struct view partial = *in;
    enum scratch free_scratch = SCRATCH_A;
    for (int axis = 0; axis < last; axis++) {
        if (stage_size(stage, axis) == 1)
            continue;
        struct view summed;
        remaining = region_with(&remaining, axis, out->region.start[axis], out->region.stop[axis]);
        if (!workspace_view(workspace, free_scratch, &remaining, in->cell_size, &summed) ||
            !sum_axis(workspace, stage, axis, &partial, &summed, 0))
            return false;
        partial = summed;
        free_scratch = free_scratch == SCRATCH_A ? SCRATCH_B : SCRATCH_A;
    }
    return sum_axis(workspace, stage, last, &partial, out, stage->divisor == 1 ? 0 : stage->divisor);
}
