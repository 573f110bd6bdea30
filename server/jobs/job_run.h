/* Takes a job, or a replay, one turn further. For the runner alone, with the server's mutex. */
#ifndef HALOD_SERVER_JOBS_JOB_RUN_H
#define HALOD_SERVER_JOBS_JOB_RUN_H

#include "server/state.h"

/* The job may have ended, and be gone, afterwards. */
void job_advance(struct server *server, struct job *job);

/* Stops the jobs whose time is up, and gives the seconds until the next one's is, or 1. */
double jobs_enforce_timeouts(struct server *server);

#endif
