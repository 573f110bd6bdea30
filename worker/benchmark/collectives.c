#include "worker/benchmark/collectives.h"

#include <sched.h>
#include <stdlib.h>

#include "core/array/grid.h"
#include "os/clock.h"

enum { WORD = 8, ALIGNMENT = 256, TASKS_IN_BATCH = 64, LONGEST_COPY = 1 << 30 };

/* Waking from sleep takes longer than a small message does, and would be all that the benchmark saw of one. */
static const double spin_seconds = 100e-6;

/* One message, by its place in the device's memory. It may travel through `staging`. */
struct device_message {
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

static int neighbour(const struct worker *worker, int64_t distance)
{
    return (int)floor_mod(worker->rank + distance, worker->ranks);
}

static void spin_or_wait(struct worker *worker, double waiting_since)
{
    if (clock_seconds() - waiting_since < spin_seconds)
        sched_yield();
    else
        worker_wait(worker);
}

static struct status run_batch(struct worker *worker, struct batch *batch)
{
    struct device *device = worker->device;
    struct status status = device->ops->submit(device, batch);
    if (failed(status))
        return status;
    for (double since = clock_seconds(); !device->ops->finished(device, batch, &status);) {
        /* A fault of the links lasts, so the next send_and_receive reports it. */
        links_progress(worker, &(bool){false});
        spin_or_wait(worker, since);
    }
    return failed(status) ? status : worker_check_abort(worker);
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
    struct device *device = collective->worker->device;
    if (!device->ops->prepare)
        return status_ok();
    struct status status = device->ops->prepare(device, pass, true, &collective->compiled);
    while (!failed(status) && !device->ops->prepared(device, collective->compiled, &status))
        status = worker_await_event(collective->worker);
    return status;
}

/* Copies `from`, or adds `operand` to it, as a job's pass would: on all of the device. */
static struct status run_pass(struct collective *collective, char *to, char *from, char *operand, int64_t bytes)
{
    struct worker *worker = collective->worker;
    int64_t cell_size = dtype_size(collective->pass.source.dtype), cells = bytes / cell_size;
    int64_t task_cells = worker->device->memory_kind == MEMORY_HOST ? BLOCK_BYTES / cell_size : cells;
    struct view output = view_of_row(to, cells, cell_size), input = view_of_row(from, cells, cell_size),
                other = view_of_row(operand, cells, cell_size);
    struct task tasks[TASKS_IN_BATCH];
    struct status status = status_ok();
    for (int64_t at = 0; at < cells && !failed(status);) {
        struct batch batch = {.pass = &collective->pass, .compiled = collective->compiled, .tasks = tasks};
        for (; at < cells && batch.task_count < TASKS_IN_BATCH; at += task_cells) {
            struct region region = region_with(&output.region, LAST_AXIS, at, min64(at + task_cells, cells));
            tasks[batch.task_count++] = (struct task){.region = region,
                                                      .output = view_part(&output, &region),
                                                      .inputs = &input,
                                                      .input_count = 1,
                                                      .operands = {{&other, operand != NULL}}};
        }
        status = run_batch(worker, &batch);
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

static struct status await_links(struct worker *worker, struct status status)
{
    bool done = false;
    for (double since = clock_seconds(); !failed(status) && !done;) {
        status = links_progress(worker, &done);
        if (!failed(status) && !done)
            spin_or_wait(worker, since);
        if (!failed(status))
            status = worker_check_abort(worker);
    }
    return status;
}

/* Sends and receives the first `count` planned messages, all at once. */
static struct status send_and_receive(struct collective *collective, int count)
{
    struct worker *worker = collective->worker;
    struct device_message *planned = collective->planned;
    struct status status = status_ok();
    char *staged = collective->staging;
    size_t kept = 0;
    for (int i = 0; i < count && !failed(status); i++) {
        struct device_message message = planned[i];
        if (message.size == 0)
            continue;
        struct view buffer = view_of_row(staged ? staged : message.data, message.size, 1);
        if (staged && !message.incoming)
            status = copy_bytes(worker->device, staged, message.data, message.size);
        if (staged)
            staged += round_up(message.size, ALIGNMENT);
        collective->bytes_sent += message.incoming ? 0 : message.size;
        collective->messages[kept] = links_message(worker, &buffer, message.peer, message.incoming);
        planned[kept++] = message;
    }
    if (!failed(status) && kept > 0)
        status = await_links(worker, worker->transport->ops->start(worker->transport, collective->messages, kept));
    for (size_t i = 0; staged && i < kept && !failed(status); i++)
        if (planned[i].incoming)
            status = copy_bytes(worker->device, planned[i].data, collective->messages[i].data, planned[i].size);
    return status;
}

/* Plans the messages that send to the worker `distance` ahead, and receive from the one as far behind. */
static void plan_pair(struct collective *collective, int pair, int64_t distance, struct device_message in,
                      struct device_message out)
{
    struct device_message *planned = collective->planned + (ptrdiff_t)2 * pair;
    planned[0] = (struct device_message){in.data, in.size, neighbour(collective->worker, -distance), true};
    planned[1] = (struct device_message){out.data, out.size, neighbour(collective->worker, distance), false};
}

static struct device_message span(char *buffer, int64_t at, int64_t size)
{
    return (struct device_message){.data = buffer + at, .size = size};
}

struct status collective_barrier(struct collective *collective)
{
    struct status status = status_ok();
    int64_t bytes_sent = collective->bytes_sent;
    for (int distance = 1; distance < collective->worker->ranks && !failed(status); distance *= 2) {
        plan_pair(collective, 0, distance, span(collective->scratch, 0, WORD), span(collective->source, 0, WORD));
        status = send_and_receive(collective, 2);
    }
    collective->bytes_sent = bytes_sent;
    return status;
}

static struct status shift(struct collective *collective, int directions)
{
    int64_t bytes = collective->bytes;
    for (int i = 0; i < directions; i++)
        plan_pair(collective, i, i ? -1 : 1, span(collective->target, i * bytes, bytes),
                  span(collective->source, i * bytes, bytes));
    return send_and_receive(collective, 2 * directions);
}

static struct device_message share_of(const struct collective *collective, int rank)
{
    int ranks = collective->worker->ranks;
    int64_t start = share_start(collective->bytes, rank, ranks);
    return span(collective->source, start, share_start(collective->bytes, rank + 1, ranks) - start);
}

static struct status all_to_all(struct collective *collective)
{
    struct worker *worker = collective->worker;
    struct device_message own = share_of(collective, worker->rank);
    int64_t interval = ceil_div(collective->bytes, worker->ranks);
    for (int distance = 1; distance < worker->ranks; distance++)
        plan_pair(collective, distance - 1, distance,
                  span(collective->target, neighbour(worker, -distance) * interval, own.size),
                  share_of(collective, neighbour(worker, distance)));
    struct status status = send_and_receive(collective, 2 * (worker->ranks - 1));
    return failed(status)
               ? status
               : copy_bytes(worker->device, collective->target + worker->rank * interval, own.data, own.size);
}

/* The part of `buffer` whose sum starts its way round the ring at the worker `distance` ahead. */
static struct device_message ring_part(const struct collective *collective, char *buffer, int distance)
{
    int ranks = collective->worker->ranks, rank = neighbour(collective->worker, distance);
    int64_t bytes = round_up(collective->bytes, WORD), lines = ceil_div(bytes, ALIGNMENT);
    int64_t start = min64(share_start(lines, rank, ranks) * ALIGNMENT, bytes);
    return span(buffer, start, min64(share_start(lines, rank + 1, ranks) * ALIGNMENT, bytes) - start);
}

/* Each part goes once round the ring and gathers its sum, and once more to tell everyone. */
static struct status ring_all_reduce(struct collective *collective)
{
    struct worker *worker = collective->worker;
    struct status status = status_ok();
    for (int step = 0; step < worker->ranks - 1 && !failed(status); step++) {
        struct device_message own = ring_part(collective, collective->source, -step - 1);
        plan_pair(collective, 0, 1, span(collective->scratch, 0, own.size),
                  ring_part(collective, step ? collective->target : collective->source, -step));
        status = send_and_receive(collective, 2);
        if (!failed(status))
            status = run_pass(collective, ring_part(collective, collective->target, -step - 1).data,
                              collective->scratch, own.data, own.size);
    }
    for (int step = 0; step < worker->ranks - 1 && !failed(status); step++) {
        plan_pair(collective, 0, 1, ring_part(collective, collective->target, -step),
                  ring_part(collective, collective->target, 1 - step));
        status = send_and_receive(collective, 2);
    }
    return status;
}

bool collective_sums_in_place(const struct worker *worker)
{
    return worker->ranks > 1 && worker->transport->ops->start_sum;
}

struct status collective_run(struct collective *collective, enum benchmark_kind kind)
{
    struct worker *worker = collective->worker;
    if (kind == BENCHMARK_COPY || worker->ranks == 1)
        return run_pass(collective, collective->target, collective->source, NULL,
                        kind == BENCHMARK_HALO         ? 2 * collective->bytes
                        : kind == BENCHMARK_ALL_REDUCE ? round_up(collective->bytes, WORD)
                                                       : collective->bytes);
    if (kind == BENCHMARK_ALL_TO_ALL)
        return all_to_all(collective);
    if (kind != BENCHMARK_ALL_REDUCE)
        return shift(collective, kind == BENCHMARK_HALO ? 2 : 1);
    if (!collective_sums_in_place(worker))
        return ring_all_reduce(collective);
    size_t words = (size_t)ceil_div(collective->bytes, WORD);
    return await_links(worker, worker->transport->ops->start_sum(worker->transport, collective->target, words));
}

struct collective_sizes collective_sizes(const struct worker *worker, enum benchmark_kind kind, int64_t bytes)
{
    int ranks = worker->ranks;
    int64_t size = round_up(kind == BENCHMARK_HALO ? 2 * bytes : bytes, WORD);
    struct collective_sizes sizes = {size, size, ALIGNMENT, 0};
    if (kind == BENCHMARK_ALL_TO_ALL)
        sizes.target = ceil_div(bytes, ranks) * ranks;
    if (kind == BENCHMARK_ALL_REDUCE && ranks > 1 && !collective_sums_in_place(worker))
        sizes.scratch = ceil_div(ceil_div(size, ALIGNMENT), ranks) * ALIGNMENT;
    int64_t in_flight = kind == BENCHMARK_COPY         ? 0
                        : kind == BENCHMARK_ALL_REDUCE ? 2 * sizes.scratch
                                                       : size + sizes.target;
    if (worker->link_place == IN_PINNED)
        sizes.staging = in_flight + (int64_t)2 * ranks * ALIGNMENT;
    return sizes;
}

static struct status take(struct worker *worker, enum memory_place place, int64_t size, char **data)
{
    struct view buffer = view_of_row(NULL, size, 1);
    struct status status =
        size ? memory_take_listed(&worker->memory, &worker->quarantine[place], &buffer) : status_ok();
    *data = buffer.data;
    return status;
}

struct status collective_open(struct worker *worker, enum benchmark_kind kind, int64_t bytes,
                              struct collective *collective)
{
    struct collective_sizes sizes = collective_sizes(worker, kind, bytes);
    size_t most_legs = 2 * (size_t)worker->ranks;
    *collective = (struct collective){worker, bytes, .planned = calloc(most_legs, sizeof(struct device_message)),
                                      .messages = calloc(most_legs, sizeof(struct link_message))};
    struct status status = collective->planned && collective->messages ? status_ok() : status_no_memory();
    if (!failed(status))
        status = prepare_pass(collective, kind == BENCHMARK_ALL_REDUCE && worker->ranks > 1, sizes.source);
    if (!failed(status))
        status = take(worker, IN_DEVICE, sizes.source, &collective->source);
    if (!failed(status))
        status = take(worker, IN_DEVICE, sizes.target, &collective->target);
    if (!failed(status))
        status = take(worker, IN_DEVICE, sizes.scratch, &collective->scratch);
    return failed(status) ? status : take(worker, IN_PINNED, sizes.staging, &collective->staging);
}

void collective_close(struct collective *collective, struct status outcome)
{
    struct worker *worker = collective->worker;
    for (size_t place = 0; place < COUNT_OF(worker->quarantine) && !failed(outcome); place++)
        memory_give_back_list(&worker->memory, &worker->quarantine[place]);
    if (collective->compiled)
        collective->worker->device->ops->forget(collective->worker->device, collective->compiled);
    free(collective->planned);
    free(collective->messages);
}
