/* Who may make a request. */
#ifndef HALOD_API_ACCESS_H
#define HALOD_API_ACCESS_H

#include "api/request.h"

struct access {
    const char *token; /* NULL for none. */
    bool checks_users; /* In place of a token: see os/net/users.h. */
    const char *allowed_users;
    bool loopback; /* The server listens only on loopback. */
};

struct status access_check(const struct access *access, const struct request *request);

#endif
