#include "server/jobs/runner.h"

#include "os/clock.h"
#include "os/spin.h"
#include "server/arrays/fallback.h"
#include "server/jobs/advance.h"
#include "server/jobs/pass.h"
#include "server/jobs/queue.h"
#include "server/jobs/replay.h"
#include "server/jobs/reshard.h"

/* Gives the job itself, or the replay that it has to wait for. A job that has lost an input is given too, and then
 * fails. */
static struct job *job_or_its_replay(struct server *server, struct job *job)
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

static double advance(struct server *server, struct job *job)
{
    server->active = job;
    job_advance(server, job);
    server->active = NULL;
    return 0;
}

/* False if no job has a paused pass. */
static bool discard_a_pass(struct server *server)
{
    for (size_t at = 0; at < job_count(server); at++) {
        if (job_at(server, at)->pass) {
            job_pass_discard(server, job_at(server, at));
            return true;
        }
    }
    return false;
}

/* Does the runner's most urgent task. Gives the seconds to wait if there is none, else 0. */
static double run_once(struct server *server)
{
    struct cluster *cluster = &server->cluster;
    double quiet_seconds = jobs_enforce_timeouts(server);
    struct job *job = scheduler_job_to_end(server, &quiet_seconds);
    if (job)
        return advance(server, job);
    if (failed(cluster->start_error))
        return quiet_seconds;
    /* A paused pass can only be resumed by the workers that began it. */
    if (cluster->changed && discard_a_pass(server))
        return 0;
    if (!cluster->linked) {
        server->reshard_at = clock_seconds();
        if (cluster->epoch != catalog_epoch(server->catalog))
            catalog_set_epoch(server->catalog, cluster->epoch);
        return fmin(cluster_link(cluster), quiet_seconds);
    }
    if (server->reshard_at > 0 && clock_seconds() >= server->reshard_at) {
        reshard_all(server);
        return 0;
    }
    if (replays_prune(server, false))
        return 0;
    if (cluster->membership->size == 0 || !(job = scheduler_begin_turn(server)))
        return quiet_seconds;
    advance(server, job->pass ? job : job_or_its_replay(server, job));
    scheduler_end_turn(server);
    return 0;
}

void *runner_run(void *argument)
{
    struct server *server = argument;
    pthread_mutex_lock(&server->mutex);
    for (double worked_at = 0; !server->cluster.stopping;) {
        double quiet_seconds = run_once(server);
        if (quiet_seconds > 0)
            spin_wait_until(&server->cluster.wakeup, &server->mutex, worked_at, clock_seconds() + quiet_seconds);
        else
            worked_at = clock_seconds();
    }
    while (discard_a_pass(server))
        continue;
    while (server->job_threads > 0)
        pthread_cond_wait(&server->cluster.wakeup, &server->mutex);
    pthread_mutex_unlock(&server->mutex);
    return NULL;
}
