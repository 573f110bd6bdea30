/* Starts the server's own workers, and replaces those that die or fall silent. */
#include <signal.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/process.h"
#include "os/spin.h"
#include "os/thread.h"
#include "server/cluster/cluster.h"

enum { MOST_FAILURES = 3 };

/* A GPU's driver may take a minute to start. */
static const double join_seconds = 180, restart_pause = 0.5, starting_poll = 0.02, exit_grace = 3;

static bool has_slot(const struct cluster *cluster, int slot)
{
    for (size_t i = 0; i < cluster->locals.count; i++)
        if (!cluster->locals.items[i].retired && cluster->locals.items[i].slot == slot)
            return true;
    return false;
}

struct status locals_scale(struct cluster *cluster, int count)
{
    if (!LIST_RESERVE(cluster->locals, (size_t)count + 1))
        return status_no_memory();
    for (struct local *local = cluster->locals.items; local < cluster->locals.items + cluster->locals.count; local++) {
        if (local->retired || (local->slot < count && (local->count == count || !cluster->launcher.shares_host)))
            continue;
        local->retired = true;
        if (!local->member) {
            local->state = LOCAL_ABSENT;
            continue;
        }
        /* Its successor takes its name. */
        text_append(local->member->id, sizeof local->member->id, "-%lld", (long long)local->member->serial);
        member_drain(cluster, local->member);
    }
    for (int slot = 0; slot < count; slot++) {
        if (!has_slot(cluster, slot)) {
            cluster->locals.items[cluster->locals.count++] = (struct local){.slot = slot, .count = count};
            cluster_note_change(cluster);
        }
    }
    pthread_cond_signal(&cluster->keeper_due);
    return status_ok();
}

bool locals_admit(struct cluster *cluster, struct member *member)
{
    for (struct local *local = cluster->locals.items; local < cluster->locals.items + cluster->locals.count; local++) {
        if (local->state == LOCAL_STARTING && local->pid == member->description.pid) {
            local->state = LOCAL_JOINED;
            local->member = member;
            local->failures = 0;
            return true;
        }
    }
    return false;
}

void locals_lose(struct cluster *cluster, const struct member *member)
{
    for (struct local *local = cluster->locals.items; local < cluster->locals.items + cluster->locals.count; local++) {
        if (local->member == member) {
            local->state = LOCAL_ABSENT;
            local->member = NULL;
            local->start_after = local->started + restart_pause;
            local->started = clock_seconds();
            pthread_cond_signal(&cluster->keeper_due);
        }
    }
}

bool locals_expected(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->locals.count; i++) {
        const struct local *local = &cluster->locals.items[i];
        if (!local->retired && local->state != LOCAL_JOINED && local->failures < MOST_FAILURES)
            return true;
    }
    return false;
}

static void fail_to_start(struct cluster *cluster, struct local *local, struct status status)
{
    local->state = LOCAL_ABSENT;
    local->failures++;
    local->start_after = clock_seconds() + restart_pause * (local->failures < MOST_FAILURES ? 1 : 20);
    if (cluster->was_ready)
        log_event(LOG_ERROR, "%s", status.message);
    else if (!failed(cluster->fault))
        cluster->fault = status;
    spin_broadcast(&cluster->news);
}

static void keep(struct cluster *cluster, struct local *local)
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
    /* Its successor needs the memory and the device that it holds. One that was dismissed may tidy up first. */
    if (local->pid) {
        if (!local->retired || clock_seconds() > local->started + exit_grace)
            kill(local->pid, SIGKILL);
    } else if (!local->retired && !failed(cluster->fault) && clock_seconds() >= local->start_after) {
        local->state = LOCAL_STARTING;
        local->started = clock_seconds();
        struct status status = cluster->launcher.launch(cluster->launcher.context, local->slot, local->count,
                                                        &cluster->endpoint, cluster->secret, &local->pid);
        if (failed(status))
            fail_to_start(cluster, local, status);
    }
}

void *locals_keep(void *argument)
{
    struct cluster *cluster = argument;
    pthread_mutex_lock(cluster->mutex);
    while (!cluster->stopping) {
        bool settled = true;
        for (size_t i = 0; i < cluster->locals.count;) {
            struct local *local = &cluster->locals.items[i];
            if (local->state != LOCAL_JOINED) {
                keep(cluster, local);
                settled = false;
            }
            if (local->retired && local->state == LOCAL_ABSENT && !local->pid)
                LIST_REMOVE(cluster->locals, i);
            else
                i++;
        }
        if (settled)
            pthread_cond_wait(&cluster->keeper_due, cluster->mutex);
        else
            condition_wait_until(&cluster->keeper_due, cluster->mutex, clock_seconds() + starting_poll);
    }
    /* One that has not joined has nothing to lose. */
    for (size_t i = 0; i < cluster->locals.count; i++)
        if (cluster->locals.items[i].pid && cluster->locals.items[i].state == LOCAL_STARTING)
            kill(cluster->locals.items[i].pid, SIGKILL);
    pthread_mutex_unlock(cluster->mutex);
    return NULL;
}

void locals_finish(struct cluster *cluster)
{
    double deadline = clock_seconds() + exit_grace;
    for (size_t i = 0; i < cluster->locals.count; i++)
        if (cluster->locals.items[i].pid)
            process_finish(cluster->locals.items[i].pid, deadline - clock_seconds());
    free(cluster->locals.items);
}
