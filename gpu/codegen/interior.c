#include "gpu/codegen/interior.h"

#include "gpu/kernels/launch.h"

enum {
    STRIP_REGISTERS = 232,   /* How many of a thread's 255 registers may hold cells. */
    STRIP_OPERATIONS = 4000, /* In the unrolled loop. More would take long to compile, and overflow the GPU's cache. */
    ROWS_FOR_EACH_OF_HALO = 24,
    MOST_SPARE_LANES = 6,
    NARROWEST_STRIPS = 3 * WARP,
    SHORTEST_STRIP = 8,
    PATCH_REGISTERS = 150,
    SMALL_PATCH_REGISTERS = 196, /* A network with few results has few sorted lists beside its inputs. */
    PATCH_OPERATIONS = 4400,
    MOST_UNROLLED_TAPS = 2048,
    MOST_LOADS_FOR_RESULT = 9, /* Past this, windows are better off in kernels of their own. */
    SHORTEST_ALIGNED_ROW = 256,
    LONGEST_WHOLE_AXIS = 4,
};

/* A kernel's ops, and the array's extents as the fast kernel sees them. */
struct problem {
    const struct ops *ops;
    int channels;
    struct halo halo;
    int64_t extent[MAX_AXES];
    int cost, cell_registers;
    bool all_listed, has_map, has_rank, has_pairs;
};

static int registers_of(int64_t cell_size)
{
    return (int)ceil_div(cell_size, 4);
}

static int channels_of(const struct ops *ops, const struct shape *shape)
{
    for (int i = 0; i < ops->count; i++) {
        const struct stage *stage = &op_at(ops, i)->stage;
        if (stage->code.indexed_axes || stage_size(stage, LAST_AXIS) > 1)
            return 0;
        for (int o = 0; o < stage->operand_count; o++)
            if (stage->operands[o].has_halo)
                return 0;
    }
    return shape->extent[LAST_AXIS] <= MOST_INTERLEAVED ? (int)shape->extent[LAST_AXIS] : 0;
}

static struct problem problem_of(const struct ops *ops, const struct shape *shape)
{
    struct problem problem = {ops, channels_of(ops, shape), .all_listed = true};
    problem.halo = halo_of(ops, problem.channels);
    problem.cell_registers = registers_of(problem.halo.widest);
    memcpy(problem.extent, shape->extent, sizeof problem.extent);
    if (problem.channels) {
        problem.extent[LAST_AXIS] *= problem.extent[ROW_AXIS];
        problem.extent[ROW_AXIS] = 1;
    }
    for (int i = 0; i < ops->count; i++) {
        const struct op *op = op_at(ops, i);
        problem.cost += op_cost(op);
        problem.all_listed &= !op_has_window(op) || op_is_listed(op);
        problem.has_map |= stage_is_map(&op->stage);
        problem.has_pairs |= op->gives_pairs;
        if (gpu_filters[op->stage.kind].uses_float64)
            problem.cell_registers = (int)max64(problem.cell_registers, 2);
        problem.has_rank |= op->stage.kind == STAGE_RANK;
    }
    return problem;
}

static int side_of(const struct halo *halo)
{
    return (int)max64(halo->before[LAST_AXIS], halo->after[LAST_AXIS]);
}

/* The axis before the last, other than those of one cell. -1 if there is none. */
static int row_axis(const struct problem *problem)
{
    int axis = ROW_AXIS;
    while (axis >= 0 && problem->extent[axis] == 1)
        axis--;
    return axis;
}

/* Only long rows are padded to whole words. */
static bool has_aligned_rows(const struct problem *problem)
{
    return problem->extent[LAST_AXIS] >= SHORTEST_ALIGNED_ROW || problem->extent[LAST_AXIS] % 4 == 0;
}

/* The registers that a lane needs for the rows of all windows, and for `ahead` rows on their way from memory. */
static int lane_registers(const struct problem *problem, const struct interior_plan *plan, int ahead)
{
    int registers = (ahead + 1) * plan->cells * registers_of(dtype_size(first_window(problem->ops)->stage.dtype));
    for (int i = 0; i < problem->ops->count; i++) {
        const struct op *op = op_at(problem->ops, i);
        struct halo own = halo_of(&(struct ops){op, NULL, 1, 1}, problem->channels);
        registers += halo_span(&own, plan->strips.axis) * (plan->cells + halo_span(&own, LAST_AXIS)) *
                     registers_of(op_cell_size(op));
        for (int o = 0; o < op->stage.operand_count; o++)
            registers += (int)min64(ahead, 4) * plan->cells * registers_of(dtype_size(op->stage.operands[o].dtype));
    }
    return registers;
}

