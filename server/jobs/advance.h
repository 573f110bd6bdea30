/* Takes a job, or a replay, one turn further. For the runner alone, with the server's mutex. */
#ifndef HALOD_SERVER_JOBS_ADVANCE_H
#define HALOD_SERVER_JOBS_ADVANCE_H

#include "server/jobs/job.h"

/* The job may have ended, and be gone, afterwards. */
void job_advance(struct server *server, struct job *job);

#endif
