#include "core/plan/tiling.h"

enum {
    ROW_COST = 200, /* Starting a row costs about as much as this many cells. */
    ROW_MULTIPLE = 16,
};

struct grid pass_tiles(const struct pass *pass, const struct region *region, int64_t wanted_bytes, int64_t most_bytes)
{
    struct grid tiles = {.whole = *region};
    int64_t halo[MAX_AXES] = {0}, cell_size = pass_widest_cell(pass);
    FOR_EACH_AXIS (axis) {
        tiles.step[axis] = region_extent(region, axis);
        for (int s = 0; s < pass->stage_count; s++)
            halo[axis] += stage_size(&pass->stages[s], axis) - 1;
    }
    /* Halve the axis where that wastes least. */
    for (;;) {
        int64_t bytes = cell_size;
        int best = 0;
        double best_ratio = 0;
        FOR_EACH_AXIS (axis) {
            double waste = (double)halo[axis] + (axis == LAST_AXIS ? ROW_COST : 0.25);
            bytes *= tiles.step[axis] + halo[axis];
            if (tiles.step[axis] > 1 && (double)tiles.step[axis] / waste > best_ratio) {
                best_ratio = (double)tiles.step[axis] / waste;
                best = axis;
            }
        }
        if (bytes <= wanted_bytes || (best_ratio < 4 && bytes <= most_bytes) || best_ratio == 0)
            return tiles;
        tiles.step[best] = ceil_div(tiles.step[best], 2);
        if (best == LAST_AXIS && tiles.step[best] > 2 * (int64_t)ROW_MULTIPLE)
            tiles.step[best] = round_up(tiles.step[best], ROW_MULTIPLE);
    }
}

void pass_shrink_boxes(const struct pass *pass, struct grid *parts, int64_t wanted_bytes, int64_t most_bytes)
{
    for (;;) {
        double bytes = (double)pass_widest_cell(pass), best_share = 1;
        int best = -1;
        FOR_EACH_AXIS (axis) {
            int64_t step = parts->step[axis], extent = pass->shape.extent[axis], halo = 2 * pass_reach(pass, axis);
            double now = (double)min64(step + halo, extent);
            double share = (double)min64(ceil_div(step, 2) + halo, extent) / now + (axis == LAST_AXIS ? 0.05 : 0);
            bytes *= now;
            if (step > 1 && share < best_share) {
                best_share = share;
                best = axis;
            }
        }
        if (bytes <= (double)wanted_bytes || best < 0 || (best_share > 0.8 && bytes <= (double)most_bytes))
            return;
        parts->step[best] = ceil_div(parts->step[best], 2);
    }
}
