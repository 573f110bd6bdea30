#include <stdlib.h>
#include <unistd.h>

#include "core/base/json_text.h"
#include "formats/publish/publication.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/log.h"
#include "os/spin.h"
#include "os/thread.h"
#include "server/arrays/fallback.h"
#include "server/arrays/record.h"
#include "server/jobs/draft_removal.h"
#include "server/jobs/job_pass.h"

struct job *job_new(json_t *request)
{
    struct job *job = request ? calloc(1, sizeof *job) : NULL;
    if (!job) {
        json_decref(request);
        return NULL;
    }
    job->request = request;
    job->references = 1;
    job->draft_lock = -1;
    job->create_time = clock_wall_micros();
    job->waiting_since = clock_seconds();
    condition_init(&job->has_ended);
    return job;
}

const struct array *job_array_in(const struct job *job, enum array_state state)
{
    for (size_t i = 0; i < job->arrays.count; i++)
        if (job->arrays.items[i]->state == state)
            return job->arrays.items[i];
    return NULL;
}

struct status job_check_arrays(struct server *server, const struct job *job)
{
    struct status status = status_ok();
    for (size_t i = 0; i < job->arrays.count && !failed(status); i++)
        status = status_at("input", array_review(&server->arrays, job->arrays.items[i]));
    return status;
}

void job_release_arrays(struct server *server, struct job *job)
{
    while (job->arrays.count > 0) {
        struct array *array = job->arrays.items[--job->arrays.count];
        array_renew(array);
        array_release(&server->arrays, array);
    }
}

void job_reset(struct server *server, struct job *job)
{
    job_pass_free(server, job);
    placement_release(&server->arrays.placements, &job->cells);
    for (int slot = 0; slot < KEPT_SLOTS; slot++)
        placement_release(&server->arrays.placements, &job->kept[slot]);
    if (job->output && job->output->state == ARRAY_RESERVED)
        array_clear(&server->arrays, job->output);
    if (job->draft && !job->publication)
        draft_removal_start(server, job, NULL);
    publication_free(job->publication);
    job->publication = NULL;
    if (job->draft_lock >= 0)
        close(job->draft_lock);
    job->draft_lock = -1;
    free(job->draft);
    job->draft = NULL;
    job->cursor = (struct plan_cursor){0};
    job->variable = 0;
    job->prepared = false;
}

static void let_go(struct server *server, struct job *job)
{
    job_reset(server, job);
    if (job->output && job->output->state == ARRAY_RESERVED)
        array_abandon(&server->arrays, job->output);
    job_release_arrays(server, job);
    array_release(&server->arrays, job->output);
    job->output = NULL;
}

void job_release(struct server *server, struct job *job)
{
    if (!job || --job->references > 0)
        return;
    let_go(server, job);
    plan_free(&job->plan);
    free(job->arrays.items);
    free(job->workers.items);
    json_decref(job->request);
    json_decref(job->result);
    pthread_cond_destroy(&job->has_ended);
    free(job);
}

json_t *job_notes(const struct job *job, enum export_step step)
{
    json_t *etags = json_array();
    bool listed = true;
    for (size_t i = 0; i < job->arrays.count; i++)
        listed &= json_array_append_new(etags, json_string(job->arrays.items[i]->etag)) == 0;
    const struct array *output = job->output;
    /* A path need not be UTF-8. */
    json_t *draft = job->draft ? json_from_path(job->draft) : json_null();
    return json_pack("{so ss sI so sO* sb}", "arrays", etags, "output",
                     !listed  ? NULL
                     : output ? output->etag
                              : "",
                     "order", (json_int_t)(output ? output->order : 0), "draft", draft, "result",
                     step == EXPORT_DRAFTING ? NULL : job->result, "published", step == EXPORT_PUBLISHED);
}

void job_enqueue(struct server *server, struct job *job)
{
    server->jobs.items[server->jobs.count++] = job;
    job->references++;
    spin_broadcast(&server->cluster.wakeup);
}

struct job *job_at(const struct server *server, size_t at)
{
    return at < server->jobs.count ? server->jobs.items[at] : server->replays.items[at - server->jobs.count];
}

static bool has_lower_number(const void *job, const void *number)
{
    return ((const struct job *)job)->number < *(const int64_t *)number;
}

size_t job_position(const struct server *server, int64_t number)
{
    return LIST_SEARCH(server->jobs, has_lower_number, &number);
}

struct job *job_find(const struct server *server, int64_t number)
{
    size_t at = job_position(server, number);
    return at < server->jobs.count && server->jobs.items[at]->number == number ? server->jobs.items[at] : NULL;
}

static void count(struct totals *totals, const struct job *job)
{
    totals->succeeded += job->state == JOB_SUCCEEDED;
    totals->failed += job->state == JOB_FAILED;
    totals->cancelled += job->state == JOB_CANCELLED;
    totals->halo_bytes += job->metrics.halo_bytes;
    totals->spilled_bytes += job->metrics.spilled_bytes;
    if (!job->start_time)
        return;
    histogram_add(&totals->queue_seconds, (double)max64(job->start_time - job->create_time, 0) / 1e6);
    histogram_add(&totals->run_seconds, job->ended - job->started);
}

