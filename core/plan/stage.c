#include "core/plan/stage.h"

#define FACTS(kind, name, cost, ...) [kind] = {.has_window = true, .tap_cost = (cost)},

/* The kinds that look at one cell need no row. */
const struct stage_facts stage_facts[STAGE_KINDS] = {
    [STAGE_BOX] = {.has_window = true, .is_linear = true, .is_separable = true},
    [STAGE_SEPARABLE] = {.has_window = true, .is_linear = true, .is_separable = true},
    [STAGE_CORRELATE] = {.has_window = true, .is_linear = true, .tap_cost = 1},
    [STAGE_MAP] = {.has_window = true},
    [STAGE_MINIMUM] = {.has_window = true, .is_separable = true, .tap_cost = 1},
    [STAGE_RANK] = {.has_window = true, .tap_cost = 32},
    FLOAT_FILTERS(FACTS) KEY_FILTERS(FACTS)};

bool stage_is_box3x3(const struct stage *stage)
{
    FOR_EACH_AXIS (axis)
        if (stage->before[axis] != (axis >= ROW_AXIS) || stage->after[axis] != (axis >= ROW_AXIS) ||
            stage->rim_before[axis] > stage->before[axis])
            return false;
    return stage->kind == STAGE_BOX;
}

bool stage_is_mean3x3(const struct stage *stage)
{
    return stage_is_box3x3(stage) && stage->divisor == 9 && stage->missing == MISSING_PROPAGATE;
}

unsigned stage_axes(const struct stage *stage)
{
    unsigned axes = 0;
    FOR_EACH_AXIS (axis)
        axes |= (unsigned)(stage_size(stage, axis) > 1) << axis;
    return axes;
}

int64_t stage_cost(const struct stage *stage)
{
    if (!stage_has_window(stage) || stage_is_map(stage))
        return max64(stage->code.cost, 1);
    if (stage->kind == STAGE_MODE)
        return (int64_t)stage->taps.count * stage->taps.count;
    int64_t cost = (int64_t)stage->taps.count * stage_facts[stage->kind].tap_cost;
    for (int axis = 0; axis < MAX_AXES && stage->taps.count == 0; axis++)
        cost += stage->kind == STAGE_SEPARABLE ? stage->axis_taps[axis].count : min64(stage_size(stage, axis), 16);
    return stage->missing == MISSING_PROPAGATE ? cost : 2 * cost;
}

struct region stage_rim(const struct stage *stage, const struct shape *shape, const struct region *region, int axis,
                        int side)
{
    int64_t depth = side ? stage->rim_after[axis] : stage->rim_before[axis];
    int64_t start = side ? shape->extent[axis] - depth : 0;
    struct region rim = region_with(region, axis, start, start + depth);
    return region_intersect(region, &rim);
}

struct region stage_windows(const struct stage *stage, const struct region *region)
{
    struct region windows = *region;
    FOR_EACH_AXIS (axis) {
        windows.start[axis] -= stage->before[axis];
        windows.stop[axis] += stage->after[axis];
    }
    return windows;
}

struct region stage_cells_behind(const struct stage *stage, const struct shape *shape, const struct region *windows)
{
    struct region cells = *windows;
    FOR_EACH_AXIS (axis) {
        enum boundary boundary = stage->boundary[axis];
        if (stage_size(stage, axis) == 1 || boundary == BOUNDARY_WRAP)
            continue;
        int64_t extent = shape->extent[axis], start = windows->start[axis], stop = windows->stop[axis];
        /* What is folded back at one end may reach past the window's other end. */
        if (boundary == BOUNDARY_REFLECT || boundary == BOUNDARY_MIRROR) {
            int64_t skipped = boundary == BOUNDARY_MIRROR;
            if (windows->start[axis] < 0)
                stop = max64(stop, skipped - windows->start[axis]);
            if (windows->stop[axis] > extent)
                start = min64(start, 2 * extent - skipped - windows->stop[axis]);
        }
        cells.start[axis] = max64(start, 0);
        cells.stop[axis] = min64(stop, extent);
    }
    return cells;
}

struct stage stage_of_arithmetic(const struct stage *stage, enum arithmetic arithmetic, double value)
{
    return (struct stage){.kind = STAGE_ARITHMETIC,
                          .input_dtype = stage->dtype,
                          .dtype = stage->dtype,
                          .operands[0].dtype = stage->dtype,
                          .arithmetic = arithmetic,
                          .value = value};
}

struct stage stage_of_mask(const struct stage *stage)
{
    return (struct stage){.kind = STAGE_MASK,
                          .input_dtype = stage->dtype,
                          .dtype = stage->dtype,
                          .missing = stage->missing,
                          .operands[0].dtype = stage->dtype,
                          .operand_count = 1};
}
