/* Times a collective, and then runs it once more on a spoilt target and checks all that arrives. Every worker can work
 * out what any other's source holds. */
#include "worker/benchmark/benchmark.h"

#include <stdlib.h>

#include "core/base/text.h"
#include "core/numerics/checksum.h"
#include "os/clock.h"
#include "worker/benchmark/collectives.h"

enum { WORD = sizeof(uint64_t), PIECE_BYTES = 1 << 20, ALL_RANKS = -1 };

enum action { WRITE, SPOIL, CHECK };

struct trial {
    struct collective collective;
    const struct benchmark_row *order;
    uint64_t *expected; /* A piece, and the words that it starts and ends in. */
    char *found;
    int64_t wrong;
};

/* Memory on the device that is to hold the source of `origin` from `origin_at` on, or the sum of all sources. */
struct stretch {
    char *data;
    int64_t size;
    int origin;
    int64_t origin_at;
};

/* Terms are whole numbers whose sum is exact in any order, and shows a term that is missing or doubled. */
static uint64_t expected_word(const struct trial *trial, int origin, int64_t index)
{
    const struct executor *executor = trial->collective.executor;
    if (trial->order->kind != BENCHMARK_ALL_REDUCE)
        return checksum_term((uint64_t)origin, (uint64_t)index);
    uint64_t bits = checksum_term(0, (uint64_t)index), ranks = (uint64_t)executor->ranks;
    uint64_t base = (bits & 0xffffff) + 1, slope = (bits >> 48) + 1;
    uint64_t value =
        origin == ALL_RANKS ? ranks * base + ranks * (ranks - 1) / 2 * slope : base + (uint64_t)origin * slope;
    return collective_sums_in_place(executor) ? value : double_bits((double)value);
}

static int64_t count_wrong(const char *found, const char *expected, int64_t size, int64_t cell_size)
{
    int64_t wrong = 0;
    if (memcmp(found, expected, (size_t)size) != 0)
        for (int64_t at = 0; at < size; at += cell_size)
            wrong += memcmp(found + at, expected + at, (size_t)cell_size) != 0;
    return wrong;
}

static struct status visit(struct trial *trial, struct stretch stretch, enum action action)
{
    struct executor *executor = trial->collective.executor;
    struct device *device = executor->device;
    struct status status = status_ok();
    for (int64_t at = 0; at < stretch.size && !failed(status); at += PIECE_BYTES) {
        int64_t size = min64(stretch.size - at, PIECE_BYTES), first = (stretch.origin_at + at) / WORD;
        for (int64_t i = 0; i < size / WORD + 2; i++)
            trial->expected[i] = expected_word(trial, stretch.origin, first + i) ^ (action == SPOIL ? UINT64_MAX : 0);
        char *expected = (char *)trial->expected + stretch.origin_at % WORD;
        struct view on_device = view_of_row(stretch.data + at, size, 1);
        if (action == CHECK) {
            struct copy back = {view_of_row(trial->found, size, 1), on_device};
            status = device->ops->copy(device, COPY_TO_HOST, &back, 1);
            if (!failed(status))
                trial->wrong +=
                    count_wrong(trial->found, expected, size, trial->order->kind == BENCHMARK_ALL_REDUCE ? WORD : 1);
        } else {
            status =
                device->ops->copy(device, COPY_TO_DEVICE, &(struct copy){on_device, view_of_row(expected, size, 1)}, 1);
        }
        /* A peer may still need an answer to the last message. */
        if (!failed(status))
            status = executor_progress(executor, &(bool){false});
        if (!failed(status))
            status = executor_check_abort(executor);
    }
    return status;
}

/* Part `index` of what the collective leaves in its target. False once there are no more. */
static bool target_stretch(const struct trial *trial, int index, struct stretch *stretch)
{
    int rank = trial->collective.executor->rank, ranks = trial->collective.executor->ranks;
    int64_t bytes = trial->order->bytes, start = share_start(bytes, rank, ranks);
    *stretch = (struct stretch){trial->collective.target, bytes, rank, 0};
    switch (trial->order->kind) {
    case BENCHMARK_COPY:
        break;
    case BENCHMARK_SENDRECV:
    case BENCHMARK_HALO:
        stretch->origin = (int)floor_mod(rank + (index ? 1 : -1), ranks);
        stretch->origin_at = index ? bytes : 0;
        stretch->data += stretch->origin_at;
        return index < 1 + (trial->order->kind == BENCHMARK_HALO);
    case BENCHMARK_ALL_REDUCE:
        stretch->size = round_up(bytes, WORD);
        stretch->origin = ALL_RANKS;
        break;
    case BENCHMARK_ALL_TO_ALL:
        *stretch = (struct stretch){stretch->data + index * ceil_div(bytes, ranks),
                                    share_start(bytes, rank + 1, ranks) - start, index, start};
        return index < ranks;
    }
    return index == 0;
}

