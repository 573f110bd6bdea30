/* Times a collective, and then runs it once more on a target full of wrong words, and checks all that arrives. Every
 * worker can work out what any other's source holds. */
#include "worker/benchmark/benchmark.h"

#include <stdlib.h>

#include "core/base/text.h"
#include "core/numerics/checksum.h"
#include "os/clock.h"
#include "worker/benchmark/collectives.h"

enum { WORD = sizeof(uint64_t), CHECKED_BYTES = 1 << 20, ALL_RANKS = -1 };

enum action { WRITE, CORRUPT, CHECK };

struct trial {
    struct collective collective;
    const struct benchmark_row *row;
    uint64_t *expected; /* One chunk, rounded out to whole words. */
    char *found;
    int64_t wrong;
};

/* Memory on the device that is to hold the source of `origin` from `origin_at` on, or the sum of all sources. */
struct span {
    char *data;
    int64_t size;
    int origin;
    int64_t origin_at;
};

/* Terms are whole numbers whose sum is exact in any order, and shows a missing or doubled term. */
static uint64_t expected_word(const struct trial *trial, int origin, int64_t index)
{
    const struct worker *worker = trial->collective.worker;
    if (trial->row->kind != BENCHMARK_ALL_REDUCE)
        return checksum_term((uint64_t)origin, (uint64_t)index);
    uint64_t bits = checksum_term(0, (uint64_t)index), ranks = (uint64_t)worker->ranks;
    uint64_t base = (bits & 0xffffff) + 1, slope = (bits >> 48) + 1;
    uint64_t value =
        origin == ALL_RANKS ? ranks * base + ranks * (ranks - 1) / 2 * slope : base + (uint64_t)origin * slope;
    return collective_sums_in_place(worker) ? value : double_bits((double)value);
}

static int64_t count_wrong(const char *found, const char *expected, int64_t size, int64_t cell_size)
{
    int64_t wrong = 0;
    if (memcmp(found, expected, (size_t)size) != 0)
        for (int64_t at = 0; at < size; at += cell_size)
            wrong += memcmp(found + at, expected + at, (size_t)cell_size) != 0;
    return wrong;
}

static struct status visit(struct trial *trial, struct span span, enum action action)
{
    struct worker *worker = trial->collective.worker;
    struct device *device = worker->device;
    struct status status = status_ok();
    for (int64_t at = 0; at < span.size && !failed(status); at += CHECKED_BYTES) {
        int64_t size = min64(span.size - at, CHECKED_BYTES), first = (span.origin_at + at) / WORD;
        for (int64_t i = 0; i < size / WORD + 2; i++)
            trial->expected[i] = expected_word(trial, span.origin, first + i) ^ (action == CORRUPT ? UINT64_MAX : 0);
        char *expected = (char *)trial->expected + span.origin_at % WORD;
        struct view on_device = view_of_row(span.data + at, size, 1);
        if (action == CHECK) {
            struct copy back = {view_of_row(trial->found, size, 1), on_device};
            status = device->ops->copy(device, COPY_TO_HOST, &back, 1);
            if (!failed(status))
                trial->wrong +=
                    count_wrong(trial->found, expected, size, trial->row->kind == BENCHMARK_ALL_REDUCE ? WORD : 1);
        } else {
            status =
                device->ops->copy(device, COPY_TO_DEVICE, &(struct copy){on_device, view_of_row(expected, size, 1)}, 1);
        }
        /* A peer may still need an answer to the last message. */
        if (!failed(status))
            status = links_progress(worker, &(bool){false});
        if (!failed(status))
            status = worker_check_abort(worker);
    }
    return status;
}

/* Part `index` of what the collective leaves in its target. False once there are no more. */
static bool target_span(const struct trial *trial, int index, struct span *span)
{
    int rank = trial->collective.worker->rank, ranks = trial->collective.worker->ranks;
    int64_t bytes = trial->row->bytes, start = share_start(bytes, rank, ranks);
    *span = (struct span){trial->collective.target, bytes, rank, 0};
    switch (trial->row->kind) {
    case BENCHMARK_COPY:
        break;
    case BENCHMARK_SENDRECV:
    case BENCHMARK_HALO:
        span->origin = (int)floor_mod(rank + (index ? 1 : -1), ranks);
        span->origin_at = index ? bytes : 0;
        span->data += span->origin_at;
        return index < 1 + (trial->row->kind == BENCHMARK_HALO);
    case BENCHMARK_ALL_REDUCE:
        span->size = round_up(bytes, WORD);
        span->origin = ALL_RANKS;
        break;
    case BENCHMARK_ALL_TO_ALL:
        *span = (struct span){span->data + index * ceil_div(bytes, ranks), share_start(bytes, rank + 1, ranks) - start,
                              index, start};
        return index < ranks;
    }
    return index == 0;
}

