#include "core/ops/filter.h"

#include "core/meaning/axes.h"

struct status boundary_parse(const char *name, enum boundary *boundary)
{
    static const char *const names[] = {"reflect", "mirror", "nearest", "wrap", "constant", "rim", "keep", NULL};
    int found = strcmp(name, "periodic") == 0 ? BOUNDARY_WRAP : find_name(names, name);
    if (strcmp(name, "none") == 0)
        return status_invalid(
            "boundary", "\"none\" is ambiguous: Dask then leaves the edge to the kernel. Use rim to set the cells "
                        "whose window leaves the array to cval, as a kernel that skips the edge does, or reflect "
                        "for SciPy's default");
    if (found < 0)
        return status_invalid("boundary", "unknown boundary \"%.60s\"; use %s", name, format_choices(names).text);
    *boundary = found;
    return status_ok();
}

static void choose_axes(struct fields *step, const struct array_info *input, struct filter *filter)
{
    json_t *numbers = json_array();
    unsigned chosen = axes_to_filter(filter->planner->plan->attributes, input);
    for (int axis = shape_first_axis(&input->shape); axis < MAX_AXES; axis++) {
        if (chosen >> axis & 1) {
            filter->axes[filter->axis_count++] = axis;
            json_array_append_new(numbers, json_integer(axis - shape_first_axis(&input->shape)));
        }
    }
    json_object_set_new(step->object, "axes", numbers);
    struct plan *plan = filter->planner->plan;
    if (filter->axis_count < input->shape.ndim && !plan->axes && (plan->axes = json_pack("{s[] s[]}", "taken", "left")))
        for (int axis = shape_first_axis(&input->shape); axis < MAX_AXES; axis++)
            json_array_append_new(json_object_get(plan->axes, chosen >> axis & 1 ? "taken" : "left"),
                                  json_string(input->dims[axis]));
    if (filter->axis_count == 0)
        field_fail(field_get(step, "axes"), "every axis is one of time, channels or members, and those are left alone "
                                            "unless asked for; list the ones to filter in axes");
}

static void read_axes(struct field axes, const struct array_info *input, struct filter *filter)
{
    size_t count = json_is_array(axes.value) ? json_array_size(axes.value) : 1;
    if (count == 0 || count > (size_t)input->shape.ndim)
        field_fail(axes, "axes is %s; list 1 to %d of the array's axes", field_shown(axes).text,
                   (int)input->shape.ndim);
    for (size_t i = 0; i < count && !failed(axes.owner->status); i++) {
        int axis = field_axis(field_item(axes, i), LAST_AXIS, input);
        for (int earlier = 0; earlier < filter->axis_count; earlier++)
            if (filter->axes[earlier] == axis)
                field_fail(axes, "axes is %s, which has one axis twice; list each once", field_shown(axes).text);
        filter->axes[filter->axis_count++] = axis;
    }
}

struct field filter_item(const struct filter *filter, const char *name, int index)
{
    struct field field = field_get(filter->step, name);
    if (json_is_array(field.value) && json_array_size(field.value) != (size_t)filter->axis_count)
        field_fail(field, "%s has %zu values for %d filtered axes; give one value, or one for each of axes",
                   field_shown(field).text, json_array_size(field.value), filter->axis_count);
    return field_item(field, (size_t)index);
}

void filter_read_axes(struct filter *filter)
{
    struct field axes = field_get(filter->step, "axes");
    if (axes.value)
        read_axes(axes, &filter->planner->plan->result, filter);
    else
        choose_axes(filter->step, &filter->planner->plan->result, filter);
}

bool filter_has(const struct filter *filter, enum boundary boundary)
{
    FOR_EACH_AXIS (axis)
        if (filter->boundary[axis] == boundary)
            return true;
    return false;
}

