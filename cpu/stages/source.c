/* A pass's source on one tile: stored cells, a constant, or random numbers. */
#include "cpu/copy.h"
#include "cpu/stages/stages.h"

static void generate(const struct workspace *workspace, const struct pass *pass, const struct view *out)
{
    struct view indices = view_of_offsets(&pass->shape);
    for (struct wrap_walk wrap = wrap_walk_over(&pass->shape, &out->region); wrap_walk_next(&wrap);) {
        struct view part = wrapped_part(out, &wrap);
        struct row_walk walk;
        row_walk_begin(&walk, &part, &indices, &part.region);
        do
            workspace->kernels->random((double *)walk.to, &pass->source.random, walk.from_offset, walk.length);
        while (row_walk_next(&walk));
    }
}

bool source_fill(struct workspace *workspace, const struct task *task, const struct view *out)
{
    const struct arrangement *arrangement = workspace->arrangement;
    const struct pass *pass = arrangement->pass;
    if (pass->source.kind == SOURCE_FILL) {
        view_fill(out, &out->region, &pass->source.fill);
    } else if (pass->source.kind == SOURCE_CELLS) {
        gather_wrapped(workspace, &pass->shape, (struct view_set){task->inputs, task->input_count}, out);
    } else if (!arrangement->rotation) {
        generate(workspace, pass, out);
    } else {
        /* Random cells come in the array's own order. */
        struct view wanted = unarranged_view(arrangement, out), made;
        if (!workspace_view(workspace, SCRATCH_A, &wanted.region, out->cell_size, &made))
            return false;
        generate(workspace, arrangement->batch->pass, &made);
        copy_cells(workspace->kernels, NULL, &wanted, &made, &made.region);
    }
    return true;
}