static struct status visit_target(struct trial *trial, enum action action)
{
    const struct worker *worker = trial->collective.worker;
    bool in_place = trial->row->kind == BENCHMARK_ALL_REDUCE && collective_sums_in_place(worker);
    struct status status = status_ok();
    struct span span;
    for (int index = 0; !failed(status) && target_span(trial, index, &span); index++) {
        if (in_place && action == CORRUPT)
            span.origin = worker->rank;
        status = visit(trial, span, in_place && action == CORRUPT ? WRITE : action);
    }
    return status;
}

static struct status iterate(struct trial *trial, int64_t times)
{
    const struct benchmark_row *row = trial->row;
    struct worker *worker = trial->collective.worker;
    struct status status = status_ok();
    for (int64_t time = 0; time < times && !failed(status); time++) {
        status = collective_run(&trial->collective, row->kind);
        worker->progress = worker->progress + 1 / (double)(row->warmup + row->iterations + 2);
    }
    return status;
}

static struct status measure(struct trial *trial, double *seconds)
{
    struct collective *collective = &trial->collective;
    const struct benchmark_row *row = trial->row;
    int64_t size = collective_sizes(collective->worker, row->kind, row->bytes).source;
    struct status status = visit(trial, (struct span){collective->source, size, collective->worker->rank, 0}, WRITE);
    /* The target's pages are touched first, so that their faults are not timed. */
    if (!failed(status))
        status = visit_target(trial, CORRUPT);
    if (!failed(status))
        status = iterate(trial, row->warmup);
    if (!failed(status))
        status = collective_barrier(collective);
    double started = clock_seconds();
    if (!failed(status))
        status = iterate(trial, row->iterations);
    *seconds = (clock_seconds() - started) / (double)row->iterations;
    /* A worker that began its check now would delay slower neighbours, which are still timing. */
    return failed(status) ? status : collective_barrier(collective);
}

static struct status check_room(const struct worker *worker, const struct benchmark_row *row)
{
    struct collective_sizes sizes = collective_sizes(worker, row->kind, row->last_bytes);
    int64_t needed = sizes.source + sizes.target + sizes.scratch, limit = worker->device->memory_limit;
    if (needed <= limit)
        return status_ok();
    return status_error(
        STATUS_RESOURCE_EXHAUSTED,
        "%s of %s needs %s on each worker, and w%d has %s; end the sweep earlier, or raise the memory limit",
        benchmark_kind_names[row->kind], format_size(row->last_bytes).text, format_size(needed).text, worker->rank,
        format_size(limit).text);
}

static struct status run_trial(struct worker *worker, struct trial *trial, struct benchmark_outcome *outcome)
{
    struct status status = collective_open(worker, trial->row->kind, trial->row->bytes, &trial->collective);
    if (!failed(status))
        status = measure(trial, &outcome->seconds);
    if (!failed(status))
        status = visit_target(trial, CORRUPT);
    if (!failed(status))
        status = iterate(trial, 1);
    if (!failed(status))
        status = visit_target(trial, CHECK);
    outcome->wrong = trial->wrong;
    collective_close(&trial->collective, status);
    return status;
}

struct status benchmark_run_row(struct worker *worker, const struct benchmark_row *row, struct reply *reply)
{
    struct trial trial = {
        .row = row, .expected = calloc(CHECKED_BYTES / WORD + 2, WORD), .found = malloc(CHECKED_BYTES)};
    struct status status = check_room(worker, row);
    if (!failed(status))
        status = trial.expected && trial.found ? run_trial(worker, &trial, &reply->benchmark) : status_no_memory();
    reply->metrics.halo_bytes = trial.collective.bytes_sent;
    free(trial.expected);
    free(trial.found);
    return status.code == STATUS_RESOURCE_EXHAUSTED ? status_at("steps[0].max_bytes", status) : status;
}
