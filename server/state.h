/* What the server's threads share. One mutex guards it all, and nothing that can take long happens under it. */
#ifndef HALOD_SERVER_STATE_H
#define HALOD_SERVER_STATE_H

#include "server/arrays/arrays.h"
#include "server/catalog/catalog.h"
#include "server/cluster/cluster.h"
#include "server/files/user_files.h"
#include "server/jobs/job.h"
#include "server/jobs/scheduler.h"
#include "server/totals.h"
#include "store/spill_dir.h"

struct server {
    pthread_mutex_t mutex;
    struct cluster cluster;
    struct array_table arrays;
    struct catalog *catalog;
    struct user_files files;
    LIST(struct job *) jobs;    /* The unfinished ones, oldest first. */
    LIST(struct job *) replays; /* Jobs without a number, each of which makes an array from its recipe. */
    struct job *active;         /* The one that the runner has in hand. */
    struct job *running;        /* The same, while the workers are at its pass. */
    struct scheduler scheduler;
    uint64_t last_pass;
    int job_threads;
    LIST(struct draft_removal *) removals;
    int64_t last_removal, reshards;
    struct totals totals;
    double settle_at; /* When the runner is next to bring all cells to the present membership; 0 for no need. */
    pthread_t runner, write_back;
    pthread_cond_t write_back_due;
    char block_dir[PATH_MAX]; /* This catalog's folder there; empty if no array is durable. */
    struct spill_dir spill_dir;
    int lock_fd;
};

/* UNAVAILABLE once the server is stopping. */
struct status server_check_open(const struct server *server);

/* Without the mutex, before `*document` is shown: if it tells of a job's success, waits until that is on the disk.
 * After an error there is no document. */
struct status server_vouch(struct server *server, struct status status, json_t **document);

/* For the runner's long waits: ends the jobs that are past their timeout, and then fails if the active job is to stop,
 * or the server is. */
struct status runner_check_stop(struct server *server);

/* While a pass runs: keeps the jobs' timeouts, and pauses the pass if the runner is needed for another job. Gives the
 * seconds after which to call it again, unless there is news. */
double runner_tend(struct server *server);

/* RESOURCE_EXHAUSTED if the array is durable, and the block directory has no room for it. */
struct status server_check_block_room(const struct server *server, const struct array *array);

/* Has the runner bring all cells to the present membership. */
void server_settle_soon(struct server *server);

/* The thread that runs the jobs. Its argument is the server. */
void *run_jobs(void *argument);

/* Brings back the arrays and the unfinished jobs of the last server, and removes the files that it left half made. */
struct status server_recover(struct server *server);

#endif
