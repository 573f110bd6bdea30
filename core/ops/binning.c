/* The steps that merge bins of cells: coarsen, and reduce, whose bins are whole axes. */
#include <inttypes.h>

#include "core/meaning/binning.h"
#include "core/ops/filter.h"

/* The most items that one lane merges in a level. Fewer would mean more traffic between levels, and more would leave a
 * GPU too few threads. */
enum { ITEMS_IN_LANE = 512 };

enum how { HOW_MEAN, HOW_SUM, HOW_STDDEV, HOW_MIN, HOW_MAX, HOW_MODE };

/* Large bins are merged in levels. This chooses the next level's bins, and divides the sizes that are `left` by them.
 * False if that level is the last. */
static bool choose_level(struct bins *level, int64_t left[MAX_AXES], const int64_t items[MAX_AXES])
{
    int64_t room = level->statistic == STATISTIC_MODE ? MOST_MODE_CELLS : ITEMS_IN_LANE;
    bool more = false, any = false;
    room *= left[LAST_AXIS] >= BIN_LANES_FROM ? BIN_LANES : 1;
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        int64_t size = min64(left[axis], room);
        if (left[axis] == items[axis]) {
            size = ceil_div(left[axis], ceil_div(left[axis], size));
        } else { /* A level's bin must not straddle two final bins. */
            while (left[axis] % size != 0)
                size--;
            size = size == 1 && !any ? left[axis] : size;
        }
        if (axis == LAST_AXIS && size < left[axis] && left[axis] == items[axis])
            size = round_up(size, BIN_LANES_FROM);
        level->size[axis] = size;
        left[axis] = ceil_div(left[axis], size);
        room = max64(room / size, 1);
        any |= size > 1;
        more |= left[axis] > 1;
    }
    return more;
}

/* Moves the axes in `dropped`, which have one cell by now, out of the shape. */
static struct remap drop_axes(struct array_info *array, unsigned dropped)
{
    const struct array_info before = *array;
    struct remap order = {.active = true};
    int next = LAST_AXIS;
    for (unsigned going = 0; going < 2; going++) {
        for (int axis = LAST_AXIS; axis >= 0; axis--) {
            if ((dropped >> axis & 1) != going)
                continue;
            order.axis[next] = (int8_t)axis;
            array->shape.extent[next] = before.shape.extent[axis];
            text_copy(array->dims[next--], DIM_NAME_SIZE, going ? "" : before.dims[axis]);
        }
    }
    array->shape.ndim -= __builtin_popcount(dropped);
    return order;
}

static void add_levels(struct planner *planner, struct bins level, const int64_t sizes[MAX_AXES], unsigned dropped)
{
    struct array_info *array = &planner->plan->result;
    int64_t left[MAX_AXES], items[MAX_AXES];
    memcpy(left, sizes, sizeof left);
    memcpy(items, array->shape.extent, sizeof items);
    for (bool more = true; more;) {
        more = choose_level(&level, left, items);
        level.words_out = more ? statistic_words(level.statistic) : 1;
        level.shape = array->shape;
        level.dtype = array->dtype;
        FOR_EACH_AXIS (axis)
            array->shape.extent[axis] = items[axis] = ceil_div(items[axis], level.size[axis]);
        array->shape.extent[LAST_AXIS] *= level.words_out;
        if (!more && dropped)
            level.order = drop_axes(array, dropped);
        planner_add(planner, (struct stage){.kind = STAGE_REMAP,
                                            .dtype = level.statistic < STATISTIC_MINIMUM ? DTYPE_FLOAT64
                                                                                         : key_dtype(level.dtype),
                                            .remapped_shape = array->shape,
                                            .bins = level});
        level.words_in = level.words_out;
        level.marker.set = false;
        level.keying = keying_for(&(struct array_info){.dtype = array->dtype}, false, false);
    }
}

