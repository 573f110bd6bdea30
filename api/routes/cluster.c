/* The routes under /v1/cluster. */
#include "api/budget.h"
#include "api/routes.h"
#include "core/base/fields.h"

enum { MOST_COUNT = INT32_MAX };

static struct fields read_body(struct request *request, const char *const *names)
{
    heavy_work_begin(JSON_EXPANSION * (int64_t)request->body.count);
    struct fields body = {.object = request_json(request)};
    body.status = request->status;
    if (body.object)
        fields_allow(&body, names, NULL);
    return body;
}

static void free_body(const struct request *request, struct fields *body)
{
    json_decref(body->object);
    heavy_work_end(JSON_EXPANSION * (int64_t)request->body.count);
}

void get_cluster(struct request *request)
{
    answer_json(request, MHD_HTTP_OK, server_describe_cluster(request->server));
}

void wait_for_workers(struct request *request)
{
    struct fields body = read_body(request, NAMES("count", "timeout"));
    int64_t count = field_integer(field_require(&body, "count", "4"), 0, 0, MOST_COUNT);
    struct field timeout = field_get(&body, "timeout");
    struct wait_limit limit = {field_duration(timeout, 60), request_socket(request)};
    if (limit.seconds > LONGEST_WAIT_SECONDS)
        field_fail(timeout, "timeout is %s; the limit is 1 hour, so ask again after that", field_shown(timeout).text);
    free_body(request, &body);
    if (request_check(request, body.status) && request_will_wait(request))
        request->status = server_await_workers(request->server, count, limit);
    get_cluster(request);
}

void scale_cluster(struct request *request)
{
    struct fields body = read_body(request, NAMES("workers"));
    int64_t workers = field_integer(field_require(&body, "workers", "3"), 0, 0, INT64_MAX);
    free_body(request, &body);
    if (request_check(request, body.status))
        request->status = server_scale(request->server, workers);
    get_cluster(request);
}
