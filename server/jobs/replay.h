/* A replay is a job that makes an array again from its recipe. It has no number, and the API does not show it. These
 * need the server's mutex. */
#ifndef HALOD_SERVER_JOBS_REPLAY_H
#define HALOD_SERVER_JOBS_REPLAY_H

#include "server/jobs/job.h"

/* Gives the job's output its recipe, unless the job imports. `seconds` is the time that the workers took. */
struct status job_write_recipe(const struct job *job, double seconds);

/* Has the runner make an array from its recipe, with at least this priority. */
struct status replay_start(struct server *server, struct array *array, int64_t priority);

void replay_finish(struct server *server, struct job *replay, struct status outcome);

/* Ends the replays of arrays that are no longer needed, or with `all`, every replay. True if it has released the mutex,
 * and must be called again. */
bool replays_prune(struct server *server, bool all);

#endif
