#include "cpu/stages/short_rows.h"

bool has_short_rows(const struct view *view)
{
    return region_extent(&view->region, LAST_AXIS) * view->cell_size < SLOT_BYTES;
}

struct region joined_rows(const struct stage *stage, const struct view *out)
{
    enum { NARROWEST_VECTOR_BYTES = 16 };
    struct region joined = out->region;
    int64_t length = region_extent(&joined, LAST_AXIS), pitch = length + stage_size(stage, LAST_AXIS) - 1;
    /* Halos must not take more lanes than the vectors gain. */
    if (!has_short_rows(out) || pitch * out->cell_size > length * NARROWEST_VECTOR_BYTES)
        return joined;
    joined.stop[LAST_AXIS] += (region_extent(&joined, ROW_AXIS) - 1) * pitch;
    joined.stop[ROW_AXIS] = joined.start[ROW_AXIS] + 1;
    return joined;
}

bool join_rows(struct workspace *workspace, const struct stage *stage, const struct view *in, const struct view *out,
               struct joining *joining)
{
    struct region joined = joined_rows(stage, out), windows = stage_windows(stage, &out->region);
    *joining = (struct joining){*in, *out, joined.stop[LAST_AXIS] > out->region.stop[LAST_AXIS]};
    if (!joining->joined)
        return true;
    struct view results = joining->in = view_dense(NULL, &windows, in->cell_size);
    joining->in.data = workspace_bytes(workspace, SCRATCH_C, view_bytes(&results));
    results.data = workspace_bytes(workspace, SCRATCH_D, view_bytes(&results));
    if (!joining->in.data || !results.data)
        return false;
    view_copy(&joining->in, in, &windows);
    joining->out = view_part(&results, &joined);
    return true;
}

void split_rows(const struct joining *joining, const struct view *out)
{
    if (joining->joined)
        view_copy(out, &joining->out, &out->region);
}

bool run_on_long_rows(window_runner *run, struct workspace *workspace, const struct stage *stage, const struct view *in,
                      const struct view *out)
{
    struct joining joining;
    if (!join_rows(workspace, stage, in, out, &joining))
        return false;
    workspace->streaming &= !joining.joined;
    if (!run(workspace, stage, &joining.in, &joining.out))
        return false;
    split_rows(&joining, out);
    return true;
}
