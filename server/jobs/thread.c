#include "server/jobs/thread.h"

#include <stdlib.h>

#include "os/spin.h"
#include "os/thread.h"

struct task_call {
    struct server *server;
    struct job *job;
    job_task *task;
    struct status status;
    int64_t reshards;
};

static void run_call(const struct task_call *call)
{
    struct server *server = call->server;
    call->task(server, call->job, call->status);
    call->job->has_thread = false;
    job_release(server, call->job);
    server->job_threads--;
    /* reshard_all has skipped this job meanwhile, so its placements may keep a draining worker from leaving. */
    if (server->reshards != call->reshards)
        server_reshard_soon(server);
    spin_broadcast(&server->cluster.wakeup);
}

static void *run_thread(void *argument)
{
    struct task_call call = *(struct task_call *)argument;
    free(argument);
    pthread_mutex_lock(&call.server->mutex);
    run_call(&call);
    pthread_mutex_unlock(&call.server->mutex);
    return NULL;
}

void job_thread_run(struct server *server, struct job *job, job_task *task, struct status status)
{
    if (job->has_thread) {
        task(server, job, status);
        return;
    }
    job->has_thread = true;
    job->references++;
    server->job_threads++;
    struct task_call call = {server, job, task, status, server->reshards}, *copy = malloc(sizeof *copy);
    if (copy)
        *copy = call;
    if (copy && !failed(thread_start(NULL, "job", run_thread, copy)))
        return;
    /* Without a thread the task runs here, which delays other jobs but fails none. */
    free(copy);
    run_call(&call);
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
