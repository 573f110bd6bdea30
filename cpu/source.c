#include "cpu/stages.h"

void copy_cells(const struct kernels *kernels, struct prefetcher *prefetcher, const struct view *to,
                const struct view *from, const struct region *region)
{
    bool turns =
        from->stride[LAST_AXIS] != from->cell_size && to->stride[LAST_AXIS] == to->cell_size && !region_empty(region);
    int across = turns ? view_transposed_axis(from, region) : -1;
    if (across < 0) {
        view_copy(to, from, region);
        return;
    }
    struct turn turn = {.out_stride = to->stride[across],
                        .in_stride = from->stride[LAST_AXIS],
                        .prefetcher = prefetcher,
                        .rows = region_extent(region, across),
                        .length = region_extent(region, LAST_AXIS)};
    struct region corners = region_with(region, across, region->start[across], region->start[across] + 1);
    int64_t index[MAX_AXES];
    memcpy(index, region->start, sizeof index);
    do {
        turn.out = view_at(to, index);
        turn.in = view_at(from, index);
        kernels->turn[__builtin_ctzll((uint64_t)to->cell_size)](&turn);
    } while (region_advance(&corners, LAST_AXIS, index));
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

static struct view wrapped_piece(const struct view *view, const struct wrap_walk *walk)
{
    struct view piece = view_part(view, &walk->piece);
    piece.region = walk->inside;
    return piece;
}

void gather_wrapped(struct workspace *workspace, const struct shape *shape, struct view_set from,
                    const struct view *out)
{
    for (struct wrap_walk walk = wrap_walk_over(shape, &out->region); wrap_walk_next(&walk);) {
        struct view piece = wrapped_piece(out, &walk);
        gather_cells(workspace, from.views, from.count, &piece);
    }
}

static void generate(const struct workspace *workspace, const struct pass *pass, const struct view *out)
{
    struct view indices = view_of_offsets(&pass->shape);
    struct row_walk walk;
    row_walk_begin(&walk, out, &indices, &out->region);
    do
        workspace->kernels->random((double *)walk.to, &pass->source.random, walk.from_offset, walk.length);
    while (row_walk_next(&walk));
}

void source_fill(struct workspace *workspace, const struct pass *pass, const struct task *task, const struct view *out)
{
    if (pass->source.kind == SOURCE_FILL) {
        view_fill(out, &out->region, &pass->source.fill);
    } else if (pass->source.kind == SOURCE_CELLS) {
        gather_wrapped(workspace, &pass->shape, (struct view_set){task->inputs, task->input_count}, out);
    } else {
        for (struct wrap_walk walk = wrap_walk_over(&pass->shape, &out->region); wrap_walk_next(&walk);) {
            struct view piece = wrapped_piece(out, &walk);
            generate(workspace, pass, &piece);
        }
    }
}
