/* An export and its job's record cannot change in one step. So the job's result and output are noted in the catalog
 * first, then the publication is committed, and the draft stays until the catalog knows that it is published. After a
 * crash at any point, a restart either finishes the job, or finds the target untouched and runs the job again. */
#include "server/jobs/export.h"

#include <stdlib.h>

#include "core/base/json.h"
#include "formats/publish/publication.h"
#include "os/clock.h"
#include "server/arrays/record.h"
#include "server/files/export_draft.h"
#include "server/jobs/draft_removal.h"
#include "server/jobs/thread.h"

enum { TRIES_OF_COMMAND = 3, LONGEST_STEP_TEXT = 240 };

static struct status write_notes(struct server *server, const struct job *job, enum export_step step)
{
    json_t *notes = job_restart_notes(job, step);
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

/* Writes the line for a dataset's history: the time, halod's version, and the steps before the export, each shortened
 * to a readable length. */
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
    struct job_cancel_token token;
    struct status status = export_name_draft(&server->files, &job->plan.export, &job->draft);
    if (failed(status) || failed(status = write_notes(server, job, EXPORT_DRAFTING)))
        return status;
    char history[HISTORY_SIZE];
    describe_for_history(job, history);
    job_begin_io(server, job, &token);
    status = export_begin(&server->files, &job->plan, history, job->draft, &job->draft_lock);
    job_end_io(server);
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

/* After publication the draft holds the files that were replaced, and this removes them. */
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
    struct job_cancel_token token;
    struct publication *publication = NULL;
    double started = clock_seconds();
    char history[HISTORY_SIZE];
    describe_for_history(job, history);
    job_begin_io(server, job, &token);
    struct status status = export_stage(&job->plan, history, job->draft, &publication);
    job_end_io(server);
    if (job->output)
        job->output->create_time = clock_wall_micros();
    if (!failed(status) && !failed(status = write_notes(server, job, EXPORT_COMMITTING))) {
        job_begin_io(server, job, &token);
        status = publication_commit(publication);
        job_end_io(server);
    }
    if (failed(status))
        job_discard_draft(server, job, publication);
    else
        job->publication = publication;
    job->metrics.io_seconds += clock_seconds() - started;
    return failed(status) && failed(job->stop) ? job->stop : status;
}

/* A one-off command cannot keep trying as a server does, so it leaves the publication for the next command to
 * finish. */
static struct status leave_to_next_command(struct job *job, struct status cause)
{
    struct status status =
        status_error(cause.code,
                     "the export is not finished: %.140s. All of it is in \"%.150s\", and the next halod "
                     "command here that names the target finishes it",
                     cause.message, publication_copy_location(job->publication).text);
    forget_publication(job);
    return status;
}

struct status job_publish(struct server *server, struct job *job)
{
    struct publication *publication = job->publication;
    struct job_cancel_token token, server_token = job_cancel_token(server, NULL);
    double started = clock_seconds();
    job_begin_io(server, job, &token);
    struct status status = publication_apply(publication, &server_token.base);
    job_end_io(server);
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
        return leave_to_next_command(job, status);
    job_retry_export_later(job, status);
    return status;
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
