#include "server/jobs/pass.h"

#include <stdlib.h>

#include "os/clock.h"
#include "server/jobs/queue.h"

/* Repeats of one pass go in one command until it takes about this long. */
static const double command_seconds = 0.25;

/* An array may release its placement during a pause, so the pass takes a reference of its own. */
static struct shard_ref hold_input(struct placement **slot, struct placement *placement)
{
    *slot = placement ? placement_share(placement) : NULL;
    return placement_ref(placement);
}

static struct status build_command(struct server *server, struct job *job, struct run_command *command)
{
    struct placement **reads = job->pass->reads, **results = &job->pass->results;
    const struct plan *plan = plan_of_variable(&job->plan, job->variable);
    bool first = job->cursor.passes_done == 0;
    command->input = hold_input(reads, first && job->spec.input[0] ? job->arrays.items[0]->placement : job->placement);
    command->benchmark = benchmark_row_at(&plan->benchmark, job->cursor.passes_done);
    command->times = plan_next_pass(plan, &job->cursor, job->most_times, &command->pass);
    bool last = plan_finished(plan, &job->cursor);
    for (int i = 0; i < pass_operand_count(&command->pass, command->pass.stage_count); i++) {
        int32_t which = pass_operand(&command->pass, i)->which;
        command->operands[i] =
            hold_input(&reads[1 + i],
                       which < 0 ? job->kept[-which - 1] : job->arrays.items[which - !job->spec.input[0]]->placement);
    }
    /* Before a remap, the split axis stays as it is, since the remap moves the cells anyway. */
    int split_axis = job->plan.next ? plan->split_axis : job->spec.split_axis;
    if (plan_will_remap(plan, &job->cursor))
        split_axis = (int)max64(command->input.layout.split_axis, shape_first_axis(&command->pass.shape));
    command->output.layout =
        (struct layout){command->pass.shape, pass_dtype(&command->pass), split_axis, server->cluster.membership->size};
    if (first) {
        command->import = plan->import;
        command->manifest = plan->manifest;
    }
    if (last && job->draft) {
        command->export = plan->export;
        text_copy(command->export.path, sizeof command->export.path, job->draft);
    }
    if ((last && !job->output) || command->benchmark.bytes)
        return status_ok();
    *results = placement_new(&server->arrays.placements, command->output.layout, last && job->output->durable);
    command->output = placement_ref(*results);
    return *results ? status_ok() : status_no_memory();
}

static void add_metrics(struct run_metrics *sum, const struct run_metrics *part, double share)
{
    sum->compute_seconds += part->compute_seconds * share;
    sum->halo_seconds += part->halo_seconds * share;
    sum->io_seconds += part->io_seconds * share;
    sum->halo_bytes += part->halo_bytes;
    sum->spilled_bytes += part->spilled_bytes;
}

static void add_worker_metrics(struct job *job, const struct member *member, size_t rank)
{
    size_t at = rank < job->workers.count && strcmp(job->workers.items[rank].id, member->id) == 0 ? rank : 0;
    while (at < job->workers.count && strcmp(job->workers.items[at].id, member->id) != 0)
        at++;
    if (at == job->workers.count && !LIST_APPEND(job->workers, (struct worker_metrics){0}))
        return;
    text_copy(job->workers.items[at].id, sizeof job->workers.items[at].id, member->id);
    add_metrics(&job->workers.items[at].metrics, &member->reply.metrics, 1);
}

/* A job's times are those of an average worker; its bytes are those of all. */
static void collect_replies(const struct membership *membership, struct job *job, struct summary *summary)
{
    for (int rank = 0; rank < membership->size; rank++) {
        const struct member *member = membership->members[rank];
        add_metrics(&job->metrics, &member->reply.metrics, 1.0 / membership->size);
        add_worker_metrics(job, member, (size_t)rank);
        summary_merge(summary, &member->reply.summary);
    }
}

/* A row's time is that of the slowest worker, since a job would wait for that one. */
static json_t *describe_benchmark_row(const struct cluster *cluster, const struct benchmark_row *row)
{
    struct benchmark_outcome all = {.seconds = 1e-9};
    for (int rank = 0; rank < cluster->membership->size; rank++) {
        const struct benchmark_outcome *own = &cluster->membership->members[rank]->reply.benchmark;
        all.seconds = fmax(all.seconds, own->seconds);
        all.wrong += own->wrong;
    }
    double bandwidth = (double)row->bytes / all.seconds;
    return json_pack("{sI sI sf sf sf sI}", "bytes", (json_int_t)row->bytes, "iterations", (json_int_t)row->iterations,
                     "seconds", all.seconds, "algorithm_bandwidth", bandwidth, "bus_bandwidth",
                     bandwidth * benchmark_bus_factor(row->kind, cluster->membership->size), "wrong",
                     (json_int_t)all.wrong);
}

static struct status add_benchmark_row(const struct cluster *cluster, struct job *job, const struct benchmark_row *row)
{
    if (job->cursor.passes_done == 1) {
        json_decref(job->result);
        job->result = json_pack("{si s[]}", "workers", cluster->membership->size, "rows");
    } else if (json_integer_value(json_object_get(job->result, "workers")) != cluster->membership->size) {
        /* Rows from clusters of two sizes do not belong in one table. */
        job->cursor = (struct plan_cursor){0};
        job->prepared = false;
        return status_ok();
    }
    bool added = json_array_append_new(json_object_get(job->result, "rows"), describe_benchmark_row(cluster, row)) == 0;
    return added ? status_ok() : status_no_memory();
}

