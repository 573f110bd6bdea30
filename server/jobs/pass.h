/* Runs a job's pass on the workers, from its start through any pauses to its end. Only the runner calls these, with the
 * server's mutex, which they release while they wait. */
#ifndef HALOD_SERVER_JOBS_PASS_H
#define HALOD_SERVER_JOBS_PASS_H

#include "server/jobs/job.h"

/* Starts the job's next pass, or resumes its paused one. If `job->pass` is set on return, the pass has paused. The
 * job's last pass leaves its reduction in `summary`. */
struct status job_pass_run(struct server *server, struct job *job, struct summary *summary);

/* Has the workers forget a paused pass, and puts the job back to where it can start again. */
void job_pass_discard(struct server *server, struct job *job);

#endif
