/* The subcommands. */
#ifndef HALOD_CLI_COMMANDS_H
#define HALOD_CLI_COMMANDS_H

#include <jansson.h>

#include "cli/settings.h"

struct status command_serve(const struct arguments *arguments);
struct status command_worker(const struct arguments *arguments);
struct status command_run(const struct arguments *arguments);
struct status command_smooth(const struct arguments *arguments);
struct status command_map(const struct arguments *arguments);
struct status command_bench(const struct arguments *arguments);
struct status command_devices(const struct arguments *arguments);
struct status command_local_worker(const struct arguments *arguments);

/* Pairs of a short flag and the one that it stands for, ended by NULL. */
extern const char *const bench_short_flags[];

struct embedded;

/* Runs a job on an embedded server, and shows its progress on a terminal. Then prints the job if the setting `json` is
 * on, and else a line about the file that it wrote. `prepare`, which may be NULL, first loads the arrays that the job
 * names. */
struct status run_embedded(const struct arguments *arguments, json_t *request,
                           struct status (*prepare)(struct embedded *embedded, json_t *request));

#endif