static void add_merge(struct fields *step, struct planner *planner, enum how how, const int64_t sizes[MAX_AXES],
                      unsigned dropped)
{
    static const enum statistic statistics[] = {STATISTIC_MEAN,    STATISTIC_SUM,     STATISTIC_STDDEV,
                                                STATISTIC_MINIMUM, STATISTIC_MINIMUM, STATISTIC_MODE};
    struct plan *plan = planner->plan;
    const struct array_info cells = plan->result;
    /* A float32 cannot hold the sum of a long axis of integers. */
    enum dtype usual = how >= HOW_MIN                                              ? cells.dtype
                       : how == HOW_SUM && dropped && !dtype_is_float(cells.dtype) ? DTYPE_FLOAT64
                                                                                   : dtype_linear_result(cells.dtype);
    enum dtype dtype = field_choice(field_get(step, "dtype"), usual, dtype_names);
    if (failed(step->status))
        return;
    planner->out_of_memory |= !attributes_merge(plan->attributes, &cells, sizes, dropped);
    struct bins level = {.active = true,
                         .statistic = statistics[how],
                         .words_in = 1,
                         .marker = cells.nodata.marker,
                         .keying = keying_for(&cells, how == HOW_MAX, false),
                         .can_miss = dtype_is_float(cells.dtype) || cells.nodata.marker.set};
    add_levels(planner, level, sizes, dropped);
    if (how < HOW_MIN || dtype_is_float(cells.dtype))
        plan->result.nodata = nodata_of_result(&cells.nodata, how < HOW_MIN ? DTYPE_FLOAT64 : cells.dtype);
    if (how >= HOW_MIN)
        planner_add(planner, (struct stage){.kind = STAGE_FROM_KEYS, .dtype = cells.dtype, .keying = level.keying});
    planner_convert(planner, dtype);
}

void lower_reduce(struct fields *step, struct planner *planner)
{
    const struct shape *shape = &planner->plan->result.shape;
    enum how how = field_choice(field_get(step, "how"), HOW_MEAN, NAMES("mean", "sum", "stddev", "min", "max"));
    struct field axes = field_require(step, "axes", "[0]");
    struct filter filter = {.step = step, .planner = planner};
    int64_t sizes[MAX_AXES] = {1, 1, 1, 1, 1};
    unsigned dropped = 0;
    filter_read_axes(&filter);
    for (int i = 0; i < filter.axis_count; i++) {
        dropped |= 1U << filter.axes[i];
        if ((sizes[filter.axes[i]] = shape->extent[filter.axes[i]]) == 0)
            field_fail(axes, "axes is %s, and one of those has no cells; reduce another", field_shown(axes).text);
    }
    if (filter.axis_count == shape->ndim)
        field_fail(axes, "axes is %s, which leaves no axis; keep one, or use the step stats", field_shown(axes).text);
    add_merge(step, planner, how, sizes, dropped);
}

void lower_coarsen(struct fields *step, struct planner *planner)
{
    const struct shape *shape = &planner->plan->result.shape;
    enum how how = field_choice(field_get(step, "how"), HOW_MEAN, NAMES("mean", "sum", "stddev", "min", "max", "mode"));
    struct field size = field_require(step, "size", "[2, 2]");
    struct filter filter = {.step = step, .planner = planner};
    int64_t sizes[MAX_AXES] = {1, 1, 1, 1, 1};
    double cells = 1;
    filter_read_axes(&filter);
    for (int i = 0; i < filter.axis_count; i++) {
        struct field item = filter_item(&filter, "size", i);
        int64_t extent = max64(shape->extent[filter.axes[i]], 1),
                side = min64(filter_read_size(&filter, i, 1, INT64_MAX), extent);
        if (side > MAX_WINDOW && side < extent)
            field_fail(item, "size is %" PRId64 "; use at most %d, or the whole axis", side, MAX_WINDOW);
        cells *= (double)(sizes[filter.axes[i]] = side);
    }
    if (how == HOW_MODE && cells > MOST_MODE_CELLS)
        field_fail(size, "a bin has %.0f cells, and a mode's limit is %d; make it smaller", cells, MOST_MODE_CELLS);
    add_merge(step, planner, how, sizes, 0);
}
