/* The stages that read a list of taps. */
#include "cpu/stages.h"

int64_t tap_offset(const struct tap *tap, const struct view *view)
{
    int64_t offset = 0;
    FOR_EACH_AXIS (axis)
        offset += tap->offset[axis] * view->stride[axis];
    return offset;
}

void run_tap_kernel(tap_kernel *kernel, struct tap_rows rows, const struct view *in, const struct view *out)
{
    struct row_walk walk;
    row_walk_begin(&walk, out, in, &out->region);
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

bool run_taps(struct workspace *workspace, tap_kernel *kernel, const struct stage *stage, struct tap_span taps,
              const struct view *in, const struct view *out)
{
    int64_t *offsets =
        workspace_bytes(workspace, SCRATCH_TAPS, (taps.count + 1) * (int64_t)(sizeof(int64_t) + sizeof(double)));
    if (!offsets)
        return false;
    void *weights = offsets + taps.count;
    for (int32_t t = 0; t < taps.count; t++) {
        const struct tap *tap = &workspace->taps[taps.first + t];
        offsets[t] = tap_offset(tap, in);
        cell_store(stage->dtype == DTYPE_FLOAT32 ? DTYPE_FLOAT32 : DTYPE_FLOAT64, weights, t, tap->weight);
    }
    struct tap_rows rows = {.offsets = offsets, .weights = weights, .count = taps.count, .stage = stage};
    rows.divisor = stage->divisor == 1 ? 0 : stage->divisor;
    run_tap_kernel(kernel, rows, in, out);
    return true;
}

bool stage_of_taps(struct workspace *workspace, const struct stage *stage, const struct view *in,
                   const struct view *out)
{
    const struct real_kernels *reals = kernels_for(workspace->kernels, stage->dtype);
    const struct key_kernels *keys = kernels_for_keys(workspace->kernels, in->cell_size);
    tap_kernel *kernel = stage->kind == STAGE_CORRELATE ? reals->weigh
                         : stage->kind == STAGE_SPREAD  ? reals->spread
                         : stage->kind == STAGE_LEAST   ? keys->least
                                                        : keys->rank;
    return run_taps(workspace, kernel, stage, stage->taps, in, out);
}
