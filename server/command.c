/* One command to every worker, and their replies. */
#include <stdlib.h>
#include <sys/socket.h>

#include "core/list.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/thread.h"
#include "protocol/channel.h"
#include "server/cluster.h"

static const double link_seconds = 120, abort_seconds = 60, relink_pause = 1;

/* Hanging up is how a worker is given up: its thread then reports the loss. */
static void tell(struct member *member, enum message_type type, const void *body, size_t size, const void *tail,
                 size_t tail_size)
{
    if (failed(channel_send(member->fd, type, body, size, tail, tail_size)))
        shutdown(member->fd, SHUT_RDWR);
}

void command_start(struct cluster *cluster, enum message_type type, const void *body, size_t size, const void *tail,
                   size_t tail_size)
{
    bool whole = cluster_reached(cluster, MEMBER_JOINED);
    cluster->aborted_at = 0;
    for (struct member *member = cluster->members; member < cluster->members + cluster->size; member++) {
        member->working = whole;
        member->load.progress = 0;
        if (whole)
            tell(member, type, body, size, tail, tail_size);
        else
            member->reply = (struct reply){.status = status_error(STATUS_UNAVAILABLE, "a worker was lost")};
    }
}

void command_abort(struct cluster *cluster)
{
    if (cluster->aborted_at > 0)
        return;
    cluster->aborted_at = clock_seconds();
    for (struct member *member = cluster->members; member < cluster->members + cluster->size; member++)
        if (member->working)
            tell(member, MESSAGE_ABORT, NULL, 0, NULL, 0);
}

static bool any_working(const struct cluster *cluster)
{
    for (int rank = 0; rank < cluster->size; rank++)
        if (cluster->members[rank].working)
            return true;
    return false;
}

bool command_wait(struct cluster *cluster, double seconds)
{
    if (any_working(cluster))
        condition_wait_until(&cluster->news, cluster->mutex, clock_seconds() + seconds);
    if (cluster->aborted_at > 0 && (cluster->stopping || clock_seconds() > cluster->aborted_at + abort_seconds))
        for (struct member *member = cluster->members; member < cluster->members + cluster->size; member++)
            if (member->working)
                shutdown(member->fd, SHUT_RDWR);
    return !any_working(cluster);
}

/* An abort follows from a failure elsewhere, and a broken link may. */
static int blame(const struct member *member)
{
    switch (member->reply.status.code) {
    case STATUS_OK:
        return 0;
    case STATUS_CANCELLED:
        return 1;
    case STATUS_UNAVAILABLE:
        return member->state >= MEMBER_JOINED ? 2 : 3;
    default:
        return 4;
    }
}

struct status command_outcome(struct cluster *cluster)
{
    const struct member *cause = cluster->members;
    for (int rank = 1; rank < cluster->size; rank++)
        if (blame(&cluster->members[rank]) > blame(cause))
            cause = &cluster->members[rank];
    /* Messages may be left on the links, where the next command would take them for its own. */
    if (failed(cause->reply.status))
        cluster->linked = false;
    return cause->reply.status;
}

double command_progress(const struct cluster *cluster)
{
    double sum = 0;
    for (int rank = 0; rank < cluster->size; rank++)
        sum += cluster->members[rank].working ? cluster->members[rank].load.progress : 1;
    return sum / cluster->size;
}

static struct status run_link_command(struct cluster *cluster, enum message_type type, const void *body, size_t size)
{
    double deadline = clock_seconds() + link_seconds;
    command_start(cluster, type, body, size, NULL, 0);
    while (!command_wait(cluster, 1))
        if (cluster->stopping || clock_seconds() > deadline)
            command_abort(cluster);
    struct status status = command_outcome(cluster);
    if (status.code == STATUS_CANCELLED)
        return status_error(STATUS_UNAVAILABLE,
                            "the workers did not reach each other in %g s; check the network and "
                            "the UCX_* variables",
                            link_seconds);
    return status;
}

static struct status share_addresses(struct cluster *cluster)
{
    LIST(char) body = {0};
    for (const struct member *member = cluster->members; member < cluster->members + cluster->size; member++) {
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
    struct link_abilities *abilities = calloc((size_t)cluster->size, sizeof *abilities);
    if (!abilities)
        return status_no_memory();
    for (int rank = 0; rank < cluster->size; rank++)
        abilities[rank] = cluster->members[rank].description.abilities;
    struct status status = link_way_choose(abilities, cluster->size, preference, &cluster->way);
    free(abilities);
    struct open_links open = {cluster->size, cluster->way};
    if (!failed(status))
        status = run_link_command(cluster, MESSAGE_OPEN_LINKS, &open, sizeof open);
    return failed(status) ? status : share_addresses(cluster);
}

static bool members_changed(const struct cluster *cluster, int64_t epoch)
{
    return cluster->stopping || epoch != cluster->epoch || !cluster_reached(cluster, MEMBER_JOINED);
}

void command_link(struct cluster *cluster)
{
    int64_t epoch = cluster->epoch;
    struct status status = make_links(cluster, cluster->preference);
    if (failed(status) && cluster->way == LINK_NCCL && cluster->preference == PREFER_AUTO &&
        !members_changed(cluster, epoch)) {
        log_event(LOG_WARNING, "halos go over UCX instead: %s", status.message);
        /* If NCCL has never worked here, it is not waited for again. */
        cluster->preference = cluster->was_ready ? PREFER_AUTO : PREFER_UCX;
        status = make_links(cluster, PREFER_UCX);
    }
    if (members_changed(cluster, epoch))
        return;
    if (!failed(status) && !cluster->was_ready && cluster->size > 1)
        log_event(LOG_INFO, "halos go over %s (%s)", link_way_names[cluster->way], cluster->members->reply.transports);
    for (struct member *member = cluster->members; member < cluster->members + cluster->size; member++) {
        member->state = failed(status) ? MEMBER_JOINED : MEMBER_READY;
        text_copy(member->transports, sizeof member->transports, member->reply.transports);
    }
    cluster->linked = !failed(status);
    cluster->was_ready |= cluster->linked;
    if (!cluster->was_ready)
        cluster->fault = status;
    pthread_cond_broadcast(&cluster->news);
    if (failed(status) && cluster->was_ready) {
        log_event(LOG_ERROR, "%s", status.message);
        for (double until = clock_seconds() + relink_pause; !cluster->stopping;)
            if (!condition_wait_until(&cluster->news, cluster->mutex, until))
                break;
    }
}