static void set_outcome(struct job *job, struct status outcome)
{
    job->state = !failed(outcome) ? JOB_SUCCEEDED : outcome.code == STATUS_CANCELLED ? JOB_CANCELLED : JOB_FAILED;
    job->error = outcome;
}

/* A success and its output are recorded together. A failure that cannot be recorded is still told to those who ask. */
static struct status record_end(struct server *server, const struct job *job)
{
    json_t *document = job_describe(server, job);
    const struct array *output = job->state == JOB_SUCCEEDED ? job->output : NULL;
    const struct array *replaced = output ? array_named(&server->arrays, output->id) : NULL;
    struct status status;
    do {
        status = catalog_begin(server->catalog);
        if (!failed(status) && output)
            status = array_record_publication(&server->arrays, job->output);
        if (!failed(status))
            status = catalog_update_job(server->catalog, job->number, job->state, job->end_time, document);
        status = catalog_end(server->catalog, status);
    } while ((job->exported || job->state == JOB_CANCELLED) && catalog_spend_reserve(server->catalog, status));
    if (job->exported || (output && output->durable) || (replaced && replaced->durable))
        catalog_want_sync(server->catalog);
    bool stands = job->state != JOB_SUCCEEDED;
    if (failed(status)) {
        log_job(LOG_ERROR, job_id(job->number).text, "%s", status.message);
        if (stands)
            catalog_remember_job(server->catalog, job->number, job->state, job->end_time, document);
    }
    json_decref(document);
    return stands ? status_ok() : status;
}

static bool finish_one(struct server *server, size_t at, struct status outcome)
{
    struct job *job = server->jobs.items[at];
    job->end_time = clock_wall_micros();
    job->ended = clock_seconds();
    if (job->output)
        job->output->create_time = job->end_time;
    set_outcome(job, outcome);
    /* Once the job has ended, a restart does not look at its draft. */
    if (job->draft && !job->publication)
        draft_removal_start(server, job, NULL);
    struct status recorded = record_end(server, job);
    if (failed(recorded) && job->exported) {
        job->state = JOB_RUNNING;
        job->end_time = 0;
        job_postpone(job, recorded);
        return true;
    }
    if (failed(recorded)) {
        set_outcome(job, outcome = recorded);
        record_end(server, job);
    }
    if (!failed(outcome) && job->output)
        array_publish(&server->arrays, job->output);
    let_go(server, job);
    count(&server->totals, job);
    struct job_id id = job_id(job->number);
    if (failed(outcome))
        log_job(job->state == JOB_FAILED ? LOG_WARNING : LOG_INFO, id.text, "%s: %s", job_state_names[job->state],
                outcome.message);
    else
        log_job(LOG_INFO, id.text, "succeeded in %.3g s", job->ended - job->started);
    LIST_REMOVE(server->jobs, at);
    spin_broadcast(&job->has_ended);
    /* Others may have waited for its memory or its files. */
    if (server->jobs.count > 0)
        spin_broadcast(&server->cluster.wakeup);
    job_release(server, job);
    return !failed(outcome);
}

void job_finish(struct server *server, struct job *job, struct status outcome)
{
    size_t at = job_position(server, job->number);
    bool succeeded = finish_one(server, at, outcome);
    /* A job waits only for older ones, so one walk reaches the end of every chain. */
    while (!succeeded && at < server->jobs.count) {
        const struct array *input = job_array_in(server->jobs.items[at], ARRAY_ABANDONED);
        if (input)
            finish_one(server, at,
                       status_at("input", status_error(STATUS_FAILED_PRECONDITION,
                                                       "%s, which was to make \"%s\", did not succeed; see its error",
                                                       job_id(input->producer).text, input->id)));
        else
            at++;
    }
}

void job_stop(struct server *server, struct job *job, struct status reason)
{
    bool in_hand = job == server->active || job->has_thread;
    if (failed(job->stop) || (!in_hand && job_is_committed(job)))
        return;
    if (!in_hand && !job->pass && !job->draft) {
        job_finish(server, job, reason);
        return;
    }
    job->stop = reason;
    if (job == server->running)
        command_abort(&server->cluster);
    spin_broadcast(&server->cluster.wakeup);
}

json_t *job_await(struct server *server, struct job *job, struct patience patience)
{
    double since = clock_seconds(), deadline = since + patience.seconds;
    job->references++;
    while (!job_done(job) && !server->cluster.stopping && clock_seconds() < deadline) {
        if (!spin_wait_until(&job->has_ended, &server->mutex, since, fmin(deadline, clock_seconds() + 1)) &&
            socket_abandoned(patience.client_fd))
            break;
    }
    json_t *document = job_describe(server, job);
    job_release(server, job);
    return document;
}
