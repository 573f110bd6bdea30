/* Takes a task through a compiled pass's kernels. A kernel reads each of its inputs by one pointer and its strides, so
 * cells that lie in several views are first gathered in scratch memory, which also holds what one kernel leaves for
 * another. A task that needs scratch is cut into parts that fit it. */
#include <stdlib.h>

#include "core/plan/tiling.h"
#include "gpu/runtime/compiled_pass.h"

enum { SHORTEST_PITCHED_ROW = 256, ROW_ALIGNMENT = 128, ALIGNED_CELLS = WORD_BYTES, NO_SCRATCH = -1 };

struct buffer {
    struct region needed;
    size_t last_reader;
    bool read_in_place;  /* Some kernel cannot take it view by view. */
    bool read_unwrapped; /* Some kernel cannot find the cells beyond the array. */
    struct view cells;   /* Without data until it is found or made. */
    int scratch;
};

struct task_run {
    struct gpu *gpu;
    struct compiled_pass *compiled;
    const struct pass *pass;
    const struct task *task;
    struct buffer *buffers;
    unsigned busy_scratch;
    int slices; /* Each scratch buffer is cut into this many, for a pass with many operands. */
};

static void add_need(struct buffer *buffer, const struct region *region, size_t reader)
{
    bool first = region_empty(&buffer->needed);
    buffer->needed = first ? *region : region_hull(&buffer->needed, region);
    buffer->last_reader = first ? reader : buffer->last_reader;
}

static struct region inputs_of(const struct kernel_plan *kernel, const struct shape *shape, struct region region)
{
    if (kernel->bins) {
        region = bins_of_results(kernel->bins, &region);
        return bins_cells(kernel->bins, &region);
    }
    for (size_t i = kernel->ops.count; i-- > 0;) {
        const struct op *op = &kernel->ops.items[i];
        if (op_has_window(op))
            region = stage_windows(&op->stage, &region);
        struct stage bounded = {0};
        FOR_EACH_AXIS (axis) {
            bounded.before[axis] = 1;
            bounded.boundary[axis] = op_boundary(op, axis);
        }
        region = stage_cells_behind(&bounded, shape, &region);
    }
    return region;
}

/* A kernel that merges bins counts as one with windows. */
static bool has_windows(const struct kernel_plan *kernel)
{
    return kernel->shape != SHAPE_CELLWISE && kernel->shape != SHAPE_TRANSPOSE;
}

static struct region operand_cells(const struct task_run *run, int which, struct region results)
{
    if (which < FIRST_OPERAND || which >= FIRST_RESULTS || !pass_operand(run->pass, which - FIRST_OPERAND)->has_halo)
        return results;
    const struct stage *stage = pass_operand_reader(run->pass, which - FIRST_OPERAND);
    results = stage_windows(stage, &results);
    return stage_cells_behind(stage, &run->pass->shape, &results);
}

static const struct shape *shape_of(const struct task_run *run, int which)
{
    return which == PASS_INPUT ? pass_input_shape(run->pass) : &run->pass->shape;
}

/* Works back from the results to what each buffer must hold. */
static void trace(struct task_run *run, const struct region *results)
{
    const struct pass_plan *plan = &run->compiled->plan;
    struct buffer *buffers = run->buffers;
    for (size_t b = 0; b < FIRST_RESULTS + plan->kernels.count; b++)
        buffers[b] = (struct buffer){.scratch = NO_SCRATCH};
    buffers[FIRST_RESULTS + plan->kernels.count - 1].needed = *results;
    for (size_t k = plan->kernels.count; k-- > 0;) {
        const struct kernel_plan *kernel = &plan->kernels.items[k];
        const struct region *made = &buffers[FIRST_RESULTS + k].needed;
        struct region inputs = inputs_of(kernel, &run->pass->shape, *made);
        add_need(&buffers[kernel->input], &inputs, k);
        buffers[kernel->input].read_in_place |= has_windows(kernel);
        for (int i = 0; i < kernel->operand_count; i++) {
            struct buffer *operand = &buffers[kernel->operands[i]];
            struct region cells = operand_cells(run, kernel->operands[i], *made);
            add_need(operand, &cells, k);
            operand->read_in_place = operand->read_unwrapped = true;
        }
    }
    if (plan->results != NO_BUFFER)
        buffers[plan->results].cells = run->task->output;
    run->busy_scratch = 0;
}

static const struct view *views_of(const struct task_run *run, int which, size_t *count)
{
    *count = which == PASS_INPUT ? run->task->input_count : run->task->operands[which - FIRST_OPERAND].count;
    return which == PASS_INPUT ? run->task->inputs : run->task->operands[which - FIRST_OPERAND].views;
}

