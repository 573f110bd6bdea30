#include "api/request.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/budget.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/ops/request_json.h"

bool request_check(struct request *request, struct status status)
{
    if (!failed(request->status))
        request->status = status;
    return !failed(request->status);
}

bool request_will_wait(struct request *request)
{
    if (!request->waits && !failed(request->status))
        request->waits = request_check(request, budget_begin_wait());
    return !failed(request->status);
}

struct status body_too_large(void)
{
    return status_at("body", status_error(STATUS_RESOURCE_EXHAUSTED,
                                          "the body is above the limit of 4 MiB for JSON; send arrays with PUT "
                                          "/v1/arrays/{id}/data"));
}

void request_take_body(struct request *request, const char *bytes, size_t size)
{
    size_t held = request->body.count;
    if (held + size > MAX_JSON_BYTES) {
        request->status = body_too_large();
    } else if (!LIST_RESERVE(request->body, size)) {
        request->status = status_no_memory();
    } else if (request_check(request, budget_resize_body(held, held + size))) {
        memcpy(request->body.items + held, bytes, size);
        request->body.count += size;
    }
}

void request_drop_body(struct request *request)
{
    budget_resize_body(request->body.count, 0);
    free(request->body.items);
    memset(&request->body, 0, sizeof request->body);
}

json_t *request_json(struct request *request)
{
    json_t *object = NULL;
    const char *text = request->body.items;
    if (failed(request->status) || request_check(request, request_json_parse(text, request->body.count, &object)))
        return object;
    /* The body looks like a file's name, a form or an array's file, so the error says how to send those. */
    if (request->body.count > 0 && (isalpha((unsigned char)*text) || (*text && strchr("-./~", *text))))
        text_append(request->status.message, sizeof request->status.message,
                    "; curl sends a JSON file with -d @FILE, and an array's file with -T FILE to /v1/arrays/ID/data");
    return NULL;
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_if_match(const struct request *request)
{
    return request_header(request, MHD_HTTP_HEADER_IF_MATCH);
}

int request_socket(const struct request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

void answer_with(struct request *request, unsigned code, const char *content_type, struct MHD_Response *response)
{
    request->code = code;
    request->response = response;
    if (!response)
        request_check(request, status_no_memory());
    answer_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    answer_header(request, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
}

void answer_bytes(struct request *request, unsigned code, const char *content_type, char *bytes, size_t size)
{
    struct MHD_Response *response = NULL;
    if (bytes && !failed(request->status) &&
        request_check(request, budget_begin_answer(size, !request->route->creates))) {
        request->answer_size = size;
        response = MHD_create_response_from_buffer(size, bytes, MHD_RESPMEM_MUST_FREE);
    }
    if (!response)
        free(bytes);
    answer_with(request, code, content_type, response);
}

void answer_json(struct request *request, unsigned code, json_t *document)
{
    char *text = failed(request->status) ? NULL : json_text_format(document);
    json_decref(document);
    answer_bytes(request, code, "application/json", text, text ? strlen(text) : 0);
}

void answer_static(struct request *request, const char *content_type, const char *text)
{
    answer_with(request, MHD_HTTP_OK, content_type,
                MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT));
}

void answer_header(struct request *request, const char *name, const char *value)
{
    if (request->response)
        MHD_add_response_header(request->response, name, value);
}

void answer_etag(struct request *request, const char *etag)
{
    char quoted[64];
    snprintf(quoted, sizeof quoted, "\"%s\"", etag);
    answer_header(request, MHD_HTTP_HEADER_ETAG, quoted);
}
