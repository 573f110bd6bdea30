#include "cpu/copy.h"

static void transpose_cells(const struct kernels *kernels, struct prefetcher *prefetcher, const struct view *to,
                            const struct view *from, int across)
{
    const struct region *region = &to->region;
    struct transposition matrix = {.out_stride = to->stride[across],
                                   .in_stride = from->stride[LAST_AXIS],
                                   .prefetcher = prefetcher,
                                   .rows = region_extent(region, across),
                                   .length = region_extent(region, LAST_AXIS)};
    struct region corners = region_with(region, across, region->start[across], region->start[across] + 1);
    /* An outer axis that continues the rows or the columns in both views is merged into them. */
    for (int axis = ROW_AXIS; axis >= 0; axis--) {
        int64_t extent = region_extent(&corners, axis), size = to->cell_size;
        if (from->stride[axis] == matrix.rows * size && to->stride[axis] == matrix.rows * matrix.out_stride)
            matrix.rows *= extent;
        else if (to->stride[axis] == matrix.length * size && from->stride[axis] == matrix.length * matrix.in_stride)
            matrix.length *= extent;
        else
            continue;
        corners.stop[axis] = corners.start[axis] + 1;
    }
    int64_t index[MAX_AXES];
    memcpy(index, region->start, sizeof index);
    do {
        matrix.out = view_at(to, index);
        matrix.in = view_at(from, index);
        kernels->transpose[__builtin_ctzll((uint64_t)to->cell_size)](&matrix);
    } while (region_advance(&corners, LAST_AXIS, index));
}

void copy_cells(const struct kernels *kernels, struct prefetcher *prefetcher, const struct view *to,
                const struct view *from, const struct region *region)
{
    if (region_empty(region))
        return;
    int last = to->stride[LAST_AXIS] == to->cell_size ? LAST_AXIS : view_transposed_axis(to, region);
    struct view target = view_part(to, region), source = view_part(from, region);
    if (last >= 0) {
        target = view_swap_axes(&target, last, LAST_AXIS);
        source = view_swap_axes(&source, last, LAST_AXIS);
    }
    bool transposes = last >= 0 && source.stride[LAST_AXIS] != source.cell_size;
    int across = transposes ? view_transposed_axis(&source, &source.region) : -1;
    if (across < 0)
        view_copy(to, from, region);
    else
        transpose_cells(kernels, prefetcher, &target, &source, across);
}

void stream_cells(const struct kernels *kernels, const struct view *to, const struct view *from)
{
    struct row_walk walk;
    row_walk_begin(&walk, to, from, &to->region);
    do
        kernels->stream(walk.to, from->data + walk.from_offset, walk.length * to->cell_size);
    while (row_walk_next(&walk));
}

void gather_cells(struct workspace *workspace, const struct view *views, size_t count, const struct view *out)
{
    for (size_t i = 0; i < count; i++) {
        struct region shared = region_intersect(&views[i].region, &out->region);
        copy_cells(workspace->kernels, &workspace->prefetcher, out, &views[i], &shared);
    }
}

struct view wrapped_part(const struct view *view, const struct wrap_walk *walk)
{
    struct view part = view_part(view, &walk->part);
    part.region = walk->inside;
    return part;
}

void gather_wrapped(struct workspace *workspace, const struct shape *shape, struct view_set from,
                    const struct view *out)
{
    for (struct wrap_walk walk = wrap_walk_over(shape, &out->region); wrap_walk_next(&walk);) {
        struct view part = wrapped_part(out, &walk);
        gather_cells(workspace, from.views, from.count, &part);
    }
}
