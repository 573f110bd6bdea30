/* An export and its job's record cannot change in one step. So the job's result and output are noted in the catalog
 * first, then the publication is committed, and the draft stays until the catalog knows that it is published. From any
 * point a restart either finishes the job, or finds the target untouched and runs it again. */
#include "server/jobs/job_files.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/json_text.h"
#include "formats/io/version.h"
#include "formats/publish/publication.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/log.h"
#include "server/arrays/record.h"
#include "server/jobs/draft_removal.h"

enum { TRIES_OF_COMMAND = 3, LONGEST_STEP_TEXT = 240 };

static const double first_retry_seconds = 0.25, longest_retry_seconds = 30;

struct job_cancel_token {
    struct cancel_token base;
    struct server *server;
    struct job *job; /* NULL if only the server's stop counts. */
};

static struct status check_job_cancel_token(struct cancel_token *base)
{
    struct job_cancel_token *cancel_token = (struct job_cancel_token *)base;
    struct server *server = cancel_token->server;
    pthread_mutex_lock(&server->mutex);
    struct status status = cancel_token->job ? cancel_token->job->stop : status_ok();
    if (!failed(status) && server->cluster.stopping)
        status = status_error(STATUS_CANCELLED, "the server is stopping");
    pthread_mutex_unlock(&server->mutex);
    return status;
}

static void step_out(struct server *server, struct job *job, struct job_cancel_token *cancel_token)
{
    *cancel_token = (struct job_cancel_token){{check_job_cancel_token}, server, job};
    cancel_token_swap(&cancel_token->base);
    pthread_mutex_unlock(&server->mutex);
}

static void step_in(struct server *server)
{
    pthread_mutex_lock(&server->mutex);
    cancel_token_swap(NULL);
}

static struct status import_changed(const struct job *job, const char *when)
{
    return status_at("steps[0].uri",
                     status_error(STATUS_FAILED_PRECONDITION, "\"%.250s\" changed while %s; submit the job again",
                                  job->plan.import.path, when));
}

static bool same_marker(struct marker a, struct marker b)
{
    return a.set == b.set && (!a.set || a.cell.u64 == b.cell.u64);
}

static bool same_nodata(const struct nodata *a, const struct nodata *b)
{
    return a->set == b->set && same_marker(a->marker, b->marker) && same_marker(a->origin, b->origin);
}

static bool is_awaited(const struct server *server, const struct array *output)
{
    for (size_t at = 0; output && at < server->jobs.count; at++)
        for (size_t i = 0; i < server->jobs.items[at]->arrays.count; i++)
            if (server->jobs.items[at]->arrays.items[i] == output)
                return true;
    return false;
}

/* The request has the old file's axes written into it, and jobs that wait for the output were planned for that. */
static struct status adopt_plan(struct server *server, struct job *job, struct job *fresh)
{
    struct plan *old = &job->plan, *plan = &fresh->plan;
    bool same_result = old->result.dtype == plan->result.dtype &&
                       same_nodata(&old->result.nodata, &plan->result.nodata) &&
                       (old->attributes == plan->attributes || json_equal(old->attributes, plan->attributes));
    if (!shape_equal(&old->source_shape, &plan->source_shape) || old->source.dtype != plan->source.dtype)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "\"%.250s\" has changed its shape or type since the job was queued; submit it again",
                            old->import.path);
    bool same_axes = strcmp(old->import.folder, plan->import.folder) == 0;
    FOR_EACH_AXIS (axis)
        same_axes &= strcmp(old->import.dims[axis], plan->import.dims[axis]) == 0;
    if (!same_axes || (!same_result && is_awaited(server, job->output)))
        return import_changed(job, "the job was queued");
    struct plan replaced = *old;
    *old = *plan;
    *plan = replaced;
    /* The request has had its axes since it was first planned. */
    old->axes = old->axes ? old->axes : json_incref(replaced.axes);
    if (job->output) {
        job->output->info = old->result;
        json_decref(job->output->attributes);
        job->output->attributes = json_incref(old->attributes);
    }
    return status_ok();
}

