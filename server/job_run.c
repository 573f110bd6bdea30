#include "server/job_run.h"

#include <stdlib.h>

#include "os/clock.h"
#include "os/log.h"
#include "server/benchmark.h"
#include "server/job_files.h"
#include "server/recipe.h"
#include "server/reshard.h"
#include "server/scribe.h"

enum { MOST_TRIES = 3 };

/* Repeats of one pass go in one command until it takes about this long. */
static const double command_seconds = 0.25;

double jobs_enforce_timeouts(struct server *server)
{
    double now = clock_seconds(), soonest = 1;
    for (size_t at = server->jobs.count; at-- > 0;) {
        struct job *job = server->jobs.items[at];
        if (job->state != JOB_RUNNING || job->spec.timeout == 0 || (job != server->active && job_is_committed(job)))
            continue;
        double left = job->started + job->spec.timeout - now;
        if (left > 0)
            soonest = fmin(soonest, left);
        else
            job_stop(server, job,
                     status_at("timeout", status_error(STATUS_DEADLINE_EXCEEDED,
                                                       "the job ran past its timeout of %g s; give it a longer one",
                                                       job->spec.timeout)));
    }
    return soonest;
}

static struct status begin_try(struct server *server, struct job *job)
{
    job->progress = 0;
    job->most_times = 1;
    struct status status = job_refresh_import(server, job);
    for (const struct plan *plan = &job->plan; plan && !failed(status); plan = plan->next)
        status = holdings_check_room(&server->arrays.holdings, plan_peak_bytes(plan, job->output), true);
    if (!failed(status) && job->output)
        status = server_check_block_room(server, job->output);
    return failed(status) || !job->plan.export.path[0] ? status : job_begin_export(server, job);
}

/* Brings all that the job reads to the present roster. */
static struct status gather(struct server *server, struct job *job)
{
    struct status status = reshard_job(server, job);
    for (size_t i = 0; i < job->arrays.count && !failed(status); i++)
        status = status_at("input", reshard_array(server, job->arrays.items[i]));
    if (!failed(status) && job->cursor.passes_done == 0 && job->variable == 0)
        status = begin_try(server, job);
    for (size_t i = 0; i < job->arrays.count && !failed(status); i++)
        if (!job->arrays.items[i]->cells)
            status = status_error(STATUS_UNAVAILABLE, "array \"%s\" has lost its cells", job->arrays.items[i]->id);
    return failed(job->stop) ? job->stop : status;
}

