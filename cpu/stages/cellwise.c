/* The stages that look at one cell at a time. */
#include "cpu/stages/stages.h"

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

/* Works in short parts, and prefetches the next tile between them. Results that bypass the cache go through a buffer in
 * L1. */
static void run_row_in_parts(struct workspace *workspace, const struct stage *stage, char *out, const char *in,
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
        run_row_in_parts(workspace, stage, walk.to, in->data + walk.from_offset, in->cell_size,
                         operand ? operand->data + beside.from_offset : NULL, walk.length);
    while (row_walk_next(&beside), row_walk_next(&walk));
}
