#include "server/jobs/queue.h"

#include "core/base/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/spin.h"
#include "server/arrays/record.h"
#include "server/jobs/draft_removal.h"

/* A job of a few kilobytes can plan windows that take hundreds of megabytes, so counting jobs is not enough. */
enum { MAX_QUEUED_JOBS = 10000, MOST_QUEUE_BYTES = 1 << 30 };

struct status queue_check_room(const struct server *server, const struct job *job)
{
    if (server->jobs.count >= MAX_QUEUED_JOBS)
        return status_at("queue", status_error(STATUS_RESOURCE_EXHAUSTED,
                                               "the queue is full with %d jobs; wait for some to end, or cancel some",
                                               MAX_QUEUED_JOBS));
    int64_t held = 0;
    for (size_t i = 0; i < server->jobs.count; i++)
        held += server->jobs.items[i]->held_bytes;
    if (held == 0 || held + job->held_bytes <= MOST_QUEUE_BYTES)
        return status_ok();
    return status_at("queue", status_error(STATUS_RESOURCE_EXHAUSTED,
                                           "the queue is full: its jobs' windows and weights take %s, and this one's "
                                           "%s; wait for some to end, or cancel some",
                                           format_size(held).text, format_size(job->held_bytes).text));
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

static void add_to_totals(struct totals *totals, const struct job *job)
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

/* A success and its output are recorded in one transaction. A failure that cannot be recorded is kept in memory, so
 * that clients still see it. */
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
    bool needs_no_record = job->state != JOB_SUCCEEDED;
    if (failed(status)) {
        log_job(LOG_ERROR, job_id(job->number).text, "%s", status.message);
        if (needs_no_record)
            catalog_defer_job_update(server->catalog, job->number, job->state, job->end_time, document);
    }
    json_decref(document);
    return needs_no_record ? status_ok() : status;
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
        job_retry_export_later(job, recorded);
        return true;
    }
    if (failed(recorded)) {
        set_outcome(job, outcome = recorded);
        record_end(server, job);
    }
    if (!failed(outcome) && job->output)
        array_publish(&server->arrays, job->output);
    job_release_data(server, job);
    add_to_totals(&server->totals, job);
    struct job_id id = job_id(job->number);
    if (failed(outcome))
        log_job(job->state == JOB_FAILED ? LOG_WARNING : LOG_INFO, id.text, "%s: %s", job_state_names[job->state],
                outcome.message);
    else
        log_job(LOG_INFO, id.text, "succeeded in %.3g s", job->ended - job->started);
    LIST_REMOVE(server->jobs, at);
    spin_broadcast(&job->has_ended);
    /* Other jobs may have been waiting for its memory or its files. */
    if (server->jobs.count > 0)
        spin_broadcast(&server->cluster.wakeup);
    job_release(server, job);
    return !failed(outcome);
}

void job_finish(struct server *server, struct job *job, struct status outcome)
{
    size_t at = job_position(server, job->number);
    bool succeeded = finish_one(server, at, outcome);
    /* A job waits only for older ones, so one walk through the queue fails all that depend on this one. */
    while (!succeeded && at < server->jobs.count) {
        const struct array *input = job_array_in_state(server->jobs.items[at], ARRAY_ABANDONED);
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
    bool is_busy = job == server->active || job->has_thread;
    if (failed(job->stop) || (!is_busy && job_is_committed(job)))
        return;
    if (!is_busy && !job->pass && !job->draft) {
        job_finish(server, job, reason);
        return;
    }
    job->stop = reason;
    if (job == server->running)
        command_abort(&server->cluster);
    spin_broadcast(&server->cluster.wakeup);
}

double jobs_enforce_timeouts(struct server *server)
{
    double now = clock_seconds(), soonest = 1;
    for (size_t at = server->jobs.count; at-- > 0;) {
        struct job *job = server->jobs.items[at];
        if (job->state != JOB_RUNNING || job->spec.timeout == 0)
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

json_t *job_await(struct server *server, struct job *job, struct wait_limit limit)
{
    double since = clock_seconds(), deadline = since + limit.seconds;
    job->references++;
    while (!job_done(job) && !server->cluster.stopping && clock_seconds() < deadline) {
        if (!spin_wait_until(&job->has_ended, &server->mutex, since, fmin(deadline, clock_seconds() + 1)) &&
            socket_peer_closed(limit.client_fd))
            break;
    }
    json_t *document = job_describe(server, job);
    job_release(server, job);
    return document;
}
