/* Runs a map over a tile, row by row. */
#include "cpu/map/assembler.h"
#include "cpu/stages/stages.h"

static void write_indices(const struct view *view, enum dtype dtype, int axis)
{
    const struct region *region = &view->region;
    int64_t index[MAX_AXES], length = region_extent(region, LAST_AXIS);
    memcpy(index, region->start, sizeof index);
    do {
        char *row = view_at(view, index);
        for (int64_t i = 0; i < length; i++)
            cell_store(dtype == DTYPE_FLOAT32 ? DTYPE_FLOAT32 : DTYPE_FLOAT64, row, i,
                       (double)(index[axis] + (axis == LAST_AXIS ? i : 0)));
    } while (region_advance(region, LAST_AXIS, index));
}

/* Writes the indices that the code reads into scratch arrays, so the interpreter loads them like any other cells. */
static bool make_indices(struct workspace *workspace, const struct stage *stage, const struct region *region,
                         struct view *views)
{
    struct view view = view_pitched(NULL, region, dtype_size(stage->dtype));
    unsigned axes = stage->code.indexed_axes;
    if (axes && !(view.data = workspace_bytes(workspace, SCRATCH_B, __builtin_popcount(axes) * view_bytes(&view))))
        return false;
    for (; axes; axes &= axes - 1, view.data += view_bytes(&view)) {
        views[__builtin_ctz(axes)] = view;
        write_indices(&view, stage->dtype, __builtin_ctz(axes));
    }
    return true;
}

/* Whether rows of `length` cells follow each other along `axis` in every view. */
static bool rows_follow(const struct view *arrays, const struct view *out, int axis, int64_t length)
{
    for (int base = BASE_ARRAYS; base < BASES; base++)
        if (arrays[base].data && arrays[base].stride[axis] != length * out->cell_size)
            return false;
    return out->stride[axis] == length * out->cell_size;
}

bool run_map(struct workspace *workspace, const struct stage *stage, const struct view *in, const struct view *operands,
             const struct view *out)
{
    const struct region *region = &out->region;
    struct view arrays[BASES] = {[BASE_ARRAYS] = *in};
    for (int i = 0; i < stage->operand_count; i++)
        arrays[BASE_ARRAYS + 1 + i] = operands[i];
    struct map_row row = {.length = region_extent(region, LAST_AXIS),
                          .work = stage->code.cost + 4,
                          .prefetcher = &workspace->prefetcher,
                          .stream = workspace->streaming};
    if (!make_indices(workspace, stage, region, arrays + BASE_INDICES) || !assemble(workspace, stage, arrays, &row))
        return false;
    int outer = LAST_AXIS;
    for (; outer > 0 && (region_extent(region, outer - 1) == 1 || rows_follow(arrays, out, outer - 1, row.length));
         outer--)
        row.length *= region_extent(region, outer - 1);
    int64_t index[MAX_AXES];
    int last_base = stage->code.indexed_axes ? BASES - 1 : BASE_ARRAYS + stage->operand_count;
    memcpy(index, region->start, sizeof index);
    do {
        for (int base = BASE_ARRAYS; base <= last_base; base++)
            row.bases[base] = arrays[base].data ? view_at(&arrays[base], index) : NULL;
        row.out = view_at(out, index);
        kernels_for(workspace->kernels, stage->dtype)->map(&row);
    } while (region_advance(region, outer, index));
    return true;
}
