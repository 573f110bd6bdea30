#include "cpu/stages.h"

static void gather(const struct task *task, const struct view *out)
{
    for (size_t i = 0; i < task->input_count; i++) {
        struct region shared = region_intersect(&task->inputs[i].region, &out->region);
        view_copy(out, &task->inputs[i], &shared);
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

void source_fill(const struct workspace *workspace, const struct pass *pass, const struct task *task,
                 const struct view *out)
{
    if (pass->source.kind == SOURCE_FILL) {
        view_fill(out, &out->region, &pass->source.fill);
        return;
    }
    struct wrap_walk walk = wrap_walk_over(&pass->shape, &out->region);
    while (wrap_walk_next(&walk)) {
        struct view piece = view_part(out, &walk.piece);
        piece.region = walk.inside;
        if (pass->source.kind == SOURCE_RANDOM)
            generate(workspace, pass, &piece);
        else
            gather(task, &piece);
    }
}
