#include "api/routes.h"
#include "core/json_text.h"
#include "core/text.h"

void create_job(struct request *request)
{
    struct patience patience = query_patience(request);
    json_t *body = NULL, *job = NULL;
    if (request_check(request, json_text_parse(request->body.items, request->body.count, &body)))
        request_check(request, server_submit(request->server, body, patience, &job));
    json_decref(body);
    char location[64] = "/v1/jobs/";
    if (job)
        text_append(location, sizeof location, "%s", json_string_value(json_object_get(job, "id")));
    answer_json(request, json_is_true(json_object_get(job, "done")) ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED, job);
    answer_header(request, MHD_HTTP_HEADER_LOCATION, location);
}

void get_job(struct request *request)
{
    struct patience patience = query_patience(request);
    json_t *job = NULL;
    if (!failed(request->status))
        request->status = server_get_job(request->server, request->id, patience, &job);
    answer_json(request, MHD_HTTP_OK, job);
}

void list_jobs(struct request *request)
{
    int state = query_choice(request, "state", -1, job_state_names);
    struct page page = query_page(request);
    json_t *list = NULL;
    if (!failed(request->status))
        request->status = server_list_jobs(request->server, state, page, &list);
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
