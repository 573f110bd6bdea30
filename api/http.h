/* The HTTP server. */
#ifndef HALOD_API_HTTP_H
#define HALOD_API_HTTP_H

#include "server/server.h"

struct http_options {
    bool checks_users; /* In place of a token: see os/net/users.h. */
    const char *allowed_users;
    int listener;                   /* A listening socket, which http_start takes over. */
    const char *token;              /* NULL for none. It must last until http_stop. */
    const char *tls_cert, *tls_key; /* Paths; NULL for plain HTTP. */
};

struct http;

struct status http_start(const struct http_options *options, struct server *server, struct http **out);

/* Call server_interrupt first, or this waits for every waiting request. */
void http_stop(struct http *http);

#endif
