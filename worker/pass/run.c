#include "worker/pass/run.h"

#include <stdlib.h>

#include "os/clock.h"
#include "worker/links.h"
#include "worker/pass/sweep.h"

/* For this long after a pause, new passes make short batches, since they too are likely to be paused. */
static const double shared_seconds = 2;

/* A worker whose slab is empty may have no shard. */
static struct status find_shard(struct worker *worker, const struct shard_ref *ref, struct shard **shard)
{
    struct region owned = ref->key ? layout_slab(&ref->layout, worker->rank) : (struct region){0};
    return region_empty(&owned) ? status_ok()
                                : shard_table_find(&worker->shards, &worker->memory, ref, worker->rank, shard);
}

static struct status check_cancel_token(struct cancel_token *cancel_token)
{
    struct run *run = (struct run *)cancel_token;
    if (run->discarded)
        return status_error(STATUS_CANCELLED, "the pass was discarded");
    return run->has_turn ? worker_check_abort(run->worker) : status_ok();
}

/* Has each paused run take back its finished batches. True once none of them pins any memory. */
static bool unpin_paused(struct worker *worker)
{
    bool all_done = true;
    for (struct run *run = worker->paused; run; run = run->next) {
        bool done = true;
        struct cancel_token *cancel_token = cancel_token_swap(&run->cancel_token);
        if (run->sweep && failed(run->unreported.status = sweep_unpin(run->sweep, &done))) {
            sweep_end(run->sweep);
            run->sweep = NULL;
            done = true;
        }
        cancel_token_swap(cancel_token);
        all_done &= done;
    }
    return all_done;
}

struct status runs_leave_device(struct worker *worker)
{
    struct status status = status_ok();
    while (!failed(status) && !unpin_paused(worker))
        status = worker_await_event(worker);
    return status;
}

/* Paused runs may keep their batches and slabs if they pin little, or if this run needs little. */
static bool fits_beside_paused(const struct run *run)
{
    const struct memory *memory = &run->worker->memory;
    const struct memory_tier *device = &memory->tiers[TIER_DEVICE];
    const struct pass *pass = &run->command->pass;
    /* On a GPU this run may have to move a block, and would wait for ever for one that a paused run pins. */
    for (const struct run *other = run->worker->paused; other; other = other->next)
        if (memory->device->memory_kind != MEMORY_HOST && other->sweep && sweep_pins_blocks(other->sweep))
            return false;
    struct region slab = layout_slab(&run->command->output.layout, run->worker->rank);
    double pinned = (double)(device->used - device->idle), limit = (double)device->limit;
    double need = (double)region_cells(&slab) * (double)pass_widest_cell(pass) *
                  (2 + pass_operand_count(pass, pass->stage_count));
    return (memory->held == 0 && pinned <= limit / 16) || pinned + 4 * need <= 0.75 * limit;
}

/* Waits for the compiler, and for the memory that paused runs have pinned. */
static struct status await_device(struct run *run, bool *paused)
{
    struct worker *worker = run->worker;
    struct device *device = worker->device;
    struct status status = status_ok();
    while (!failed(status)) {
        bool compiled = run->opened || !run->compiled || device->ops->prepared(device, run->compiled, &status);
        if (failed(status) || (compiled && (!worker->paused || fits_beside_paused(run) || unpin_paused(worker))))
            break;
        *paused = run->sweep ? sweep_should_pause(run->sweep)
                             : pause_comes_before(&worker->pause, (struct exchange_round){.array = 1});
        if (*paused)
            break;
        status = worker_await_event(worker);
    }
    return status;
}

static struct status open_arrays_and_files(struct run *run)
{
    const struct run_command *command = run->command;
    run->opened = true;
    struct status status = open_files(command, run->worker->device, &run->import, &run->export);
    for (int i = 0; i < pass_operand_count(&command->pass, command->pass.stage_count) && !failed(status); i++)
        status = find_shard(run->worker, &command->operands[i], &run->operands[i]);
    run->input_layout = command->input.key ? &command->input.layout : NULL;
    return failed(status) ? status : find_shard(run->worker, &command->input, &run->input);
}

