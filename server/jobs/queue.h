/* The queue of unfinished jobs, and the ways in which a job leaves it. These need the server's mutex. */
#ifndef HALOD_SERVER_JOBS_QUEUE_H
#define HALOD_SERVER_JOBS_QUEUE_H

#include "server/jobs/job.h"

/* RESOURCE_EXHAUSTED if the queue has too many jobs, or their plans take too much of the server's memory. */
struct status queue_check_room(const struct server *server, const struct job *job);

/* The list `server->jobs` must have room for the job. */
void job_enqueue(struct server *server, struct job *job);

/* These two count the replays too, after the queue. */
static inline size_t job_count(const struct server *server)
{
    return server->jobs.count + server->replays.count;
}

struct job *job_at(const struct server *server, size_t at);

/* The position in the queue of the first job whose number is not below this. */
size_t job_position(const struct server *server, int64_t number);

/* The unfinished job of that number, or NULL. */
struct job *job_find(const struct server *server, int64_t number);

/* Takes a job off the queue. A success publishes its output, and a failure also fails the jobs that wait for that. A
 * job that has exported stays in the queue if its end cannot be recorded. */
void job_finish(struct server *server, struct job *job, struct status outcome);

/* Ends a job at once, or as soon as its pass or its work on a file has stopped. A committed job is not stopped. */
void job_stop(struct server *server, struct job *job, struct status reason);

/* Stops the jobs that are past their timeout. Gives the seconds until the next timeout, but at most 1. */
double jobs_enforce_timeouts(struct server *server);

/* Waits for the job's end within the limit, and then describes the job. */
json_t *job_await(struct server *server, struct job *job, struct wait_limit limit);

#endif
