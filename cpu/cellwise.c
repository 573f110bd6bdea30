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
        kernels_for_keys(kernels, dtype_size(stage->dtype))->mask(out, in, operand, stage, length);
    else
        workspace->saw_greatest_key |=
            kernels_for_keys(kernels, dtype_size(stage->dtype))->rekey(out, in, stage, length);
}

/* In short pieces, between which the next tile is fetched. Results that bypass the cache pass through L1. */
static void run_pieces(struct workspace *workspace, const struct stage *stage, char *out, const char *in,
                       int64_t in_size, const char *operand, int64_t length)
{
    _Alignas(CACHE_LINE) char results[24 * CACHE_LINE];
    int64_t size = dtype_size(stage->dtype), usual = 16 * (int64_t)CACHE_LINE / size;
    for (int64_t done = 0, count; done < length; done += count) {
        count = length - done < usual * 3 / 2 ? length - done : usual;
        prefetcher_report(&workspace->prefetcher, count * size / CACHE_LINE * (workspace->streaming ? 16 : 8));
        run_row(workspace, stage, workspace->streaming ? results : out + done * size, in + done * in_size,
                operand ? operand + done * size : NULL, count);
        if (workspace->streaming)
            workspace->kernels->stream(out + done * size, results, count * size);
    }
}

void run_cellwise(struct workspace *workspace, const struct stage *stage, const struct view *in,
                  const struct view *operand, const struct view *out)
{
    struct row_walk walk, beside;
    row_walk_begin_pair(&walk, &beside, out, in, operand ? operand : in, &out->region);
    do
        run_pieces(workspace, stage, walk.to, in->data + walk.from_offset, in->cell_size,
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

bool reduce_cells(struct workspace *workspace, const struct view *cells)
{
    const struct pass *pass = workspace->arrangement->batch->pass;
    struct view in_order;
    /* A checksum takes runs of cells in the array's own order. */
    if (pass->reduction == REDUCTION_CHECKSUM && workspace->arrangement->rotation) {
        struct view rotated = unarranged_view(workspace->arrangement, cells);
        if (!workspace_view(workspace, SCRATCH_A, &rotated.region, cells->cell_size, &in_order))
            return false;
        copy_cells(workspace->kernels, NULL, &in_order, &rotated, &in_order.region);
        cells = &in_order;
    }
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
    return true;
}
