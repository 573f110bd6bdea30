/* Takes each request from its headers to its answer. Every connection has a thread, so a request may block: on a job
 * that it waits for, or on a worker that takes its upload slowly. Neither holds up another client. */
#include "api/http.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/access.h"
#include "api/budget.h"
#include "api/refusal.h"
#include "api/tls.h"
#include "api/traffic.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "os/clock.h"

enum {
    IDLE_SECONDS = 60,
    STACK_BYTES = 1 << 20,
    CONNECTION_BYTES = 256 << 10, /* An upload is read half of this at a time. */
    DRAINED_BYTES = 64 << 20,
};

/* How long the server reads on after it has refused a request in mid-body, so that the client can notice. */
static const double linger_seconds = 2;

struct http {
    struct MHD_Daemon *daemon;
    struct server *server;
    struct access access;
    struct tls_identity tls;
};

static void begin(struct http *http, struct request *request, const char *method, const char *path)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    bool chunked = request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    if (chunked || !length || !parse_integer(length, &request->content_length))
        request->content_length = chunked ? -1 : 0;
    request_route(request, method, path);
    struct status refusal = access_check(&http->access, request);
    if (failed(refusal)) {
        request->status = refusal;
        request->allowed_methods[0] = '\0';
    }
    if (!failed(request->status))
        query_refuse_unknown(request);
    if (!failed(request->status) && request->route->begin)
        request->route->begin(request);
    if (!request->upload && request->content_length > MAX_JSON_BYTES)
        request_check(request, body_too_large());
}

static void close_upload(struct request *request)
{
    upload_close(request->upload);
    request->upload = NULL;
    budget_resize_body(request->labels_held, 0);
    request->labels_held = 0;
}

static void take_upload(struct request *request, const char *bytes, size_t size)
{
    size_t held = (size_t)min64((int64_t)(request->labels_held + size), (int64_t)request->labels_size);
    if (held > request->labels_held && !request_check(request, budget_resize_body(request->labels_held, held)))
        return;
    request->labels_held = held;
    request->status = upload_take(request->upload, bytes, size);
}

static enum MHD_Result send_answer(struct request *request)
{
    /* By the time that the client hears of a failure, the name is free again. */
    close_upload(request);
    if (failed(request->status))
        answer_error(request);
    if (!request->response)
        return MHD_NO;
    traffic_count(request, clock_seconds() - request->began);
    enum MHD_Result queued = MHD_queue_response(request->connection, request->code, request->response);
    MHD_destroy_response(request->response);
    request->response = NULL;
    return queued;
}

/* Discards the body of a failed request. A small one is read to its end, which keeps the connection usable. A larger
 * one is answered at once, and read on for a while, since many clients read nothing until they have sent all. */
static enum MHD_Result discard_body(struct request *request, size_t size)
{
    close_upload(request);
    request_drop_body(request);
    request->discarded += (int64_t)size;
    if (request->refused_at == 0 && max64(request->received, request->content_length) > MAX_JSON_BYTES) {
        refuse_in_mid_body(request);
        request->refused_at = clock_seconds();
        traffic_count(request, request->refused_at - request->began);
    }
    return request->discarded <= DRAINED_BYTES || clock_seconds() < request->refused_at + linger_seconds ? MHD_YES
                                                                                                         : MHD_NO;
}

static enum MHD_Result take_headers(struct http *http, struct MHD_Connection *connection, const char *method,
                                    const char *path, void **state)
{
    struct request *request = *state = calloc(1, sizeof *request);
    if (!request)
        return MHD_NO;
    *request = (struct request){.connection = connection, .server = http->server, .began = clock_seconds()};
    begin(http, request, method, path);
    if (!failed(request->status))
        return MHD_YES;
    bool holds_body_back = request_header(request, MHD_HTTP_HEADER_EXPECT);
    return holds_body_back ? send_answer(request) : discard_body(request, 0);
}

static enum MHD_Result take_body(struct request *request, const char *bytes, size_t size)
{
    request->received += (int64_t)size;
    if (!failed(request->status) && request->upload)
        take_upload(request, bytes, size);
    else if (!failed(request->status))
        request_take_body(request, bytes, size);
    return failed(request->status) ? discard_body(request, size) : MHD_YES;
}

static enum MHD_Result take_end(struct request *request)
{
    if (request->refused_at > 0)
        return MHD_NO;
    if (!failed(request->status))
        request->route->answer(request);
    return send_answer(request);
}

static enum MHD_Result on_request(void *http, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *bytes, size_t *size, void **state)
{
    (void)version;
    /* The idle timeout must not count the time that halod itself takes. Setting it again restarts its clock. */
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    enum MHD_Result result = !*state     ? take_headers(http, connection, method, path, state)
                             : *size > 0 ? take_body(*state, bytes, *size)
                                         : take_end(*state);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_SECONDS);
    *size = 0;
    return result;
}

static void on_request_end(void *argument, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode reason)
{
    (void)argument, (void)connection, (void)reason;
    struct request *request = *state;
    if (!request)
        return;
    close_upload(request);
    request_drop_body(request);
    if (request->waits)
        budget_end_wait();
    budget_end_answer(request->answer_size);
    free(request);
    *state = NULL;
}

/* A %00 would cut a name short, and so name something else. */
static size_t unescape(void *argument, struct MHD_Connection *connection, char *text)
{
    (void)argument, (void)connection;
    size_t length = MHD_http_unescape(text);
    for (size_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = '?';
    return length;
}

struct status http_start(const struct http_options *options, struct server *server, struct http **out)
{
    struct tls_identity tls;
    struct status status = tls_identity_read(options->tls_cert, options->tls_key, &tls);
    struct http *http = failed(status) ? NULL : calloc(1, sizeof *http);
    if (!http) {
        close(options->listener);
        tls_identity_free(&tls);
        return failed(status) ? status : status_no_memory();
    }
    struct endpoint endpoint = socket_endpoint(options->listener);
    *http = (struct http){
        .server = server,
        .access = {options->token, options->checks_users, options->allowed_users, host_is_loopback(endpoint.host)},
        .tls = tls};
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, options->listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, budget_connections(), NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_end, NULL},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)unescape, NULL},
        {tls.key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, tls.key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls.certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    heavy_work_prepare();
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    http->daemon = MHD_start_daemon(flags | (tls.key ? MHD_USE_TLS : 0), 0, NULL, NULL, on_request, http,
                                    MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    if (!http->daemon) {
        tls_identity_free(&tls);
        free(http);
        return status_error(STATUS_INTERNAL, "cannot serve HTTP on %s", endpoint_format(&endpoint).text);
    }
    *out = http;
    return status_ok();
}

void http_stop(struct http *http)
{
    MHD_stop_daemon(http->daemon);
    tls_identity_free(&http->tls);
    free(http);
}
