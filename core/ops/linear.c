/* The filters that sum a window, and the standard deviation. */
#include "core/ops/filter.h"

static void lower_total(struct fields *step, struct planner *planner, bool averages)
{
    struct filter filter = filter_read_linear(step, planner);
    filter_read_window(&filter, false);
    filter_begin_linear(&filter);
    struct stage stage = filter_stage(&filter, filter.taps.count ? STAGE_CORRELATE : STAGE_BOX);
    double sizes[MAX_AXES], cells = 1;
    FOR_EACH_AXIS (axis)
        cells *= sizes[axis] = stage_size(&stage, axis);
    if (averages && filter.missing == MISSING_PROPAGATE)
        stage.divisor = filter.taps.count ? filter.taps.count : cells;
    filter_end_linear(&filter, stage, sizes, averages);
}

void lower_mean(struct fields *step, struct planner *planner)
{
    lower_total(step, planner, true);
}

void lower_sum(struct fields *step, struct planner *planner)
{
    lower_total(step, planner, false);
}

static void lower_weighted(struct filter *filter)
{
    const struct tap *taps = filter->planner->plan->taps.items;
    double total = 0;
    for (int32_t i = filter->taps.first; i < filter->taps.first + filter->taps.count; i++) {
        total += taps[i].weight;
        if (taps[i].weight < 0)
            filter_must_propagate(filter);
    }
    filter_begin_linear(filter);
    filter_end_linear(filter, filter_stage(filter, STAGE_CORRELATE), NULL, total);
}

void lower_correlate(struct fields *step, struct planner *planner)
{
    struct filter filter = filter_read_linear(step, planner);
    filter_read_weights(&filter, false);
    lower_weighted(&filter);
}

void lower_convolve(struct fields *step, struct planner *planner)
{
    struct filter filter = filter_read_linear(step, planner);
    filter_read_weights(&filter, true);
    lower_weighted(&filter);
}

void lower_laplace(struct fields *step, struct planner *planner)
{
    struct filter filter = filter_read_linear(step, planner);
    for (int i = 0; i < 2 * filter.axis_count; i++) {
        struct tap tap = {.weight = 1};
        tap.offset[filter.axes[i / 2]] = (int16_t)(i % 2 ? 1 : -1);
        filter_set_size(&filter, filter.axes[i / 2], 3);
        filter_add_tap(&filter, &filter.taps, tap);
    }
    filter_add_tap(&filter, &filter.taps, (struct tap){.weight = -2 * filter.axis_count});
    lower_weighted(&filter);
}

void lower_float_filter(struct fields *step, struct planner *planner, const struct operation *row)
{
    struct filter filter = filter_read_linear(step, planner);
    filter_read_window(&filter, true);
    filter_begin_linear(&filter);
    filter_end_linear(&filter, filter_stage(&filter, row->stage), NULL, 0);
}
