#include "cpu/prefetcher.h"

/* The target's cells in one of its views, with the axis along which they are adjacent last. None if there is no
 * such. */
static struct view wanted_cells(const struct prefetch_target *target, const struct view *view)
{
    struct region shared = region_intersect(&view->region, &target->region);
    int axis = view->stride[LAST_AXIS] == view->cell_size ? LAST_AXIS : view_transposed_axis(view, &shared);
    if (axis < 0 || region_empty(&shared))
        return (struct view){0};
    struct view cells = view_part(view, &shared);
    return view_swap_axes(&cells, axis, LAST_AXIS);
}

void prefetcher_next_row(struct prefetcher *prefetcher)
{
    struct row_walk *walk = &prefetcher->walk;
    prefetcher->walking = prefetcher->walking && row_walk_next(walk);
    for (struct prefetch_target *target = prefetcher->targets; target < prefetcher->targets + 2; target++) {
        for (; !prefetcher->walking && target->count > 0; target->count--) {
            struct view cells = wanted_cells(target, target->views++);
            if ((prefetcher->walking = cells.data))
                row_walk_begin(walk, &cells, &cells, &cells.region);
        }
    }
    prefetcher->at = prefetcher->walking ? (uintptr_t)walk->to / CACHE_LINE * CACHE_LINE : 0;
    prefetcher->row_end = prefetcher->walking ? (uintptr_t)(walk->to + walk->length * walk->to_stride[LAST_AXIS]) : 0;
}

void prefetcher_aim(struct prefetcher *prefetcher, struct prefetch_target inputs, struct prefetch_target operands)
{
    int64_t bytes = 0, work = prefetcher->work;
    *prefetcher = (struct prefetcher){.targets = {inputs, operands}};
    for (const struct prefetch_target *target = prefetcher->targets; target < prefetcher->targets + 2; target++)
        bytes += target->count ? region_cells(&target->region) * target->views->cell_size : 0;
    /* A little faster than evenly, since rows do not start on lines and tiles differ. */
    prefetcher->credit_for_work = work ? bytes * 5 / 4 * (PREFETCH_CREDIT / CACHE_LINE) / work + 1 : 0;
    prefetcher_next_row(prefetcher);
}
