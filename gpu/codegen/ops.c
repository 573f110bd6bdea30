#include "gpu/codegen/ops.h"

enum { LONGEST_LISTED_MINIMUM = 33 }; /* Scanning segments costs about as much as this many comparisons. */

#define FLOAT_ENTRY(kind, name, cost, effect, in_float64) \
    [kind] = {#name, .takes_skips = true, .most_listed = 49, .tap_cost = (cost), .uses_float64 = (in_float64)},
#define KEY_ENTRY(kind, name, cost, ...) \
    [kind] = {#name, .takes_can_miss = true, .takes_skips = true, .most_listed = 49, .tap_cost = (cost)},

/* STAGE_SEPARABLE has become a STAGE_CORRELATE for each axis by now, and write_map.c writes maps. */
const struct gpu_filter gpu_filters[STAGE_KINDS] = {
    [STAGE_BOX] = {"plain_sum", .scan = "SumScan", .most_listed = BOX_DIRECT_MOST, .tap_cost = 1},
    [STAGE_CORRELATE] = {"weighted_sum", .most_listed = 128, .tap_cost = 1},
    [STAGE_MINIMUM] = {"minimum", .scan = "MinimumScan", .most_listed = 128, .tap_cost = 1},
    [STAGE_RANK] = {"percentile", .most_listed = NETWORK_MOST, .tap_cost = 10},
    FLOAT_FILTERS(FLOAT_ENTRY) KEY_FILTERS(KEY_ENTRY)};

int op_tap_count(const struct op *op)
{
    const struct stage *stage = &op->stage;
    bool is_box = stage->taps.count == 0 && stage->kind != STAGE_CORRELATE;
    return is_box ? stage_size(stage, __builtin_ctz(stage_axes(stage))) : stage->taps.count;
}

struct tap op_tap(const struct pass *pass, const struct op *op, int number)
{
    const struct stage *stage = &op->stage;
    if (stage->taps.count > 0)
        return pass->taps[stage->taps.first + number];
    struct tap tap = {0};
    int axis = __builtin_ctz(stage_axes(stage));
    tap.offset[axis] = (int16_t)(number - stage->before[axis]);
    return tap;
}

bool op_is_listed(const struct op *op)
{
    if (op->stage.kind == STAGE_MAP)
        return true;
    bool is_box_minimum = op->stage.kind == STAGE_MINIMUM && op->stage.taps.count == 0;
    return op_tap_count(op) <= (is_box_minimum ? LONGEST_LISTED_MINIMUM : gpu_filters[op->stage.kind].most_listed);
}

bool op_is_scanned(const struct op *op)
{
    return op_has_window(op) && op->stage.taps.count == 0 && !op_is_listed(op);
}

int op_cost(const struct op *op)
{
    enum stage_kind kind = op->stage.kind;
    if (stage_is_map(&op->stage))
        return op->stage.code.cost;
    if (!op_has_window(op))
        return op->is_rim ? 0 : kind == STAGE_CONVERT && !dtype_is_float(op->stage.dtype) ? 20 : 3;
    int for_tap = gpu_filters[kind].tap_cost << op->gives_pairs;
    return op_tap_count(op) * for_tap + (op->stage.divisor > 9 ? 8 : 0);
}

const struct op *first_window(const struct ops *ops)
{
    for (int i = 0; i < ops->count; i++)
        if (op_has_window(op_at(ops, i)))
            return op_at(ops, i);
    return NULL;
}

struct halo halo_of(const struct ops *ops, int channels)
{
    struct halo halo = {.widest = 1};
    for (int i = 0; i < ops->count; i++) {
        const struct stage *stage = &op_at(ops, i)->stage;
        if (!op_has_window(op_at(ops, i)))
            continue;
        halo.windows++;
        halo.widest = max64(halo.widest, op_cell_size(op_at(ops, i)));
        FOR_EACH_AXIS (axis) {
            halo.before[axis] += stage->before[axis];
            halo.after[axis] += stage->after[axis];
            halo.reach[axis] += (int32_t)max64(stage->before[axis], stage->after[axis]);
        }
    }
    interleave(channels, halo.before);
    interleave(channels, halo.after);
    interleave(channels, halo.reach);
    FOR_EACH_AXIS (axis)
        halo.axes |= (unsigned)(halo.reach[axis] > 0) << axis;
    return halo;
}
