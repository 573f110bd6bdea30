/* The stages that read a list of taps. */
#include "cpu/stages/windows.h"

int64_t tap_offset(const struct tap *tap, const struct view *view)
{
    int64_t offset = 0;
    FOR_EACH_AXIS (axis)
        offset += tap->offset[axis] * view->stride[axis];
    return offset;
}

bool has_no_missing_keys(const struct workspace *workspace, const struct stage *stage)
{
    bool on_keys = stage->kind == STAGE_MINIMUM || stage->kind == STAGE_RANK;
    return on_keys &&
           (!stage->can_miss || (!workspace->saw_greatest_key && stage->pad.u64 != dtype_all_ones(stage->dtype)));
}

/* Short rows are merged with the axes before them. Long ones are not, since a kernel can share loads between rows. */
static bool has_long_rows(const struct view *view)
{
    return region_extent(&view->region, LAST_AXIS) * view->cell_size >= 4 * (int64_t)CACHE_LINE;
}

/* Runs a kernel over `out.region`. The caller fills in all of `rows` but the addresses, strides and lengths. */
static void run_tap_kernel(tap_kernel *kernel, struct tap_rows rows, const struct view *in, const struct view *out)
{
    /* In a view without strides no axis follows the last, so none is merged with it. */
    struct view unmerged = {.data = out->data, .region = out->region, .stride[LAST_AXIS] = 1};
    struct row_walk walk, unused;
    row_walk_begin_pair(&walk, &unused, out, in, has_long_rows(out) ? &unmerged : in, &out->region);
    rows.length = walk.length;
    rows.rows = walk.extent[ROW_AXIS];
    rows.out_stride = walk.to_stride[ROW_AXIS];
    rows.in_stride = walk.from_stride[ROW_AXIS];
    walk.extent[ROW_AXIS] = 1;
    do {
        rows.out = walk.to;
        rows.in = in->data + walk.from_offset;
        kernel(&rows);
    } while (row_walk_next(&walk));
}

bool run_taps(struct workspace *workspace, tap_kernel *kernel, struct tap_rows rows, const struct tap *taps, int axis,
              const struct view *in, const struct view *out)
{
    int64_t *offsets = workspace_bytes(workspace, SCRATCH_TAPS, (rows.count + 1) * 3 * (int64_t)sizeof(int64_t));
    if (!offsets)
        return false;
    void *weights = offsets + rows.count;
    int32_t *adjacent = (int32_t *)(offsets + 2 * rows.count);
    for (int64_t t = rows.count - 1; t >= 0; t--) {
        offsets[t] = taps ? tap_offset(&taps[t], in) : (t - rows.stage->before[axis]) * in->stride[axis];
        adjacent[t] = t + 1 < rows.count && offsets[t + 1] == offsets[t] + in->cell_size ? adjacent[t + 1] + 1 : 1;
        cell_store(rows.stage->dtype == DTYPE_FLOAT32 ? DTYPE_FLOAT32 : DTYPE_FLOAT64, weights, t,
                   taps ? taps[t].weight : 1);
    }
    rows.offsets = offsets;
    rows.weights = weights;
    rows.adjacent = adjacent;
    rows.prefetcher = &workspace->prefetcher;
    bool swaps = axis < ROW_AXIS && has_long_rows(out);
    struct view from = view_swap_axes(in, swaps ? axis : ROW_AXIS, ROW_AXIS),
                to = view_swap_axes(out, swaps ? axis : ROW_AXIS, ROW_AXIS);
    run_tap_kernel(kernel, rows, &from, &to);
    return true;
}

static tap_kernel *kernel_of(const struct kernels *kernels, const struct stage *stage)
{
    if (dtype_is_float(stage->dtype))
        return kernels_for(kernels, stage->dtype)->filters[stage->kind];
    return kernels_for_keys(kernels, dtype_size(stage->dtype))->filters[stage->kind];
}

bool run_tap_filter(struct workspace *workspace, const struct stage *stage, const struct view *in,
                    const struct view *out)
{
    struct tap_rows rows = {.count = stage->taps.count,
                            .divisor = stage->divisor == 1 ? 0 : stage->divisor,
                            .stage = stage,
                            .stream = workspace->streaming};
    rows.complete = has_no_missing_keys(workspace, stage);
    return run_taps(workspace, kernel_of(workspace->kernels, stage), rows, workspace->taps + stage->taps.first,
                    ROW_AXIS, in, out);
}