void filter_read_options(struct filter *filter, enum dtype default_dtype)
{
    struct fields *step = filter->step;
    for (int i = 0; i < filter->axis_count; i++) {
        struct field boundary = filter_item(filter, "boundary", i);
        field_check(boundary, boundary_parse(field_string(boundary, "reflect"), &filter->boundary[filter->axes[i]]));
    }
    if (filter_has(filter, BOUNDARY_RIM) && filter_has(filter, BOUNDARY_KEEP))
        field_fail(field_get(step, "boundary"),
                   "boundary has both rim and keep, which disagree at the corners; use one");
    filter->cval = field_number(field_get(step, "cval"), 0);
    filter->dtype = field_choice(field_get(step, "dtype"), default_dtype, dtype_names);
    filter->missing = field_choice(field_get(step, "nan"),
                                   filter->planner->plan->result.nodata.set ? MISSING_PRESERVE : MISSING_PROPAGATE,
                                   NAMES("propagate", "skip", "preserve", "fill"));
}

struct filter filter_read(struct fields *step, struct planner *planner, enum dtype default_dtype)
{
    struct filter filter = {.step = step, .planner = planner};
    filter_read_axes(&filter);
    filter_read_options(&filter, default_dtype);
    return filter;
}

struct filter filter_read_linear(struct fields *step, struct planner *planner)
{
    return filter_read(step, planner, dtype_linear_result(planner->plan->result.dtype));
}

void filter_set_size(struct filter *filter, int axis, int64_t size)
{
    filter->before[axis] = (int32_t)(size / 2);
    filter->after[axis] = (int32_t)((size - 1) / 2);
}

void filter_must_propagate(struct filter *filter)
{
    struct field nan = field_get(filter->step, "nan");
    if (nan.value && filter->missing != MISSING_PROPAGATE)
        field_fail(nan,
                   "nan is %s, and a filter with negative weights cannot leave cells out; use propagate, or fill "
                   "the holes first with a mean that skips them",
                   field_shown(nan).text);
    filter->missing = MISSING_PROPAGATE;
}

enum dtype working_dtype(enum dtype input, enum dtype result)
{
    bool wide = dtype_linear_result(input) == DTYPE_FLOAT64 || dtype_linear_result(result) == DTYPE_FLOAT64;
    return wide ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
}

struct stage filter_stage(const struct filter *filter, enum stage_kind kind)
{
    enum dtype dtype = filter->planner->plan->result.dtype;
    struct stage stage = {.kind = kind,
                          .dtype = dtype,
                          .pad.u64 = cell_bits(dtype, filter->cval),
                          .missing = filter->missing,
                          .taps = filter->taps,
                          .divisor = 1};
    FOR_EACH_AXIS (axis) {
        stage.before[axis] = filter->before[axis];
        stage.after[axis] = filter->after[axis];
        stage.boundary[axis] = filter->boundary[axis] >= BOUNDARY_RIM ? BOUNDARY_CONSTANT : filter->boundary[axis];
    }
    return stage;
}

void filter_set_rim(const struct filter *filter, struct stage *stage, enum boundary kind)
{
    FOR_EACH_AXIS (axis) {
        if (filter->boundary[axis] != kind || filter->before[axis] + filter->after[axis] == 0)
            continue;
        stage->rim.u64 = cell_bits(stage->dtype, filter->cval);
        stage->keeps_rim = kind == BOUNDARY_KEEP;
        stage->rim_before[axis] = filter->before[axis];
        stage->rim_after[axis] = filter->after[axis];
    }
}

static bool needs_splitting(const struct stage *stage)
{
    int64_t halo[MAX_AXES];
    FOR_EACH_AXIS (axis)
        halo[axis] = stage_size(stage, axis) - 1;
    return stage_is_separable(stage) && __builtin_popcount(stage_axes(stage)) > 1 && !halo_fits_tile(halo);
}

/* Adds a stage for each axis. A constant boundary must be filtered by the earlier axes too, so `pad` is scaled by their
 * gains. */
static void add_each_axis(struct planner *planner, const struct stage *whole, const double gains[MAX_AXES])
{
    union cell pad = whole->pad;
    for (unsigned axes = stage_axes(whole); axes; axes &= axes - 1) {
        int axis = __builtin_ctz(axes);
        struct stage stage = *whole;
        FOR_EACH_AXIS (other)
            if (other != axis)
                stage.before[other] = stage.after[other] = 0;
        stage.pad = pad;
        stage.missing = MISSING_PROPAGATE;
        stage.divisor = axes == 1U << axis ? whole->divisor : 1;
        planner_add(planner, stage);
        if (gains)
            pad.u64 = cell_bits(whole->dtype, cell_value(whole->dtype, pad.u64) * gains[axis]);
    }
}

