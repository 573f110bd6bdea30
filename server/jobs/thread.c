#include "server/jobs/thread.h"

#include <stdlib.h>

#include "os/spin.h"
#include "os/thread.h"

struct io_task {
    struct server *server;
    struct job *job;
    job_step *step;
    struct status status;
    int64_t reshards;
};

static void carry_out(const struct io_task *task)
{
    struct server *server = task->server;
    task->step(server, task->job, task->status);
    task->job->has_thread = false;
    job_release(server, task->job);
    server->job_threads--;
    /* The job's cells were passed over, and may keep a worker from leaving. */
    if (server->reshards != task->reshards)
        server_settle_soon(server);
    spin_broadcast(&server->cluster.wakeup);
}

static void *work(void *argument)
{
    struct io_task task = *(struct io_task *)argument;
    free(argument);
    pthread_mutex_lock(&task.server->mutex);
    carry_out(&task);
    pthread_mutex_unlock(&task.server->mutex);
    return NULL;
}

void job_thread_run(struct server *server, struct job *job, job_step *step, struct status status)
{
    if (job->has_thread) {
        step(server, job, status);
        return;
    }
    job->has_thread = true;
    job->references++;
    server->job_threads++;
    struct io_task task = {server, job, step, status, server->reshards}, *copy = malloc(sizeof *copy);
    if (copy)
        *copy = task;
    if (copy && !failed(thread_start(NULL, "job", work, copy)))
        return;
    /* Other jobs then wait, but none fails. */
    free(copy);
    carry_out(&task);
}

static struct status check_job_cancel_token(struct cancel_token *base)
{
    struct job_cancel_token *token = (struct job_cancel_token *)base;
    struct server *server = token->server;
    pthread_mutex_lock(&server->mutex);
    struct status status = token->job ? token->job->stop : status_ok();
    if (!failed(status) && server->cluster.stopping)
        status = status_error(STATUS_CANCELLED, "the server is stopping");
    pthread_mutex_unlock(&server->mutex);
    return status;
}

struct job_cancel_token job_cancel_token(struct server *server, struct job *job)
{
    return (struct job_cancel_token){{check_job_cancel_token}, server, job};
}

void job_begin_io(struct server *server, struct job *job, struct job_cancel_token *token)
{
    *token = job_cancel_token(server, job);
    cancel_token_swap(&token->base);
    pthread_mutex_unlock(&server->mutex);
}

void job_end_io(struct server *server)
{
    pthread_mutex_lock(&server->mutex);
    cancel_token_swap(NULL);
}
