#include "core/plan/pass.h"

enum dtype pass_dtype(const struct pass *pass)
{
    return pass->stage_count ? pass->stages[pass->stage_count - 1].dtype : pass->source.dtype;
}

int64_t pass_widest_cell(const struct pass *pass)
{
    const struct bins *bins = &pass->source.bins;
    int64_t size = max64(dtype_size(pass->source.dtype), bins_shrinkage(bins) * dtype_size(bins->dtype));
    for (int s = 0; s < pass->stage_count; s++)
        size = max64(size, dtype_size(pass->stages[s].dtype));
    return size;
}

int64_t pass_cost(const struct pass *pass)
{
    int64_t cost = bins_shrinkage(&pass->source.bins);
    cost *= pass->source.bins.statistic == STATISTIC_MODE ? cost : 1;
    for (int s = 0; s < pass->stage_count; s++)
        cost += stage_cost(&pass->stages[s]);
    return cost;
}

const struct shape *pass_input_shape(const struct pass *pass)
{
    return pass->source.bins.active ? &pass->source.bins.shape : &pass->shape;
}

int pass_operand_count(const struct pass *pass, int stop)
{
    int count = 0;
    for (int s = 0; s < stop; s++)
        count += pass->stages[s].operand_count;
    return count;
}

/* Finds the stage that reads operand `*number` of the pass, and renumbers the operand among that stage's own. */
static const struct stage *reader_of(const struct pass *pass, int *number)
{
    const struct stage *stage = pass->stages;
    for (; *number >= stage->operand_count; stage++)
        *number -= stage->operand_count;
    return stage;
}

const struct operand *pass_operand(const struct pass *pass, int number)
{
    const struct stage *stage = reader_of(pass, &number);
    return &stage->operands[number];
}

const struct stage *pass_operand_reader(const struct pass *pass, int number)
{
    return reader_of(pass, &number);
}

void pass_of_operand(const struct pass *pass, int number, struct pass *reading)
{
    const struct stage *stage = reader_of(pass, &number);
    const struct operand *operand = &stage->operands[number];
    *reading = (struct pass){.shape = pass->shape,
                             .source = {.dtype = operand->dtype, .broadcast_axes = operand->broadcast_axes},
                             .stage_count = operand->has_halo};
    reading->stages[0] = *stage;
}

static bool same_edges(const struct stage *a, const struct stage *b)
{
    FOR_EACH_AXIS (axis)
        if (a->boundary[axis] != b->boundary[axis] || a->rim_before[axis] != b->rim_before[axis])
            return false;
    return a->pad.u64 == b->pad.u64 && a->rim.u64 == b->rim.u64 && a->keeps_rim == b->keeps_rim;
}

int pass_mean3x3_repeats(const struct pass *pass, int first, int most)
{
    int count = 0;
    while (count < most && first + count < pass->stage_count && stage_is_mean3x3(&pass->stages[first + count]) &&
           same_edges(&pass->stages[first], &pass->stages[first + count]))
        count++;
    return count;
}

void pass_trace(const struct pass *pass, const struct region *results, struct pass_trace *trace)
{
    trace->made[pass->stage_count] = trace->held[pass->stage_count] = *results;
    for (int s = pass->stage_count - 1; s >= 0; s--) {
        struct region windows = stage_windows(&pass->stages[s], &trace->made[s + 1]);
        trace->made[s] = stage_cells_behind(&pass->stages[s], &pass->shape, &windows);
        trace->held[s] = region_hull(&windows, &trace->made[s]);
    }
}

void pass_inputs(const struct pass *pass, const struct region *results, struct pass_inputs *inputs)
{
    inputs->count = 0;
    if (region_empty(results))
        return;
    if (pass->source.bins.active) {
        struct region positions = bins_of_results(&pass->source.bins, results);
        inputs->regions[inputs->count++] = bins_cells(&pass->source.bins, &positions);
        return;
    }
    struct pass_trace trace;
    pass_trace(pass, results, &trace);
    struct region needed = trace.made[0];
    FOR_EACH_AXIS (axis)
        if (pass->source.broadcast_axes >> axis & 1)
            needed = region_with(&needed, axis, 0, 1);
        else if (region_extent(&needed, axis) >= pass->shape.extent[axis])
            needed = region_with(&needed, axis, 0, pass->shape.extent[axis]);
    struct wrap_walk walk = wrap_walk_over(&pass->shape, &needed);
    while (wrap_walk_next(&walk))
        inputs->regions[inputs->count++] = walk.inside;
}

int64_t pass_reach(const struct pass *pass, int axis)
{
    int64_t reach = 0;
    for (int s = 0; s < pass->stage_count; s++)
        reach += max64(pass->stages[s].before[axis], pass->stages[s].after[axis]);
    return reach;
}

struct wrap_walk wrap_walk_over(const struct shape *shape, const struct region *region)
{
    return (struct wrap_walk){.region = *region, .shape = *shape};
}

static void wrap_walk_place(struct wrap_walk *walk, int axis, int64_t start)
{
    int64_t inside = floor_mod(start, walk->shape.extent[axis]);
    int64_t length = min64(walk->shape.extent[axis] - inside, walk->region.stop[axis] - start);
    walk->part.start[axis] = start;
    walk->part.stop[axis] = start + length;
    walk->inside.start[axis] = inside;
    walk->inside.stop[axis] = inside + length;
}

bool wrap_walk_next(struct wrap_walk *walk)
{
    if (!walk->started) {
        if (region_empty(&walk->region))
            return false;
        FOR_EACH_AXIS (axis)
            wrap_walk_place(walk, axis, walk->region.start[axis]);
        walk->started = true;
        return true;
    }
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        bool more = walk->part.stop[axis] < walk->region.stop[axis];
        wrap_walk_place(walk, axis, more ? walk->part.stop[axis] : walk->region.start[axis]);
        if (more)
            return true;
    }
    return false;
}
