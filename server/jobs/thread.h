/* A thread for a job's waits on a disk or a network, so that the runner goes on with other jobs. */
#ifndef HALOD_SERVER_JOBS_THREAD_H
#define HALOD_SERVER_JOBS_THREAD_H

#include "formats/io/cancel_token.h"
#include "server/jobs/job.h"

/* Called with the server's mutex, which it may let go of meanwhile. `status` is how the job has gone so far. */
typedef void job_task(struct server *server, struct job *job, struct status status);

/* Has the job's thread take the step, which is the caller's own thread if the job has one. The runner leaves the job
 * alone until then. Needs the server's mutex. */
void job_thread_run(struct server *server, struct job *job, job_task *task, struct status status);

/* Cancels long work on a file once the job is stopped, or the server is. */
struct job_cancel_token {
    struct cancel_token base;
    struct server *server;
    struct job *job; /* NULL if only the server's stop counts. */
};

struct job_cancel_token job_cancel_token(struct server *server, struct job *job);

/* Around work on a file: the first unlocks the server's mutex and makes `token` the thread's cancel token. The second
 * undoes both. */
void job_begin_io(struct server *server, struct job *job, struct job_cancel_token *token);
void job_end_io(struct server *server);

#endif
