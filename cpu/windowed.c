/* Picks the way to run a stage that has a window, and deals with missing cells around it. */
#include "cpu/stages.h"

static windowed_stage *way_for(const struct stage *stage)
{
    if (stage->kind == STAGE_RANK && stage->taps.count > NETWORK_MOST)
        return stage_ranking;
    if (stage->taps.count > 0)
        return stage_of_taps;
    return stage->kind == STAGE_BOX ? stage_box : stage->kind == STAGE_LEAST ? stage_least : stage_separable;
}

/* Runs the stage on the cells' presence, and on the cells with zeros in their holes. */
static bool run_skipping(struct workspace *workspace, const struct stage *stage, const struct view *in,
                         const struct view *out)
{
    struct region windows = stage_windows(stage, &out->region);
    struct view prepared, weights;
    if (!workspace_view(workspace, SCRATCH_PREPARED, &windows, in->cell_size, &prepared) ||
        !workspace_view(workspace, SCRATCH_WEIGHTS, &out->region, in->cell_size, &weights))
        return false;
    for (int turn = 0; turn < 2; turn++) {
        struct stage preparing = stage_of_arithmetic(stage, turn ? ARITHMETIC_ZEROED : ARITHMETIC_PRESENCE, 0);
        run_cellwise(workspace, &preparing, in, NULL, &prepared);
        if (!way_for(stage)(workspace, stage, &prepared, turn ? out : &weights))
            return false;
    }
    struct stage rescaling = stage_of_arithmetic(stage, ARITHMETIC_RESCALE, stage->total_weight);
    run_cellwise(workspace, &rescaling, out, &weights, out);
    return true;
}

bool run_windowed(struct workspace *workspace, const struct stage *stage, const struct view *in, const struct view *out)
{
    bool skips = stage_is_linear(stage) && stage->missing != MISSING_PROPAGATE;
    if (!(skips ? run_skipping : way_for(stage))(workspace, stage, in, out))
        return false;
    if (stage->missing == MISSING_PRESERVE)
        run_cellwise(workspace, &(struct stage){.kind = STAGE_MASK, .dtype = stage->dtype}, out, in, out);
    return true;
}
