/* Calls the API of a server that runs elsewhere. */
#ifndef HALOD_CLI_HTTP_CLIENT_H
#define HALOD_CLI_HTTP_CLIENT_H

#include <jansson.h>

#include "os/net/socket.h"

struct http_target {
    const char *url;   /* Such as http://head:8787; without a scheme, it is HTTP. */
    const char *token; /* May be NULL. */
};

/* One request, with `body` unless that is NULL, and the object that answers it, which the caller releases. The server's
 * refusal comes back as its own status; no answer within `seconds` is UNAVAILABLE. No proxy is used, and
 * CURL_CA_BUNDLE may name the certificates to trust. */
struct status http_call(const struct http_target *target, const char *method, const char *path, const json_t *body,
                        double seconds, json_t **answer);

/* Asks a server where workers join it. */
struct status http_find_worker_endpoint(const char *url, struct endpoint *endpoint);

/* The status in one of the API's error objects. */
struct status status_from_json(const json_t *error);

/* The caller frees `*url`, even after an error. */
struct status server_file_read(const char *path, char **url);

/* A NULL path gives a NULL token. The caller frees `*token`, even after an error. */
struct status token_file_read(const char *path, char **token);

#endif
