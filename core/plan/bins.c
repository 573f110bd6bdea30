#include "core/plan/bins.h"

int64_t bins_items(const struct bins *bins)
{
    int64_t items = 1;
    FOR_EACH_AXIS (axis)
        items *= bins->size[axis];
    return items;
}

int64_t bins_shrinkage(const struct bins *bins)
{
    return bins->active ? ceil_div(bins_items(bins) * bins->words_in, bins->words_out) : 1;
}

struct region bins_of_results(const struct bins *bins, const struct region *results)
{
    struct region positions = remap_untransposed(&bins->order, results);
    return region_with(&positions, LAST_AXIS, positions.start[LAST_AXIS] / bins->words_out,
                       ceil_div(positions.stop[LAST_AXIS], bins->words_out));
}

struct region bins_cells(const struct bins *bins, const struct region *positions)
{
    struct region cells;
    FOR_EACH_AXIS (axis) {
        int64_t size = bins->size[axis] * (axis == LAST_AXIS ? bins->words_in : 1);
        cells.start[axis] = positions->start[axis] * size;
        cells.stop[axis] = min64(positions->stop[axis] * size, bins->shape.extent[axis]);
    }
    return cells;
}
