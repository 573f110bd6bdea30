#include "formats/objectstore/http.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/text.h"
#include "core/numerics/portable.h"
#include "formats/io/cancel_token.h"
#include "formats/objectstore/xml.h"
#include "os/clock.h"
#include "os/random.h"
#include "os/thread.h"

bool web_add_header(struct web_request *request, const char *name, const char *value)
{
    char *line;
    if (asprintf(&line, "%s: %s", name, value) < 0)
        return false;
    /* A line break would start another header. */
    line[strcspn(line, "\r\n")] = '\0';
    bool added = name_list_add(&request->headers, line);
    free(line);
    return added;
}

void url_append(char *url, size_t size, const char *text, const char *kept)
{
    size_t length = strlen(url);
    for (const unsigned char *at = (const unsigned char *)text; *at && length + 4 <= size; at++) {
        bool plain = *at < 128 && (isalnum(*at) || strchr("-._~", *at) || strchr(kept, *at));
        length += (size_t)(plain ? snprintf(url + length, 2, "%c", *at) : snprintf(url + length, 4, "%%%02X", *at));
    }
}

enum {
    CONNECT_SECONDS = 10,
    STALL_SECONDS = 20,
    SLOW_STALL_SECONDS = 600,
    MOST_IDLE_HANDLES = 64,
    MOST_TEXT_BYTES = 16 << 20
};

static const double first_pause_seconds = 0.1, longest_pause_seconds = 8, grace_seconds = 0.5;

/* An endpoint that has never responded is more likely misspelt than busy, so it gets less time. */
static const double retry_seconds = 60, first_contact_seconds = 3;
static atomic_bool ever_answered;

/* A handle keeps its connection open, so those that are not in use wait here. */
static struct {
    pthread_mutex_t mutex;
    bool initialised;
    CURL *handles[MOST_IDLE_HANDLES];
    int count;
} idle = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static CURL *take_handle(void)
{
    pthread_mutex_lock(&idle.mutex);
    idle.initialised = idle.initialised || curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    CURL *handle = idle.count > 0 ? idle.handles[--idle.count] : idle.initialised ? curl_easy_init() : NULL;
    pthread_mutex_unlock(&idle.mutex);
    return handle;
}

static void give_back_handle(CURL *handle)
{
    curl_easy_reset(handle);
    pthread_mutex_lock(&idle.mutex);
    bool kept = idle.count < MOST_IDLE_HANDLES;
    if (kept)
        idle.handles[idle.count++] = handle;
    pthread_mutex_unlock(&idle.mutex);
    if (!kept)
        curl_easy_cleanup(handle);
}

struct transfer {
    CURL *handle;
    const struct web_request *request;
    struct web_response *response;
    int64_t sent;
    curl_off_t moved; /* Bytes, both ways. */
    double moved_at, cancelled_at;
    struct status status; /* A failure in one of our callbacks. */
};

static size_t receive_body(char *bytes, size_t one, size_t size, void *argument)
{
    struct transfer *transfer = argument;
    const struct web_request *request = transfer->request;
    struct web_response *response = transfer->response;
    size *= one;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &response->code);
    if (request->into && response->code / 100 == 2) {
        size_t taken = (size_t)min64((int64_t)size, (int64_t)(request->room - response->received));
        memcpy((char *)request->into + response->received, bytes, taken);
        response->received += taken;
        response->cut_off = taken < size;
        return taken;
    }
    if (response->text.count + size > MOST_TEXT_BYTES || !LIST_RESERVE(response->text, size + 1)) {
        transfer->status = status_error(STATUS_RESOURCE_EXHAUSTED, "the object store's answer is too long");
        return 0;
    }
    memcpy(response->text.items + response->text.count, bytes, size);
    response->text.count += size;
    response->text.items[response->text.count] = '\0';
    return size;
}

