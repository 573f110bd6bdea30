/* Picks the way to find percentiles in a tile: a compiled network, one built for the stage, or ranking. */
#include "cpu/rank/rank.h"
#include "cpu/stages/short_rows.h"

static bool is_median_of_squares(const struct stage *stage)
{
    unsigned axes = stage_axes(stage);
    if (stage->percentile != 50 || __builtin_popcount(axes) != 2)
        return false;
    int side = stage_size(stage, __builtin_ctz(axes));
    return (side == 3 || side == 5 || side == 7) && stage_size(stage, 31 - __builtin_clz(axes)) == side &&
           stage->taps.count == side * side;
}

static bool run_median_of_squares(struct workspace *workspace, const struct stage *stage, const struct view *in,
                                  const struct view *out)
{
    const struct region *region = &out->region;
    int down = __builtin_ctz(stage_axes(stage)), across = 31 - __builtin_clz(stage_axes(stage));
    struct region top_rows = region_with(region, down, region->start[down], region->start[down] + 1);
    struct square_rows rows = {.out_stride = out->stride[down],
                               .in_stride = in->stride[down],
                               .across_stride = in->stride[across],
                               .rows = region_extent(region, down),
                               .length = region_extent(region, LAST_AXIS),
                               .side = stage_size(stage, down),
                               .prefetcher = &workspace->prefetcher};
    int64_t index[MAX_AXES],
        to_corner = stage->before[down] * rows.in_stride + stage->before[across] * rows.across_stride;
    memcpy(index, region->start, sizeof index);
    do {
        rows.out = view_at(out, index);
        rows.in = view_at(in, index) - to_corner;
        kernels_for_keys(workspace->kernels, in->cell_size)->median_squares(&rows);
    } while (region_advance(&top_rows, LAST_AXIS, index));
    return true;
}

/* Roughly, for each result: the sort, and a bit for each cell that enters or leaves the window. */
static int64_t ranking_cycles(const struct stage *stage)
{
    enum { SORTING_CYCLES = 200, EDGE_CYCLES = 6 };
    int64_t longest = 1;
    FOR_EACH_AXIS (axis)
        longest = max64(longest, stage_size(stage, axis));
    return SORTING_CYCLES + EDGE_CYCLES * (int64_t)stage->taps.count / longest;
}

bool run_percentile(struct workspace *workspace, const struct stage *stage, const struct view *in,
                    const struct view *out)
{
    struct region region = joined_rows(stage, out);
    if (is_median_of_squares(stage) && has_no_missing_keys(workspace, stage) &&
        region_extent(&region, LAST_AXIS) * out->cell_size >= SLOT_BYTES)
        return run_on_long_rows(run_median_of_squares, workspace, stage, in, out);
    if (stage->taps.count <= NETWORK_MOST)
        return run_on_long_rows(run_tap_filter, workspace, stage, in, out);
    int64_t cycles = network_cycles(workspace, stage, &region);
    if (cycles >= 0 && cycles * region_cells(&region) < ranking_cycles(stage) * region_cells(&out->region))
        return run_on_long_rows(run_by_network, workspace, stage, in, out);
    return run_by_ranking(workspace, stage, in, out);
}
