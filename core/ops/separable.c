/* The filters that have weights of their own along each axis. */
#include "core/ops/filter.h"

enum { MAX_ORDER = 16 };

/* e^x for x <= 0, by Taylor's series near a multiple of ln 2. Maths libraries differ in their last bits. */
static double series_exp(double x)
{
    static const double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
    if (!(x > -746))
        return 0;
    double halvings = rint(x / (ln2_high + ln2_low)), rest = x - halvings * ln2_high - halvings * ln2_low, sum = 1;
    for (int term = 14; term > 0; term--)
        sum = 1 + sum * rest / term;
    return ldexp(sum, (int)halvings);
}

/* The Gaussian's derivative of that order, divided by the Gaussian itself: a Hermite polynomial. */
static double derivative_factor(int64_t order, double x, double variance)
{
    double previous = 0, factor = 1;
    for (int64_t n = 0; n < order; n++) {
        double next = -(x * factor + (double)n * previous) / variance;
        previous = factor;
        factor = next;
    }
    return factor;
}

struct axis_weights {
    struct tap_span taps[MAX_AXES];
    double gains[MAX_AXES];
};

static void add_weight(const struct filter *filter, struct axis_weights *weights, int axis, int offset, double weight)
{
    struct tap tap = {.weight = weight};
    tap.offset[axis] = (int16_t)offset;
    filter_add_tap(filter, &weights->taps[axis], tap);
    weights->gains[axis] += weight;
}

static void add_gaussian(const struct filter *filter, struct axis_weights *weights, int axis, double sigma,
                         int64_t order)
{
    int radius = filter->before[axis];
    double variance = sigma * sigma, total = 1;
    for (int x = radius; x > 0; x--)
        total += 2 * series_exp(-0.5 / variance * x * x);
    for (int x = -radius; x <= radius; x++)
        add_weight(filter, weights, axis, x,
                   derivative_factor(order, -x, variance) * series_exp(-0.5 / variance * x * x) / total);
}

static struct stage separable_stage(const struct filter *filter, const struct axis_weights *weights)
{
    filter_begin_linear(filter);
    struct stage stage = filter_stage(filter, STAGE_SEPARABLE);
    memcpy(stage.axis_taps, weights->taps, sizeof stage.axis_taps);
    return stage;
}

void lower_gaussian(struct fields *step, struct planner *planner)
{
    struct filter filter = filter_read_linear(step, planner);
    struct axis_weights weights = {0};
    unsigned scaled_axes = 0;
    field_require(step, "sigma", "2");
    for (int i = 0; i < filter.axis_count; i++) {
        struct field sigma_field = filter_item(&filter, "sigma", i),
                     truncate_field = filter_item(&filter, "truncate", i);
        double sigma = filter_cells(&filter, sigma_field, filter.axes[i], 0),
               truncate = field_finite(truncate_field, 4);
        double radius = floor(truncate * sigma + 0.5);
        int64_t order = field_integer(filter_item(&filter, "order", i), 0, 0, MAX_ORDER);
        if (sigma < 0)
            field_fail(sigma_field, "sigma is %g; it must not be negative", sigma);
        if (truncate < 0)
            field_fail(truncate_field, "truncate is %g; it must not be negative", truncate);
        if (2 * radius + 1 > MAX_WINDOW)
            field_fail(
                sigma_field,
                "sigma %g and truncate %g make a window of %g cells; the limit is %d, so lower one, or use repeat",
                sigma, truncate, 2 * radius + 1, MAX_WINDOW);
        /* SciPy leaves an axis alone below the same sigma. */
        if (failed(step->status) || sigma <= 1e-15 || (radius == 0 && order == 0))
            continue;
        if (order > 0)
            filter_must_propagate(&filter);
        filter_set_size(&filter, filter.axes[i], 2 * (int64_t)radius + 1);
        add_gaussian(&filter, &weights, filter.axes[i], sigma, order);
        scaled_axes |= (unsigned)(radius == 0) << filter.axes[i];
    }
    struct stage stage = separable_stage(&filter, &weights);
    /* A stage skips an axis where its window is one cell, so a single weight gets a window of two. */
    FOR_EACH_AXIS (axis) {
        if (scaled_axes & 1U << axis) {
            stage.after[axis] = 1;
            stage.boundary[axis] = BOUNDARY_NEAREST;
        }
    }
    filter_end_linear(&filter, stage, weights.gains, 1);
}

void lower_sobel(struct fields *step, struct planner *planner)
{
    struct filter filter = filter_read_linear(step, planner);
    struct field axis_field = field_get(step, "axis");
    int slope_axis = field_axis(axis_field, filter.axes[max64(filter.axis_count - 1, 0)], &planner->plan->result);
    struct axis_weights weights = {0};
    filter_must_propagate(&filter);
    for (int i = 0; i < filter.axis_count; i++) {
        filter_set_size(&filter, filter.axes[i], 3);
        for (int x = -1; x <= 1; x++)
            add_weight(&filter, &weights, filter.axes[i], x, filter.axes[i] == slope_axis ? x : 2 - x * x);
    }
    if (filter.before[slope_axis] == 0)
        field_fail(axis_field, "axis is %s, which is not among the filtered axes; add it to axes",
                   field_shown(axis_field).text);
    filter_end_linear(&filter, separable_stage(&filter, &weights), weights.gains, 0);
}
