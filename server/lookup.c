/* Requests about one job or array that already exists. */
#include "server/state.h"

/* A cancel usually takes milliseconds, so its answer waits to show the job ended. A committed job may not stop at all.
 */
static const double cancel_seconds = 5, late_cancel_seconds = 0.9;

static struct status get_job(struct server *server, const char *id, struct patience patience, json_t **document)
{
    struct job *job = job_find(server, job_number(id));
    if (job)
        return (*document = job_await(server, job, patience)) ? status_ok() : status_no_memory();
    struct status status = catalog_get_job(server->catalog, job_number(id), document);
    if (failed(status) || *document)
        return status;
    return status_error(STATUS_NOT_FOUND, "there is no job \"%.100s\"; GET /v1/jobs lists those that exist", id);
}

static bool has_succeeded(const json_t *job)
{
    const char *state = json_string_value(json_object_get(job, "state"));
    return state && strcmp(state, job_state_names[JOB_SUCCEEDED]) == 0;
}

struct status server_vouch(struct server *server, struct status status, json_t **document)
{
    if (failed(status) || !(has_succeeded(*document) || json_object_get(*document, "jobs")))
        return status;
    if (failed(status = catalog_sync(server->catalog))) {
        json_decref(*document);
        *document = NULL;
    }
    return status;
}

struct status server_get_job(struct server *server, const char *id, struct patience patience, json_t **job)
{
    pthread_mutex_lock(&server->mutex);
    struct status status = get_job(server, id, patience, job);
    pthread_mutex_unlock(&server->mutex);
    return server_vouch(server, status, job);
}

struct status server_cancel_job(struct server *server, const char *id, json_t **document)
{
    pthread_mutex_lock(&server->mutex);
    struct job *job = job_find(server, job_number(id));
    struct patience patience = {job && job_is_committed(job) ? late_cancel_seconds : cancel_seconds, -1};
    if (job)
        job_stop(server, job, status_error(STATUS_CANCELLED, "the job was cancelled"));
    struct status status = get_job(server, id, patience, document);
    pthread_mutex_unlock(&server->mutex);
    return server_vouch(server, status, document);
}

struct status server_forget_job(struct server *server, const char *id)
{
    json_t *document = NULL;
    pthread_mutex_lock(&server->mutex);
    struct status status = get_job(server, id, (struct patience){0, -1}, &document);
    if (!failed(status) && job_find(server, job_number(id)))
        status = status_error(STATUS_FAILED_PRECONDITION, "%s has not ended; POST /v1/jobs/%s:cancel first", id, id);
    if (!failed(status))
        status = catalog_forget_job(server->catalog, job_number(id));
    pthread_mutex_unlock(&server->mutex);
    json_decref(document);
    return status;
}

bool server_is_stopping(struct server *server)
{
    pthread_mutex_lock(&server->mutex);
    bool stopping = failed(server_check_open(server));
    pthread_mutex_unlock(&server->mutex);
    return stopping;
}

struct status server_get_array(struct server *server, const char *id, const char *if_match, json_t **document)
{
    struct array *array;
    pthread_mutex_lock(&server->mutex);
    struct status status = array_find(&server->arrays, id, if_match, &array);
    if (!failed(status) && !(*document = array_describe(&server->arrays, array)))
        status = status_no_memory();
    pthread_mutex_unlock(&server->mutex);
    return status;
}

struct status server_delete_array(struct server *server, const char *id, const char *if_match)
{
    struct array *array;
    pthread_mutex_lock(&server->mutex);
    struct status status = array_find(&server->arrays, id, if_match, &array);
    if (!failed(status))
        status = array_delete(&server->arrays, array);
    pthread_mutex_unlock(&server->mutex);
    return status;
}
