#include "server/jobs/job.h"

#include <stdlib.h>
#include <unistd.h>

#include "formats/publish/publication.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/thread.h"
#include "server/arrays/fallback.h"
#include "server/jobs/draft_removal.h"

static const double first_retry_seconds = 0.25, longest_retry_seconds = 30;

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

const struct array *job_array_in_state(const struct job *job, enum array_state state)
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
        status = status_at("input", array_check_available(&server->arrays, job->arrays.items[i]));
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

void job_release_placements(struct server *server, struct job *job)
{
    placement_release(&server->arrays.placements, &job->placement);
    for (int slot = 0; slot < KEPT_SLOTS; slot++)
        placement_release(&server->arrays.placements, &job->kept[slot]);
}

void job_free_pass(struct server *server, struct job *job)
{
    struct job_pass *pass = job->pass;
    if (!pass)
        return;
    for (size_t i = 0; i < COUNT_OF(pass->reads); i++)
        placement_release(&server->arrays.placements, &pass->reads[i]);
    placement_release(&server->arrays.placements, &pass->results);
    free(pass);
    job->pass = NULL;
    job->progress_of_pass = 0;
}

void job_reset(struct server *server, struct job *job)
{
    job_free_pass(server, job);
    job_release_placements(server, job);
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

void job_release_data(struct server *server, struct job *job)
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
    job_release_data(server, job);
    plan_free(&job->plan);
    free(job->arrays.items);
    free(job->workers.items);
    json_decref(job->request);
    json_decref(job->result);
    pthread_cond_destroy(&job->has_ended);
    free(job);
}

void job_retry_export_later(struct job *job, struct status cause)
{
    job->retry_seconds = fmin(fmax(2 * job->retry_seconds, first_retry_seconds), longest_retry_seconds);
    job->retry_at = clock_seconds() + job->retry_seconds;
    log_job(LOG_WARNING, job_id(job->number).text, "cannot finish its export yet, and tries again: %s", cause.message);
}
