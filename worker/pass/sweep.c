#include "worker/pass/sweep.h"

#include <stdlib.h>

#include "os/clock.h"
#include "worker/pass/sweep_state.h"

enum { SHARED_BATCH_DIVISOR = 4 }; /* A GPU runs batches in order, so another job waits for those in flight. */

/* Slabs are held in ranges if they leave this share of the device for halos and other work. */
static const double spare_share = 1.0 / 32;

/* Every worker exchanges the operands first, and in order, so that the workers' messages stay in step. */
static struct status progress_exchanges(struct sweep *sweep)
{
    for (struct exchange *operand = sweep->operand_exchanges; operand < sweep->operand_exchanges + sweep->operand_count;
         operand++) {
        struct status status = exchange_done(operand) ? status_ok() : exchange_progress(sweep->worker, operand);
        if (failed(status) || !exchange_done(operand))
            return status;
    }
    return exchange_progress(sweep->worker, &sweep->exchange);
}

bool sweep_should_pause(const struct sweep *sweep)
{
    struct exchange_round next = {.repeat = sweep->run->repeat + 1, .array = 1};
    for (int i = sweep->operand_count; i >= 0; i--) {
        const struct exchange *exchange = i == sweep->operand_count ? &sweep->exchange : &sweep->operand_exchanges[i];
        if (exchange->in_flight)
            return false;
        if (!exchange_done(exchange))
            next = exchange_next_round(exchange);
    }
    return pause_comes_before(&sweep->worker->pause, next);
}

double sweep_progress(const struct sweep *sweep)
{
    double share = (double)sweep->cells_done / (double)max64(sweep->cells, 1);
    return ((double)sweep->run->repeat + share) / (double)sweep->run->command->times;
}

static struct status run_until_end_or_pause(struct sweep *sweep, bool *paused)
{
    struct worker *worker = sweep->worker;
    for (;;) {
        bool submitted = false, completed = false;
        struct status status = worker_check_abort(worker);
        if (!failed(status))
            status = progress_exchanges(sweep);
        if (!failed(status))
            status = sweep_submit_batch(sweep, &submitted);
        if (!failed(status))
            status = sweep_complete_batch(sweep, true, &completed);
        if (failed(status) ||
            (sweep->cells_done == sweep->cells && exchange_done(&sweep->exchange) && sweep_has_operands(sweep)))
            return status;
        if (completed)
            worker->progress = sweep_progress(sweep);
        if ((*paused = sweep_should_pause(sweep)))
            return status;
        if (submitted || completed) {
            worker->stalled_since = 0;
            continue;
        }
        double started = clock_seconds();
        if (sweep->completed == sweep->submitted && worker->stalled_since == 0)
            worker->stalled_since = started;
        worker_wait(worker);
        if (sweep->completed == sweep->submitted)
            sweep->reply->metrics.halo_seconds += clock_seconds() - started;
    }
}

/* The device must be done with a batch before its memory is given back. */
static void recall_batches(struct sweep *sweep)
{
    struct device *device = sweep->worker->device;
    if (sweep->completed < sweep->submitted)
        device->ops->abandon(device, sweep->pass);
    while (sweep->completed < sweep->submitted) {
        bool completed = false, ignored;
        sweep_complete_batch(sweep, false, &completed);
        links_progress(sweep->worker, &ignored);
        if (!completed)
            worker_wait(sweep->worker);
    }
}

/* A pass that reads a small slice of an array does not bring the whole array into a range. */
static bool is_worth_holding(const struct sweep *sweep, const struct shard *shard)
{
    struct memory *memory = &sweep->worker->memory;
    return slab_wants_range(memory, &shard->slab) &&
           (2 * shape_cells(pass_input_shape(sweep->pass)) >= shape_cells(&shard->layout.shape) ||
            slab_is_in_range(memory, &shard->slab));
}

static struct status hold_slabs(struct sweep *sweep)
{
    const struct run *run = sweep->run;
    struct shard *shards[MOST_HELD_SLABS] = {run->input, [MOST_HELD_SLABS - 1] = run->output};
    for (int i = 1; i <= sweep->operand_count; i++) {
        shards[i] = run->operands[i - 1];
        for (int earlier = 0; earlier < i; earlier++)
            shards[i] = shards[i] == shards[earlier] ? NULL : shards[i];
    }
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        if (shards[i] && is_worth_holding(sweep, shards[i]))
            sweep->held[count++] = &shards[i]->slab;
    bool held;
    struct status status = slabs_hold(&sweep->worker->memory, sweep->held, count, spare_share, &held);
    sweep->held_count = held ? count : 0;
    sweep->by_blocks = sweep->worker->device->memory_kind == MEMORY_HOST || run->import || run->export;
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        sweep->by_blocks |= shards[i] && shards[i]->slab.count > 1 && !sweep_held_cells(sweep, shards[i]);
    return status;
}

static void point_at_slabs(struct sweep *sweep)
{
    for (int i = 0; i < sweep->operand_count; i++)
        sweep->operand_exchanges[i].whole = sweep_held_cells(sweep, sweep->run->operands[i]);
    sweep->exchange.whole = sweep_held_cells(sweep, sweep->run->input);
}

static void let_go_of_slabs(struct sweep *sweep)
{
    while (sweep->held_count > 0)
        slab_let_go(&sweep->worker->memory, sweep->held[--sweep->held_count]);
}

