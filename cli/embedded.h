/* A server that runs inside a one-off command, in a temporary directory and without HTTP. */
#ifndef HALOD_CLI_EMBEDDED_H
#define HALOD_CLI_EMBEDDED_H

#include <limits.h>

#include "cli/launcher.h"

struct embedded {
    struct server *server;
    struct local_workers workers;
    struct server_options options;
    char directory[PATH_MAX];
};

/* After an error there is nothing to stop. */
struct status embedded_start(const struct arguments *arguments, struct embedded *embedded);
void embedded_stop(struct embedded *embedded);

/* Runs a job to its end, with a progress bar on a terminal. A stop signal cancels it. */
struct status embedded_run(struct embedded *embedded, json_t *request, json_t **job);

/* The error of a job that has ended, if it has one. */
struct status embedded_outcome(const json_t *job);

#endif
