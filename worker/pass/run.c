/* The RUN command: compiles the pass, finds the input, opens the files, and sweeps as many times as it says. It may
 * pause on the way, and go on after other commands. */
#include <stdlib.h>

#include "formats/io/cancel_token.h"
#include "os/clock.h"
#include "worker/pass/sweep.h"

/* For this long after a pause, a new pass expects one too. */
static const double shared_seconds = 2;

struct run {
    struct cancel_token
        cancel_token; /* First, so that it leads to the rest. Its files' threads go on while others have their turn. */
    struct executor *executor;
    atomic_bool has_turn, discarded;
    struct run *next;
    struct run_command *command;
    struct sweep_order order;
    bool opened;
    struct sweep *sweep;  /* NULL before the first, and between two. */
    struct reply account; /* What the server has yet to hear, with any failure during a pause. */
};

static struct status await_news(struct executor *executor)
{
    /* A peer that is ready sooner may be sending. A fault of the links lasts, so the exchange reports it. */
    executor_progress(executor, &(bool){false});
    executor_wait(executor);
    return executor_check_abort(executor);
}

struct status executor_prepare(struct executor *executor, const struct pass *pass, bool stores,
                               struct program **program)
{
    struct device *device = executor->device;
    *program = NULL;
    if (!device->ops->prepare)
        return status_ok();
    struct status status = device->ops->prepare(device, pass, stores, program);
    while (!failed(status) && !device->ops->prepared(device, *program, &status))
        status = await_news(executor);
    return status;
}

void executor_forget(struct executor *executor, struct program *program)
{
    if (program)
        executor->device->ops->forget(executor->device, program);
}

/* A worker whose slab is empty may have no shard. */
static struct status find_shard(struct executor *executor, const struct shard_ref *ref, struct shard **shard)
{
    struct region owned = ref->key ? layout_slab(&ref->layout, executor->rank) : (struct region){0};
    return region_empty(&owned) ? status_ok()
                                : shard_table_find(&executor->shards, &executor->memory, ref, executor->rank, shard);
}

static struct status check_cancel_token(struct cancel_token *cancel_token)
{
    struct run *run = (struct run *)cancel_token;
    if (run->discarded)
        return status_error(STATUS_CANCELLED, "the pass was discarded");
    return run->has_turn ? executor_check_abort(run->executor) : status_ok();
}

/* Whether no paused pass pins memory any more. Each takes back what the device has finished. */
static bool unpin_paused(struct executor *executor)
{
    bool all_done = true;
    for (struct run *run = executor->paused; run; run = run->next) {
        bool done = true;
        struct cancel_token *cancel_token = cancel_token_swap(&run->cancel_token);
        if (run->sweep && failed(run->account.status = sweep_unpin(run->sweep, &done))) {
            sweep_end(run->sweep);
            run->sweep = NULL;
            done = true;
        }
        cancel_token_swap(cancel_token);
        all_done &= done;
    }
    return all_done;
}

struct status executor_clear_device(struct executor *executor)
{
    struct status status = status_ok();
    while (!failed(status) && !unpin_paused(executor))
        status = await_news(executor);
    return status;
}

/* Paused passes keep their batches and their slabs if they pin little, or if this pass needs little. */
static bool fits_beside_paused(const struct run *run)
{
    const struct memory *memory = &run->executor->memory;
    const struct memory_tier *device = &memory->tiers[TIER_DEVICE];
    const struct pass *pass = run->order.pass;
    /* A GPU moves blocks between tiers and into ranges, and would wait for ever for one that a paused pass pins. */
    for (const struct run *other = run->executor->paused; other; other = other->next)
        if (memory->device->memory_kind != MEMORY_HOST && other->sweep && sweep_pins_blocks(other->sweep))
            return false;
    struct region slab = layout_slab(run->order.results, run->executor->rank);
    double pinned = (double)(device->used - device->idle), limit = (double)device->limit;
    double need = (double)region_cells(&slab) * (double)pass_widest_cell(pass) *
                  (2 + pass_operand_count(pass, pass->stage_count));
    return (memory->held == 0 && pinned <= limit / 16) || pinned + 4 * need <= 0.75 * limit;
}

/* Waits for the compiler, and for the memory that paused passes have pinned. */
static struct status await_device(struct run *run, bool *paused)
{
    struct executor *executor = run->executor;
    struct device *device = executor->device;
    struct status status = status_ok();
    while (!failed(status)) {
        bool compiled =
            run->opened || !run->order.program || device->ops->prepared(device, run->order.program, &status);
        if (failed(status) || (compiled && (!executor->paused || fits_beside_paused(run) || unpin_paused(executor))))
            break;
        *paused = run->sweep ? sweep_should_pause(run->sweep)
                             : pause_comes_before(&executor->pause, (struct exchange_round){.exchange = 1});
        if (*paused)
            break;
        status = await_news(executor);
    }
    return status;
}