/* Output blocks that spilled during the pause are marked as saved. Pinning each for writing clears that mark, which
 * writes through the range would not. */
static struct status hold_slabs_again(struct sweep *sweep)
{
    struct memory *memory = &sweep->worker->memory;
    struct shard *output = sweep->run->output;
    struct status status = hold_slabs(sweep);
    point_at_slabs(sweep);
    sweep->unpinned = false;
    for (int64_t i = 0;
         sweep_held_cells(sweep, output) && output->slab.listed && i < output->slab.count && !failed(status); i++)
        if (!failed(status = block_pin(memory, &output->blocks[i], true)))
            block_unpin(memory, &output->blocks[i]);
    return status;
}

/* Lets other jobs onto a GPU sooner. False if the batches stay as long as they were. */
static bool shorten_batches(struct sweep *sweep)
{
    if (sweep->has_short_batches || sweep->worker->device->ops->prefer)
        return false;
    sweep->has_short_batches = true;
    sweep->most_cells = max64(sweep->most_cells / SHARED_BATCH_DIVISOR, 1);
    return true;
}

struct status sweep_begin(struct run *run, struct sweep **out)
{
    struct sweep *sweep = *out = malloc(sizeof *sweep);
    if (!sweep)
        return status_no_memory();
    struct worker *worker = run->worker;
    *sweep = (struct sweep){.worker = worker,
                            .run = run,
                            .pass = &run->command->pass,
                            .results = &run->command->output.layout,
                            .reply = &run->unreported};
    sweep->operand_count = pass_operand_count(sweep->pass, sweep->pass->stage_count);
    struct region slab = layout_slab(sweep->results, worker->rank), interior = slab;
    struct status status = hold_slabs(sweep);
    if (!failed(status) && run->input_layout) {
        interior = plan_interior(sweep->pass, run->input_layout, sweep->results, worker->rank);
        status = exchange_begin(worker, &sweep->exchange, sweep->pass, run->input_layout, run->input, sweep->results);
    }
    for (int i = 0; i < sweep->operand_count && !failed(status); i++) {
        struct pass reading;
        pass_of_operand(sweep->pass, i, &reading);
        status = exchange_begin(worker, &sweep->operand_exchanges[i], &reading, &run->command->operands[i].layout,
                                run->operands[i], sweep->results);
        sweep->operand_exchanges[i].repeat = run->repeat;
        sweep->operand_exchanges[i].number = i + 1;
    }
    sweep->exchange.repeat = run->repeat;
    sweep->exchange.number = sweep->operand_count + 1;
    point_at_slabs(sweep);
    const struct device *device = worker->device;
    sweep->most_cells = max64(device->batch_work / (device->ops->cost ? device->ops->cost : pass_cost)(sweep->pass), 1);
    if (clock_seconds() < worker->shared_until)
        shorten_batches(sweep);
    sweep->cells = region_cells(&slab);
    sweep->blocks.ended = sweep->tasks.ended = true;
    int axis = sweep->results->split_axis;
    sweep->zones[0] = interior;
    sweep->zones[1] = region_with(&slab, axis, slab.start[axis], interior.start[axis]);
    sweep->zones[2] = region_with(&slab, axis, interior.stop[axis], slab.stop[axis]);
    sweep_begin_zone(sweep, 0);
    return status;
}

struct status sweep_continue(struct sweep *sweep, bool *paused)
{
    bool took_whole_slabs = sweep_takes_whole_slabs(sweep);
    struct status status = sweep->unpinned ? hold_slabs_again(sweep) : status_ok();
    if (!failed(status) && took_whole_slabs && !sweep_takes_whole_slabs(sweep))
        status = sweep_recut_tasks(sweep);
    *paused = false;
    if (!failed(status))
        status = run_until_end_or_pause(sweep, paused);
    return *paused && shorten_batches(sweep) && sweep_takes_whole_slabs(sweep) ? sweep_recut_tasks(sweep) : status;
}

bool sweep_pins_blocks(const struct sweep *sweep)
{
    for (int64_t i = sweep->completed; i < sweep->submitted; i++)
        if (sweep->batches[i % MOST_BATCHES].leases.pinned.count > 0)
            return true;
    return false;
}

struct status sweep_unpin(struct sweep *sweep, bool *done)
{
    struct status status = status_ok();
    for (bool completed = true; completed && !failed(status);) {
        completed = false;
        status = sweep_complete_batch(sweep, true, &completed);
    }
    *done = sweep->completed == sweep->submitted;
    if (*done) {
        let_go_of_slabs(sweep);
        sweep->unpinned = true;
    }
    return status;
}

void sweep_end(struct sweep *sweep)
{
    if (!sweep)
        return;
    recall_batches(sweep);
    for (int i = 0; i < sweep->operand_count; i++) {
        sweep->reply->metrics.halo_bytes += sweep->operand_exchanges[i].bytes_sent;
        exchange_end(sweep->worker, &sweep->operand_exchanges[i]);
    }
    sweep->reply->metrics.halo_bytes += sweep->exchange.bytes_sent;
    exchange_end(sweep->worker, &sweep->exchange);
    let_go_of_slabs(sweep);
    free(sweep->leftovers.items);
    free(sweep);
}
