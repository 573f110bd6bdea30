#include "api/budget.h"
#include "api/routes.h"
#include "core/base/text.h"
#include "core/ops/job_spec.h"

static json_t *submit(struct request *request, struct wait_limit limit)
{
    json_t *body = request_json(request), *job = NULL;
    request_drop_body(request);
    if (!failed(request->status))
        request->status = server_submit(request->server, body, limit, &job);
    else
        json_decref(body);
    return job;
}

/* The most that parsing and planning can take, if every step has the largest window. */
static int64_t bytes_to_submit(const struct request *request)
{
    int64_t objects = 0;
    for (size_t i = 0; i < request->body.count; i++)
        objects += request->body.items[i] == '{';
    return JSON_EXPANSION * (int64_t)request->body.count + min64(objects, MAX_STEPS) * (2 << 20);
}

/* A large job is submitted as heavy work. It waits for its end only afterwards, so that it does not hold that budget
 * meanwhile. */
static json_t *submit_large(struct request *request, struct wait_limit limit, int64_t bytes)
{
    heavy_work_begin(bytes);
    json_t *job = submit(request, (struct wait_limit){0, -1}), *later = NULL;
    heavy_work_end(bytes);
    const char *id = json_string_value(json_object_get(job, "id"));
    if (!job || limit.seconds == 0 || failed(server_get_job(request->server, id, limit, &later)))
        return job;
    json_decref(job);
    return later;
}

void create_job(struct request *request)
{
    struct wait_limit limit = query_wait_limit(request);
    int64_t bytes = bytes_to_submit(request);
    json_t *job = bytes > LIGHT_WORK_BYTES ? submit_large(request, limit, bytes) : submit(request, limit);
    char location[64] = "/v1/jobs/";
    if (job)
        text_append(location, sizeof location, "%s", json_string_value(json_object_get(job, "id")));
    answer_json(request, json_is_true(json_object_get(job, "done")) ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED, job);
    answer_header(request, MHD_HTTP_HEADER_LOCATION, location);
}

void get_job(struct request *request)
{
    struct wait_limit limit = query_wait_limit(request);
    json_t *job = NULL;
    if (!failed(request->status))
        request->status = server_get_job(request->server, request->id, limit, &job);
    answer_json(request, MHD_HTTP_OK, job);
}

void list_jobs(struct request *request)
{
    int state = query_choice(request, "state", -1, job_state_names);
    struct page page = query_page(request);
    json_t *list = NULL;
    if (!failed(request->status))
        request->status = server_list_jobs(request->server, state, query_filter(request), page, &list);
    answer_json(request, MHD_HTTP_OK, list);
}

void cancel_job(struct request *request)
{
    json_t *job = NULL;
    request->status = server_cancel_job(request->server, request->id, &job);
    answer_json(request, MHD_HTTP_OK, job);
}

void delete_job(struct request *request)
{
    request->status = server_forget_job(request->server, request->id);
    answer_json(request, MHD_HTTP_OK, json_object());
}
