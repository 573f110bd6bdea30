/* Gathers a sweep's tasks into batches, leases their memory, submits them to the device, and takes them back. */
#include <stdlib.h>

#include "os/clock.h"
#include "worker/pass/sweep_state.h"

enum {
    RESIDENT_BATCH_FACTOR = 16, /* Batches that take no staging memory can be long, and wake this thread seldom. */
    CHUNKED_BATCH_DIVISOR = 8,
};

static struct status import_cells(struct sweep *sweep, const struct view *cells)
{
    double started = clock_seconds();
    struct status status = file_to_device(sweep->run->import, sweep->worker->device, cells);
    sweep->reply->metrics.io_seconds += clock_seconds() - started;
    return status;
}

static struct status export_cells(struct sweep *sweep, const struct view *cells)
{
    double started = clock_seconds();
    struct status status = device_to_file(sweep->worker->device, cells, sweep->run->export);
    sweep->reply->metrics.io_seconds += clock_seconds() - started;
    return status;
}

static struct status add_imported_input(struct sweep *sweep, struct batch_in_flight *batch, const struct region *region)
{
    struct view staged = view_pitched(NULL, region, dtype_size(sweep->pass->source.dtype));
    struct status status = memory_take_listed(&sweep->worker->memory, &batch->leases.staging, &staged);
    if (!failed(status))
        status = import_cells(sweep, &staged);
    return failed(status) || LIST_APPEND(batch->inputs.views, staged) ? status : status_no_memory();
}

static struct status lease_operands(struct sweep *sweep, struct batch_in_flight *batch, struct task *task)
{
    struct status status = status_ok();
    for (int i = 0; i < sweep->operand_count && !failed(status); i++) {
        struct pass reading;
        struct pass_inputs needed;
        size_t before = batch->inputs.views.count;
        pass_of_operand(sweep->pass, i, &reading);
        pass_inputs(&reading, &task->region, &needed);
        status = exchange_lease(sweep->worker, &sweep->operand_exchanges[i], &needed, &batch->leases, &batch->inputs);
        task->operands[i].count = batch->inputs.views.count - before;
    }
    return status;
}

static struct status add_task(struct sweep *sweep, struct batch_in_flight *batch)
{
    const struct run *run = sweep->run;
    struct task task = {.region = sweep->tasks.part};
    size_t fetches_before = batch->leases.fetches.count;
    struct status status = status_ok();
    if (sweep_held_cells(sweep, run->output)) {
        task.output = view_part(sweep_held_cells(sweep, run->output), &task.region);
    } else if (run->output) {
        struct grid_walk walk = shard_walk(run->output, &task.region);
        grid_walk_next(&walk);
        status = lease_output(&sweep->worker->memory, &batch->leases, shard_block(run->output, &walk), &task);
    } else if (run->export) {
        task.output = view_pitched(NULL, &task.region, dtype_size(sweep->results->dtype));
        status = memory_take_listed(&sweep->worker->memory, &batch->leases.staging, &task.output);
    }
    size_t inputs_before = batch->inputs.views.count;
    if (sweep->pass->source.kind == SOURCE_CELLS) {
        struct pass_inputs needed;
        pass_inputs(sweep->pass, &task.region, &needed);
        for (int i = 0; run->import && i < needed.count && !failed(status); i++)
            status = add_imported_input(sweep, batch, &needed.regions[i]);
        if (!run->import && !failed(status))
            status = exchange_lease(sweep->worker, &sweep->exchange, &needed, &batch->leases, &batch->inputs);
    }
    task.input_count = batch->inputs.views.count - inputs_before;
    if (!failed(status))
        status = lease_operands(sweep, batch, &task);
    task.fetch_count = batch->leases.fetches.count - fetches_before;
    batch->cells += region_cells(&task.region);
    return failed(status) || LIST_APPEND(batch->tasks, task) ? status : status_no_memory();
}

static void clear_batch(struct sweep *sweep, struct batch_in_flight *batch)
{
    leases_end(&sweep->worker->memory, &batch->leases);
    free(batch->tasks.items);
    free(batch->inputs.views.items);
    *batch = (struct batch_in_flight){0};
}

