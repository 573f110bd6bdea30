/* The steps that look at one cell at a time. */
#include "cpu/stages.h"

bool stage_convert(struct workspace *workspace, const struct stage *stage, const struct view *in,
                   const struct view *out)
{
    struct row_walk walk;
    row_walk_begin(&walk, out, in, &out->region);
    do
        workspace->kernels->convert(walk.to, stage->dtype, in->data + walk.from_offset, stage->input_dtype,
                                    walk.length);
    while (row_walk_next(&walk));
    return true;
}

void reduce_cells(struct workspace *workspace, const struct pass *pass, const struct view *cells)
{
    struct view indices = view_of_offsets(&pass->shape);
    enum dtype dtype = pass_dtype(pass);
    struct row_walk walk;
    row_walk_begin(&walk, cells, pass->reduction == REDUCTION_CHECKSUM ? &indices : cells, &cells->region);
    do {
        if (pass->reduction == REDUCTION_CHECKSUM)
            workspace->summary.checksum += workspace->kernels->checksum(walk.to, dtype, walk.from_offset, walk.length);
        else
            workspace->kernels->summarize(&workspace->summary, dtype, walk.to, walk.length);
    } while (row_walk_next(&walk));
    exact_carry(&workspace->summary.sum);
    exact_carry(&workspace->summary.squares);
}
