/* Makes a new membership after a change, and has its workers connect to each other. */
#include <stdlib.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/spin.h"
#include "server/cluster/cluster.h"

/* The workers of a host join within moments of each other. Waiting for them saves a re-shard for each. */
static const double gather_seconds = 0.1, relink_pause = 1;
static const double nccl_link_seconds = 120, ucx_link_seconds = 30;

static struct status run_link_command(struct cluster *cluster, enum message_type type, const void *body, size_t size)
{
    double seconds = cluster->way == LINK_NCCL ? nccl_link_seconds : ucx_link_seconds + cluster->membership->size / 2.0;
    double deadline = clock_seconds() + seconds;
    command_start(cluster, type, body, size, NULL, 0);
    while (!command_wait(cluster, 1))
        if (cluster->stopping || clock_seconds() > deadline)
            command_abort(cluster);
    struct status status = command_outcome(cluster);
    if (status.code == STATUS_CANCELLED)
        return status_error(STATUS_UNAVAILABLE,
                            "the workers did not reach each other in %g s; check the network, --interface and the "
                            "UCX_* variables",
                            seconds);
    return status;
}

static struct status open_links(struct cluster *cluster)
{
    const struct membership *membership = cluster->membership;
    size_t size = sizeof(struct open_links) + (size_t)membership->size * sizeof(int64_t);
    struct open_links *open = calloc(1, size);
    if (!open)
        return status_no_memory();
    open->ranks = membership->size;
    open->way = cluster->way;
    open->all_local = true;
    open->least_memory = INT64_MAX;
    for (int rank = 0; rank < membership->size; rank++) {
        const struct worker_description *about = &membership->members[rank]->description;
        open->serials[rank] = membership->members[rank]->serial;
        open->all_local &= !about->remote;
        open->least_memory = min64(open->least_memory, about->memory_limit);
    }
    struct status status = run_link_command(cluster, MESSAGE_OPEN_LINKS, open, size);
    free(open);
    return status;
}

static struct status share_addresses(struct cluster *cluster)
{
    LIST(char) body = {0};
    for (int rank = 0; rank < cluster->membership->size; rank++) {
        const struct member *member = cluster->membership->members[rank];
        uint64_t size = member->reply_tail_size;
        if (!LIST_RESERVE(body, sizeof size + size)) {
            free(body.items);
            return status_no_memory();
        }
        memcpy(body.items + body.count, &size, sizeof size);
        memcpy(body.items + body.count + sizeof size, member->reply_tail, size);
        body.count += sizeof size + size;
    }
    struct status status = run_link_command(cluster, MESSAGE_CONNECT_LINKS, body.items, body.count);
    free(body.items);
    return status;
}

static struct status make_links(struct cluster *cluster, enum link_preference preference)
{
    const struct membership *membership = cluster->membership;
    struct link_abilities *abilities = calloc((size_t)membership->size, sizeof *abilities);
    if (!abilities)
        return status_no_memory();
    for (int rank = 0; rank < membership->size; rank++)
        abilities[rank] = membership->members[rank]->description.abilities;
    struct status status = link_way_choose(abilities, membership->size, preference, &cluster->way);
    free(abilities);
    if (!failed(status))
        status = open_links(cluster);
    return failed(status) ? status : share_addresses(cluster);
}

static bool is_outdated(const struct cluster *cluster, int64_t epoch)
{
    return cluster->stopping || epoch != cluster->epoch;
}

static struct status link_membership(struct cluster *cluster)
{
    int64_t epoch = cluster->epoch;
    struct status status = make_links(cluster, cluster->preference);
    if (!failed(status) || cluster->way != LINK_NCCL || cluster->preference != PREFER_AUTO ||
        is_outdated(cluster, epoch))
        return status;
    log_event(LOG_WARNING, "halos go over UCX instead: %s", status.message);
    /* If NCCL has never worked in this cluster, later links do not try it again. */
    cluster->preference = cluster->was_ready ? PREFER_AUTO : PREFER_UCX;
    return make_links(cluster, PREFER_UCX);
}

/* A host that cannot reach the others must not hold up those that were working. */
static void drain_new_workers(struct cluster *cluster)
{
    const struct membership *membership = cluster->membership;
    bool any_ready = false;
    for (int rank = 0; rank < membership->size; rank++)
        any_ready |= membership->members[rank]->ready;
    for (int rank = 0; any_ready && rank < membership->size; rank++) {
        struct member *member = membership->members[rank];
        if (!member->ready && member->description.remote) {
            log_event(LOG_ERROR, "worker %s on %s is turned away", member->id, member->description.host);
            member_drain(cluster, member);
        }
    }
}

static void note_link_failure(struct cluster *cluster, struct status status)
{
    bool all_local = true;
    for (int rank = 0; rank < cluster->membership->size; rank++)
        all_local &= !cluster->membership->members[rank]->description.remote;
    if (all_local && !cluster->was_ready) {
        cluster->start_error = status;
        return;
    }
    log_event(LOG_ERROR, "%s", status.message);
    cluster->link_error = status;
    cluster->changed = true;
    drain_new_workers(cluster);
    cluster->changed_at = clock_seconds() + relink_pause;
}

double cluster_link(struct cluster *cluster)
{
    if (cluster->changed) {
        bool any_remote = false;
        for (size_t i = 0; i < cluster->members.count; i++)
            any_remote |= cluster->members.items[i]->description.remote;
        double early = cluster->changed_at + (any_remote ? gather_seconds : 0) - clock_seconds();
        struct membership *membership =
            early > 0 || supervisor_expects_worker(cluster) ? NULL : membership_new(cluster);
        if (!membership)
            return early > 0 ? early : relink_pause;
        membership_release(cluster->membership);
        cluster->membership = membership;
    }
    const struct membership *membership = cluster->membership;
    int64_t epoch = cluster->epoch;
    struct status status = membership->size > 0 ? link_membership(cluster) : status_ok();
    if (is_outdated(cluster, epoch))
        return 0;
    spin_broadcast(&cluster->wakeup);
    if (failed(status)) {
        note_link_failure(cluster, status);
        return 0;
    }
    if (cluster->changed && membership->size > 1)
        log_event(LOG_INFO, "halos go over %s (%s)", link_way_names[cluster->way],
                  membership->members[0]->reply.transports);
    for (int rank = 0; rank < membership->size; rank++) {
        struct member *member = membership->members[rank];
        member->ready = true;
        text_copy(member->transports, sizeof member->transports, member->reply.transports);
    }
    cluster->link_error = status;
    cluster->changed = false;
    cluster->linked = true;
    cluster->was_ready |= membership->size > 0;
    return 0;
}