/* The task's view that has all of the pass's input or operand that is needed, or NULL. */
static const struct view *find_whole(const struct task_run *run, int which)
{
    const struct buffer *buffer = &run->buffers[which];
    struct region needed = buffer->needed;
    FOR_EACH_AXIS (axis) {
        int64_t extent = shape_of(run, which)->extent[axis];
        if (!buffer->read_unwrapped && (needed.start[axis] < 0 || needed.stop[axis] > extent))
            needed = region_with(&needed, axis, 0, extent);
    }
    size_t count;
    const struct view *views = views_of(run, which, &count);
    for (size_t i = 0; i < count; i++)
        if (region_contains(&views[i].region, &needed))
            return &views[i];
    return NULL;
}

static bool needs_scratch(const struct task_run *run)
{
    const struct pass_plan *plan = &run->compiled->plan;
    for (int which = 0; which < FIRST_RESULTS; which++)
        if (run->buffers[which].read_in_place && !find_whole(run, which))
            return true;
    for (size_t k = 0; k < plan->kernels.count; k++)
        if (plan->kernels.items[k].stores && !run->buffers[FIRST_RESULTS + k].cells.data)
            return true;
    return false;
}

/* An index along `axis` at which the task's own cells start a word. */
static int64_t aligned_index(const struct task *task, int axis)
{
    const struct view *view = task->output.data ? &task->output : task->input_count ? task->inputs : NULL;
    for (int64_t step = 0; view && step < ALIGNED_CELLS; step++)
        if ((uintptr_t)(view->data + step * view->stride[axis]) % (uintptr_t)(ALIGNED_CELLS * view->cell_size) == 0)
            return view->region.start[axis] + step;
    return view ? view->region.start[axis] : 0;
}

static int64_t slice_of(const struct task_run *run, int64_t buffer_bytes)
{
    return buffer_bytes / run->slices / RANGE_POOL_ALIGNMENT * RANGE_POOL_ALIGNMENT;
}

/* Rows are laid out so that their words start where the task's own do. */
static struct status take_scratch(struct task_run *run, struct buffer *buffer, int64_t size)
{
    struct gpu *gpu = run->gpu;
    struct region padded = buffer->needed;
    int axis = region_extent(&padded, LAST_AXIS) <= MOST_INTERLEAVED ? ROW_AXIS : LAST_AXIS;
    if (region_extent(&padded, axis) * size >= SHORTEST_PITCHED_ROW) {
        padded.start[axis] -= floor_mod(padded.start[axis] - aligned_index(run->task, axis), ALIGNED_CELLS);
        padded.stop[axis] = padded.start[axis] + round_up(region_extent(&padded, axis), ROW_ALIGNMENT / size);
    }
    struct view cells = view_dense(NULL, &padded, size);
    int free_one = __builtin_ctz(~run->busy_scratch);
    if (view_bytes(&cells) > slice_of(run, gpu->scratch_bytes) || free_one >= SCRATCH_BUFFERS * run->slices)
        return status_error(STATUS_RESOURCE_EXHAUSTED,
                            "the window is too large for this device's scratch memory; raise --device-memory-limit");
    int smaller = 0;
    int64_t bytes = gpu->scratch_bytes;
    for (; smaller + 1 < SCRATCH_SIZES && slice_of(run, bytes / SCRATCH_STEP) >= view_bytes(&cells); smaller++)
        bytes /= SCRATCH_STEP;
    char **scratch = &gpu->scratch[free_one / run->slices][smaller];
    struct status status = *scratch ? status_ok() : memory_pool_take(&gpu->own, (size_t)bytes, (void **)scratch);
    if (failed(status))
        return status;
    cells.data = *scratch + free_one % run->slices * slice_of(run, bytes);
    buffer->cells = view_part(&cells, &buffer->needed);
    buffer->scratch = free_one;
    run->busy_scratch |= 1U << free_one;
    return status;
}

/* The cells of `view` in `inside`, which lies in the part that a wrap_walk is on, under their indices in the array. */
static struct view wrapped_part(const struct view *view, const struct wrap_walk *walk, const struct region *inside)
{
    if (!view->data)
        return *view;
    struct view part = view_part(view, &walk->part);
    part.region = walk->inside;
    return view_part(&part, inside);
}

static struct status gather(struct task_run *run, int which, int64_t cell_size)
{
    struct buffer *buffer = &run->buffers[which];
    struct status status = take_scratch(run, buffer, cell_size);
    struct copy copies[COPIES_IN_LAUNCH];
    size_t count, waiting = 0;
    const struct view *views = views_of(run, which, &count);
    for (struct wrap_walk walk = wrap_walk_over(shape_of(run, which), &buffer->needed); wrap_walk_next(&walk);) {
        for (size_t i = 0; i < count && !failed(status); i++) {
            struct region shared = region_intersect(&views[i].region, &walk.inside);
            if (region_empty(&shared))
                continue;
            copies[waiting++] = (struct copy){wrapped_part(&buffer->cells, &walk, &shared), views[i]};
            if (waiting == COPIES_IN_LAUNCH) {
                status = gpu_launch_copies(run->gpu, run->gpu->compute_stream, copies, waiting);
                waiting = 0;
            }
        }
    }
    return failed(status) ? status : gpu_launch_copies(run->gpu, run->gpu->compute_stream, copies, waiting);
}

