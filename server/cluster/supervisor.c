/* Starts the server's own worker processes, and replaces those that die or stop answering. */
#include <signal.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/process/process.h"
#include "os/spin.h"
#include "os/thread.h"
#include "server/cluster/cluster.h"

enum { MOST_FAILURES = 3 };

/* A GPU's driver may take a minute to start. */
static const double join_seconds = 180, restart_pause = 0.5, starting_poll = 0.02, exit_grace = 3;

static bool has_slot(const struct cluster *cluster, int slot)
{
    for (size_t i = 0; i < cluster->local_processes.count; i++)
        if (!cluster->local_processes.items[i].retired && cluster->local_processes.items[i].slot == slot)
            return true;
    return false;
}

struct status supervisor_scale(struct cluster *cluster, int count)
{
    if (!LIST_RESERVE(cluster->local_processes, (size_t)count + 1))
        return status_no_memory();
    for (struct local_process *local = cluster->local_processes.items;
         local < cluster->local_processes.items + cluster->local_processes.count; local++) {
        if (local->retired || (local->slot < count && (local->count == count || !cluster->launcher.shares_host)))
            continue;
        local->retired = true;
        if (!local->member) {
            local->state = LOCAL_ABSENT;
            continue;
        }
        /* The retired worker is renamed, since its replacement takes its id. */
        text_append(local->member->id, sizeof local->member->id, "-%lld", (long long)local->member->serial);
        member_drain(cluster, local->member);
    }
    for (int slot = 0; slot < count; slot++) {
        if (!has_slot(cluster, slot)) {
            cluster->local_processes.items[cluster->local_processes.count++] =
                (struct local_process){.slot = slot, .count = count};
            cluster_note_change(cluster);
        }
    }
    pthread_cond_signal(&cluster->supervisor_due);
    return status_ok();
}

bool supervisor_admit(struct cluster *cluster, struct member *member)
{
    for (struct local_process *local = cluster->local_processes.items;
         local < cluster->local_processes.items + cluster->local_processes.count; local++) {
        if (local->state == LOCAL_STARTING && local->pid == member->description.pid) {
            local->state = LOCAL_JOINED;
            local->member = member;
            local->failures = 0;
            return true;
        }
    }
    return false;
}

void supervisor_note_loss(struct cluster *cluster, const struct member *member)
{
    for (struct local_process *local = cluster->local_processes.items;
         local < cluster->local_processes.items + cluster->local_processes.count; local++) {
        if (local->member == member) {
            local->state = LOCAL_ABSENT;
            local->member = NULL;
            local->start_after = local->started + restart_pause;
            local->started = clock_seconds();
            pthread_cond_signal(&cluster->supervisor_due);
        }
    }
}

bool supervisor_expects_worker(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->local_processes.count; i++) {
        const struct local_process *local = &cluster->local_processes.items[i];
        if (!local->retired && local->state != LOCAL_JOINED && local->failures < MOST_FAILURES)
            return true;
    }
    return false;
}

static void fail_to_start(struct cluster *cluster, struct local_process *local, struct status status)
{
    local->state = LOCAL_ABSENT;
    local->failures++;
    local->start_after = clock_seconds() + restart_pause * (local->failures < MOST_FAILURES ? 1 : 20);
    if (cluster->was_ready)
        log_event(LOG_ERROR, "%s", status.message);
    else if (!failed(cluster->start_error))
        cluster->start_error = status;
    spin_broadcast(&cluster->wakeup);
}

static void supervise(struct cluster *cluster, struct local_process *local)
{
    struct process_end end = {.how = "did not join in time"};
    if (local->pid && process_ended(local->pid, &end))
        local->pid = 0;
    if (local->state == LOCAL_STARTING && (!local->pid || clock_seconds() > local->started + join_seconds))
        fail_to_start(
            cluster, local,
            status_error(STATUS_UNAVAILABLE, "worker w%d %s as it started; see its log above", local->slot, end.how));
    if (local->state != LOCAL_ABSENT)
        return;
    /* The old process must end first, since its replacement needs its memory and its device. A retired one gets time to
     * exit by itself. */
    if (local->pid) {
        if (!local->retired || clock_seconds() > local->started + exit_grace)
            kill(local->pid, SIGKILL);
    } else if (!local->retired && !failed(cluster->start_error) && clock_seconds() >= local->start_after) {
        local->state = LOCAL_STARTING;
        local->started = clock_seconds();
        struct status status = cluster->launcher.launch(cluster->launcher.context, local->slot, local->count,
                                                        &cluster->endpoint, cluster->secret, &local->pid);
        if (failed(status))
            fail_to_start(cluster, local, status);
    }
}

void *supervisor_run(void *argument)
{
    struct cluster *cluster = argument;
    pthread_mutex_lock(cluster->mutex);
    while (!cluster->stopping) {
        bool all_joined = true;
        for (size_t i = 0; i < cluster->local_processes.count;) {
            struct local_process *local = &cluster->local_processes.items[i];
            if (local->state != LOCAL_JOINED) {
                supervise(cluster, local);
                all_joined = false;
            }
            if (local->retired && local->state == LOCAL_ABSENT && !local->pid)
                LIST_REMOVE(cluster->local_processes, i);
            else
                i++;
        }
        if (all_joined)
            pthread_cond_wait(&cluster->supervisor_due, cluster->mutex);
        else
            condition_wait_until(&cluster->supervisor_due, cluster->mutex, clock_seconds() + starting_poll);
    }
    /* A worker that has not joined holds no data, so it can be killed. */
    for (size_t i = 0; i < cluster->local_processes.count; i++)
        if (cluster->local_processes.items[i].pid && cluster->local_processes.items[i].state == LOCAL_STARTING)
            kill(cluster->local_processes.items[i].pid, SIGKILL);
    pthread_mutex_unlock(cluster->mutex);
    return NULL;
}

void supervisor_finish(struct cluster *cluster)
{
    double deadline = clock_seconds() + exit_grace;
    for (size_t i = 0; i < cluster->local_processes.count; i++)
        if (cluster->local_processes.items[i].pid)
            process_finish(cluster->local_processes.items[i].pid, deadline - clock_seconds());
    free(cluster->local_processes.items);
}
