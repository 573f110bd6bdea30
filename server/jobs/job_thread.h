/* A thread for a job's waits on a disk or a network, so that the runner goes on with other jobs. */
#ifndef HALOD_SERVER_JOBS_JOB_THREAD_H
#define HALOD_SERVER_JOBS_JOB_THREAD_H

#include "server/state.h"

/* Called with the server's mutex, which it may let go of meanwhile. `status` is how the job has gone so far. */
typedef void job_step(struct server *server, struct job *job, struct status status);

/* Has the job's thread take the step, which is the caller's own thread if the job has one. The runner leaves the job
 * alone until then. Needs the server's mutex. */
void job_thread_run(struct server *server, struct job *job, job_step *step, struct status status);

#endif
