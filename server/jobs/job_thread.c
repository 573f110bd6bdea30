#include "server/jobs/job_thread.h"

#include <stdlib.h>

#include "os/spin.h"
#include "os/thread.h"

struct errand {
    struct server *server;
    struct job *job;
    job_step *step;
    struct status status;
    int64_t reshards;
};

static void carry_out(const struct errand *errand)
{
    struct server *server = errand->server;
    errand->step(server, errand->job, errand->status);
    errand->job->has_thread = false;
    job_release(server, errand->job);
    server->job_threads--;
    /* The job's cells were passed over, and may keep a worker from leaving. */
    if (server->reshards != errand->reshards)
        server_settle_soon(server);
    spin_broadcast(&server->cluster.news);
}

static void *work(void *argument)
{
    struct errand errand = *(struct errand *)argument;
    free(argument);
    pthread_mutex_lock(&errand.server->mutex);
    carry_out(&errand);
    pthread_mutex_unlock(&errand.server->mutex);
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
    struct errand errand = {server, job, step, status, server->reshards}, *copy = malloc(sizeof *copy);
    if (copy)
        *copy = errand;
    if (copy && !failed(thread_start(NULL, "job", work, copy)))
        return;
    /* Other jobs then wait, but none fails. */
    free(copy);
    carry_out(&errand);
}