static void keep_header(const char *line, size_t size, const char *name, char *value, size_t room)
{
    size_t start = strlen(name);
    if (size <= start || strncasecmp(line, name, start) != 0)
        return;
    while (start < size && line[start] == ' ')
        start++;
    while (size > start && isspace((unsigned char)line[size - 1]))
        size--;
    snprintf(value, room, "%.*s", (int)(size - start), line + start);
}

static size_t receive_header(char *line, size_t one, size_t size, void *argument)
{
    struct web_response *response = ((struct transfer *)argument)->response;
    keep_header(line, one * size, "etag:", response->etag, sizeof response->etag);
    keep_header(line, one * size, "content-range:", response->content_range, sizeof response->content_range);
    keep_header(line, one * size, "x-amz-bucket-region:", response->region, sizeof response->region);
    return one * size;
}

static size_t send_body(char *bytes, size_t one, size_t most, void *argument)
{
    struct transfer *transfer = argument;
    const struct web_request *request = transfer->request;
    size_t size = (size_t)min64((int64_t)(one * most), request->file_bytes - transfer->sent);
    transfer->status = file_read_at(request->file, bytes, size, request->file_offset + transfer->sent);
    transfer->sent += (int64_t)size;
    return failed(transfer->status) ? CURL_READFUNC_ABORT : size;
}

static bool is_written(const struct transfer *transfer)
{
    long header_bytes = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_REQUEST_SIZE, &header_bytes);
    return strcmp(transfer->request->method, "GET") != 0 && header_bytes > 0 &&
           transfer->sent == transfer->request->file_bytes;
}

/* libcurl's progress callback, which ends a stalled or cancelled transfer. Any byte counts as progress, since S3 sends
 * only a space now and then while it joins parts. A cancelled write that has been sent gets a moment for its response,
 * so that the request which undoes it arrives later. */
static int watch(void *argument, curl_off_t to_receive, curl_off_t received, curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)to_send;
    struct transfer *transfer = argument;
    const struct web_request *request = transfer->request;
    if (received + sent != transfer->moved)
        transfer->moved_at = clock_seconds();
    transfer->moved = received + sent;
    int most = request->slow ? SLOW_STALL_SECONDS : STALL_SECONDS;
    if (clock_seconds() > transfer->moved_at + most) {
        transfer->status = status_error(STATUS_UNAVAILABLE, "the object store has been silent for %d s", most);
        return 1;
    }
    bool written = is_written(transfer);
    struct status status = written && request->commits ? status_ok() : cancel_token_check();
    if (!failed(status))
        return 0;
    transfer->cancelled_at = transfer->cancelled_at > 0 ? transfer->cancelled_at : clock_seconds();
    if (written && clock_seconds() < transfer->cancelled_at + grace_seconds)
        return 0;
    transfer->status = status;
    return 1;
}

static void configure(struct transfer *transfer, struct curl_slist *headers, char reason[CURL_ERROR_SIZE])
{
    CURL *handle = transfer->handle;
    const struct web_request *request = transfer->request;
    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, reason);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "halod/" HALOD_VERSION);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, watch);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(1000 * request->seconds));
    if (request->is_local)
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "*");
    const char *authorities = getenv("AWS_CA_BUNDLE");
    if (authorities && *authorities)
        curl_easy_setopt(handle, CURLOPT_CAINFO, authorities);
    if (request->text)
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->text);
    if (request->file) {
        curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(handle, CURLOPT_READFUNCTION, send_body);
        curl_easy_setopt(handle, CURLOPT_READDATA, transfer);
        curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->file_bytes);
    }
}

static bool is_transient(CURLcode result)
{
    return result != CURLE_URL_MALFORMAT && result != CURLE_UNSUPPORTED_PROTOCOL &&
           result != CURLE_PEER_FAILED_VERIFICATION && result != CURLE_SSL_CACERT_BADFILE;
}