static struct status open_arrays_and_files(struct run *run)
{
    const struct run_command *command = run->command;
    struct sweep_order *order = &run->order;
    run->opened = true;
    struct status status = open_files(command, run->executor->device, &order->import, &order->export);
    for (int i = 0; i < pass_operand_count(order->pass, order->pass->stage_count) && !failed(status); i++) {
        order->operand_layouts[i] = &command->operands[i].layout;
        status = find_shard(run->executor, &command->operands[i], &order->operands[i]);
    }
    order->input_layout = command->input.key ? &command->input.layout : NULL;
    return failed(status) ? status : find_shard(run->executor, &command->input, &order->input);
}

static struct status sweep_repeatedly(struct run *run, bool *paused)
{
    struct executor *executor = run->executor;
    const struct run_command *command = run->command;
    struct sweep_order *order = &run->order;
    struct status status = status_ok();
    for (; order->time < order->times; order->time++) {
        if (!run->sweep && command->output.key)
            status = shard_create(&executor->memory, &command->output, executor->rank, &order->output);
        if (!run->sweep && !failed(status))
            status = sweep_begin(executor, order, &run->account, &run->sweep);
        if (failed(status) || failed(status = sweep_continue(run->sweep, paused)) || *paused)
            return status;
        sweep_end(run->sweep);
        run->sweep = NULL;
        shard_release(order->input);
        order->input = order->output;
        order->output = NULL;
        order->input_layout = &command->output.layout;
    }
    return order->input ? shard_table_add(&executor->shards, order->input) : status;
}

static struct status close_run(struct run *run, struct status status)
{
    struct sweep_order *order = &run->order;
    sweep_end(run->sweep);
    shard_release(order->input);
    shard_release(order->output);
    for (int i = 0; i < MOST_OPERANDS; i++)
        shard_release(order->operands[i]);
    executor_forget(run->executor, order->program);
    return close_files(status, order->import, order->export, &run->account.metrics);
}

static void free_run(struct run *run)
{
    free(run->command);
    free(run);
}

static struct status take_turn(struct run *run, double started, struct reply *reply)
{
    struct executor *executor = run->executor;
    int64_t spilled = executor->memory.spilled_bytes;
    struct cancel_token *cancel_token = cancel_token_swap(&run->cancel_token);
    run->has_turn = true;
    struct status status = run->account.status;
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
    reply->summary = run->account.summary;
    reply->metrics = run->account.metrics;
    reply->metrics.spilled_bytes = executor->memory.spilled_bytes - spilled;
    reply->metrics.compute_seconds =
        fmax(clock_seconds() - started - reply->metrics.halo_seconds - reply->metrics.io_seconds, 0);
    if (!reply->paused) {
        free_run(run);
        return status;
    }
    reply->progress = run->sweep ? sweep_progress(run->sweep) : 0;
    run->account = (struct reply){0};
    run->next = executor->paused;
    executor->paused = run;
    executor->shared_until = clock_seconds() + shared_seconds;
    return status;
}

struct status executor_run(struct executor *executor, struct run_command *command, struct reply *reply)
{
    double started = clock_seconds();
    struct device *device = executor->device;
    struct run *run = calloc(1, sizeof *run);
    if (!run) {
        free(command);
        return status_no_memory();
    }
    run->cancel_token.check = check_cancel_token;
    run->executor = executor;
    run->command = command;
    run->order =
        (struct sweep_order){.pass = &command->pass, .results = &command->output.layout, .times = command->times};
    if (device->ops->prepare)
        run->account.status = device->ops->prepare(device, &command->pass,
                                                   command->output.key || command->export.path[0], &run->order.program);
    return take_turn(run, started, reply);
}

/* Takes the paused pass with that id off the list, or with 0 any. NULL if there is none. */
static struct run *take_paused(struct executor *executor, uint64_t id)
{
    struct run **link = &executor->paused;
    while (*link && id && (*link)->command->id != id)
        link = &(*link)->next;
    struct run *run = *link;
    if (run)
        *link = run->next;
    return run;
}

struct status executor_resume(struct executor *executor, uint64_t id, struct reply *reply)
{
    struct device *device = executor->device;
    struct run *run = take_paused(executor, id);
    executor->progress = !run ? 1 : run->sweep ? sweep_progress(run->sweep) : 0;
    if (run && device->ops->prefer)
        device->ops->prefer(device, run->order.pass);
    return run ? take_turn(run, clock_seconds(), reply) : status_ok();
}

void executor_discard(struct executor *executor, uint64_t id)
{
    for (struct run *run; (run = take_paused(executor, id));) {
        run->discarded = true;
        close_run(run, check_cancel_token(&run->cancel_token));
        free_run(run);
    }
}
