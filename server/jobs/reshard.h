/* Has cells follow the membership. What is stored is read again where it is needed; the rest passes through the server.
 * For the runner alone, with the server's mutex, which it lets go of while cells move. */
#ifndef HALOD_SERVER_JOBS_RESHARD_H
#define HALOD_SERVER_JOBS_RESHARD_H

#include "server/jobs/job.h"

/* Afterwards the array's cells are with the present membership, unless it needs a replay. */
struct status reshard_array(struct server *server, struct array *array);

/* The same for what a job has made so far. If a part of that is lost, the job starts again. */
struct status reshard_job(struct server *server, struct job *job);

/* Both, for everything, so that draining workers can go; and starts replays for the arrays that have no cells. */
void reshard_all(struct server *server);

#endif