/* An error may also come inside a 200, once a long request's headers have gone out. */
static struct status check_transient(struct web_response *response, bool written)
{
    char code[64] = "";
    if (response->code != 200 || written)
        xml_find(response->text.items, "Code", code, sizeof code);
    bool refused = response->code == 503 || response->code == 429 || response->code == 408 ||
                   find_name(NAMES("RequestTimeout", "SlowDown", "ServiceUnavailable", "ConditionalRequestConflict",
                                   "OperationAborted"),
                             code) >= 0;
    bool broke = (response->code >= 500 && response->code != 501) || strcmp(code, "InternalError") == 0;
    response->in_doubt |= written && broke && !refused;
    return refused || broke
               ? status_error(STATUS_UNAVAILABLE, "the object store keeps answering %ld %s; try again later",
                              response->code, code)
               : status_ok();
}

static struct status try_once(CURL *handle, const struct web_request *request, struct curl_slist *headers,
                              struct web_response *response)
{
    struct transfer transfer = {
        .handle = handle, .request = request, .response = response, .moved_at = clock_seconds()};
    char reason[CURL_ERROR_SIZE] = "";
    free(response->text.items);
    *response = (struct web_response){.in_doubt = response->in_doubt};
    configure(&transfer, headers, reason);
    CURLcode result = curl_easy_perform(handle);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response->code);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, NULL);
    if (response->code && !request->is_local)
        ever_answered = true;
    if (result == CURLE_OK || response->cut_off)
        return check_transient(response, is_written(&transfer));
    response->in_doubt |= is_written(&transfer);
    return failed(transfer.status)
               ? transfer.status
               : status_error(is_transient(result) ? STATUS_UNAVAILABLE : STATUS_FAILED_PRECONDITION,
                              "the object store cannot be reached: %s",
                              reason[0] ? reason : curl_easy_strerror(result));
}

/* Sleeps for a random time between half of `seconds` and all of it, so that threads do not retry together. */
static void pause_about(double seconds, double deadline)
{
    char digit[2];
    random_hex(digit, sizeof digit);
    double until = fmin(clock_seconds() + seconds * (16 + (double)strtol(digit, NULL, 16)) / 32, deadline);
    for (double left; (left = until - clock_seconds()) > 0 && !failed(cancel_token_check());)
        clock_sleep(fmin(left, first_pause_seconds));
}

static struct status send_with_retries(CURL *handle, const struct web_request *request, struct curl_slist *headers,
                                       struct web_response *response)
{
    const char *given = getenv("AWS_MAX_ATTEMPTS");
    int64_t most_tries = INT64_MAX;
    if (given)
        parse_integer(given, &most_tries);
    double first_failure = 0, pause = first_pause_seconds;
    for (int64_t tries = 1;; tries++) {
        struct status status = cancel_token_check();
        if (!failed(status))
            status = try_once(handle, request, headers, response);
        first_failure = tries == 1 ? clock_seconds() : first_failure;
        double retry_for = ever_answered ? retry_seconds : first_contact_seconds;
        double deadline = first_failure + (request->seconds > 0 ? fmin(request->seconds, retry_for) : retry_for);
        if (status.code != STATUS_UNAVAILABLE || tries >= most_tries || clock_seconds() >= deadline)
            return status;
        pause_about(pause, deadline);
        pause = fmin(2 * pause, longest_pause_seconds);
    }
}

struct status web_send(struct web_request *request, struct web_response *response)
{
    *response = (struct web_response){0};
    CURL *handle = take_handle();
    /* Without this, libcurl waits for a 100 Continue before it sends each body. */
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    bool listed = headers;
    for (size_t i = 0; listed && i < request->headers.names.count; i++)
        listed = curl_slist_append(headers, request->headers.names.items[i]);
    struct status status =
        handle && listed ? send_with_retries(handle, request, headers, response) : status_no_memory();
    if (handle)
        give_back_handle(handle);
    curl_slist_free_all(headers);
    name_list_free(&request->headers);
    return status;
}
