/* Makes a request into a job in the queue. */
#include <stdlib.h>

#include "server/jobs/queue.h"

static struct status bind_array(struct server *server, struct job *job, const char *id, const char *field)
{
    struct array *array = array_bound_to(&server->arrays, id);
    if (!array)
        return status_at(field, array_not_found(id));
    if (!LIST_APPEND(job->arrays, array))
        return status_no_memory();
    array_share(array);
    return status_ok();
}

static struct status bind_arrays(struct server *server, struct job *job)
{
    struct status status = job->spec.input[0] ? bind_array(server, job, job->spec.input, "input") : status_ok();
    for (size_t step = 0; step < json_array_size(json_object_get(job->request, "steps")) && !failed(status); step++) {
        struct step_operand operands[MOST_OPERANDS];
        size_t count = job_step_operands(job->request, step, operands);
        for (size_t i = 0; i < count && !failed(status); i++)
            status = bind_array(server, job, operands[i].id, operands[i].field);
    }
    return status;
}

static bool still_bound(const struct server *server, const struct job *job)
{
    for (size_t i = 0; i < job->arrays.count; i++)
        if (job->arrays.items[i] != array_bound_to(&server->arrays, job->arrays.items[i]->id))
            return false;
    return true;
}

/* Planning changes the steps but not their windows, so the steps are copied, and the windows, which may be large,
 * shared. */
static json_t *copy_to_plan(json_t *request)
{
    json_t *copy = json_copy(request), *steps = json_object_get(request, "steps");
    json_t *own_steps = json_is_array(steps) ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(steps); i++)
        json_array_append_new(own_steps, json_copy(json_array_get(steps, i)));
    if ((json_is_array(steps) && json_object_set_new(copy, "steps", own_steps) != 0) || !json_equal(copy, request)) {
        json_decref(copy);
        return NULL;
    }
    return copy;
}

/* Binds the names and plans the steps. Planning releases the mutex, so it starts again if a name has moved to another
 * array meanwhile. */
static struct status plan_job(struct server *server, json_t *request, struct job *job)
{
    for (;;) {
        struct status status = job_spec_read(job->request, &job->spec);
        if (!failed(status))
            status = bind_arrays(server, job);
        if (!failed(status))
            status = job_plan(server, job, true);
        if (failed(status) || still_bound(server, job))
            return status;
        job_release_arrays(server, job);
        plan_free(&job->plan);
        json_decref(job->request);
        if (!(job->request = copy_to_plan(request)))
            return status_no_memory();
    }
}

/* Refuses a job that is already known to be unable to run, and reserves its output. */
static struct status check_and_reserve(struct server *server, struct job *job)
{
    struct status status = server_check_open(server);
    if (!failed(status))
        status = queue_check_room(server, job);
    if (!failed(status))
        status = job_check_arrays(server, job);
    if (!failed(status))
        status = status_at(
            job->spec.output[0] ? "output" : "steps",
            placements_check_room(&server->arrays.placements, plan_peak_bytes(&job->plan, job->spec.output[0]), false));
    if (!failed(status) && !LIST_RESERVE(server->jobs, 1))
        status = status_no_memory();
    return failed(status) ? status : job_reserve_output(server, job, job->spec.overwrite);
}

static struct status queue_new_job(struct server *server, struct job *job, const struct idempotency_key *key)
{
    job->number = catalog_next_job_number(server->catalog);
    struct status status = check_and_reserve(server, job);
    if (failed(status))
        return status;
    json_t *document = job_describe(server, job), *notes = job_restart_notes(job, EXPORT_DRAFTING);
    status = catalog_add_job(server->catalog, job->number, notes, document, key);
    json_decref(notes);
    json_decref(document);
    if (!failed(status))
        job_enqueue(server, job);
    return status;
}

static struct status read_idempotency_key(const json_t *request, struct idempotency_key *key)
{
    key->request_id = json_string_value(json_object_get(request, "request_id"));
    if (!key->request_id)
        return status_ok();
    char *canonical = json_dumps(request, JSON_COMPACT | JSON_SORT_KEYS);
    if (!canonical)
        return status_no_memory();
    key->fingerprint = XXH3_128bits(canonical, strlen(canonical));
    free(canonical);
    return request_id_check(key->request_id);
}

/* Sets `*document` if this request was made before. */
static struct status find_repeat(struct server *server, const struct idempotency_key *key, struct wait_limit limit,
                                 json_t **document)
{
    struct status status = catalog_find_answer(server->catalog, key, document);
    const char *id = json_string_value(json_object_get(*document, "id"));
    struct job *job = id ? job_find(server, job_number(id)) : NULL;
    if (job) {
        json_decref(*document);
        if (!(*document = job_await(server, job, limit)))
            return status_no_memory();
    }
    return status;
}

struct status server_submit(struct server *server, json_t *request, struct wait_limit limit, json_t **document)
{
    *document = NULL;
    struct idempotency_key key = {0};
    struct status status = read_idempotency_key(request, &key);
    struct job *job = failed(status) ? NULL : job_new(copy_to_plan(request));
    if (!job) {
        json_decref(request);
        return failed(status) ? status : status_no_memory();
    }
    pthread_mutex_lock(&server->mutex);
    status = find_repeat(server, &key, limit, document);
    if (!failed(status) && !*document) {
        struct status planned = plan_job(server, request, job);
        /* A repeat of this request may have been queued while the mutex was released for planning. */
        status = find_repeat(server, &key, limit, document);
        if (!failed(status) && !*document)
            status = failed(planned) ? planned : queue_new_job(server, job, &key);
        if (!failed(status) && !*document)
            *document = job_await(server, job, limit);
    }
    job_release(server, job);
    json_decref(request);
    pthread_mutex_unlock(&server->mutex);
    return failed(status) || *document ? job_sync_before_showing(server, status, document) : status_no_memory();
}
