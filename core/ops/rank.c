/* The filters that pick one of a window's cells. */
#include "core/ops/filter.h"

static bool uses_cval(const struct filter *filter)
{
    FOR_EACH_AXIS (axis)
        if ((filter->boundary[axis] == BOUNDARY_CONSTANT || filter->boundary[axis] == BOUNDARY_RIM) &&
            filter->before[axis] + filter->after[axis] > 0)
            return true;
    return false;
}

/* Integers keep their own type, unless `cval` has no place in it. */
static void choose_working_type(const struct filter *filter)
{
    const struct array_info *array = &filter->planner->plan->result;
    struct marker marker = array->nodata.marker;
    bool fits = isnan(filter->cval) ? marker.set
                                    : dtype_holds(array->dtype, filter->cval) &&
                                          !(marker.set && cell_bits(array->dtype, filter->cval) == marker.cell.u64);
    if (dtype_is_float(array->dtype)) {
        planner_convert(filter->planner, array->dtype);
    } else if (uses_cval(filter) && !fits) {
        if (!dtype_fits_double(array->dtype))
            field_fail(field_get(filter->step, "cval"),
                       "cval is %g, which is not a valid %s; change it, or cast to float64 first", filter->cval,
                       dtype_names[array->dtype]);
        planner_convert(filter->planner, working_dtype(array->dtype, filter->dtype));
    }
}

enum dtype key_dtype(enum dtype dtype)
{
    static const enum dtype by_size[] = {[1] = DTYPE_UINT8, [2] = DTYPE_UINT16, [4] = DTYPE_UINT32, [8] = DTYPE_UINT64};
    return by_size[dtype_size(dtype)];
}

struct keying keying_for(const struct array_info *array, bool reversed, bool missing_sorts_first)
{
    enum dtype dtype = array->dtype;
    uint64_t ones = dtype_all_ones(dtype), top = ones - (ones >> 1);
    bool is_float = dtype_is_float(dtype);
    struct keying keying = {.flip = (is_float || dtype_is_signed_integer(dtype) ? top : 0) ^ (reversed ? ones : 0),
                            .negative_flip = is_float ? ones >> 1 : 0,
                            .largest = is_float ? cell_bits(dtype, INFINITY) : ones,
                            .missing_key = missing_sorts_first ? 0 : ones};
    keying.missing_bits = is_float                   ? cell_bits(dtype, NAN)
                          : array->nodata.marker.set ? array->nodata.marker.cell.u64
                                                     : keying.missing_key ^ keying.flip;
    keying.marker_key = is_float ? keying.missing_key : keying.missing_bits ^ keying.flip;
    return keying;
}

/* Whether a percentile picks the same cell when every cell is repeated `times` times, however many are missing. */
static bool ignores_repeats(double percentile, int32_t count, int32_t times)
{
    for (int32_t present = 1; present <= count; present++)
        if (rank_of(percentile, present * times) / times != rank_of(percentile, present))
            return false;
    return true;
}

/* Along an axis of one cell, a box only repeats its cells, unless the boundary brings in a constant. This drops the
 * repeats, where that cannot change the result. */
static void drop_repeating_axes(struct filter *filter, double percentile)
{
    struct plan *plan = filter->planner->plan;
    int64_t box = 1;
    FOR_EACH_AXIS (axis)
        box *= filter->taps.count ? filter->before[axis] + filter->after[axis] + 1 : 0;
    if (failed(filter->step->status) || filter->taps.count != box)
        return;
    FOR_EACH_AXIS (axis) {
        int32_t times = filter->before[axis] + filter->after[axis] + 1, kept = 0;
        if (times == 1 || plan->result.shape.extent[axis] != 1 || filter->boundary[axis] == BOUNDARY_CONSTANT ||
            filter->boundary[axis] >= BOUNDARY_RIM || !ignores_repeats(percentile, filter->taps.count / times, times))
            continue;
        for (int32_t t = 0; t < filter->taps.count; t++)
            if (plan->taps.items[filter->taps.first + t].offset[axis] == 0)
                plan->taps.items[filter->taps.first + kept++] = plan->taps.items[filter->taps.first + t];
        plan->taps.count -= (size_t)(filter->taps.count - kept);
        filter->taps.count = kept;
        filter_set_size(filter, axis, 1);
    }
}

/* A maximum is the minimum of reversed keys. To propagate missing cells through a minimum, they get the smallest
 * key. */
static void add_stages(struct filter *filter, enum stage_kind kind, bool reversed, double percentile)
{
    struct planner *planner = filter->planner;
    drop_repeating_axes(filter, percentile);
    choose_working_type(filter);
    struct array_info cells = planner->plan->result;
    bool can_miss = dtype_is_float(cells.dtype) || cells.nodata.marker.set;
    bool fills = filter->missing == MISSING_FILL;
    if (!can_miss)
        filter->missing = MISSING_PROPAGATE;
    struct stage rekeying = {.kind = STAGE_TO_KEYS, .dtype = key_dtype(cells.dtype)};
    rekeying.keying = keying_for(&cells, reversed, kind == STAGE_MINIMUM && filter->missing == MISSING_PROPAGATE);
    uint64_t cval = isnan(filter->cval) ? rekeying.keying.missing_bits : cell_bits(cells.dtype, filter->cval);
    planner_add(planner, rekeying);

    struct stage stage = filter_stage(filter, kind);
    stage.pad.u64 = rekey(&rekeying.keying, true, dtype_size(cells.dtype), cval);
    stage.percentile = percentile;
    stage.can_miss = can_miss;
    if (can_miss || !fills)
        filter_add_stage(filter, stage, NULL);

    rekeying.kind = STAGE_FROM_KEYS;
    rekeying.dtype = cells.dtype;
    if (!fills)
        filter_set_rim(filter, &rekeying, BOUNDARY_RIM);
    rekeying.rim.u64 = cval;
    planner_add(planner, rekeying);
    planner_convert(planner, filter->dtype);
}

static void lower_extremum(struct fields *step, struct planner *planner, bool greatest)
{
    struct filter filter = filter_read(step, planner, planner->plan->result.dtype);
    filter_read_window(&filter, false);
    add_stages(&filter, STAGE_MINIMUM, greatest, 0);
}

void lower_minimum(struct fields *step, struct planner *planner)
{
    lower_extremum(step, planner, false);
}

void lower_maximum(struct fields *step, struct planner *planner)
{
    lower_extremum(step, planner, true);
}

static void lower_rank(struct fields *step, struct planner *planner, double percentile)
{
    struct filter filter = filter_read(step, planner, planner->plan->result.dtype);
    filter_read_window(&filter, true);
    add_stages(&filter, STAGE_RANK, false, percentile);
}

void lower_median(struct fields *step, struct planner *planner)
{
    lower_rank(step, planner, 50);
}

void lower_percentile(struct fields *step, struct planner *planner)
{
    struct field field = field_require(step, "percentile", "25");
    double percentile = field_finite(field, 0);
    if (percentile < 0 || percentile > 100)
        field_fail(field, "percentile is %g; it must be from 0 to 100", percentile);
    lower_rank(step, planner, percentile);
}

void lower_key_filter(struct fields *step, struct planner *planner, const struct operation *row)
{
    struct filter filter = filter_read(step, planner, planner->plan->result.dtype);
    filter_read_window(&filter, true);
    if (filter.taps.count > row->most_taps)
        field_fail(filter_window_field(&filter), "the window has %d cells, and a %s's limit is %d; make it smaller",
                   filter.taps.count, row->name, row->most_taps);
    add_stages(&filter, row->stage, false, 0);
}