static void keep_results(struct placements *placements, struct job *job, const struct job_pass *pass)
{
    placement_release(placements, &job->placement);
    job->placement = pass->results ? placement_share(pass->results) : NULL;
    if (pass->keep_as) {
        placement_release(placements, &job->kept[-pass->keep_as - 1]);
        job->kept[-pass->keep_as - 1] = pass->results ? placement_share(pass->results) : NULL;
    }
}

static struct status send_command(struct cluster *cluster, const struct run_command *command)
{
    const struct pass *pass = &command->pass;
    size_t tap_bytes = (size_t)pass->tap_count * sizeof(struct tap),
           node_bytes = (size_t)pass->node_count * sizeof(struct node);
    size_t size = command->manifest.size + tap_bytes + node_bytes;
    char *tail = malloc(size + 1);
    if (!tail)
        return status_no_memory();
    char *tables = tail + command->manifest.size;
    if (command->manifest.bytes)
        memcpy(tail, command->manifest.bytes, command->manifest.size);
    if (pass->taps)
        memcpy(tables, pass->taps, tap_bytes);
    if (pass->nodes)
        memcpy(tables + tap_bytes, pass->nodes, node_bytes);
    command_start(cluster, MESSAGE_RUN, command, sizeof *command, tail, size);
    free(tail);
    return status_ok();
}

static struct status start_pass(struct server *server, struct job *job)
{
    struct job_pass *pass = job->pass = calloc(1, sizeof *pass);
    if (!pass)
        return status_no_memory();
    struct run_command command = {.id = ++server->last_pass};
    pass->id = command.id;
    pass->start = job->cursor;
    struct status status = build_command(server, job, &command);
    pass->benchmark = command.benchmark;
    pass->times = command.times;
    pass->keep_as = command.pass.stage_count ? command.pass.stages[command.pass.stage_count - 1].keep_as : 0;
    pass->exports = command.export.path[0];
    job->progress_before = job->progress;
    double done = job->variable + plan_progress(plan_of_variable(&job->plan, job->variable), &job->cursor);
    job->progress_of_pass = done / plan_count_variables(&job->plan) - job->progress;
    return failed(status) ? status : send_command(&server->cluster, &command);
}

/* Enforces the jobs' timeouts, and pauses the pass if the runner is needed for another job. Gives the seconds after
 * which to call it again. */
static double pause_if_due(struct server *server)
{
    double quiet_seconds = jobs_enforce_timeouts(server), left = scheduler_turn_left(server);
    if (!scheduler_job_to_end(server, &quiet_seconds) && left > 0)
        return fmin(quiet_seconds, left);
    command_pause(&server->cluster);
    return quiet_seconds > 0 ? quiet_seconds : 1;
}

static void await_replies(struct server *server)
{
    struct cluster *cluster = &server->cluster;
    while (!command_wait(cluster, pause_if_due(server)))
        if (cluster->stopping)
            command_abort(cluster);
}

static void discard_on_workers(struct server *server, const struct job_pass *pass)
{
    struct cluster *cluster = &server->cluster;
    command_start(cluster, MESSAGE_DISCARD, &pass->id, sizeof pass->id, NULL, 0);
    while (!command_wait(cluster, 1))
        if (cluster->stopping)
            command_abort(cluster);
}

void job_pass_discard(struct server *server, struct job *job)
{
    struct job_pass *pass = job->pass;
    if (!pass)
        return;
    discard_on_workers(server, pass);
    job->cursor = pass->start;
    job->progress = job->progress_before;
    /* Each chunk of a draft can be written only once, so a job whose pass exported starts over with a new draft. */
    bool starts_over = pass->exports && !failed(job->stop);
    job_free_pass(server, job);
    if (starts_over)
        job_reset(server, job);
}

struct status job_pass_run(struct server *server, struct job *job, struct summary *summary)
{
    struct cluster *cluster = &server->cluster;
    struct status status;
    double started = clock_seconds();
    if (job->pass) {
        command_start(cluster, MESSAGE_RESUME, &job->pass->id, sizeof job->pass->id, NULL, 0);
    } else if (failed(status = start_pass(server, job))) {
        job_free_pass(server, job);
        return status;
    }
    struct job_pass *pass = job->pass;
    server->running = job;
    await_replies(server);
    server->running = NULL;
    status = command_outcome(cluster);
    collect_replies(cluster->membership, job, &pass->summary);
    pass->seconds += clock_seconds() - started;
    bool paused = command_paused(cluster);
    if (!failed(status))
        job->progress = job->progress_before + job->progress_of_pass * command_progress(cluster);
    if (!failed(status) && !failed(job->stop) && paused)
        return status;
    if (paused)
        discard_on_workers(server, pass);
    if (!failed(status) && pass->benchmark.bytes)
        status = add_benchmark_row(cluster, job, &pass->benchmark);
    keep_results(&server->arrays.placements, job, pass);
    *summary = pass->summary;
    job->try_seconds += pass->seconds;
    double times_that_fit = command_seconds / fmax(pass->seconds, 1e-6) * (double)pass->times;
    job->most_times = max64((int64_t)fmin(times_that_fit, 8 * (double)pass->times), 1);
    job_free_pass(server, job);
    return failed(job->stop) ? job->stop : status;
}
