/* The 3 x 3 mean, halod's main job. This file hands the kernel pointers to rows where they lie, in blocks, halos or
 * scratch, so no cell is copied and the boundary costs nothing. */
#include "core/array/grid.h"
#include "cpu/copy.h"
#include "cpu/stages/stages.h"

enum { ROWS_PER_CALL = 64 };

struct locator {
    const struct stage *stage;
    const struct scattered_cells *cells;
    const char *pad_row;
};

/* Finds the index under which the views hold a cell. False if the cell is the boundary's constant. */
static bool held_index(const struct locator *locator, const int64_t index[MAX_AXES], int64_t held[MAX_AXES])
{
    FOR_EACH_AXIS (axis) {
        enum boundary boundary = axis >= ROW_AXIS ? locator->stage->boundary[axis] : BOUNDARY_WRAP;
        held[axis] = index[axis];
        if (boundary == BOUNDARY_WRAP && locator->cells->unwrapped)
            continue;
        held[axis] = boundary_index(boundary, index[axis], locator->cells->shape->extent[axis]);
        if (held[axis] < 0)
            return false;
    }
    return true;
}

/* Points at `count` cells down a column from `top`. Returns how many cells are adjacent from each of them. */
static int64_t locate_column(const struct locator *locator, const int64_t top[MAX_AXES], int64_t count,
                             const char **pointers)
{
    int64_t index[MAX_AXES], held[MAX_AXES], adjacent = INT64_MAX;
    memcpy(index, top, sizeof index);
    for (int64_t done = 0; done < count;) {
        index[ROW_AXIS] = top[ROW_AXIS] + done;
        if (!held_index(locator, index, held)) {
            pointers[done++] = locator->pad_row;
            continue;
        }
        const struct view *view = locator->cells->views;
        while (!region_holds(&view->region, held))
            view++;
        int64_t run = held[ROW_AXIS] == index[ROW_AXIS] ? view->region.stop[ROW_AXIS] - held[ROW_AXIS] : 1;
        const char *cell = view_at(view, held);
        for (int64_t i = 0; i < run && done < count; i++)
            pointers[done++] = cell + i * view->stride[ROW_AXIS];
        adjacent = min64(adjacent, view->region.stop[LAST_AXIS] - held[LAST_AXIS]);
    }
    return adjacent;
}

/* Makes `count` rows from the one that starts at `first`. */
static void mean_rows(const struct locator *locator, const struct real_kernels *kernels, const struct view *out,
                      const int64_t first[MAX_AXES], int64_t count, bool stream)
{
    const char *left[ROWS_PER_CALL + 2], *middle[ROWS_PER_CALL + 2], *right[ROWS_PER_CALL + 2];
    struct stencil_rows rows = {left, middle, right, view_at(out, first), out->stride[ROW_AXIS], count, 0, stream};
    int64_t top[MAX_AXES], stop = out->region.stop[LAST_AXIS];
    memcpy(top, first, sizeof top);
    top[ROW_AXIS]--;
    for (int64_t column = first[LAST_AXIS]; column < stop; column += rows.length) {
        top[LAST_AXIS] = column;
        rows.length = min64(locate_column(locator, top, count + 2, middle), stop - column);
        top[LAST_AXIS] = column - 1;
        locate_column(locator, top, count + 2, left);
        top[LAST_AXIS] = column + rows.length;
        locate_column(locator, top, count + 2, right);
        kernels->mean3x3(&rows);
        rows.out += rows.length * out->cell_size;
    }
}

bool run_mean3x3(struct workspace *workspace, const struct stage *stage, const struct scattered_cells *in,
                 const struct view *out)
{
    const struct region *region = &out->region;
    bool pads_rows = stage->boundary[ROW_AXIS] == BOUNDARY_CONSTANT &&
                     (region->start[ROW_AXIS] == 0 || region->stop[ROW_AXIS] == in->shape->extent[ROW_AXIS]);
    struct region pad_region = {.stop = {1, 1, 1, 1, pads_rows ? region_extent(region, LAST_AXIS) : 1}};
    struct view pad_row;
    if (!workspace_view(workspace, SCRATCH_A, &pad_region, out->cell_size, &pad_row))
        return false;
    view_fill(&pad_row, &pad_region, &stage->pad);

    struct locator locator = {stage, in, pad_row.data};
    int64_t first[MAX_AXES], stop = region->stop[ROW_AXIS];
    memcpy(first, region->start, sizeof first);
    do {
        for (first[ROW_AXIS] = region->start[ROW_AXIS]; first[ROW_AXIS] < stop; first[ROW_AXIS] += ROWS_PER_CALL)
            mean_rows(&locator, kernels_for(workspace->kernels, stage->dtype), out, first,
                      min64(ROWS_PER_CALL, stop - first[ROW_AXIS]), workspace->streaming);
    } while (region_advance(region, ROW_AXIS, first));
    return true;
}

/* Points at the rows of a strip's windows. They are read in place if each is contiguous and can be read past its end.
 * Otherwise they are gathered into scratch. */
static bool find_strip(struct workspace *workspace, const struct locator *locator, const struct region *windows,
                       int64_t cell_size, const char **rows)
{
    int64_t count = region_extent(windows, ROW_AXIS), overread = MEANS_OVERREAD_BYTES / cell_size;
    if (locate_column(locator, windows->start, count, rows) >= region_extent(windows, LAST_AXIS) + overread)
        return true;
    struct region padded =
        region_with(windows, LAST_AXIS, windows->start[LAST_AXIS], windows->stop[LAST_AXIS] + overread);
    struct view gathered;
    if (!workspace_view(workspace, SCRATCH_B, &padded, cell_size, &gathered))
        return false;
    gathered.region = *windows;
    gather_cells(workspace, locator->cells->views, locator->cells->count, &gathered);
    for (int64_t row = 0; row < count; row++)
        rows[row] = gathered.data + row * gathered.stride[ROW_AXIS];
    return true;
}

bool run_repeated_means(struct workspace *workspace, const struct stage *stage, int steps,
                        const struct scattered_cells *in, const struct view *out)
{
    struct grid strips = {out->region,
                          {1, 1, 1, region_extent(&out->region, ROW_AXIS), MEANS_STRIP_BYTES / out->cell_size}};
    const char **rows =
        workspace_bytes(workspace, SCRATCH_A, (strips.step[ROW_AXIS] + 2 * (int64_t)steps) * (int64_t)sizeof *rows);
    struct locator locator = {stage, in, NULL};
    for (struct grid_walk walk = grid_walk_over(&strips, &strips.whole); grid_walk_next(&walk);) {
        struct region windows = walk.part;
        for (int step = 0; step < steps; step++)
            windows = stage_windows(stage, &windows);
        if (!rows || !find_strip(workspace, &locator, &windows, out->cell_size, rows))
            return false;
        struct means_strip strip = {rows,
                                    view_at(out, walk.part.start),
                                    out->stride[ROW_AXIS],
                                    strips.step[ROW_AXIS],
                                    region_extent(&walk.part, LAST_AXIS),
                                    steps,
                                    workspace->streaming};
        kernels_for(workspace->kernels, stage->dtype)->means(&strip);
    }
    return true;
}
