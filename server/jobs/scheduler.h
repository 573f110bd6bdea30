/* Decides whose turn it is on the workers, and when that turn is over. Only the runner calls these, with the server's
 * mutex.
 *
 * Higher priority goes first. Among equals, the job that has had the least time goes first, but a quarter of the time
 * goes to the one that has waited longest. A job gets turns only once it is admitted, and it is admitted when it fits
 * the devices' memory together with the jobs in progress. */
#ifndef HALOD_SERVER_JOBS_SCHEDULER_H
#define HALOD_SERVER_JOBS_SCHEDULER_H

#include <stdbool.h>

struct job;
struct server;

struct scheduler {
    double owed_seconds; /* The time that is owed to jobs that others have overtaken. */
    /* The present turn. */
    struct job *job;
    double started;
    bool repays, others_wait;
};

/* Finds a job that needs no turn: it has been stopped, or has only its export left to finish. Lowers `*quiet_seconds`
 * to the time until such an export is tried again. */
struct job *scheduler_job_to_end(const struct server *server, double *quiet_seconds);

/* Picks the next job, or gives NULL if none can run. The job is kept alive until scheduler_end_turn. */
struct job *scheduler_begin_turn(struct server *server);

/* 0 if another job is due. Else the seconds after which to ask again, or sooner if `wakeup` is signalled. */
double scheduler_turn_left(struct server *server);

void scheduler_end_turn(struct server *server);

#endif
