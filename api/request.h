/* One HTTP request, as a route sees it. */
#ifndef HALOD_API_REQUEST_H
#define HALOD_API_REQUEST_H

#include <microhttpd.h>

#include "core/base/list.h"
#include "server/server.h"
#include "server/transfer/upload.h"

enum { PATH_PART_SIZE = 160, LONGEST_WAIT_SECONDS = 3600 };

struct request {
    struct MHD_Connection *connection;
    struct server *server;
    const struct route *route;
    char id[PATH_PART_SIZE], shard[PATH_PART_SIZE]; /* From the path. */
    int64_t content_length;                         /* -1 if it is not known. */
    LIST(char) body;
    struct upload *upload;           /* If the route's `begin` opened one, the body goes here instead. */
    size_t labels_size, labels_held; /* An upload's labels wait in memory, so they count as a body. */
    bool is_head, waits;
    size_t answer_size;          /* As the budget has counted it. */
    int64_t received, discarded; /* Bytes of the body. */
    double began;
    double refused_at; /* 0 unless the error was sent before the body had ended. */

    /* The first error is kept, and is the answer. Without one, the answer is `response`. */
    struct status status;
    char allowed_methods[48]; /* Set if the path is known and the method is not. */
    unsigned code;
    struct MHD_Response *response;
};

struct route {
    const char *method, *path;
    const char *const *parameters;          /* Of the query, ended by NULL. */
    void (*begin)(struct request *request); /* Called before the body comes. May be NULL. */
    void (*answer)(struct request *request);
    bool open;    /* Callers need no token. */
    bool creates; /* The budget never refuses its answer, or the client would not learn what it made. */
};

/* Sets `route` and the path's parts, or the error. */
void request_route(struct request *request, const char *method, const char *path);

/* Keeps `status` if it is the first error. Returns whether the request is still good. */
bool request_check(struct request *request, struct status status);

/* Counts the request as a waiting client until it ends. Returns whether the request is still good. */
bool request_will_wait(struct request *request);

void request_take_body(struct request *request, const char *bytes, size_t size);
void request_drop_body(struct request *request);

/* The body as a JSON object, for the caller to release. NULL if the request has failed, or now does. */
json_t *request_json(struct request *request);

/* The error for a JSON body above the limit. */
struct status body_too_large(void);

const char *request_header(const struct request *request, const char *name);
const char *request_if_match(const struct request *request);
int request_socket(const struct request *request);

/* Readers of the query. For an absent parameter, and after an error, each returns its fallback. */

void query_refuse_unknown(struct request *request);
const char *query_text(const struct request *request, const char *name, const char *fallback);
int64_t query_integer(struct request *request, const char *name, int64_t fallback, int64_t least, int64_t most);
double query_number(struct request *request, const char *name, double fallback);
bool query_boolean(struct request *request, const char *name, bool fallback);
int query_choice(struct request *request, const char *name, int fallback, const char *const *names);
double query_duration(struct request *request, const char *name); /* Above 0; its fallback is 0. */
struct list_filter query_filter(struct request *request);
struct wait_limit query_wait_limit(struct request *request);
struct page query_page(struct request *request);

/* Makes `response` the answer; NULL means that memory ran out. */
void answer_with(struct request *request, unsigned code, const char *content_type, struct MHD_Response *response);

/* Frees `bytes`; NULL means that memory ran out. */
void answer_bytes(struct request *request, unsigned code, const char *content_type, char *bytes, size_t size);

/* Releases `document`. Does nothing else if the request has failed. */
void answer_json(struct request *request, unsigned code, json_t *document);

/* `text` lasts as long as the program. */
void answer_static(struct request *request, const char *content_type, const char *text);

void answer_header(struct request *request, const char *name, const char *value);
void answer_etag(struct request *request, const char *etag);

#endif
