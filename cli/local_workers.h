/* The worker processes that a server starts on its own host. Each is this program again, with the server's settings
 * in its environment. */
#ifndef HALOD_CLI_LOCAL_WORKERS_H
#define HALOD_CLI_LOCAL_WORKERS_H

#include "cli/settings.h"
#include "server/server.h"

#define LOCAL_WORKER_COMMAND "local-worker"

struct local_workers {
    const struct arguments *arguments;
    int count;
    int64_t memory_limit; /* For all of them. */
};

/* Settles what the settings leave to halod, and refuses what cannot work. Fills in the `workers` and `launcher` of
 * `options`, which then point to `workers`. */
struct status local_workers_plan(const struct arguments *arguments, struct local_workers *workers,
                                 struct server_options *options);

#endif
