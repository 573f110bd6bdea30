/* Takes a job, or a replay, through one turn: prepares it, runs a pass, and stores or exports the result after the
 * last. Only the runner calls this, with the server's mutex. */
#ifndef HALOD_SERVER_JOBS_ADVANCE_H
#define HALOD_SERVER_JOBS_ADVANCE_H

#include "server/jobs/job.h"

/* The job may have ended and been freed on return. */
void job_advance(struct server *server, struct job *job);

#endif