static bool plan_strips(const struct problem *problem, struct interior_plan *plan)
{
    const struct halo *halo = &problem->halo;
    struct strip_plan *strips = &plan->strips;
    unsigned others = halo->axes & ~(1U << LAST_AXIS);
    int side = side_of(halo), axis = strips->axis = others ? __builtin_ctz(others) : row_axis(problem);
    if (!problem->all_listed || problem->has_rank || others & (others - 1) || axis < 0 || !has_aligned_rows(problem) ||
        problem->extent[LAST_AXIS] < NARROWEST_STRIPS + 2 * side ||
        problem->extent[axis] < SHORTEST_STRIP + 2 * halo->reach[axis])
        return false;
    strips->shuffles = side > 2 || halo->reach[axis] > 2;
    strips->loops = strips->shuffles;
    plan->cells = strips->shuffles ? 4 : 4 / problem->cell_registers;
    /* Strips that loop take most of a lane's registers, and blocks of one warp leave the fewest unused. */
    plan->warps = strips->loops ? 1 : halo->reach[axis] > 1 ? 2 : 4;
    strips->ahead = strips->unroll = (strips->loops ? !problem->has_pairs : halo->reach[axis] > 1) ? 8 : 4;
    strips->tallest = ROWS_FOR_EACH_OF_HALO * (halo_span(halo, axis) + 1);
    while (plan->cells > 0 && lane_registers(problem, plan, strips->unroll / 2) > STRIP_REGISTERS)
        plan->cells /= 2;
    if (plan->cells == 0 || (problem->has_map && problem->cost * plan->cells > 2 * STRIP_OPERATIONS))
        return false;
    /* A strip that does not loop must be taller than the windows after its first. */
    bool is_one_map = halo->windows == 1 && problem->has_map;
    while (strips->unroll > (strips->loops || is_one_map ? 1 : 4) &&
           (problem->cost * plan->cells * strips->unroll > STRIP_OPERATIONS ||
            lane_registers(problem, plan, strips->unroll) > STRIP_REGISTERS))
        strips->ahead = strips->unroll /= 2;
    plan->margin = strips->shuffles ? (int)round_up(side, plan->cells) : side > 2 ? 4 : (int)max64(side, 1);
    return plan->margin <= (strips->shuffles ? MOST_SPARE_LANES : 1) * plan->cells;
}

static int patch_cells(const struct patch_plan *patches)
{
    int cells = 1;
    FOR_EACH_AXIS (axis)
        cells *= patches->extent[axis];
    return cells;
}

/* The cells that a patch loads. That includes its halo, but not the other channels that lie between its cells. */
static int64_t patch_inputs(const struct problem *problem, const struct patch_plan *patches)
{
    int64_t cells = 1;
    FOR_EACH_AXIS (axis) {
        int span = halo_span(&problem->halo, axis);
        if (axis == LAST_AXIS && problem->channels > patches->extent[axis])
            span = span / problem->channels * patches->extent[axis];
        cells = min64(cells * (patches->extent[axis] + span), INT32_MAX);
    }
    return cells;
}

static bool patch_fits(const struct problem *problem, const struct patch_plan *patches)
{
    const struct op *window = first_window(problem->ops);
    const struct halo *halo = &problem->halo;
    int64_t results = patch_cells(patches), width = patches->extent[LAST_AXIS];
    int64_t live = patch_inputs(problem, patches);
    FOR_EACH_AXIS (axis)
        if (patches->extent[axis] + 2 * halo->reach[axis] > problem->extent[axis])
            return false;
    if (patches->method == PATCH_BY_NETWORK) {
        /* Where holes are left out, half of each window stays sorted. A boundary that repeats cells lengthens the lists
         * too. */
        live += ((window->stage.missing != MISSING_PROPAGATE) + (patches->whole_axes != 0)) * op_tap_count(window) / 2;
        return results <= 16 &&
               live * problem->cell_registers <= (results <= 4 ? SMALL_PATCH_REGISTERS : PATCH_REGISTERS);
    }
    if (patches->method == PATCH_BY_TAPS) {
        /* A row of inputs serves the results in other rows later, if the window has other rows. */
        int64_t row = halo->axes == 1U << LAST_AXIS
                          ? 2 * width + min64(halo_span(halo, LAST_AXIS), (int64_t)problem->channels * 4)
                          : width + 2 * round_up(side_of(halo), width);
        live =
            (op_tap_count(window) > TAP_RUN ? 2 : 1) * results + (results > width ? results / width * row : 2 * width);
        if (__builtin_popcount(halo->axes & ~(1U << LAST_AXIS)) > 1 && results > width)
            live = patch_inputs(problem, patches) * (results / width - 1) / (results / width);
    }
    return results <= MOST_PATCH_CELLS && live * problem->cell_registers <= PATCH_REGISTERS &&
           problem->cost * results <= (results > width ? PATCH_OPERATIONS : 2 * PATCH_OPERATIONS);
}

