#include "worker/benchmark/collectives.h"

#include <sched.h>
#include <stdlib.h>

#include "core/array/grid.h"
#include "os/clock.h"

enum { WORD = 8, ALIGNMENT = 256, TASKS_IN_BATCH = 64, LONGEST_COPY = 1 << 30 };

/* Waking from sleep takes longer than a small message does, and would be all that the benchmark saw of one. */
static const double spin_seconds = 100e-6;

/* One message, in or out. */
struct leg {
    char *data;
    int64_t size;
    int peer;
    bool incoming;
};

struct view view_of_row(void *data, int64_t count, int64_t cell_size)
{
    struct shape shape = shape_make(1, &count);
    struct region all = shape_region(&shape);
    return view_dense(data, &all, cell_size);
}

static int neighbour(const struct executor *executor, int64_t distance)
{
    return (int)floor_mod(executor->rank + distance, executor->ranks);
}

static void pause_for_news(struct executor *executor, double waiting_since)
{
    if (clock_seconds() - waiting_since < spin_seconds)
        sched_yield();
    else
        executor_wait(executor);
}

static struct status run_batch(struct executor *executor, struct batch *batch)
{
    struct device *device = executor->device;
    struct status status = device->ops->submit(device, batch);
    if (failed(status))
        return status;
    for (double since = clock_seconds(); !device->ops->finished(device, batch, &status);) {
        /* A fault of the links lasts, so the next trade reports it. */
        executor_progress(executor, &(bool){false});
        pause_for_news(executor, since);
    }
    return failed(status) ? status : executor_check_abort(executor);
}

static struct status prepare_pass(struct collective *collective, bool adds, int64_t most_bytes)
{
    enum dtype dtype = adds ? DTYPE_FLOAT64 : DTYPE_UINT8;
    int64_t cells = most_bytes / dtype_size(dtype);
    struct pass *pass = &collective->pass;
    *pass = (struct pass){.shape = shape_make(1, &cells), .source = {.kind = SOURCE_CELLS, .dtype = dtype}};
    if (adds) {
        static const struct node sum[] = {
            {.kind = NODE_CELL}, {.kind = NODE_CELL, .which = 1}, {.kind = NODE_ADD, .arguments = {0, 1}}};
        pass->nodes = sum;
        pass->stages[pass->stage_count++] = (struct stage){.kind = STAGE_CELL_MAP,
                                                           .input_dtype = dtype,
                                                           .dtype = dtype,
                                                           .operands = {{.which = 1, .dtype = dtype}},
                                                           .operand_count = 1,
                                                           .code = {.count = COUNT_OF(sum), .cost = 1}};
    }
    return executor_prepare(collective->executor, pass, true, &collective->program);
}

/* Copies `from`, or adds `operand` to it, as a job's pass would: on all of the device. */
static struct status run_pass(struct collective *collective, char *to, char *from, char *operand, int64_t bytes)
{
    struct executor *executor = collective->executor;
    int64_t cell_size = dtype_size(collective->pass.source.dtype), cells = bytes / cell_size;
    int64_t task_cells = executor->device->memory_kind == MEMORY_HOST ? BLOCK_BYTES / cell_size : cells;
    struct view output = view_of_row(to, cells, cell_size), input = view_of_row(from, cells, cell_size),
                other = view_of_row(operand, cells, cell_size);
    struct task tasks[TASKS_IN_BATCH];
    struct status status = status_ok();
    for (int64_t at = 0; at < cells && !failed(status);) {
        struct batch batch = {.pass = &collective->pass, .program = collective->program, .tasks = tasks};
        for (; at < cells && batch.task_count < TASKS_IN_BATCH; at += task_cells) {
            struct region region = region_with(&output.region, LAST_AXIS, at, min64(at + task_cells, cells));
            tasks[batch.task_count++] = (struct task){.region = region,
                                                      .output = view_part(&output, &region),
                                                      .inputs = &input,
                                                      .input_count = 1,
                                                      .operands = {{&other, operand != NULL}}};
        }
        status = run_batch(executor, &batch);
    }
    return status;
}

static struct status copy_bytes(struct device *device, char *to, char *from, int64_t size)
{
    struct status status = status_ok();
    for (int64_t at = 0; at < size && !failed(status); at += LONGEST_COPY) {
        int64_t length = min64(size - at, LONGEST_COPY);
        struct copy copy = {view_of_row(to + at, length, 1), view_of_row(from + at, length, 1)};
        status = device->ops->copy(device, COPY_WITHIN_DEVICE, &copy, 1);
    }
    return status;
}

