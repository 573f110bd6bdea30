#include "cli/http_client.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"
#include "core/base/list.h"
#include "core/base/text.h"
#include "core/base/unicode.h"
#include "core/ops/request_json.h"
#include "os/files/file.h"

enum { LONGEST_TOKEN = 4096, CONNECT_MILLISECONDS = 10000, HEALTH_SECONDS = 3 };

struct received {
    LIST(char) body;
    long code;
};

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct received *received = context;
    size *= count;
    if (size == 0 || received->body.count + size > MAX_JSON_BYTES || !LIST_RESERVE(received->body, size))
        return 0;
    memcpy(received->body.items + received->body.count, bytes, size);
    received->body.count += size;
    return size;
}

static struct status status_from_curl(const struct http_target *target, CURLcode code, const char *detail)
{
    if (code == CURLE_OK)
        return status_ok();
    if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL)
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.120s\" is not a server's URL; write it as http://HOST:8787",
                            target->url);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "cannot trust %.120s: %.180s; name its certificate's issuer in CURL_CA_BUNDLE", target->url,
                            detail);
    return status_error(STATUS_UNAVAILABLE, "no answer from %.120s: %.200s; check that halod serve runs there",
                        target->url, *detail ? detail : curl_easy_strerror(code));
}

static struct status perform(CURL *curl, const struct http_target *target, double seconds, struct received *received)
{
    char detail[CURL_ERROR_SIZE] = "";
    const char *trusted = getenv("CURL_CA_BUNDLE");
    if (trusted && *trusted)
        curl_easy_setopt(curl, CURLOPT_CAINFO, trusted);
    if (target->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, (long)CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, target->token);
    }
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MILLISECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(seconds * 1000) + 1);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, received);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &received->code);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    return status_from_curl(target, code, detail);
}

struct status status_from_json(const json_t *error)
{
    const char *name = json_string_value(json_object_get(error, "status")),
               *message = json_string_value(json_object_get(error, "message"));
    enum status_code code = STATUS_INTERNAL;
    for (int known = STATUS_INVALID_ARGUMENT; name && known <= STATUS_DEADLINE_EXCEEDED; known++)
        if (strcmp(name, status_name(known)) == 0)
            code = known;
    return status_at(json_string_value(json_object_get(error, "field")),
                     status_error(code, "%s", message ? message : "the server gave no reason"));
}

static struct status read_answer(const struct http_target *target, const struct received *received, json_t **answer)
{
    json_t *object = received->body.items ? json_loadb(received->body.items, received->body.count, 0, NULL) : NULL;
    if (json_is_object(object) && received->code < 300) {
        *answer = object;
        return status_ok();
    }
    const json_t *error = json_object_get(object, "error");
    /* A 5xx without halod's error may come from a proxy or a load balancer whose server is not up yet. */
    struct status status = json_is_object(error)
                               ? status_from_json(error)
                               : status_error(received->code >= 500 ? STATUS_UNAVAILABLE : STATUS_FAILED_PRECONDITION,
                                              "%.120s answered with HTTP %ld, and not as halod does; check the URL",
                                              target->url, received->code);
    json_decref(object);
    return status;
}

struct status http_call(const struct http_target *target, const char *method, const char *path, const json_t *body,
                        double seconds, json_t **answer)
{
    *answer = NULL;
    size_t length = strlen(target->url);
    while (length > 0 && target->url[length - 1] == '/')
        length--;
    char *url, *text = body ? json_text_format(body) : NULL;
    if (asprintf(&url, "%s%.*s%s", strstr(target->url, "://") ? "" : "http://", (int)length, target->url, path) < 0)
        url = NULL;
    CURL *curl = url && (text || !body) ? curl_easy_init() : NULL;
    struct received received = {0};
    struct status status = status_no_memory();
    if (curl) {
        curl_easy_setopt(curl, CURLOPT_URL, url);
        if (strcmp(method, "POST") == 0 || text)
            curl_easy_setopt(curl, CURLOPT_POSTFIELDS, text ? text : "");
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
        status = perform(curl, target, seconds, &received);
        curl_easy_cleanup(curl);
    }
    if (!failed(status))
        status = read_answer(target, &received, answer);
    free(received.body.items);
    free(text);
    free(url);
    return status;
}

struct status http_find_worker_endpoint(const char *url, struct endpoint *endpoint)
{
    json_t *health;
    struct status status =
        http_call(&(struct http_target){url, NULL}, "GET", "/healthz", NULL, HEALTH_SECONDS, &health);
    if (failed(status))
        return status;
    const char *host = strstr(url, "://") ? strstr(url, "://") + 3 : url;
    bool bracketed = *host == '[';
    *endpoint = (struct endpoint){.port = (int32_t)json_integer_value(json_object_get(health, "worker_port"))};
    text_append(endpoint->host, sizeof endpoint->host, "%.*s", (int)strcspn(host + bracketed, bracketed ? "]" : ":/"),
                host + bracketed);
    if (endpoint->port == 0) {
        const char *version = json_string_value(json_object_get(health, "version"));
        status =
            status_error(STATUS_FAILED_PRECONDITION,
                         "%.120s (version %.20s) takes no workers, and this is halod %s; use one version everywhere",
                         url, version ? version : "unknown", HALOD_VERSION);
    }
    json_decref(health);
    return status;
}

struct status server_file_read(const char *path, char **url)
{
    char *text = NULL;
    size_t size;
    json_t *object = NULL;
    struct status status = file_read_all(path, MAX_JSON_BYTES, &text, &size);
    const char *found = failed(status) || failed(request_json_parse(text, size, &object))
                            ? NULL
                            : json_string_value(json_object_get(object, "url"));
    *url = found ? strdup(found) : NULL;
    if (!failed(status) && !*url)
        status = found ? status_no_memory()
                       : status_error(STATUS_INVALID_ARGUMENT,
                                      "\"%.250s\" holds no {\"url\": ...}; halod serve --server-file writes one", path);
    json_decref(object);
    free(text);
    return status;
}

struct status token_file_read(const char *path, char **token)
{
    *token = NULL;
    if (!path)
        return status_ok();
    size_t size, start = 0;
    char *bytes = NULL;
    struct status status = file_read_all(path, LONGEST_TOKEN, &bytes, &size);
    if (!failed(status))
        status = unicode_decode(bytes, size, token, &size);
    free(bytes);
    if (failed(status))
        return status_at("--token-file", status);
    char *text = *token;
    while (size > start && isspace((unsigned char)text[size - 1]))
        size--;
    while (start < size && isspace((unsigned char)text[start]))
        start++;
    bool printable = start < size;
    for (size_t i = start; i < size; i++)
        printable &= isprint((unsigned char)text[i]) != 0;
    memmove(text, text + start, size - start);
    text[size - start] = '\0';
    if (printable)
        return status;
    return status_invalid("--token-file", "\"%.250s\" must hold one line of ASCII; make it with openssl rand -hex 32",
                          path);
}
