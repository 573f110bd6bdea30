#include "core/plan/plan.h"

#include <stdlib.h>

#include "core/numerics/box.h"

void plan_free(struct plan *plan) // NOLINT(misc-no-recursion): once for each variable.
{
    if (plan->next)
        plan_free(plan->next);
    free(plan->next);
    free(plan->manifest.bytes);
    json_decref(plan->attributes);
    json_decref(plan->companions);
    json_decref(plan->axes);
    free(plan->stages.items);
    free(plan->loops.items);
    free(plan->taps.items);
    free(plan->nodes.items);
    *plan = (struct plan){0};
}

const struct plan *plan_of_variable(const struct plan *first, int number)
{
    while (number-- > 0)
        first = first->next;
    return first;
}

int plan_count_variables(const struct plan *first)
{
    int count = 1;
    while ((first = first->next))
        count++;
    return count;
}

bool halo_fits_tile(const int64_t halo[MAX_AXES])
{
    double cells = 1;
    FOR_EACH_AXIS (axis)
        cells *= (double)(2 * halo[axis] + 1);
    return cells <= 1 << 18;
}

/* Whether a stage gives the right bits for indices beyond the ends of `axis`, when its input wraps there. A long box
 * does not: its segments are tied to the true index. */
static bool is_periodic(const struct stage *stage, int axis)
{
    if (stage->rim_before[axis] || stage->rim_after[axis] || stage->code.indexed_axes >> axis & 1)
        return false;
    return stage_size(stage, axis) == 1 || (stage->boundary[axis] == BOUNDARY_WRAP &&
                                            (stage->kind != STAGE_BOX || stage_size(stage, axis) <= BOX_DIRECT_MOST));
}

/* Fusing saves a trip over memory, but each stage must also make the halo of all that follow. This is the most extra
 * depth of halo for which fusing still pays, by the number of axes that have a halo. */
static const int64_t worthwhile_halo[MAX_AXES + 1] = {0, 64, 18, 4, 0, 0};

/* Past this many operations, maps gain nothing from a shared trip over memory, and take long to compile. */
enum { MOST_FUSED_CODE = 256 };

static bool is_too_much_code(const struct pass *pass, const struct stage *next)
{
    int64_t cost = 0;
    for (int s = 0; s < pass->stage_count; s++)
        cost += pass->stages[s].code.cost;
    bool adds_work = stage_axes(next) || next->code.cost > MOST_FUSED_CODE;
    return adds_work && cost > 0 && cost + next->code.cost > MOST_FUSED_CODE;
}

static bool can_fuse(const struct pass *pass, const struct stage *next)
{
    /* Operands and bins are fetched without a halo, so no window can follow them. */
    int operands = pass_operand_count(pass, pass->stage_count);
    if (((operands > 0 || pass->source.bins.active) && stage_has_window(next)) ||
        operands + next->operand_count > MOST_OPERANDS)
        return false;
    if (pass->stage_count == 0)
        return true;
    if (pass->stage_count == MAX_PASS_STAGES || pass->stages[pass->stage_count - 1].keep_as ||
        is_too_much_code(pass, next))
        return false;
    int64_t halo[MAX_AXES], extra = 0;
    int axes_with_halo = 0;
    FOR_EACH_AXIS (axis) {
        int64_t deepest = halo[axis] = stage_size(next, axis) - 1;
        bool wraps = deepest > 0 && next->boundary[axis] == BOUNDARY_WRAP;
        for (int s = 0; s < pass->stage_count; s++) {
            if (wraps && !is_periodic(&pass->stages[s], axis))
                return false;
            halo[axis] += stage_size(&pass->stages[s], axis) - 1;
            deepest = max64(deepest, stage_size(&pass->stages[s], axis) - 1);
        }
        axes_with_halo += halo[axis] > 0;
        extra = max64(extra, halo[axis] - deepest);
    }
    /* A single window, however large, always fuses with the cellwise stages around it. */
    bool alone = extra == 0 && (stage_axes(next) == 0 || pass_cost(pass) <= pass->stage_count + 1);
    return alone || (extra <= worthwhile_halo[axes_with_halo] && halo_fits_tile(halo));
}

static const struct stage *stage_at(const struct plan *plan, const struct plan_cursor *cursor)
{
    if (cursor->loop == plan->loops.count)
        return NULL;
    return &plan->stages.items[plan->loops.items[cursor->loop].first_stage + cursor->stage];
}

static void advance(const struct plan *plan, struct plan_cursor *cursor)
{
    const struct loop *loop = &plan->loops.items[cursor->loop];
    cursor->stages_done++;
    if (++cursor->stage < loop->stage_count)
        return;
    cursor->stage = 0;
    if (++cursor->iteration < loop->repeat)
        return;
    cursor->iteration = 0;
    cursor->loop++;
}

static void take_stages(const struct plan *plan, struct plan_cursor *cursor, struct pass *pass)
{
    struct plan_cursor before_last = *cursor;
    const struct stage *next;
    while ((next = stage_at(plan, cursor)) && next->kind != STAGE_REMAP && can_fuse(pass, next)) {
        before_last = *cursor;
        pass->stages[pass->stage_count++] = *next;
        advance(plan, cursor);
    }
    /* A last stage that widens the cells is left to the next pass, so the temporary between the passes stays narrow. */
    const struct stage *last = &pass->stages[max64(pass->stage_count - 1, 0)];
    if (next && next->kind != STAGE_REMAP && pass->stage_count > 1 && !last->keep_as &&
        dtype_size(last->dtype) > dtype_size(last->input_dtype)) {
        pass->stage_count--;
        *cursor = before_last;
    }
}