/* Gives the version of what the plan imports, and clears `*unchanged` if any of its files has changed. */
static struct status look_at_import(const struct plan *plan, uint64_t *version, bool *unchanged)
{
    struct status status = import_version(&plan->import, version);
    *unchanged = *unchanged && *version == plan->import.version && versions_unchanged(plan->companions);
    return status;
}

struct status job_refresh_import(struct server *server, struct job *job)
{
    struct job_cancel_token cancel_token;
    uint64_t versions[MOST_VARIABLES] = {0}, *version = versions;
    struct status status = status_ok();
    bool unchanged = true;
    if (!job->plan.import.path[0])
        return status_ok();
    step_out(server, job, &cancel_token);
    for (const struct plan *plan = &job->plan; plan && !failed(status); plan = plan->next)
        status = look_at_import(plan, version++, &unchanged);
    step_in(server);
    if (failed(status) || unchanged)
        return failed(status) ? status_at("steps[0].uri", status) : status;
    struct job fresh = {.request = json_duplicate(job->request), .spec = job->spec, .arrays = job->arrays};
    cancel_token_swap(&cancel_token.base);
    status = fresh.request ? job_plan(server, &fresh, true) : status_no_memory();
    cancel_token_swap(NULL);
    if (!failed(status))
        status = adopt_plan(server, job, &fresh);
    version = versions;
    for (struct plan *plan = &job->plan; plan && !failed(status); plan = plan->next)
        plan->import.version = *version++;
    plan_free(&fresh.plan);
    json_decref(fresh.request);
    return status;
}

struct status job_check_import(struct server *server, struct job *job, struct status status)
{
    struct job_cancel_token cancel_token;
    uint64_t version = 0;
    if (!job->plan.import.path[0] || failed(job->stop) || status.code == STATUS_CANCELLED ||
        status.code == STATUS_UNAVAILABLE)
        return status;
    step_out(server, job, &cancel_token);
    bool unchanged = true;
    struct status looked = look_at_import(plan_of_variable(&job->plan, job->variable), &version, &unchanged);
    step_in(server);
    if (!failed(looked) && !unchanged)
        return import_changed(job, "it was read");
    return failed(status) ? status : looked;
}

static struct status write_notes(struct server *server, const struct job *job, enum export_step step)
{
    json_t *notes = job_notes(job, step);
    struct status status;
    do {
        status = catalog_begin(server->catalog);
        if (!failed(status) && step == EXPORT_COMMITTING && job->output && job->output->durable)
            status = array_record_write(&server->arrays, job->output);
        if (!failed(status))
            status = catalog_set_notes(server->catalog, job->number, notes);
        status = catalog_end(server->catalog, status);
    } while (step == EXPORT_PUBLISHED && catalog_spend_reserve(server->catalog, status));
    json_decref(notes);
    if (failed(status))
        return status;
    catalog_want_sync(server->catalog);
    pthread_mutex_unlock(&server->mutex);
    status = catalog_sync(server->catalog);
    pthread_mutex_lock(&server->mutex);
    return status;
}

/* When, by what, and the steps before the export, each cut to a length that a reader can take in. */
static void describe_for_history(const struct job *job, char line[HISTORY_SIZE])
{
    const json_t *steps = json_object_get(job->request, "steps");
    snprintf(line, HISTORY_SIZE, "%.19sZ: halod " HALOD_VERSION ":", format_timestamp(job->create_time).text);
    if (job->spec.input[0])
        text_append(line, HISTORY_SIZE, " array %s", job->spec.input);
    for (size_t i = 0; i + 1 < json_array_size(steps); i++) {
        char *text = json_text_format(json_array_get(steps, i));
        int length = text ? (int)strlen(text) - 1 : 0;
        text_append(line, HISTORY_SIZE, " %.*s%s", (int)min64(length, LONGEST_STEP_TEXT), text ? text : "",
                    length > LONGEST_STEP_TEXT ? "..." : "");
        free(text);
    }
    text_make_utf8(line);
}

struct status job_begin_export(struct server *server, struct job *job)
{
    struct job_cancel_token cancel_token;
    struct status status = export_name_draft(&server->files, &job->plan.export, &job->draft);
    if (failed(status) || failed(status = write_notes(server, job, EXPORT_DRAFTING)))
        return status;
    char history[HISTORY_SIZE];
    describe_for_history(job, history);
    step_out(server, job, &cancel_token);
    status = export_begin(&server->files, &job->plan, history, job->draft, &job->draft_lock);
    step_in(server);
    return status;
}

