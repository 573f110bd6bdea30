#include "core/ops/operation.h"

static void lower_stats(struct fields *step, struct planner *planner)
{
    (void)step;
    planner->plan->reduction = REDUCTION_STATS;
}

static void lower_checksum(struct fields *step, struct planner *planner)
{
    (void)step;
    planner->plan->reduction = REDUCTION_CHECKSUM;
}

static const char *const window_fields[] = {"size", "footprint", "radius", NULL};

#define FLOAT_STEP(kind, name, cost, effect, ...) \
    {#name, ROLE_FILTER, effect, window_fields, .lower_row = lower_float_filter, .stage = (kind)},
#define KEY_STEP(kind, name, cost, most)                                                              \
    {#name,           ROLE_FILTER,        EFFECT_PICKS, window_fields, .lower_row = lower_key_filter, \
     .stage = (kind), .most_taps = (most)},

static const struct operation operations[] = {
    {"random", ROLE_SOURCE, EFFECT_MOVES,
     NAMES("shape", "dtype", "seed", "distribution", "low", "high", "mean", "stddev"), .lower = lower_random},
    {"fill", ROLE_SOURCE, EFFECT_MOVES, NAMES("shape", "dtype", "value"), .lower = lower_fill},
    {"import", ROLE_SOURCE, EFFECT_MOVES,
     NAMES("uri", "variable", "format", "dims", "nodata", "values", "palette", "header", "join", "spacing"),
     .lower = lower_import},
    {"mean", ROLE_FILTER, EFFECT_AVERAGES, window_fields, .lower = lower_mean},
    {"sum", ROLE_FILTER, EFFECT_DERIVES, window_fields, .lower = lower_sum},
    FLOAT_FILTERS(FLOAT_STEP) /* stddev and its like */
    {"gaussian", ROLE_FILTER, EFFECT_AVERAGES, NAMES("sigma", "truncate", "order"), .lower = lower_gaussian},
    {"correlate", ROLE_FILTER, EFFECT_AVERAGES, NAMES("weights"), .lower = lower_correlate},
    {"convolve", ROLE_FILTER, EFFECT_AVERAGES, NAMES("weights"), .lower = lower_convolve},
    {"laplace", ROLE_FILTER, EFFECT_DERIVES, NULL, .lower = lower_laplace},
    {"sobel", ROLE_FILTER, EFFECT_DERIVES, NAMES("axis"), .lower = lower_sobel},
    {"median", ROLE_FILTER, EFFECT_PICKS, window_fields, .lower = lower_median},
    {"percentile", ROLE_FILTER, EFFECT_PICKS, NAMES("percentile", "size", "footprint", "radius"),
     .lower = lower_percentile},
    {"minimum", ROLE_FILTER, EFFECT_PICKS, window_fields, .lower = lower_minimum},
    {"maximum", ROLE_FILTER, EFFECT_PICKS, window_fields, .lower = lower_maximum},
    KEY_FILTERS(KEY_STEP) /* mode and its like */
    {"map", ROLE_OTHER, EFFECT_SCALES, NAMES("code", "arrays", "params", "axes", "boundary", "cval", "repeat", "dtype"),
     .lower = lower_map},
    {"reduce", ROLE_OTHER, EFFECT_AVERAGES, NAMES("how", "axes", "dtype"), .lower = lower_reduce},
    {"coarsen", ROLE_OTHER, EFFECT_AVERAGES, NAMES("how", "size", "axes", "dtype"), .lower = lower_coarsen},
    {"add", ROLE_OTHER, EFFECT_SHIFTS, NAMES("value", "array", "dtype"), .lower = lower_add},
    {"subtract", ROLE_OTHER, EFFECT_SHIFTS, NAMES("value", "array", "dtype"), .lower = lower_subtract},
    {"multiply", ROLE_OTHER, EFFECT_SCALES, NAMES("value", "array", "dtype"), .lower = lower_multiply},
    {"divide", ROLE_OTHER, EFFECT_SCALES, NAMES("value", "array", "dtype"), .lower = lower_divide},
    {"cast", ROLE_OTHER, EFFECT_AVERAGES, NAMES("dtype", "nodata"), .lower = lower_cast},
    {"transpose", ROLE_OTHER, EFFECT_MOVES, NAMES("axes"), .lower = lower_transpose},
    {"slice", ROLE_OTHER, EFFECT_MOVES, NAMES("region"), .lower = lower_slice},
    {"stats", ROLE_SINK, EFFECT_MOVES, NULL, .lower = lower_stats},
    {"checksum", ROLE_SINK, EFFECT_MOVES, NULL, .lower = lower_checksum},
    {"export", ROLE_SINK, EFFECT_MOVES,
     NAMES("uri", "format", "variable", "chunks", "shards", "compression", "levels", "resampling", "overwrite",
           "nodata"),
     .lower = lower_export},
    {"benchmark", ROLE_ALONE, EFFECT_MOVES, NAMES("kind", "min_bytes", "max_bytes", "factor", "iterations", "warmup"),
     .lower = lower_benchmark},
};

const struct operation *operation_read(struct fields *step)
{
    const char *names[COUNT_OF(operations) + 1] = {NULL};
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        names[i] = operations[i].name;
    const struct operation *operation = &operations[field_choice(field_require(step, "op", "\"mean\""), 0, names)];
    fields_allow(step,
                 operation->role == ROLE_FILTER ? NAMES("op", "axes", "boundary", "cval", "repeat", "nan", "dtype")
                                                : NAMES("op"),
                 operation->fields);
    return failed(step->status) ? NULL : operation;
}

/* The sum of nested lists of numbers. NaN if one is negative. */
static double total_of(const json_t *value) // NOLINT(misc-no-recursion): as deep as MAX_JSON_DEPTH.
{
    double total = json_number_value(value) < 0 ? NAN : json_number_value(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        total += total_of(json_array_get(value, i));
    return total;
}

/* The step need not have been checked yet. */
static enum effect step_effect(const json_t *step)
{
    const json_t *weights = json_object_get(step, "weights");
    if (total_of(json_object_get(step, "order")) != 0 || (weights && !(fabs(total_of(weights) - 1) < 1e-6)))
        return EFFECT_DERIVES;
    if (find_name(NAMES("sum", "stddev"), JSON_TEXT(step, "how")) >= 0)
        return EFFECT_DERIVES;
    if (find_name(NAMES("min", "max", "mode"), JSON_TEXT(step, "how")) >= 0)
        return EFFECT_PICKS;
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (strcmp(operations[i].name, JSON_TEXT(step, "op")) == 0)
            return operations[i].effect;
    return EFFECT_MOVES;
}

/* Whether the step treats a palette's indices as plain numbers. */
static bool step_takes_numbers(const json_t *step)
{
    return find_name(NAMES("cast", "map"), JSON_TEXT(step, "op")) >= 0;
}

int default_palette(const json_t *steps)
{
    int choice = PALETTE_UNSET;
    for (size_t i = 1; i < json_array_size(steps); i++) {
        enum effect effect = step_effect(json_array_get(steps, i));
        if (effect > EFFECT_PICKS)
            return step_takes_numbers(json_array_get(steps, i)) ? choice : PALETTE_COLOURS;
        choice = effect == EFFECT_PICKS ? PALETTE_INDICES : choice;
    }
    return choice;
}

static void update_attributes(const struct operation *operation, struct fields *step, struct plan *plan)
{
    enum effect effect = step_effect(step->object);
    if (effect > EFFECT_PICKS && !step_takes_numbers(step->object) && json_object_get(plan->attributes, "palette"))
        field_fail(field_get(step, "op"),
                   "the cells are indices of a palette, so their %s has no colour; import or upload the file with "
                   "palette \"colours\", or cast first to take them as numbers",
                   operation->name);
    if (effect > EFFECT_MOVES)
        attributes_drop_stale(plan->attributes, effect);
    /* `cval` may exceed the picture's bit depth, so that is rounded up to whole bytes. */
    if (json_number_value(json_object_get(step->object, "cval")) != 0) {
        json_t *bits = json_object_get(plan->attributes, "bits");
        json_integer_set(bits, round_up(json_integer_value(bits), 8));
        json_object_del(plan->attributes, "widened");
    }
}

static void lower_as_loop(const struct operation *operation, struct fields *step, struct planner *planner,
                          int64_t repeat)
{
    struct plan *plan = planner->plan;
    struct loop loop = {.first_stage = plan->stages.count, .repeat = repeat};
    planner->made_truth = false;
    if (operation->lower)
        operation->lower(step, planner);
    else
        operation->lower_row(step, planner, operation);
    planner->holds_truth = planner->made_truth;
    loop.shape = plan->result.shape;
    loop.stage_count = plan->stages.count - loop.first_stage;
    if (loop.stage_count > 0 && !LIST_APPEND(plan->loops, loop))
        planner->out_of_memory = true;
}

void operation_plan(const struct operation *operation, struct fields *step, struct planner *planner)
{
    /* The first application may change the type, so the repeats after it are lowered separately. */
    int64_t repeat = field_integer(field_get(step, "repeat"), 1, 1, MAX_REPEAT);
    if (planner->plan->attributes)
        update_attributes(operation, step, planner->plan);
    int32_t operands_before = planner->operands_used;
    lower_as_loop(operation, step, planner, 1);
    if (repeat > 1 && !failed(step->status)) {
        planner->operands_used = operands_before;
        lower_as_loop(operation, step, planner, repeat - 1);
    }
    field_check(field_get(step, "dtype"), array_size_check(&planner->plan->result.shape, planner->plan->result.dtype));
    if (planner->out_of_memory)
        step->status = status_no_memory();
}
