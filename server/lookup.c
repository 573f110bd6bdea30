/* Requests about jobs and arrays that already exist. */
#include "core/json_text.h"
#include "server/state.h"

/* Of text. A page ends with the item that passes it. In memory that takes many times as much. */
enum { MOST_PAGE_BYTES = 2 << 20, HELD_FOR_EACH_BYTE = 32 };

/* A cancel usually takes milliseconds, so its answer waits to show the job ended. */
static const double cancel_seconds = 5;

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
    if (job)
        job_stop(server, job, status_error(STATUS_CANCELLED, "the job was cancelled"));
    struct status status = get_job(server, id, (struct patience){cancel_seconds, -1}, document);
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

static struct status bad_token(const char *token)
{
    return status_invalid("page_token", "\"%.100s\" is not a page token; pass the last answer's next_page_token",
                          token);
}

/* Merges the unfinished jobs, from the queue, with the ended ones, from the catalog. A token is the last job shown. */
static struct status list_jobs(struct server *server, int state, int64_t before, int64_t size, json_t *jobs, bool *more)
{
    size_t unfinished = server->jobs.count, bytes = 0, ended_size = 0;
    int64_t ended_number = before;
    json_t *ended = NULL;
    struct status status = catalog_previous_ended(server->catalog, state, &ended_number, &ended, &ended_size);
    while (!failed(status)) {
        const struct job *job = unfinished ? server->jobs.items[unfinished - 1] : NULL;
        if (job && (job->number >= before || (state >= 0 && (int)job->state != state))) {
            unfinished--;
            continue;
        }
        *more = job || ended;
        if (!*more || (int64_t)json_array_size(jobs) == size || bytes > MOST_PAGE_BYTES)
            break;
        if (job && job->number > ended_number) {
            unfinished--;
            bytes += (size_t)job->held_bytes / HELD_FOR_EACH_BYTE;
            status = json_array_append_new(jobs, job_describe(server, job)) ? status_no_memory() : status;
        } else {
            bytes += ended_size;
            if (json_array_append_new(jobs, ended))
                return status_no_memory();
            status = catalog_previous_ended(server->catalog, state, &ended_number, &ended, &ended_size);
        }
    }
    json_decref(ended);
    return status;
}

/* The token for the next page is the id of the last item on this one. */
static struct status make_page(const char *name, json_t *items, bool more, json_t **page)
{
    const char *last = json_string_value(json_object_get(json_array_get(items, json_array_size(items) - 1), "id"));
    *page = json_pack("{so ss}", name, items, "next_page_token", more ? last : "");
    return *page ? status_ok() : status_no_memory();
}

struct status server_list_jobs(struct server *server, int state, struct page page, json_t **list)
{
    int64_t before = *page.token ? job_number(page.token) : INT64_MAX;
    if (before == 0)
        return bad_token(page.token);
    json_t *jobs = json_array();
    bool more = false;
    pthread_mutex_lock(&server->mutex);
    struct status status = list_jobs(server, state, before, page.size, jobs, &more);
    pthread_mutex_unlock(&server->mutex);
    if (!failed(status))
        return server_vouch(server, make_page("jobs", jobs, more, list), list);
    json_decref(jobs);
    return status;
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

struct status server_list_arrays(struct server *server, struct page page, json_t **list)
{
    if (*page.token && failed(array_id_check(page.token)))
        return bad_token(page.token);
    json_t *arrays = json_array();
    bool whole = true;
    pthread_mutex_lock(&server->mutex);
    const struct array_table *table = &server->arrays;
    size_t at = array_position_after(table, page.token);
    for (int64_t shown = 0, bytes = 0; at < table->named.count && shown < page.size && bytes <= MOST_PAGE_BYTES;
         shown++) {
        const struct array *array = table->named.items[at++];
        bytes += json_held_bytes(array->attributes) / HELD_FOR_EACH_BYTE;
        whole &= json_array_append_new(arrays, array_describe(table, array)) == 0;
    }
    bool more = at < table->named.count;
    pthread_mutex_unlock(&server->mutex);
    if (whole)
        return make_page("arrays", arrays, more, list);
    json_decref(arrays);
    return status_no_memory();
}
