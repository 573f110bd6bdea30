#include "server/jobs/advance.h"

#include "os/clock.h"
#include "os/log.h"
#include "server/arrays/fallback.h"
#include "server/arrays/recipe.h"
#include "server/arrays/write_back.h"
#include "server/jobs/export.h"
#include "server/jobs/import.h"
#include "server/jobs/pass.h"
#include "server/jobs/queue.h"
#include "server/jobs/replay.h"
#include "server/jobs/reshard.h"
#include "server/jobs/thread.h"

enum { MOST_TRIES = 3 };

static struct status begin_try(struct server *server, struct job *job)
{
    job->progress = job->try_seconds = 0;
    job->prepared = true;
    job->most_times = 1;
    struct status status = job_refresh_import(server, job);
    for (const struct plan *plan = &job->plan; plan && !failed(status); plan = plan->next)
        status = placements_check_room(&server->arrays.placements, plan_peak_bytes(plan, job->output), true);
    if (!failed(status) && job->output)
        status = server_check_block_room(server, job->output);
    return failed(status) || !job->plan.export.path[0] ? status : job_begin_export(server, job);
}

/* Moves all that the job reads to the present membership. */
static struct status reshard_inputs(struct server *server, struct job *job)
{
    struct status status = reshard_job(server, job);
    for (size_t i = 0; i < job->arrays.count && !failed(status); i++)
        status = status_at("input", reshard_array(server, job->arrays.items[i]));
    for (size_t i = 0; i < job->arrays.count && !failed(status); i++)
        if (!job->arrays.items[i]->placement)
            status = status_error(STATUS_UNAVAILABLE, "array \"%s\" has lost its cells", job->arrays.items[i]->id);
    return failed(job->stop) ? job->stop : status;
}

/* Gives the job's placement to its output. Sets `*must_store` if that is durable, and a recipe is not enough to keep
 * it. */
static struct status fill_output(struct server *server, struct job *job, bool *must_store)
{
    struct array *output = job->output;
    output->placement = placement_share(job->placement);
    if (!output->durable)
        return status_ok();
    struct status status = job_write_recipe(job, job->try_seconds);
    *must_store = !failed(status) && (failed(recipe_pin(&server->arrays, output)) || !recipe_suffices(output));
    return status;
}

/* True if the pass was the job's last. After the last pass of one variable, moves the job on to the next. */
static bool finish_pass(struct server *server, struct job *job)
{
    const struct plan *plan = plan_of_variable(&job->plan, job->variable);
    bool finished = plan_finished(plan, &job->cursor);
    if (!finished || !plan->next)
        return finished;
    job_release_placements(server, job);
    job->variable++;
    job->cursor = (struct plan_cursor){0};
    job->most_times = 1;
    return false;
}

/* If publishing fails and leaves the target unchanged, the job fails too. If the server is stopping, the next server
 * runs it again instead. */
static void finish_committed(struct server *server, struct job *job, struct status status)
{
    if (job->publication)
        status = job_publish(server, job);
    if (!job->publication && !(failed(status) && server->cluster.stopping && !failed(job->stop)))
        job_finish(server, job, status);
}

/* Gives UNAVAILABLE, and so another try, if the cells that a worker found damaged can be computed again. */
static struct status recover_from_damage(struct server *server, struct job *job, struct status damage)
{
    for (size_t i = 0; i < job->arrays.count; i++) {
        struct status status = array_recover_from_damage(&server->arrays, job->arrays.items[i], damage);
        if (failed(status))
            return status_at("input", status);
    }
    return status_error(STATUS_UNAVAILABLE, "%s", damage.message);
}

/* Ends the job, or has it run again. */
static void end_try(struct server *server, struct job *job, struct status status)
{
    job_discard_draft(server, job, NULL);
    if (status.code == STATUS_DATA_LOSS && status.damaged_key)
        status = recover_from_damage(server, job, status);
    /* The job stays unfinished in the catalog, so the next server runs it. */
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

/* Starting a thread costs more than a small job's pass, so only a task that may wait for I/O gets one. */
static void run_task(struct server *server, struct job *job, bool may_wait, job_task *task, struct status status)
{
    if (may_wait)
        job_thread_run(server, job, task, status);
    else
        task(server, job, status);
}

static void prepare(struct server *server, struct job *job, struct status status)
{
    if (failed(status = begin_try(server, job)) || failed(job->stop))
        end_try(server, job, failed(job->stop) ? job->stop : status);
}

static void export_or_end(struct server *server, struct job *job, struct status status)
{
    if (failed(status) || !job->draft) {
        end_try(server, job, status);
        return;
    }
    /* Only the output needs cells from here on, and the workers' memory can go to other jobs. */
    job_release_placements(server, job);
    job->admitted = false;
    status = job_commit_export(server, job);
    (job->publication ? finish_committed : end_try)(server, job, status);
}

static void store_output(struct server *server, struct job *job, struct status status)
{
    double started = clock_seconds();
    status = write_back_store_now(server, job->output, &job->stop);
    job->metrics.io_seconds += clock_seconds() - started;
    export_or_end(server, job, failed(job->stop) ? job->stop : status);
}

/* Moves on after a pass that has ended with `status`. */
static void after_pass(struct server *server, struct job *job, struct status status)
{
    bool must_store = false;
    if (!failed(status) && !finish_pass(server, job))
        return;
    if (!failed(status) && job->number && job->output)
        status = fill_output(server, job, &must_store);
    run_task(server, job, must_store || job->draft, must_store ? store_output : export_or_end, status);
}

static void after_import(struct server *server, struct job *job, struct status status)
{
    after_pass(server, job, job_check_import(server, job, status));
}

static struct status note_result(struct job *job, const struct summary *summary)
{
    const struct plan *plan = plan_of_variable(&job->plan, job->variable);
    if (plan->next || !plan_finished(plan, &job->cursor))
        return status_ok();
    if (!plan->benchmark.rows) {
        json_decref(job->result);
        job->result = job_result(&job->plan, summary);
    }
    return job->result ? status_ok() : status_no_memory();
}

void job_advance(struct server *server, struct job *job)
{
    if (job->state == JOB_QUEUED) {
        job->state = JOB_RUNNING;
        job->start_time = clock_wall_micros();
        job->started = clock_seconds();
    }
    if (job_is_committed(job)) {
        job_thread_run(server, job, finish_committed, status_ok());
        return;
    }
    if (failed(job->stop))
        job_pass_discard(server, job);
    struct status status = failed(job->stop) || job->pass ? job->stop : reshard_inputs(server, job);
    if (!failed(status) && !job->prepared && job_has_files(job)) {
        job_thread_run(server, job, prepare, status);
        return;
    }
    if (failed(status) || (!job->prepared && failed(status = begin_try(server, job)))) {
        run_task(server, job, job->draft, end_try, status);
        return;
    }
    struct summary summary;
    status = job_pass_run(server, job, &summary);
    if (job->pass)
        return;
    if (!failed(status))
        status = note_result(job, &summary);
    bool imported = job->plan.import.path[0] && job->cursor.passes_done == 1;
    run_task(server, job, imported, imported ? after_import : after_pass, status);
}
