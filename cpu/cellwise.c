/* The steps that look at one cell at a time. */
#include "cpu/stages.h"

static void run_row(struct workspace *workspace, const struct stage *stage, void *out, const void *in,
                    const void *operand, int64_t length)
{
    const struct kernels *kernels = workspace->kernels;
    if (stage->kind == STAGE_CONVERT)
        workspace->summary.unmarked += kernels->convert(out, in, &stage->conversion, length);
    else if (stage->kind == STAGE_ARITHMETIC)
        kernels_for(kernels, stage->dtype)->arithmetic(out, in, operand, stage, length);
    else if (stage->kind == STAGE_MASK)
        kernels_for_keys(kernels, dtype_size(stage->dtype))->mask(out, in, operand, stage->dtype, length);
    else
        kernels_for_keys(kernels, dtype_size(stage->dtype))->rekey(out, in, stage, length);
}

void run_cellwise(struct workspace *workspace, const struct stage *stage, const struct view *in,
                  const struct view *operand, const struct view *out)
{
    struct row_walk walk, beside;
    row_walk_begin_pair(&walk, &beside, out, in, operand ? operand : in, &out->region);
    do
        run_row(workspace, stage, walk.to, in->data + walk.from_offset,
                operand ? operand->data + beside.from_offset : NULL, walk.length);
    while (row_walk_next(&beside), row_walk_next(&walk));
}

/* Gives the kernel the runs between the cells that equal the marker; or, where a double holds them, NaNs in their
 * place. */
static void summarize_marked(struct workspace *workspace, enum dtype dtype, struct marker marker, const char *cells,
                             int64_t length)
{
    enum { STRIP = 2048 };
    const struct kernels *kernels = workspace->kernels;
    for (int64_t done = 0, count; done < length; done += count) {
        const char *first = cells + done * dtype_size(dtype);
        if (dtype_fits_double(dtype)) {
            _Alignas(64) double values[STRIP];
            count = min64(STRIP, length - done);
            kernels->convert(values, first,
                             &(struct conversion){.from = dtype, .to = DTYPE_FLOAT64, .from_marker = marker}, count);
            kernels->summarize(&workspace->summary, DTYPE_FLOAT64, values, count);
            continue;
        }
        for (count = 0; done + count < length && ((const uint64_t *)first)[count] != marker.cell.u64;)
            count++;
        kernels->summarize(&workspace->summary, dtype, first, count);
        workspace->summary.missing += done + count++ < length;
    }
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
        else if (pass->marker.set)
            summarize_marked(workspace, dtype, pass->marker, walk.to, walk.length);
        else
            workspace->kernels->summarize(&workspace->summary, dtype, walk.to, walk.length);
    } while (row_walk_next(&walk));
    exact_carry(&workspace->summary.sum);
    exact_carry(&workspace->summary.squares);
}
