#include "gpu/codegen/runs.h"

/* Threads lie side by side along the last axis, so they slide along another if the window has one. */
static int sliding_axis(const struct stage *stage)
{
    int longest = 0;
    for (int axis = 1; axis < LAST_AXIS; axis++)
        longest = stage_size(stage, axis) >= stage_size(stage, longest) ? axis : longest;
    return stage_size(stage, longest) > 1 ? longest : LAST_AXIS;
}

/* The run that ends just before the tap, or NULL. */
static struct window_run *run_before(struct window_runs *found, const struct tap *tap)
{
    for (struct window_run *run = found->runs + found->count; run-- > found->runs;) {
        bool follows = true;
        for (int axis = LAST_AXIS; axis >= 0 && follows; axis--)
            follows = tap->offset[axis] == run->offset[axis] + (axis == found->axis ? run->length : 0);
        if (follows)
            return run;
    }
    return NULL;
}

/* Taps ascend along each line. If they did not, the runs would only be shorter. */
bool window_runs_find(const struct pass *pass, const struct op *op, struct window_runs *found)
{
    found->axis = sliding_axis(&op->stage);
    found->count = 0;
    for (int t = 0; t < op_tap_count(op); t++) {
        struct tap tap = op_tap(pass, op, t);
        struct window_run *run = run_before(found, &tap);
        if (!run && found->count == MOST_WINDOW_RUNS)
            return false;
        if (!run) {
            run = &found->runs[found->count++];
            memcpy(run->offset, tap.offset, sizeof run->offset);
            run->length = 0;
        }
        run->length++;
    }
    return true;
}
