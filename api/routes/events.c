/* A job's progress, as server-sent events: `progress` whenever it changes, and then `end`. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/budget.h"
#include "api/routes.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "os/clock.h"

enum { EVENT_BLOCK_BYTES = 4096 };

static const double least_pause = 0.2, longest_pause = 2;

/* An SSE comment this often keeps proxies, and the server's idle timeout, from closing the stream. */
static const double quiet_seconds = 15;

struct events {
    struct server *server;
    int client_fd;
    char id[PATH_PART_SIZE];
    char state[16]; /* This and `progress` are as in the last event. */
    double progress;
    double pause; /* Between polls of the job. */
    bool ended;
    char *text; /* The event that is going out. */
    size_t size, sent;
};

static void drop_text(struct events *events)
{
    budget_end_answer(events->size);
    free(events->text);
}

static struct status set_text(struct events *events, const char *before, const char *data)
{
    char *text;
    int size = asprintf(&text, "%s%s\n", before, data);
    if (size < 0)
        return status_no_memory();
    struct status status = budget_begin_answer((size_t)size, true);
    if (failed(status)) {
        free(text);
        return status;
    }
    drop_text(events);
    events->text = text;
    events->size = (size_t)size;
    events->sent = 0;
    return status;
}

static const char *state_of(const json_t *job)
{
    return json_string_value(json_object_get(job, "state"));
}

static double progress_of(const json_t *job)
{
    return json_number_value(json_object_get(job, "progress"));
}

/* Releases `job`. */
static struct status set_job_event(struct events *events, json_t *job)
{
    events->ended = json_is_true(json_object_get(job, "done"));
    events->progress = progress_of(job);
    text_copy(events->state, sizeof events->state, state_of(job));
    /* Only the last event has the request, which can take megabytes and never changes. */
    if (!events->ended)
        json_object_del(job, "request");
    char *data = json_text_format(job);
    json_decref(job);
    const char *before = events->ended ? "event: end\ndata: " : "event: progress\ndata: ";
    struct status status = data ? set_text(events, before, data) : status_no_memory();
    free(data);
    return status;
}

static bool await_event(struct events *events)
{
    for (double deadline = clock_seconds() + quiet_seconds; clock_seconds() < deadline;) {
        json_t *job = NULL;
        double due = clock_seconds() + events->pause;
        if (socket_peer_closed(events->client_fd) || server_is_stopping(events->server) ||
            failed(server_get_job(events->server, events->id, (struct wait_limit){events->pause, -1}, &job)))
            return false;
        /* A job with a large request is polled less often, since describing it holds the server's mutex for long. */
        events->pause = fmin(fmax(20 * (clock_seconds() - due), least_pause), longest_pause);
        if (progress_of(job) != events->progress || strcmp(state_of(job), events->state) != 0)
            return !failed(set_job_event(events, job));
        json_decref(job);
    }
    return !failed(set_text(events, ": waiting\n", ""));
}

static ssize_t read_events(void *argument, uint64_t position, char *bytes, size_t most)
{
    (void)position;
    struct events *events = argument;
    if (events->sent == events->size && (events->ended || !await_event(events)))
        return MHD_CONTENT_READER_END_OF_STREAM;
    size_t size = events->size - events->sent < most ? events->size - events->sent : most;
    memcpy(bytes, events->text + events->sent, size);
    events->sent += size;
    return (ssize_t)size;
}

static void close_events(void *argument)
{
    drop_text(argument);
    free(argument);
}

void stream_job_events(struct request *request)
{
    json_t *job = NULL;
    if (!request_check(request, server_get_job(request->server, request->id, (struct wait_limit){0, -1}, &job)))
        return;
    struct events *events =
        json_is_true(json_object_get(job, "done")) || request_will_wait(request) ? calloc(1, sizeof *events) : NULL;
    if (!events) {
        json_decref(job);
        request_check(request, status_no_memory());
        return;
    }
    *events = (struct events){.server = request->server, .client_fd = request_socket(request), .pause = least_pause};
    text_copy(events->id, sizeof events->id, request->id);
    struct MHD_Response *response = NULL;
    if (request_check(request, set_job_event(events, job)))
        response =
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, EVENT_BLOCK_BYTES, read_events, events, close_events);
    if (!response)
        close_events(events);
    answer_with(request, MHD_HTTP_OK, "text/event-stream", response);
    answer_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    answer_header(request, "X-Accel-Buffering", "no"); /* Or nginx holds events back. */
}
