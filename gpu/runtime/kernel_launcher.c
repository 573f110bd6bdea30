#include "gpu/runtime/kernel_launcher.h"

#include "gpu/codegen/shapes.h"

struct status launcher_launch(const struct kernel_launcher *launcher, struct geometry geometry)
{
    return module_launch(launcher->gpu, launcher->module, launcher->gpu->compute_stream, geometry, launcher->arguments,
                         sizeof *launcher->arguments);
}

static struct strided strided_from(const struct view *view, const struct region *region)
{
    struct strided cells = {view->data ? view_at(view, region->start) : NULL, {0}};
    memcpy(cells.stride, view->stride, sizeof cells.stride);
    return cells;
}

void launcher_set_region(const struct kernel_launcher *launcher, const struct region *region)
{
    struct launch *arguments = launcher->arguments;
    const struct bins *bins = launcher->plan->bins;
    struct region positions = bins ? bins_of_results(bins, region) : *region;
    arguments->held = bins ? bins_cells(bins, &positions) : launcher->views->in.region;
    arguments->in = strided_from(&launcher->views->in, bins ? &arguments->held : region);
    arguments->out = strided_from(&launcher->views->out, region);
    for (int i = 0; i < MOST_OPERANDS; i++)
        arguments->operands[i] = strided_from(&launcher->views->operands[i], region);
    FOR_EACH_AXIS (axis) {
        arguments->origin[axis] = region->start[axis];
        arguments->extent[axis] = region_extent(region, axis);
    }
}

/* The multiplier is 2^(31 + shift) / value, rounded up, which is exact for every number below 2^31. */
struct items items_of(const int64_t counts[MAX_AXES])
{
    struct items items = {.count = 1};
    FOR_EACH_AXIS (axis) {
        uint32_t value = (uint32_t)counts[axis], shift = value > 1 ? 32 - (uint32_t)__builtin_clz(value - 1) : 0;
        items.along[axis] = (struct divisor){value, (uint32_t)ceil_div(INT64_C(1) << (31 + shift), value), shift};
        items.count *= value;
    }
    return items;
}

static bool is_aligned(const struct strided *in_memory, int64_t cell_size, int cells, const int64_t extent[MAX_AXES])
{
    uint64_t bits = (uintptr_t)in_memory->data;
    for (int axis = 0; axis < LAST_AXIS; axis++)
        bits |= extent[axis] > 1 ? (uint64_t)in_memory->stride[axis] : 0;
    return !in_memory->data ||
           (in_memory->stride[LAST_AXIS] == cell_size && bits % (uint64_t)min64(cells * cell_size, WORD_BYTES) == 0);
}

bool launcher_is_aligned(const struct kernel_launcher *launcher, int cells, const int64_t extent[MAX_AXES])
{
    const struct launch *arguments = launcher->arguments;
    bool aligned = is_aligned(&arguments->in, kernel_input_size(launcher->plan), cells, extent) &&
                   is_aligned(&arguments->out, kernel_output_size(launcher->plan), cells, extent);
    for (int i = 0; i < launcher->plan->operand_count; i++)
        aligned &= is_aligned(&arguments->operands[i], dtype_size(launcher->plan->operand_dtypes[i]), cells, extent);
    return aligned;
}