/* The outer axis along which a longer patch saves most of its halo, or -1 if it is long enough or would not fit. */
static int axis_to_double(const struct problem *problem, const struct patch_plan *patches)
{
    int best = -1;
    double best_share = 0;
    for (int axis = ROW_AXIS; axis >= 0; axis--) {
        struct patch_plan longer = *patches;
        longer.extent[axis] *= 2;
        /* Even without a halo, a few rows share the work of finding the patch. */
        bool adds_rows = problem->halo.axes == 1U << LAST_AXIS && axis == row_axis(problem);
        double share = (adds_rows ? 1 : halo_span(&problem->halo, axis)) / (double)patches->extent[axis];
        bool pays = patches->method == PATCH_BY_NETWORK && !adds_rows ? share > 1 : share >= 1;
        if (pays && share > best_share && patch_fits(problem, &longer)) {
            best = axis;
            best_share = share;
        }
    }
    return best;
}

static bool choose_patch_width(const struct problem *problem, struct interior_plan *plan)
{
    struct patch_plan *patches = &plan->patches;
    int32_t *width = &patches->extent[LAST_AXIS];
    bool sorts = patches->method == PATCH_BY_NETWORK, along_rows = problem->halo.axes == 1U << LAST_AXIS;
    /* Neighbouring cells of several channels share no sorting. */
    *width = !has_aligned_rows(problem) || (sorts && problem->channels > 1) ? 1 : 4 / problem->cell_registers;
    /* A square of results shares more sorting than a row does. */
    while (!patch_fits(problem, patches) ||
           (sorts && *width == 4 && !along_rows && axis_to_double(problem, patches) < 0))
        if ((*width /= 2) == 0)
            return false;
    plan->cells = *width;
    /* Along a long row of taps, two words of results share their loads. */
    *width *= 2;
    if (!along_rows || problem->channels > 1 || !patch_fits(problem, patches))
        *width /= 2;
    return true;
}

/* A window has no interior along an axis of a few cells. A patch takes all of that axis, and so has no halo there. */
static void take_short_axes_whole(struct problem *problem, struct patch_plan *patches)
{
    struct halo *halo = &problem->halo;
    FOR_EACH_AXIS (axis) {
        if (halo->reach[axis] == 0 || problem->extent[axis] > LONGEST_WHOLE_AXIS ||
            (problem->channels && axis == LAST_AXIS) || op_boundary(first_window(problem->ops), axis) >= BOUNDARY_WRAP)
            continue;
        patches->whole_axes |= 1U << axis;
        patches->extent[axis] = (int32_t)problem->extent[axis];
        halo->before[axis] = halo->after[axis] = halo->reach[axis] = 0;
        halo->axes &= ~(1U << axis);
    }
}

static bool plan_patches(struct problem *problem, struct interior_plan *plan)
{
    const struct halo *halo = &problem->halo;
    const struct stage *stage = &first_window(problem->ops)->stage;
    struct patch_plan *patches = &plan->patches;
    bool by_taps = (stage->kind == STAGE_CORRELATE || stage->kind == STAGE_MINIMUM) && stage->taps.count > 0;
    *patches = (struct patch_plan){PATCH_BY_STAGES, {1, 1, 1, 1, 1}, .stack_axis = -1};
    if (halo->windows == 1 && problem->has_rank && stage->taps.count <= MOST_NETWORK_TAPS)
        patches->method = PATCH_BY_NETWORK;
    else if (halo->windows == 1 && by_taps && stage->taps.count <= MOST_UNROLLED_TAPS)
        patches->method = PATCH_BY_TAPS;
    else if (!problem->all_listed || problem->has_rank)
        return false;
    if (patches->method != PATCH_BY_STAGES)
        take_short_axes_whole(problem, patches);
    plan->cells = 1;
    if (patches->whole_axes >> LAST_AXIS ? !patch_fits(problem, patches) : !choose_patch_width(problem, plan))
        return false;
    for (int axis; (axis = axis_to_double(problem, patches)) >= 0;)
        patches->extent[axis] *= 2;
    plan->warps = problem->cost > 128 && patches->method == PATCH_BY_TAPS ? 8 : 4;
    for (int axis = 0; axis < LAST_AXIS; axis++)
        if (halo_span(halo, axis) > (patches->stack_axis < 0 ? 0 : halo_span(halo, patches->stack_axis)))
            patches->stack_axis = axis;
    plan->margin = (int)round_up(side_of(halo), plan->cells);
    return halo->windows == 1 ||
           patch_inputs(problem, patches) <= (int64_t)MOST_LOADS_FOR_RESULT * patch_cells(patches);
}

struct interior_plan choose_interior(const struct ops *ops, const struct shape *shape)
{
    struct problem problem = problem_of(ops, shape);
    struct interior_plan plan = {.channels = problem.channels};
    if (problem.halo.axes == 0)
        return plan;
    if (plan_strips(&problem, &plan))
        plan.kind = INTERIOR_STRIPS;
    else if (is_worth_compiling(shape) && plan_patches(&problem, &plan))
        plan.kind = INTERIOR_PATCHES;
    return plan;
}