static struct status await_links(struct executor *executor, struct status status)
{
    bool done = false;
    for (double since = clock_seconds(); !failed(status) && !done;) {
        status = executor_progress(executor, &done);
        if (!failed(status) && !done)
            pause_for_news(executor, since);
        if (!failed(status))
            status = executor_check_abort(executor);
    }
    return status;
}

/* Sends and receives the first `count` legs, all at once. */
static struct status trade(struct collective *collective, int count)
{
    struct executor *executor = collective->executor;
    struct leg *legs = collective->legs;
    struct status status = status_ok();
    char *staged = collective->staging;
    size_t kept = 0;
    for (int i = 0; i < count && !failed(status); i++) {
        struct leg leg = legs[i];
        if (leg.size == 0)
            continue;
        struct view buffer = view_of_row(staged ? staged : leg.data, leg.size, 1);
        if (staged && !leg.incoming)
            status = copy_bytes(executor->device, staged, leg.data, leg.size);
        if (staged)
            staged += round_up(leg.size, ALIGNMENT);
        collective->bytes_sent += leg.incoming ? 0 : leg.size;
        collective->parcels[kept] = executor_parcel(executor, &buffer, leg.peer, leg.incoming);
        legs[kept++] = leg;
    }
    if (!failed(status) && kept > 0)
        status = await_links(executor, executor->transport->ops->start(executor->transport, collective->parcels, kept));
    for (size_t i = 0; staged && i < kept && !failed(status); i++)
        if (legs[i].incoming)
            status = copy_bytes(executor->device, legs[i].data, collective->parcels[i].data, legs[i].size);
    return status;
}

/* Lists the legs that send to the worker `distance` ahead, and receive from the one as far behind. */
static void pair_legs(struct collective *collective, int pair, int64_t distance, struct leg in, struct leg out)
{
    struct leg *legs = collective->legs + (ptrdiff_t)2 * pair;
    legs[0] = (struct leg){in.data, in.size, neighbour(collective->executor, -distance), true};
    legs[1] = (struct leg){out.data, out.size, neighbour(collective->executor, distance), false};
}

static struct leg span(char *buffer, int64_t at, int64_t size)
{
    return (struct leg){.data = buffer + at, .size = size};
}

struct status collective_barrier(struct collective *collective)
{
    struct status status = status_ok();
    int64_t bytes_sent = collective->bytes_sent;
    for (int distance = 1; distance < collective->executor->ranks && !failed(status); distance *= 2) {
        pair_legs(collective, 0, distance, span(collective->scratch, 0, WORD), span(collective->source, 0, WORD));
        status = trade(collective, 2);
    }
    collective->bytes_sent = bytes_sent;
    return status;
}

static struct status shift(struct collective *collective, int directions)
{
    int64_t bytes = collective->bytes;
    for (int i = 0; i < directions; i++)
        pair_legs(collective, i, i ? -1 : 1, span(collective->target, i * bytes, bytes),
                  span(collective->source, i * bytes, bytes));
    return trade(collective, 2 * directions);
}

static struct leg share_of(const struct collective *collective, int rank)
{
    int ranks = collective->executor->ranks;
    int64_t start = share_start(collective->bytes, rank, ranks);
    return span(collective->source, start, share_start(collective->bytes, rank + 1, ranks) - start);
}

static struct status all_to_all(struct collective *collective)
{
    struct executor *executor = collective->executor;
    struct leg own = share_of(collective, executor->rank);
    int64_t interval = ceil_div(collective->bytes, executor->ranks);
    for (int distance = 1; distance < executor->ranks; distance++)
        pair_legs(collective, distance - 1, distance,
                  span(collective->target, neighbour(executor, -distance) * interval, own.size),
                  share_of(collective, neighbour(executor, distance)));
    struct status status = trade(collective, 2 * (executor->ranks - 1));
    return failed(status)
               ? status
               : copy_bytes(executor->device, collective->target + executor->rank * interval, own.data, own.size);
}

/* The part of `buffer` whose sum starts its way round the ring at the worker `distance` ahead. */
static struct leg ring_part(const struct collective *collective, char *buffer, int distance)
{
    int ranks = collective->executor->ranks, rank = neighbour(collective->executor, distance);
    int64_t bytes = round_up(collective->bytes, WORD), lines = ceil_div(bytes, ALIGNMENT);
    int64_t start = min64(share_start(lines, rank, ranks) * ALIGNMENT, bytes);
    return span(buffer, start, min64(share_start(lines, rank + 1, ranks) * ALIGNMENT, bytes) - start);
}

