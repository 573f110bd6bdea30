/* What the server's threads share. One mutex guards it all, and nothing that can take long happens under it. */
#ifndef HALOD_SERVER_STATE_H
#define HALOD_SERVER_STATE_H

#include "server/arrays/arrays.h"
#include "server/catalog/catalog.h"
#include "server/cluster/cluster.h"
#include "server/files/user_files.h"
#include "server/jobs/scheduler.h"
#include "server/totals.h"
#include "store/spill_dir.h"

struct job;
struct draft_removal;

struct server {
    pthread_mutex_t mutex;
    struct cluster cluster;
    struct array_table arrays;
    struct catalog *catalog;
    struct user_files files;
    LIST(struct job *) jobs;    /* The unfinished ones, oldest first. */
    LIST(struct job *) replays; /* Jobs without a number, each of which makes an array from its recipe. */
    struct job *active;         /* The job that the runner is advancing, or NULL. */
    struct job *running;        /* The same job, but only while the workers run its pass. */
    struct scheduler scheduler;
    uint64_t last_pass;
    int job_threads;
    LIST(struct draft_removal *) removals;
    int64_t last_removal, reshards;
    struct totals totals;
    double reshard_at; /* When the runner is next to call reshard_all; 0 if it need not. */
    pthread_t runner, write_back;
    pthread_cond_t write_back_due;
    char block_dir[PATH_MAX]; /* This catalog's folder in --block-dir; empty if no array is durable. */
    struct spill_dir spill_dir;
    int lock_fd;
};

/* UNAVAILABLE once the server is stopping. */
struct status server_check_open(const struct server *server);

/* RESOURCE_EXHAUSTED if the array is durable, and the block directory has no room for it. */
struct status server_check_block_room(const struct server *server, const struct array *array);

/* Asks the runner to move all arrays to the present membership. */
void server_reshard_soon(struct server *server);

#endif