static struct status visit_target(struct trial *trial, enum action action)
{
    const struct executor *executor = trial->collective.executor;
    bool in_place = trial->order->kind == BENCHMARK_ALL_REDUCE && collective_sums_in_place(executor);
    struct status status = status_ok();
    struct stretch stretch;
    for (int index = 0; !failed(status) && target_stretch(trial, index, &stretch); index++) {
        if (in_place && action == SPOIL)
            stretch.origin = executor->rank;
        status = visit(trial, stretch, in_place && action == SPOIL ? WRITE : action);
    }
    return status;
}

static struct status iterate(struct trial *trial, int64_t times)
{
    const struct benchmark_row *order = trial->order;
    struct executor *executor = trial->collective.executor;
    struct status status = status_ok();
    for (int64_t time = 0; time < times && !failed(status); time++) {
        status = collective_run(&trial->collective, order->kind);
        executor->progress = executor->progress + 1 / (double)(order->warmup + order->iterations + 2);
    }
    return status;
}

static struct status measure(struct trial *trial, double *seconds)
{
    struct collective *collective = &trial->collective;
    const struct benchmark_row *order = trial->order;
    int64_t size = collective_sizes(collective->executor, order->kind, order->bytes).source;
    struct status status =
        visit(trial, (struct stretch){collective->source, size, collective->executor->rank, 0}, WRITE);
    /* The first touch of a page is not the link's doing. */
    if (!failed(status))
        status = visit_target(trial, SPOIL);
    if (!failed(status))
        status = iterate(trial, order->warmup);
    if (!failed(status))
        status = collective_barrier(collective);
    double started = clock_seconds();
    if (!failed(status))
        status = iterate(trial, order->iterations);
    *seconds = (clock_seconds() - started) / (double)order->iterations;
    /* One who went on to check would keep its slower neighbours waiting, on their clock. */
    return failed(status) ? status : collective_barrier(collective);
}

static struct status check_room(const struct executor *executor, const struct benchmark_row *order)
{
    struct collective_sizes sizes = collective_sizes(executor, order->kind, order->last_bytes);
    int64_t needed = sizes.source + sizes.target + sizes.scratch, limit = executor->device->memory_limit;
    if (needed <= limit)
        return status_ok();
    return status_error(
        STATUS_RESOURCE_EXHAUSTED,
        "%s of %s needs %s on each worker, and w%d has %s; end the sweep earlier, or raise the memory limit",
        benchmark_kind_names[order->kind], format_size(order->last_bytes).text, format_size(needed).text,
        executor->rank, format_size(limit).text);
}

static struct status run_trial(struct executor *executor, struct trial *trial, struct benchmark_outcome *outcome)
{
    struct status status = collective_open(executor, trial->order->kind, trial->order->bytes, &trial->collective);
    if (!failed(status))
        status = measure(trial, &outcome->seconds);
    if (!failed(status))
        status = visit_target(trial, SPOIL);
    if (!failed(status))
        status = iterate(trial, 1);
    if (!failed(status))
        status = visit_target(trial, CHECK);
    outcome->wrong = trial->wrong;
    collective_close(&trial->collective, status);
    return status;
}

struct status executor_benchmark(struct executor *executor, const struct benchmark_row *order, struct reply *reply)
{
    struct trial trial = {
        .order = order, .expected = calloc(PIECE_BYTES / WORD + 2, WORD), .found = malloc(PIECE_BYTES)};
    struct status status = check_room(executor, order);
    if (!failed(status))
        status = trial.expected && trial.found ? run_trial(executor, &trial, &reply->benchmark) : status_no_memory();
    reply->metrics.halo_bytes = trial.collective.bytes_sent;
    free(trial.expected);
    free(trial.found);
    return status.code == STATUS_RESOURCE_EXHAUSTED ? status_at("steps[0].max_bytes", status) : status;
}
