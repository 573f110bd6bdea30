#include "api/refusal.h"

#include <stdlib.h>
#include <string.h>

#include "api/tls.h"
#include "core/base/json.h"
#include "core/base/text.h"

enum { EARLY_ANSWER_SIZE = 4096 };

char *error_text(const struct request *request, unsigned *code)
{
    *code = (unsigned)status_http_code(request->status.code);
    if (request->status.code == STATUS_RESOURCE_EXHAUSTED && strcmp(request->status.field, "body") == 0)
        *code = MHD_HTTP_CONTENT_TOO_LARGE;
    if (request->allowed_methods[0])
        *code = MHD_HTTP_METHOD_NOT_ALLOWED;
    json_t *error = json_from_status(request->status);
    json_object_set_new(error, "code", json_integer(*code));
    json_t *document = json_pack("{so}", "error", error);
    char *text = json_text_format(document);
    json_decref(document);
    return text;
}

void answer_error(struct request *request)
{
    if (request->response)
        MHD_destroy_response(request->response);
    unsigned code;
    char *text = error_text(request, &code);
    answer_with(request, code, "application/json",
                text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY) : NULL);
    free(text);
    if (request->status.code == STATUS_UNAVAILABLE ||
        (request->status.code == STATUS_RESOURCE_EXHAUSTED && strcmp(request->status.field, "queue") == 0))
        answer_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (request->status.code == STATUS_UNAUTHENTICATED)
        answer_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (request->allowed_methods[0])
        answer_header(request, MHD_HTTP_HEADER_ALLOW, request->allowed_methods);
    /* A client that is refused because connections are scarce should give up its own. */
    if (request->status.code == STATUS_UNAVAILABLE && strcmp(request->status.field, "wait") == 0)
        answer_header(request, MHD_HTTP_HEADER_CONNECTION, "close");
}

static enum MHD_Result append_header(void *answer, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    if (strcmp(name, MHD_HTTP_HEADER_CONNECTION) != 0)
        text_append(answer, EARLY_ANSWER_SIZE, "%s: %s\r\n", name, value);
    return MHD_YES;
}

void refuse_in_mid_body(struct request *request)
{
    answer_error(request);
    char answer[EARLY_ANSWER_SIZE] = "", *text = error_text(request, &request->code);
    if (text && request->response) {
        text_append(answer, sizeof answer, "HTTP/1.1 %u %s\r\n", request->code,
                    MHD_get_reason_phrase_for(request->code));
        MHD_get_response_headers(request->response, append_header, answer);
        text_append(answer, sizeof answer, "Content-Length: %zu\r\nConnection: close\r\n\r\n%s", strlen(text), text);
        connection_send(request, answer);
    }
    free(text);
    if (request->response)
        MHD_destroy_response(request->response);
    request->response = NULL;
}
