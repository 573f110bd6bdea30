/* The reductions that end a pass: stats and checksum. */
#include "cpu/copy.h"
#include "cpu/stages/stages.h"

/* Leaves out the cells that equal the marker. If a double holds the type, they become NaN. Otherwise the kernel gets
 * the runs between them. */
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
