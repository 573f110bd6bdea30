/* Requests to get, cancel, forget and list jobs. */
#include <sched.h>

#include "core/base/label_set.h"
#include "server/jobs/queue.h"
#include "server/requests/page.h"

/* A cancel usually takes milliseconds, so its answer waits until the job has ended. The wait is shorter for a committed
 * job, which may not stop at all. */
static const double cancel_seconds = 5, late_cancel_seconds = 0.9;

static struct status get_job(struct server *server, const char *id, struct wait_limit limit, json_t **document)
{
    struct job *job = job_find(server, job_number(id));
    if (job)
        return (*document = job_await(server, job, limit)) ? status_ok() : status_no_memory();
    struct status status = catalog_get_job(server->catalog, job_number(id), document);
    if (failed(status) || *document)
        return status;
    return status_error(STATUS_NOT_FOUND, "there is no job \"%.100s\"; GET /v1/jobs lists those that exist", id);
}

struct status server_get_job(struct server *server, const char *id, struct wait_limit limit, json_t **job)
{
    pthread_mutex_lock(&server->mutex);
    struct status status = get_job(server, id, limit, job);
    pthread_mutex_unlock(&server->mutex);
    return job_sync_before_showing(server, status, job);
}

struct status server_cancel_job(struct server *server, const char *id, json_t **document)
{
    pthread_mutex_lock(&server->mutex);
    struct job *job = job_find(server, job_number(id));
    struct wait_limit limit = {job && job_is_committed(job) ? late_cancel_seconds : cancel_seconds, -1};
    if (job)
        job_stop(server, job, status_error(STATUS_CANCELLED, "the job was cancelled"));
    struct status status = get_job(server, id, limit, document);
    pthread_mutex_unlock(&server->mutex);
    return job_sync_before_showing(server, status, document);
}

struct status server_forget_job(struct server *server, const char *id)
{
    json_t *document = NULL;
    pthread_mutex_lock(&server->mutex);
    struct status status = get_job(server, id, (struct wait_limit){0, -1}, &document);
    if (!failed(status) && job_find(server, job_number(id)))
        status = status_error(STATUS_FAILED_PRECONDITION, "%s has not ended; POST /v1/jobs/%s:cancel first", id, id);
    if (!failed(status))
        status = catalog_forget_job(server->catalog, job_number(id));
    pthread_mutex_unlock(&server->mutex);
    json_decref(document);
    return status;
}

static const struct job *previous_unfinished(const struct server *server, const struct job_search *search)
{
    for (size_t at = job_position(server, search->before); at > 0; at--) {
        const struct job *job = server->jobs.items[at - 1];
        if (job->number < search->least)
            break;
        if ((search->state < 0 || (int)job->state == search->state) && starts_with(job->spec.output, search->prefix) &&
            label_set_has_all(json_object_get(job->request, "labels"), search->labels))
            return job;
    }
    return NULL;
}

/* Moves to the next older job, from the queue or from the catalog. A search may scan a million jobs, so it releases the
 * mutex between batches. `*document` is NULL after the last. */
static struct status previous_job(struct server *server, struct job_search *search, json_t **document, size_t *size)
{
    for (;;) {
        const struct job *job = previous_unfinished(server, search);
        struct job_search newer = *search;
        newer.least = job ? job->number : search->least;
        struct status status = catalog_previous_ended(server->catalog, &newer, document, size);
        search->before = *document ? newer.before : newer.least;
        if (failed(status) || *document || (!job && search->least == 0))
            return status;
        if (job) {
            *size = (size_t)job->held_bytes / HELD_FOR_EACH_BYTE;
            return (*document = job_describe(server, job)) ? status : status_no_memory();
        }
        pthread_mutex_unlock(&server->mutex);
        sched_yield();
        pthread_mutex_lock(&server->mutex);
        if (failed(status = catalog_extend_search(server->catalog, search)))
            return status;
    }
}

static struct status list_jobs(struct server *server, struct job_search *search, int64_t size, json_t *jobs, bool *more)
{
    struct status status = catalog_extend_search(server->catalog, search);
    for (size_t bytes = 0, job_bytes = 0; !failed(status); bytes += job_bytes) {
        json_t *job = NULL;
        status = previous_job(server, search, &job, &job_bytes);
        *more = job;
        if (!job || (int64_t)json_array_size(jobs) == size || bytes > MOST_PAGE_BYTES) {
            json_decref(job);
            break;
        }
        status = json_array_append_new(jobs, job) == 0 ? status : status_no_memory();
    }
    return status;
}

struct status server_list_jobs(struct server *server, int state, struct list_filter filter, struct page page,
                               json_t **list)
{
    struct job_search search = {
        .before = *page.token ? job_number(page.token) : INT64_MAX, .state = state, .prefix = filter.prefix};
    struct status status = search.before ? label_set_parse(filter.labels, &search.labels) : bad_token(page.token);
    json_t *jobs = json_array();
    bool more = false;
    pthread_mutex_lock(&server->mutex);
    if (!failed(status))
        status = list_jobs(server, &search, page.size, jobs, &more);
    pthread_mutex_unlock(&server->mutex);
    json_decref(search.labels);
    if (!failed(status))
        return job_sync_before_showing(server, make_page("jobs", jobs, more, list), list);
    json_decref(jobs);
    return status;
}
