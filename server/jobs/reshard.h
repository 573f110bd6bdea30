/* Moves arrays to the present membership. The new workers read a stored array from its copy, and any other passes
 * through the server. Only the runner calls these, with the server's mutex, which they release while cells move. */
#ifndef HALOD_SERVER_JOBS_RESHARD_H
#define HALOD_SERVER_JOBS_RESHARD_H

#include "server/jobs/job.h"

/* Afterwards the array is placed on the present membership, unless it needs a replay. */
struct status reshard_array(struct server *server, struct array *array);

/* The same for what a job has made so far. If a part of that is lost, the job starts again. */
struct status reshard_job(struct server *server, struct job *job);

/* Moves every array and job, so that draining workers can leave, and starts replays for the arrays that need one. */
void reshard_all(struct server *server);

#endif
