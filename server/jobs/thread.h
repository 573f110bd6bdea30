/* A thread for a job's waits on a disk or a network, so that the runner goes on with other jobs. */
#ifndef HALOD_SERVER_JOBS_THREAD_H
#define HALOD_SERVER_JOBS_THREAD_H

#include "formats/io/cancel_token.h"
#include "server/jobs/job.h"

/* A task is called with the server's mutex, and may release it meanwhile. `status` is the job's outcome so far. */
typedef void job_task(struct server *server, struct job *job, struct status status);

/* Runs the task on a new thread, or directly if the caller is already the job's thread. The runner leaves the job alone
 * until the task returns. Needs the server's mutex. */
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
