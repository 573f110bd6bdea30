/* The queue of unfinished jobs, and the ways in which a job leaves it. These need the server's mutex. */
#ifndef HALOD_SERVER_JOBS_QUEUE_H
#define HALOD_SERVER_JOBS_QUEUE_H

#include "server/jobs/job.h"

/* RESOURCE_EXHAUSTED if the queue has too many jobs, or their plans take too much of the server's memory. */
struct status queue_check_room(const struct server *server, const struct job *job);

/* Needs room in the queue. */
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

/* Takes a job off the queue, and publishes its output if `outcome` is good. If not, the jobs that wait for it fail. A
 * job that has exported stays if its end cannot be recorded. */
void job_finish(struct server *server, struct job *job, struct status outcome);

/* Ends a job at once, or as soon as its pass or its work on a file has stopped. For a committed job it is too late. */
void job_stop(struct server *server, struct job *job, struct status reason);

/* Stops the jobs whose time is up, and gives the seconds until the next one's is, or 1. */
double jobs_enforce_timeouts(struct server *server);

/* Waits, and then describes the job. */
json_t *job_await(struct server *server, struct job *job, struct wait_limit limit);

#endif
