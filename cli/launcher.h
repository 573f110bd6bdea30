/* Launches the worker processes of halod serve or halod worker on its own host. Each is this program again, with its
 * parent's settings in its environment, and its parent's choices for it on its command line. */
#ifndef HALOD_CLI_LAUNCHER_H
#define HALOD_CLI_LAUNCHER_H

#include "cli/gpus.h"
#include "server/server.h"

#define LOCAL_WORKER_COMMAND "local-worker"

/* Any user can read a command line, so the secret goes in the environment. A GPU worker's CPUs and adapter go there
 * too. */
#define SECRET_VARIABLE "HALOD_CLUSTER_SECRET"
#define CPUS_VARIABLE "HALOD_WORKER_CPUS"
#define ADAPTER_VARIABLE "HALOD_WORKER_ADAPTER"
/* Set by halod worker alone: the file that a worker makes once it has joined. */
#define JOINED_VARIABLE "HALOD_WORKER_JOINED"

struct local_workers {
    const struct arguments *arguments;
    int count;
    int64_t memory_limit;               /* For all of them. */
    const char *spill_dir, *joined_dir; /* The second is NULL for a server's own workers. */
    bool on_gpus;
    struct gpu_choice choice;
};

/* Chooses the back end and whatever else the settings leave open, and refuses what cannot work. Fills in the workers'
 * part of `options`, which must have its `spill_dir`, and afterwards points to `workers`. Call it before any thread
 * starts. */
struct status local_workers_plan(const struct arguments *arguments, struct local_workers *workers,
                                 struct server_options *options);

#endif