static void add_arithmetic(struct planner *planner, const struct stage *of, enum arithmetic arithmetic, int32_t operand)
{
    struct stage stage = stage_of_arithmetic(of, arithmetic, of->total_weight);
    stage.operands[0].which = operand;
    stage.operand_count = operand != NO_OPERAND;
    planner_add(planner, stage);
}

/* Skips missing cells in a filter that is split into passes. It filters the cells' presence, then the cells with zeros
 * for the missing ones, and divides. An unsplit stage leaves this to the back end. */
static void add_skipping(struct planner *planner, struct stage stage, const double gains[MAX_AXES])
{
    double pad = cell_value(stage.dtype, stage.pad.u64);
    add_arithmetic(planner, &stage, ARITHMETIC_PRESENCE, NO_OPERAND);
    stage.pad.u64 = cell_bits(stage.dtype, !isnan(pad));
    add_each_axis(planner, &stage, gains);
    planner_keep(planner, KEPT_WEIGHTS);
    add_arithmetic(planner, &stage, ARITHMETIC_OPERAND, KEPT_CELLS);
    add_arithmetic(planner, &stage, ARITHMETIC_ZEROED, NO_OPERAND);
    stage.pad.u64 = cell_bits(stage.dtype, isnan(pad) ? 0 : pad);
    add_each_axis(planner, &stage, gains);
    add_arithmetic(planner, &stage, ARITHMETIC_RESCALE, KEPT_WEIGHTS);
}

static void set_last_rim(const struct filter *filter)
{
    struct plan *plan = filter->planner->plan;
    if (!filter->planner->out_of_memory)
        filter_set_rim(filter, &plan->stages.items[plan->stages.count - 1], BOUNDARY_RIM);
}

void filter_add_stage(const struct filter *filter, struct stage stage, const double gains[MAX_AXES])
{
    struct planner *planner = filter->planner;
    /* A stage writes its rim last, over every cell. With MISSING_FILL only the holes may change, so a mask stage has to
     * follow. */
    bool splits = needs_splitting(&stage),
         fills_rim = stage.missing == MISSING_FILL && filter_has(filter, BOUNDARY_RIM);
    if (!splits && !fills_rim) {
        filter_set_rim(filter, &stage, BOUNDARY_KEEP);
        planner_add(planner, stage);
        return;
    }
    struct stage mask = stage_of_mask(&stage);
    bool skips = stage_skips_in_sums(&stage);
    bool masks = stage_puts_back(&stage) || filter_has(filter, BOUNDARY_KEEP);
    if (skips || masks)
        planner_keep(planner, KEPT_CELLS);
    if (!splits) {
        stage.missing = MISSING_SKIP;
        planner_add(planner, stage);
    } else if (skips) {
        add_skipping(planner, stage, gains);
    } else {
        add_each_axis(planner, &stage, gains);
    }
    if (fills_rim && !planner->out_of_memory) {
        set_last_rim(filter);
        planner->plan->stages.items[planner->plan->stages.count - 1].rim = stage.pad;
    }
    mask.operands[0].which = KEPT_CELLS;
    filter_set_rim(filter, &mask, BOUNDARY_KEEP);
    if (masks)
        planner_add(planner, mask);
}

void filter_begin_linear(const struct filter *filter)
{
    planner_convert(filter->planner, working_dtype(filter->planner->plan->result.dtype, filter->dtype));
}

void filter_end_linear(const struct filter *filter, struct stage stage, const double gains[MAX_AXES],
                       double total_weight)
{
    stage.total_weight = total_weight;
    filter_add_stage(filter, stage, gains);
    if (filter->missing != MISSING_FILL)
        set_last_rim(filter);
    planner_convert(filter->planner, filter->dtype);
}