/* Gives a view without data for an input that its reader takes view by view. */
static struct status find_cells(struct task_run *run, int which, int64_t cell_size, struct view *cells)
{
    struct buffer *buffer = &run->buffers[which];
    struct status status = status_ok();
    if (!buffer->cells.data && buffer->read_in_place) {
        const struct view *whole = find_whole(run, which);
        if (whole)
            buffer->cells = *whole;
        else
            status = gather(run, which, cell_size);
    }
    *cells = buffer->cells;
    return status;
}

/* A kernel without windows that reads the pass's source takes each view where it lies, and knows nothing of wrapping.
 */
static struct status run_on_source(struct task_run *run, struct kernel *kernel, const struct kernel_views *views,
                                   const struct region *region)
{
    struct status status = status_ok();
    bool generated = kernel->plan->source != SOURCE_CELLS;
    for (struct wrap_walk walk = wrap_walk_over(&run->pass->shape, region); wrap_walk_next(&walk);) {
        for (size_t i = 0; i < (generated ? 1 : run->task->input_count) && !failed(status); i++) {
            struct kernel_views part = {.in = generated ? (struct view){0} : run->task->inputs[i]};
            struct region shared = generated ? walk.inside : region_intersect(&part.in.region, &walk.inside);
            if (region_empty(&shared))
                continue;
            part.out = wrapped_part(&views->out, &walk, &shared);
            for (int o = 0; o < kernel->plan->operand_count; o++)
                part.operands[o] = wrapped_part(&views->operands[o], &walk, &shared);
            status = kernel_run(run->gpu, kernel, &part, &shared);
        }
    }
    return status;
}

static void let_go(struct task_run *run, int which, size_t reader)
{
    const struct buffer *buffer = &run->buffers[which];
    if (buffer->last_reader == reader && buffer->scratch != NO_SCRATCH)
        run->busy_scratch &= ~(1U << buffer->scratch);
}

static struct status run_kernel(struct task_run *run, size_t number)
{
    struct kernel *kernel = &run->compiled->kernels[number];
    const struct kernel_plan *plan = kernel->plan;
    struct buffer *results = &run->buffers[FIRST_RESULTS + number];
    struct kernel_views views = {0};
    struct status status = find_cells(run, plan->input, kernel_input_size(plan), &views.in);
    for (int i = 0; i < plan->operand_count && !failed(status); i++)
        status = find_cells(run, plan->operands[i], dtype_size(plan->operand_dtypes[i]), &views.operands[i]);
    if (!failed(status) && plan->stores && !results->cells.data)
        status = take_scratch(run, results, kernel_output_size(plan));
    views.out = results->cells;
    if (!failed(status))
        status = plan->input == PASS_INPUT && !has_windows(plan)
                     ? run_on_source(run, kernel, &views, &results->needed)
                     : kernel_run(run->gpu, kernel, &views, &results->needed);
    let_go(run, plan->input, number);
    for (int i = 0; i < plan->operand_count; i++)
        let_go(run, plan->operands[i], number);
    return status;
}

struct status gpu_run_task(struct gpu *gpu, struct compiled_pass *compiled, const struct task *task,
                           struct summary *summary)
{
    size_t count = compiled->plan.kernels.count;
    struct buffer *buffers = calloc(FIRST_RESULTS + count, sizeof *buffers);
    if (!buffers)
        return status_no_memory();
    const struct pass *pass = compiled->plan.pass;
    int slices = (int)ceil_div(SCRATCH_BUFFERS - 1 + pass_operand_count(pass, pass->stage_count), SCRATCH_BUFFERS);
    struct task_run run = {gpu, compiled, pass, task, buffers, 0, slices};
    bool pairs = false;
    for (struct kernel *kernel = compiled->kernels; kernel < compiled->kernels + count; kernel++) {
        kernel->general.arguments.summary = kernel->interior.arguments.summary = summary;
        pairs |= kernel->plan->gives_pairs;
    }
    trace(&run, &task->region);
    /* A part fills half of a scratch buffer, which leaves room for the padding of rows. */
    int64_t most = needs_scratch(&run) ? gpu->scratch_bytes / slices / 2 >> pairs : INT64_MAX;
    struct grid parts = pass_tiles(run.pass, &task->region, most, most);
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&parts, &parts.whole); !failed(status) && grid_walk_next(&walk);) {
        trace(&run, &walk.part);
        for (size_t k = 0; k < count && !failed(status); k++)
            status = run_kernel(&run, k);
    }
    free(buffers);
    return status;
}