/* Each part goes once round the ring and gathers its sum, and once more to tell everyone. */
static struct status ring_all_reduce(struct collective *collective)
{
    struct executor *executor = collective->executor;
    struct status status = status_ok();
    for (int step = 0; step < executor->ranks - 1 && !failed(status); step++) {
        struct leg own = ring_part(collective, collective->source, -step - 1);
        pair_legs(collective, 0, 1, span(collective->scratch, 0, own.size),
                  ring_part(collective, step ? collective->target : collective->source, -step));
        status = trade(collective, 2);
        if (!failed(status))
            status = run_pass(collective, ring_part(collective, collective->target, -step - 1).data,
                              collective->scratch, own.data, own.size);
    }
    for (int step = 0; step < executor->ranks - 1 && !failed(status); step++) {
        pair_legs(collective, 0, 1, ring_part(collective, collective->target, -step),
                  ring_part(collective, collective->target, 1 - step));
        status = trade(collective, 2);
    }
    return status;
}

bool collective_sums_in_place(const struct executor *executor)
{
    return executor->ranks > 1 && executor->transport->ops->start_sum;
}

struct status collective_run(struct collective *collective, enum benchmark_kind kind)
{
    struct executor *executor = collective->executor;
    if (kind == BENCHMARK_COPY || executor->ranks == 1)
        return run_pass(collective, collective->target, collective->source, NULL,
                        kind == BENCHMARK_HALO         ? 2 * collective->bytes
                        : kind == BENCHMARK_ALL_REDUCE ? round_up(collective->bytes, WORD)
                                                       : collective->bytes);
    if (kind == BENCHMARK_ALL_TO_ALL)
        return all_to_all(collective);
    if (kind != BENCHMARK_ALL_REDUCE)
        return shift(collective, kind == BENCHMARK_HALO ? 2 : 1);
    if (!collective_sums_in_place(executor))
        return ring_all_reduce(collective);
    size_t words = (size_t)ceil_div(collective->bytes, WORD);
    return await_links(executor, executor->transport->ops->start_sum(executor->transport, collective->target, words));
}

struct collective_sizes collective_sizes(const struct executor *executor, enum benchmark_kind kind, int64_t bytes)
{
    int ranks = executor->ranks;
    int64_t size = round_up(kind == BENCHMARK_HALO ? 2 * bytes : bytes, WORD);
    struct collective_sizes sizes = {size, size, ALIGNMENT, 0};
    if (kind == BENCHMARK_ALL_TO_ALL)
        sizes.target = ceil_div(bytes, ranks) * ranks;
    if (kind == BENCHMARK_ALL_REDUCE && ranks > 1 && !collective_sums_in_place(executor))
        sizes.scratch = ceil_div(ceil_div(size, ALIGNMENT), ranks) * ALIGNMENT;
    int64_t in_flight = kind == BENCHMARK_COPY         ? 0
                        : kind == BENCHMARK_ALL_REDUCE ? 2 * sizes.scratch
                                                       : size + sizes.target;
    if (executor->link_place == IN_PINNED)
        sizes.staging = in_flight + (int64_t)2 * ranks * ALIGNMENT;
    return sizes;
}

static struct status take(struct executor *executor, enum memory_place place, int64_t size, char **data)
{
    struct view buffer = view_of_row(NULL, size, 1);
    struct status status =
        size ? memory_take_listed(&executor->memory, &executor->quarantine[place], &buffer) : status_ok();
    *data = buffer.data;
    return status;
}

struct status collective_open(struct executor *executor, enum benchmark_kind kind, int64_t bytes,
                              struct collective *collective)
{
    struct collective_sizes sizes = collective_sizes(executor, kind, bytes);
    size_t most_legs = 2 * (size_t)executor->ranks;
    *collective = (struct collective){executor, bytes, .legs = calloc(most_legs, sizeof(struct leg)),
                                      .parcels = calloc(most_legs, sizeof(struct parcel))};
    struct status status = collective->legs && collective->parcels ? status_ok() : status_no_memory();
    if (!failed(status))
        status = prepare_pass(collective, kind == BENCHMARK_ALL_REDUCE && executor->ranks > 1, sizes.source);
    if (!failed(status))
        status = take(executor, IN_DEVICE, sizes.source, &collective->source);
    if (!failed(status))
        status = take(executor, IN_DEVICE, sizes.target, &collective->target);
    if (!failed(status))
        status = take(executor, IN_DEVICE, sizes.scratch, &collective->scratch);
    return failed(status) ? status : take(executor, IN_PINNED, sizes.staging, &collective->staging);
}

void collective_close(struct collective *collective, struct status outcome)
{
    struct executor *executor = collective->executor;
    for (size_t place = 0; place < COUNT_OF(executor->quarantine) && !failed(outcome); place++)
        memory_give_back_list(&executor->memory, &executor->quarantine[place]);
    executor_forget(executor, collective->program);
    free(collective->legs);
    free(collective->parcels);
}