/* Points the pass at the part of the plan's taps that it uses, and renumbers its stages' spans from there. */
static void take_taps(const struct plan *plan, struct pass *pass)
{
    int64_t first = INT32_MAX, stop = 0;
    for (int rebasing = 0; rebasing < 2; rebasing++) {
        for (struct stage *stage = pass->stages; stage < pass->stages + pass->stage_count; stage++) {
            for (int i = -1; i < MAX_AXES && stage_has_window(stage); i++) {
                struct tap_span *span = i < 0 ? &stage->taps : &stage->axis_taps[i];
                if (rebasing) {
                    span->first = span->count ? span->first - (int32_t)first : 0;
                } else if (span->count) {
                    first = min64(first, span->first);
                    stop = max64(stop, span->first + span->count);
                }
            }
        }
    }
    pass->taps = stop ? plan->taps.items + first : NULL;
    pass->tap_count = (int32_t)max64(stop - first, 0);
}

static void take_nodes(const struct plan *plan, struct pass *pass)
{
    int64_t first = INT32_MAX, stop = 0;
    for (const struct stage *stage = pass->stages; stage < pass->stages + pass->stage_count; stage++) {
        first = stage->code.count ? min64(first, stage->code.first) : first;
        stop = max64(stop, stage->code.first + stage->code.count);
    }
    for (struct stage *stage = pass->stages; stage < pass->stages + pass->stage_count; stage++)
        stage->code.first -= stage->code.count ? (int32_t)first : 0;
    pass->nodes = stop ? plan->nodes.items + first : NULL;
    pass->node_count = (int32_t)max64(stop - first, 0);
}

/* A slice, a transposition or a merge of bins becomes the pass's source, if its input is a resident array. */
static void take_source(const struct plan *plan, struct plan_cursor *cursor, struct pass *pass)
{
    const struct stage *next = stage_at(plan, cursor);
    if (cursor->passes_done > 0 && next) {
        pass->shape = plan->loops.items[cursor->loop].shape;
        pass->source = (struct source){.kind = SOURCE_CELLS, .dtype = next->input_dtype};
    }
    bool resident = pass->source.kind == SOURCE_CELLS && (cursor->passes_done > 0 || !plan->import.path[0]);
    if (next && next->kind == STAGE_REMAP && resident) {
        pass->source.remap = next->remap;
        pass->source.bins = next->bins;
        pass->source.dtype = next->dtype;
        pass->shape = next->remapped_shape;
        advance(plan, cursor);
    }
}

int64_t plan_next_pass(const struct plan *plan, struct plan_cursor *cursor, int64_t most_times, struct pass *pass)
{
    struct plan_cursor start = *cursor;
    *pass = (struct pass){.shape = plan->source_shape, .source = plan->source, .marker = plan->result.nodata.marker};
    take_source(plan, cursor, pass);
    take_stages(plan, cursor, pass);
    take_taps(plan, pass);
    take_nodes(plan, pass);
    int64_t times = 1;
    if (!stage_at(plan, cursor)) {
        pass->reduction = plan->reduction;
    } else if (start.passes_done > 0 && cursor->loop == start.loop && cursor->stage == start.stage) {
        int64_t iterations = max64(cursor->iteration - start.iteration, 1);
        int64_t more =
            min64((plan->loops.items[start.loop].repeat - 1 - cursor->iteration) / iterations, most_times - 1);
        cursor->iteration += more * iterations;
        cursor->stages_done += more * pass->stage_count;
        times += more;
    }
    cursor->passes_done += times;
    return times;
}

bool plan_finished(const struct plan *plan, const struct plan_cursor *cursor)
{
    return cursor->passes_done >= max64(plan->benchmark.rows, 1) && !stage_at(plan, cursor);
}

bool plan_will_remap(const struct plan *plan, const struct plan_cursor *cursor)
{
    const struct stage *next = stage_at(plan, cursor);
    for (; next && next < plan->stages.items + plan->stages.count; next++)
        if (next->kind == STAGE_REMAP)
            return true;
    return false;
}

double plan_progress(const struct plan *plan, const struct plan_cursor *cursor)
{
    if (plan->loops.count == 0)
        return (double)cursor->passes_done / (double)max64(plan->benchmark.rows, 1);
    double total = 0;
    for (size_t i = 0; i < plan->loops.count; i++)
        total += (double)plan->loops.items[i].stage_count * (double)plan->loops.items[i].repeat;
    return (double)cursor->stages_done / total;
}

int64_t plan_peak_bytes(const struct plan *plan, bool stored)
{
    /* A loop's passes soon recur, so the rest of a long loop is skipped after MAX_PASS_STAGES of them. */
    int64_t held = 0, kept[KEPT_SLOTS] = {0}, peak = 0, passes_in_loop = 0;
    struct plan_cursor cursor = {0};
    struct pass pass;
    while (!plan_finished(plan, &cursor)) {
        size_t loop = cursor.loop;
        int64_t times = plan_next_pass(plan, &cursor, INT64_MAX, &pass);
        int64_t made =
            stored || !plan_finished(plan, &cursor) ? dtype_size(pass_dtype(&pass)) * shape_cells(&pass.shape) : 0;
        peak = max64(peak, made + (times > 1 ? max64(held, made) : held) + kept[0] + kept[1]);
        int32_t keep_as = pass.stage_count ? pass.stages[pass.stage_count - 1].keep_as : 0;
        *(keep_as ? &kept[-keep_as - 1] : &held) = made;
        held = keep_as ? 0 : held;
        passes_in_loop = cursor.loop == loop ? passes_in_loop + 1 : 0;
        if (passes_in_loop > MAX_PASS_STAGES)
            cursor.iteration = plan->loops.items[loop].repeat - 1;
    }
    return peak;
}