/* Fills in the job's next command, and says where its results will be, if anywhere. */
static struct status next_command(struct server *server, struct job *job, struct run_command *command,
                                  struct holding **results)
{
    const struct plan *plan = plan_of_variable(&job->plan, job->variable);
    bool first = job->cursor.passes_done == 0;
    command->input = holding_ref(first && job->spec.input[0] ? job->arrays.items[0]->cells : job->cells);
    command->benchmark = benchmark_order(&plan->benchmark, job->cursor.passes_done);
    command->times = plan_next_pass(plan, &job->cursor, job->most_times, &command->pass);
    bool last = plan_finished(plan, &job->cursor);
    for (int i = 0; i < pass_operand_count(&command->pass, command->pass.stage_count); i++) {
        int32_t which = pass_operand(&command->pass, i)->which;
        command->operands[i] =
            holding_ref(which < 0 ? job->kept[-which - 1] : job->arrays.items[which - !job->spec.input[0]]->cells);
    }
    /* Cells stay with their workers until the step that moves them anyway. */
    int split_axis = job->plan.next ? plan->split_axis : job->spec.split_axis;
    if (plan_will_remap(plan, &job->cursor))
        split_axis = (int)max64(command->input.layout.split_axis, shape_first_axis(&command->pass.shape));
    command->output.layout =
        (struct layout){command->pass.shape, pass_dtype(&command->pass), split_axis, server->cluster.roster->size};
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
    *results = holding_new(&server->arrays.holdings, command->output.layout, last && job->output->durable);
    command->output = holding_ref(*results);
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
static void collect_replies(const struct roster *roster, struct job *job, struct summary *summary)
{
    for (int rank = 0; rank < roster->size; rank++) {
        const struct member *member = roster->members[rank];
        add_metrics(&job->metrics, &member->reply.metrics, 1.0 / roster->size);
        add_worker_metrics(job, member, (size_t)rank);
        summary_merge(summary, &member->reply.summary);
    }
}

static void keep_results(struct holdings *holdings, struct job *job, const struct pass *pass, struct holding *results)
{
    holding_release(holdings, &job->cells);
    job->cells = results;
    int32_t keep_as = pass->stage_count ? pass->stages[pass->stage_count - 1].keep_as : 0;
    if (keep_as) {
        holding_release(holdings, &job->kept[-keep_as - 1]);
        job->kept[-keep_as - 1] = results ? holding_share(results) : NULL;
    }
}

static struct status start_command(struct cluster *cluster, const struct run_command *command)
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

static struct status run_command(struct server *server, struct job *job, struct summary *summary)
{
    struct cluster *cluster = &server->cluster;
    struct run_command command = {0};
    struct holding *results = NULL;
    struct status status = next_command(server, job, &command, &results);
    double started = clock_seconds();
    double done = job->variable + plan_progress(plan_of_variable(&job->plan, job->variable), &job->cursor);
    job->progress_at_stake = done / plan_count_variables(&job->plan) - job->progress;
    if (failed(status) || failed(status = start_command(cluster, &command))) {
        holding_release(&server->arrays.holdings, &results);
        return status;
    }
    while (!command_wait(cluster, jobs_enforce_timeouts(server)))
        if (cluster->stopping)
            command_abort(cluster);
    status = command_outcome(cluster);
    if (!failed(status) && command.benchmark.bytes)
        status = benchmark_add_row(cluster, job, &command.benchmark);
    if (!failed(status))
        job->progress += job->progress_at_stake;
    job->progress_at_stake = 0;
    collect_replies(cluster->roster, job, summary);
    keep_results(&server->arrays.holdings, job, &command.pass, results);
    double fitting = command_seconds / fmax(clock_seconds() - started, 1e-6) * (double)command.times;
    job->most_times = max64((int64_t)fmin(fitting, 8 * (double)command.times), 1);
    return failed(job->stop) ? job->stop : status;
}

/* Hands the cells to the output, and makes that durable if it is to be: by its recipe, or else on the disk. */
static struct status secure_output(struct server *server, struct job *job)
{
    struct array *output = job->output;
    output->cells = holding_share(job->cells);
    if (!output->durable)
        return status_ok();
    double started = clock_seconds();
    struct status status = recipe_write(job, started - job->try_started);
    if (failed(status) || (!failed(recipe_pin(&server->arrays, output)) && recipe_suffices(output)))
        return status;
    status = scribe_store_now(server, output);
    job->metrics.io_seconds += clock_seconds() - started;
    return failed(job->stop) ? job->stop : status;
}

static void release_cells(struct server *server, struct job *job)
{
    holding_release(&server->arrays.holdings, &job->cells);
    for (int slot = 0; slot < KEPT_SLOTS; slot++)
        holding_release(&server->arrays.holdings, &job->kept[slot]);
}

/* After a pass: whether it was the job's last. If it was one variable's, the job moves on to the next. */
static bool finish_pass(struct server *server, struct job *job)
{
    const struct plan *plan = plan_of_variable(&job->plan, job->variable);
    bool finished = plan_finished(plan, &job->cursor);
    if (!finished || !plan->next)
        return finished;
    release_cells(server, job);
    job->variable++;
    job->cursor = (struct plan_cursor){0};
    job->most_times = 1;
    return false;
}

static struct status complete(struct server *server, struct job *job, const struct summary *summary)
{
    if (!job->plan.benchmark.rows) {
        json_decref(job->result);
        job->result = job_result(&job->plan, summary);
    }
    struct status status = !job->result ? status_no_memory() : job->output ? secure_output(server, job) : status_ok();
    if (failed(status) || !job->draft || failed(status = job_commit_export(server, job)))
        return status;
    /* Losing them from now on is no reason to run the job again. */
    release_cells(server, job);
    return status;
}

/* If it fails and leaves the target as it was, the job fails too, or runs again after a stop. */
static void finish_committed(struct server *server, struct job *job)
{
    struct status status = job->publication ? job_publish(server, job) : status_ok();
    if (!job->publication && !(failed(status) && server->cluster.stopping && !failed(job->stop)))
        job_finish(server, job, status);
}

/* A worker found damaged cells. UNAVAILABLE if they can be made again. */
static struct status mend(struct server *server, struct job *job, struct status damage)
{
    for (size_t i = 0; i < job->arrays.count; i++) {
        struct status status = array_mend(&server->arrays, job->arrays.items[i], damage);
        if (failed(status))
            return status_at("input", status);
    }
    return status_error(STATUS_UNAVAILABLE, "%s", damage.message);
}

void job_advance(struct server *server, struct job *job)
{
    if (job->state == JOB_QUEUED) {
        job->state = JOB_RUNNING;
        job->start_time = clock_wall_micros();
        job->started = clock_seconds();
    }
    if (job_is_committed(job)) {
        finish_committed(server, job);
        return;
    }
    if (job->cursor.passes_done == 0)
        job->try_started = clock_seconds();
    struct summary summary = {0};
    struct status status = gather(server, job);
    bool first = job->cursor.passes_done == 0;
    if (!failed(status)) {
        status = run_command(server, job, &summary);
        status = first ? job_check_import(server, job, status) : status;
    }
    bool finished = !failed(status) && finish_pass(server, job);
    if (finished && job->number)
        status = complete(server, job, &summary);
    if (job->publication) {
        finish_committed(server, job);
        return;
    }
    if (failed(status))
        job_discard_draft(server, job);
    if (status.code == STATUS_DATA_LOSS && status.damaged_key)
        status = mend(server, job, status);
    if (!finished && !failed(status))
        return;
    /* It stays unfinished in the catalog, so the next server runs it. */
    if (failed(status) && server->cluster.stopping && !failed(job->stop))
        return;
    if (status.code == STATUS_UNAVAILABLE && ++job->failed_tries < MOST_TRIES) {
        log_job(LOG_WARNING, job->number ? job_id(job->number).text : NULL, "runs again: %s", status.message);
        job->last_failure = status;
        job_reset(server, job);
        return;
    }
    if (status.code == STATUS_DATA_LOSS && job->failed_tries > 0)
        text_append(status.message, sizeof status.message, ". The cause: %s", job->last_failure.message);
    (job->number ? job_finish : replay_finish)(server, job, status);
}