/* A batch may lease half of the device's memory; halos and spill need the other half. */
static bool has_room_for_task(const struct sweep *sweep, const struct batch_in_flight *batch)
{
    if (batch->leases.streamed_bytes >= 2 * (int64_t)sweep->worker->device->batch_bytes)
        return false;
    return (batch->tasks.count == 0 && sweep->submitted == sweep->completed) ||
           memory_within(&sweep->worker->memory, 0.5, 2 * (int64_t)BLOCK_BYTES);
}

/* This assumes that the next task is as large as the last. */
static bool has_time_for_task(const struct sweep *sweep, const struct batch_in_flight *batch)
{
    return batch->tasks.count == 0 || batch->cells + region_cells(&sweep->tasks.part) <= sweep->most_cells;
}

struct status sweep_submit_batch(struct sweep *sweep, bool *submitted)
{
    const struct run *run = sweep->run;
    struct device *device = sweep->worker->device;
    struct batch_in_flight *batch = &sweep->batches[sweep->submitted % MOST_BATCHES];
    struct status status = status_ok();
    if (sweep->submitted - sweep->completed == MOST_BATCHES)
        return status;
    int64_t cell_size = max64(dtype_size(sweep->pass->source.dtype), dtype_size(sweep->results->dtype));
    if (sweep->pass->source.bins.active)
        cell_size = pass_widest_cell(sweep->pass);
    /* The first batch is short, because the device is idle while it is put together. */
    bool short_batch = run->import || run->export || sweep->submitted == 0;
    int64_t wanted = (int64_t)device->batch_bytes * (short_batch ? 1 : RESIDENT_BATCH_FACTOR);
    /* Small batches keep decoded chunks in the CPU's cache until they are encoded. */
    if (sweep->sections.cache && device->memory_kind == MEMORY_HOST)
        wanted /= CHUNKED_BATCH_DIVISOR;
    while (!failed(status) && batch->cells * cell_size < wanted && has_time_for_task(sweep, batch) &&
           has_room_for_task(sweep, batch) && sweep_next_task(sweep))
        status = add_task(sweep, batch);
    if (!failed(status) && batch->tasks.count > 0) {
        size_t first_input = 0;
        for (struct task *task = batch->tasks.items; task < batch->tasks.items + batch->tasks.count; task++) {
            task->inputs = task->input_count ? batch->inputs.views.items + first_input : NULL;
            first_input += task->input_count;
            for (struct view_set *operand = task->operands; operand < task->operands + sweep->operand_count;
                 operand++) {
                operand->views = batch->inputs.views.items + first_input;
                first_input += operand->count;
            }
        }
        batch->submitted = (struct batch){.pass = sweep->pass,
                                          .compiled = run->compiled,
                                          .tasks = batch->tasks.items,
                                          .task_count = batch->tasks.count,
                                          .fetches = batch->leases.fetches.items};
        status = device->ops->submit(device, &batch->submitted);
        *submitted = !failed(status);
    }
    if (*submitted)
        sweep->submitted++;
    else
        clear_batch(sweep, batch);
    return status;
}

struct status sweep_complete_batch(struct sweep *sweep, bool keep_results, bool *completed)
{
    const struct run *run = sweep->run;
    struct device *device = sweep->worker->device;
    struct batch_in_flight *batch = &sweep->batches[sweep->completed % MOST_BATCHES];
    struct status status = status_ok();
    if (sweep->completed == sweep->submitted || !device->ops->finished(device, &batch->submitted, &status))
        return status_ok();
    for (size_t i = 0; keep_results && run->export && i < batch->tasks.count && !failed(status); i++)
        status = export_cells(sweep, &batch->tasks.items[i].output);
    summary_merge(&sweep->reply->summary, &batch->submitted.summary);
    if (!failed(status) && batch->submitted.summary.unmarked > 0)
        status = status_error(STATUS_FAILED_PRECONDITION,
                              "the result has missing cells, and its integer type has no nodata value to mark them "
                              "with; use a float dtype, and then cast with a nodata");
    sweep->cells_done += batch->cells;
    clear_batch(sweep, batch);
    sweep->completed++;
    *completed = true;
    return status;
}
