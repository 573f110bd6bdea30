/* Runs the jobs, one command at a time. It chooses again after each, so a long job yields to a more urgent one, and to
 * a change of workers. */
#include "os/clock.h"
#include "os/spin.h"
#include "os/thread.h"
#include "server/job_files.h"
#include "server/job_run.h"
#include "server/recipe.h"
#include "server/reshard.h"

static struct job *most_urgent(const struct server *server)
{
    struct job *best = NULL;
    for (size_t at = 0; at < server->jobs.count + server->replays.count; at++) {
        struct job *job = job_at(server, at);
        if (!job_is_committed(job) && !job_array_in(job, ARRAY_RESERVED) &&
            (!best || job->spec.priority > best->spec.priority) && !job_awaits_publication(server, job))
            best = job;
    }
    return best;
}

/* The job itself, or the replay that it has to wait for. One that cannot go on is chosen too, and then fails. */
static struct job *next_for(struct server *server, struct job *job)
{
    for (size_t i = 0; job && i < job->arrays.count && !failed(job_check_arrays(server, job));) {
        struct array *array = job->arrays.items[i++];
        if (array_needs_replay(array) && !failed(replay_start(server, array, INT64_MIN))) {
            job = array->replay;
            i = 0;
        }
    }
    return job;
}

/* It needs no worker. */
static struct job *committed_and_due(const struct server *server, double *quiet_seconds)
{
    for (size_t at = 0; at < server->jobs.count; at++) {
        struct job *job = server->jobs.items[at];
        if (job_is_committed(job) && (*quiet_seconds = fmin(*quiet_seconds, job->retry_at - clock_seconds())) <= 0)
            return job;
    }
    return NULL;
}

static double advance(struct server *server, struct job *job)
{
    server->active = job;
    job_advance(server, job);
    server->active = NULL;
    return 0;
}

/* Gives the seconds for which there is nothing to do. */
static double take_turn(struct server *server)
{
    struct cluster *cluster = &server->cluster;
    double quiet_seconds = jobs_enforce_timeouts(server);
    struct job *job = committed_and_due(server, &quiet_seconds);
    if (job)
        return advance(server, job);
    if (failed(cluster->fault))
        return quiet_seconds;
    if (!cluster->linked) {
        server->settle_at = clock_seconds();
        if (cluster->epoch != catalog_epoch(server->catalog))
            catalog_set_epoch(server->catalog, cluster->epoch);
        return fmin(cluster_link(cluster), quiet_seconds);
    }
    if (server->settle_at > 0 && clock_seconds() >= server->settle_at) {
        reshard_all(server);
        return 0;
    }
    replays_prune(server, false);
    job = cluster->roster->size > 0 ? next_for(server, most_urgent(server)) : NULL;
    return job ? advance(server, job) : quiet_seconds;
}

struct status runner_check_stop(struct server *server)
{
    jobs_enforce_timeouts(server);
    return server->active && failed(server->active->stop) ? server->active->stop : server_check_open(server);
}

void server_settle_soon(struct server *server)
{
    server->settle_at = clock_seconds();
    spin_broadcast(&server->cluster.news);
}

void *run_jobs(void *argument)
{
    struct server *server = argument;
    pthread_mutex_lock(&server->mutex);
    for (double worked_at = 0; !server->cluster.stopping;) {
        double quiet_seconds = take_turn(server);
        if (quiet_seconds > 0)
            spin_wait_until(&server->cluster.news, &server->mutex, worked_at, clock_seconds() + quiet_seconds);
        else
            worked_at = clock_seconds();
    }
    pthread_mutex_unlock(&server->mutex);
    return NULL;
}