void job_discard_draft(struct server *server, struct job *job, struct publication *staged)
{
    if (job->draft)
        draft_removal_await(server, draft_removal_start(server, job, staged));
}

static void forget_publication(struct job *job)
{
    publication_free(job->publication);
    job->publication = NULL;
    free(job->draft);
    job->draft = NULL;
}

/* Once it is published, its draft has what it replaced. */
static void clear_publication(struct server *server, struct job *job)
{
    struct publication *publication = job->publication;
    pthread_mutex_unlock(&server->mutex);
    publication_discard(publication);
    pthread_mutex_lock(&server->mutex);
    forget_publication(job);
}

struct status job_commit_export(struct server *server, struct job *job)
{
    struct job_cancel_token cancel_token;
    struct publication *publication = NULL;
    double started = clock_seconds();
    char history[HISTORY_SIZE];
    describe_for_history(job, history);
    step_out(server, job, &cancel_token);
    struct status status = export_stage(&job->plan, history, job->draft, &publication);
    step_in(server);
    if (job->output)
        job->output->create_time = clock_wall_micros();
    if (!failed(status) && !failed(status = write_notes(server, job, EXPORT_COMMITTING))) {
        step_out(server, job, &cancel_token);
        status = publication_commit(publication);
        step_in(server);
    }
    if (failed(status))
        job_discard_draft(server, job, publication);
    else
        job->publication = publication;
    job->metrics.io_seconds += clock_seconds() - started;
    return failed(status) && failed(job->stop) ? job->stop : status;
}

/* A command cannot wait for ever, so it leaves the rest to the next. */
static struct status leave_publication(struct job *job, struct status cause)
{
    struct status status =
        status_error(cause.code,
                     "the export is not finished: %.140s. All of it is in \"%.150s\", and the next halod "
                     "command here that names the target finishes it",
                     cause.message, publication_whereabouts(job->publication).text);
    forget_publication(job);
    return status;
}

struct status job_publish(struct server *server, struct job *job)
{
    struct publication *publication = job->publication;
    struct job_cancel_token cancel_token, late = {{check_job_cancel_token}, server, NULL};
    double started = clock_seconds();
    step_out(server, job, &cancel_token);
    struct status status = publication_apply(publication, &late.base);
    step_in(server);
    if (!failed(status) && server->files.confined)
        status = write_notes(server, job, EXPORT_PUBLISHED);
    job->metrics.io_seconds += clock_seconds() - started;
    if (!failed(status)) {
        job->exported = true;
        clear_publication(server, job);
        return status;
    }
    if (publication->state == PUBLICATION_STAGED) {
        job->publication = NULL;
        job_discard_draft(server, job, publication);
        return failed(job->stop) ? job->stop : status;
    }
    if (!server->files.confined && ++job->failed_tries >= TRIES_OF_COMMAND)
        return leave_publication(job, status);
    job_postpone(job, status);
    return status;
}

void job_postpone(struct job *job, struct status cause)
{
    job->retry_seconds = fmin(fmax(2 * job->retry_seconds, first_retry_seconds), longest_retry_seconds);
    job->retry_at = clock_seconds() + job->retry_seconds;
    log_job(LOG_WARNING, job_id(job->number).text, "cannot finish its export yet, and tries again: %s", cause.message);
}

struct status job_recover_export(struct job *job, const json_t *notes)
{
    char *draft = json_to_path(json_object_get(notes, "draft"));
    struct publication *publication = NULL;
    struct status status = draft ? export_recover(draft, &publication) : status_ok();
    job->exported = json_is_true(json_object_get(notes, "published"));
    if (publication && publication->state != PUBLICATION_STAGED && !job->exported) {
        job->publication = publication;
        job->draft = draft;
    } else {
        if (draft && !failed(status))
            export_discard(draft);
        publication_free(publication);
        free(draft);
    }
    if (job_is_committed(job) && !(job->result = json_incref(json_object_get(notes, "result"))))
        job->result = json_object();
    return status;
}
