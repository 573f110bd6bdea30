/* The RUN command: compiles the pass, finds the input, opens the files, and sweeps as many times as it says. */
#include "executor/sweep.h"
#include "os/clock.h"

struct status executor_prepare(struct executor *executor, const struct pass *pass, bool stores,
                               struct program **program)
{
    struct device *device = executor->device;
    *program = NULL;
    if (!device->ops->prepare)
        return status_ok();
    struct status status = device->ops->prepare(device, pass, stores, program);
    while (!failed(status) && !device->ops->prepared(device, *program, &status)) {
        /* A peer that is ready sooner may be sending. A fault of the links lasts, so the exchange reports it. */
        executor_progress(executor, &(bool){false});
        executor_wait(executor);
        status = executor_check_abort(executor);
    }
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

static struct status sweep_repeatedly(struct executor *executor, const struct run_command *command,
                                      struct sweep_order *order, struct reply *reply)
{
    struct shard *input = NULL;
    struct status status = find_shard(executor, &command->input, &input);
    order->input_layout = command->input.key ? &command->input.layout : NULL;
    order->progress_worth = 1 / (double)command->times;
    for (int64_t time = 0; time < command->times && !failed(status); time++) {
        struct shard *output = NULL;
        if (command->output.key)
            status = shard_create(&executor->memory, &command->output, executor->rank, &output);
        order->input = input;
        order->output = output;
        order->progress_before = (double)time * order->progress_worth;
        if (!failed(status))
            status = sweep_run(executor, order, reply);
        shard_release(input);
        input = output;
        order->input_layout = &command->output.layout;
    }
    if (!failed(status) && input)
        status = shard_table_add(&executor->shards, input);
    shard_release(input);
    return status;
}

struct status executor_run(struct executor *executor, const struct run_command *command, struct reply *reply)
{
    double started = clock_seconds();
    int64_t spilled = executor->memory.spilled_bytes;
    const struct pass *pass = &command->pass;
    struct sweep_order order = {.pass = pass, .results = &command->output.layout};
    struct status status =
        executor_prepare(executor, pass, command->output.key || command->export.path[0], &order.program);
    if (!failed(status))
        status = open_files(command, executor->device, &order.import, &order.export);
    for (int i = 0; i < pass_operand_count(pass, pass->stage_count) && !failed(status); i++) {
        order.operand_layouts[i] = &command->operands[i].layout;
        status = find_shard(executor, &command->operands[i], &order.operands[i]);
    }
    if (!failed(status))
        status = sweep_repeatedly(executor, command, &order, reply);
    for (int i = 0; i < MOST_OPERANDS; i++)
        shard_release(order.operands[i]);
    executor_forget(executor, order.program);
    status = close_files(status, order.import, order.export, &reply->metrics);
    reply->metrics.spilled_bytes = executor->memory.spilled_bytes - spilled;
    reply->metrics.compute_seconds =
        clock_seconds() - started - reply->metrics.halo_seconds - reply->metrics.io_seconds;
    return status;
}
