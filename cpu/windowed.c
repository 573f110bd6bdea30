/* Picks the way to run a stage that has a window, and deals with missing cells around it. */
#include "cpu/rank/rank.h"
#include "cpu/stages/short_rows.h"
#include "cpu/stages/stages.h"

static bool run_tap_filter_on_long_rows(struct workspace *workspace, const struct stage *stage, const struct view *in,
                                        const struct view *out)
{
    return run_on_long_rows(run_tap_filter, workspace, stage, in, out);
}

static window_runner *runner_for(const struct stage *stage)
{
    if (stage_is_separable(stage))
        return run_by_axis;
    return stage->kind == STAGE_RANK ? run_percentile : run_tap_filter_on_long_rows;
}

static bool prepare_and_run(struct workspace *workspace, const struct stage *stage, enum arithmetic preparation,
                            const struct view *in, enum scratch where, struct view *out)
{
    struct region region = out->region, windows = stage_windows(folded_stage(workspace->arrangement, stage), &region);
    struct stage preparing = stage_of_arithmetic(stage, preparation, 0);
    struct view prepared;
    if (!workspace_view(workspace, SCRATCH_PREPARED, &windows, in->cell_size, &prepared) ||
        !workspace_view(workspace, where, &region, in->cell_size, out))
        return false;
    run_cellwise(workspace, &preparing, in, NULL, &prepared);
    return runner_for(stage)(workspace, stage, &prepared, out);
}

/* A 3 x 3 box has too little arithmetic to hide the five sweeps over the tile that run_windowed takes to skip missing
 * cells, so it has a kernel that does all in one. */
static void run_skip3x3(struct workspace *workspace, const struct stage *stage, const struct view *in,
                        const struct view *out)
{
    _Alignas(CACHE_LINE) char results[SKIP3X3_BYTES];
    const struct kernels *kernels = workspace->kernels;
    int64_t index[MAX_AXES], size = out->cell_size, row_bytes = region_extent(&out->region, LAST_AXIS) * size;
    memcpy(index, out->region.start, sizeof index);
    do {
        char *row = view_at(out, index);
        const char *corner = view_at(in, index) - in->stride[ROW_AXIS] - size;
        for (int64_t done = 0; done < row_bytes; done += SKIP3X3_BYTES) {
            int64_t bytes = min64(SKIP3X3_BYTES, row_bytes - done);
            prefetcher_report(&workspace->prefetcher, bytes / 2);
            kernels_for(kernels, stage->dtype)
                ->skip3x3(workspace->streaming ? results : row + done, corner + done, in->stride[ROW_AXIS], stage,
                          bytes / size);
            if (workspace->streaming)
                kernels->stream(row + done, results, bytes);
        }
    } while (region_advance(&out->region, LAST_AXIS, index));
}

bool run_windowed(struct workspace *workspace, const struct stage *stage, const struct view *in, const struct view *out)
{
    bool skips = stage_skips_in_sums(stage),
         masks = stage->missing == MISSING_FILL || (stage_puts_back(stage) && !has_no_missing_keys(workspace, stage));
    if (!skips && !masks)
        return runner_for(stage)(workspace, stage, in, out);
    if (skips && stage_is_box3x3(stage) && stage->missing != MISSING_FILL) {
        run_skip3x3(workspace, stage, in, out);
        return true;
    }
    /* Only what is written last may bypass the cache. */
    bool streaming = workspace->streaming;
    struct view sums = *out, weights = *out;
    workspace->streaming = false;
    if (skips) {
        if (!prepare_and_run(workspace, stage, ARITHMETIC_PRESENCE, in, SCRATCH_WEIGHTS, &weights) ||
            !prepare_and_run(workspace, stage, ARITHMETIC_ZEROED, in, SCRATCH_SUMS, &sums))
            return false;
        struct stage rescaling = stage_of_arithmetic(stage, ARITHMETIC_RESCALE, stage->total_weight);
        workspace->streaming = streaming && !masks;
        run_cellwise(workspace, &rescaling, &sums, &weights, masks ? &sums : out);
    } else if (!workspace_view(workspace, SCRATCH_SUMS, &out->region, in->cell_size, &sums) ||
               !runner_for(stage)(workspace, stage, in, &sums)) {
        return false;
    }
    workspace->streaming = streaming;
    struct stage masking = stage_of_mask(stage);
    if (masks)
        run_cellwise(workspace, &masking, &sums, in, out);
    return true;
}