static struct status sweep_repeatedly(struct run *run, bool *paused)
{
    struct worker *worker = run->worker;
    const struct run_command *command = run->command;
    struct status status = status_ok();
    for (; run->repeat < command->times; run->repeat++) {
        if (!run->sweep && command->output.key)
            status = shard_create(&worker->memory, &command->output, worker->rank, &run->output);
        if (!run->sweep && !failed(status))
            status = sweep_begin(run, &run->sweep);
        if (failed(status) || failed(status = sweep_continue(run->sweep, paused)) || *paused)
            return status;
        sweep_end(run->sweep);
        run->sweep = NULL;
        shard_release(run->input);
        run->input = run->output;
        run->output = NULL;
        run->input_layout = &command->output.layout;
    }
    return run->input ? shard_table_add(&worker->shards, run->input) : status;
}

static struct status close_run(struct run *run, struct status status)
{
    sweep_end(run->sweep);
    shard_release(run->input);
    shard_release(run->output);
    for (int i = 0; i < MOST_OPERANDS; i++)
        shard_release(run->operands[i]);
    if (run->compiled)
        run->worker->device->ops->forget(run->worker->device, run->compiled);
    return close_files(status, run->import, run->export, &run->unreported.metrics);
}

static void free_run(struct run *run)
{
    free(run->command);
    free(run);
}

static struct status take_turn(struct run *run, double started, struct reply *reply)
{
    struct worker *worker = run->worker;
    int64_t spilled = worker->memory.spilled_bytes;
    struct cancel_token *cancel_token = cancel_token_swap(&run->cancel_token);
    run->has_turn = true;
    struct status status = run->unreported.status;
    bool paused = false;
    if (!failed(status))
        status = await_device(run, &paused);
    if (!failed(status) && !paused && !run->opened)
        status = open_arrays_and_files(run);
    if (!failed(status) && !paused)
        status = sweep_repeatedly(run, &paused);
    reply->paused = paused && !failed(status);
    if (!reply->paused)
        status = close_run(run, status);
    run->has_turn = false;
    cancel_token_swap(cancel_token);
    reply->summary = run->unreported.summary;
    reply->metrics = run->unreported.metrics;
    reply->metrics.spilled_bytes = worker->memory.spilled_bytes - spilled;
    reply->metrics.compute_seconds =
        fmax(clock_seconds() - started - reply->metrics.halo_seconds - reply->metrics.io_seconds, 0);
    if (!reply->paused) {
        free_run(run);
        return status;
    }
    reply->progress = run->sweep ? sweep_progress(run->sweep) : 0;
    run->unreported = (struct reply){0};
    run->next = worker->paused;
    worker->paused = run;
    worker->shared_until = clock_seconds() + shared_seconds;
    return status;
}

struct status run_start(struct worker *worker, struct run_command *command, struct reply *reply)
{
    double started = clock_seconds();
    struct device *device = worker->device;
    struct run *run = calloc(1, sizeof *run);
    if (!run) {
        free(command);
        return status_no_memory();
    }
    run->cancel_token.check = check_cancel_token;
    run->worker = worker;
    run->command = command;
    if (device->ops->prepare)
        run->unreported.status = device->ops->prepare(device, &command->pass,
                                                      command->output.key || command->export.path[0], &run->compiled);
    return take_turn(run, started, reply);
}

/* Takes the paused run with that id off the list, or with 0 any. NULL if there is none. */
static struct run *take_paused(struct worker *worker, uint64_t id)
{
    struct run **link = &worker->paused;
    while (*link && id && (*link)->command->id != id)
        link = &(*link)->next;
    struct run *run = *link;
    if (run)
        *link = run->next;
    return run;
}

struct status run_resume(struct worker *worker, uint64_t id, struct reply *reply)
{
    struct device *device = worker->device;
    struct run *run = take_paused(worker, id);
    worker->progress = !run ? 1 : run->sweep ? sweep_progress(run->sweep) : 0;
    if (run && device->ops->prefer)
        device->ops->prefer(device, &run->command->pass);
    return run ? take_turn(run, clock_seconds(), reply) : status_ok();
}

void run_discard(struct worker *worker, uint64_t id)
{
    for (struct run *run; (run = take_paused(worker, id));) {
        run->discarded = true;
        close_run(run, check_cancel_token(&run->cancel_token));
        free_run(run);
    }
}
