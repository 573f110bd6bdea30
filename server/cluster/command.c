/* Sends one command to every worker of the membership, and waits for their replies. */
#include <sys/socket.h>

#include "os/clock.h"
#include "os/spin.h"
#include "protocol/channel.h"
#include "server/cluster/cluster.h"

static const double abort_seconds = 60, stopping_abort_seconds = 3, stall_seconds = 20;

/* A worker that cannot be reached is disconnected. Its control thread then reports the loss. */
static void send_to(struct member *member, enum message_type type, const void *body, size_t size, const void *tail,
                    size_t tail_size)
{
    if (failed(channel_send(member->fd, type, body, size, tail, tail_size)))
        shutdown(member->fd, SHUT_RDWR);
}

void command_start(struct cluster *cluster, enum message_type type, const void *body, size_t size, const void *tail,
                   size_t tail_size)
{
    const struct membership *membership = cluster->membership;
    bool none_lost = true;
    for (int rank = 0; rank < membership->size; rank++)
        none_lost &= !membership->members[rank]->lost;
    cluster->started_at = clock_seconds();
    cluster->aborted_at = 0;
    cluster->abort_reason = status_ok();
    cluster->pausing = COMMAND_RUNS;
    cluster->furthest = (struct exchange_round){0};
    for (int rank = 0; rank < membership->size; rank++) {
        struct member *member = membership->members[rank];
        /* After a loss no command can run, but the remaining workers must still discard a paused pass. */
        member->working = none_lost || (type == MESSAGE_DISCARD && !member->lost);
        member->sent_position = false;
        member->load.progress = member->load.stalled_seconds = 0;
        if (member->working)
            send_to(member, type, body, size, tail, tail_size);
        else
            member->reply = (struct reply){.status = status_error(STATUS_UNAVAILABLE, "a worker was lost")};
    }
}

static void send_to_working(const struct membership *membership, enum message_type type, const void *body, size_t size)
{
    for (int rank = 0; rank < membership->size; rank++)
        if (membership->members[rank]->working)
            send_to(membership->members[rank], type, body, size, NULL, 0);
}

void command_abort(struct cluster *cluster)
{
    if (cluster->aborted_at > 0)
        return;
    cluster->aborted_at = clock_seconds();
    send_to_working(cluster->membership, MESSAGE_ABORT, NULL, 0);
}

static void send_pause(struct cluster *cluster)
{
    cluster->pausing = COMMAND_PAUSES;
    send_to_working(cluster->membership, MESSAGE_PAUSE, &cluster->furthest, sizeof cluster->furthest);
}

void command_pause(struct cluster *cluster)
{
    if (cluster->pausing != COMMAND_RUNS)
        return;
    cluster->pausing = COMMAND_HOLDS;
    /* A lone worker has no rounds to agree on. */
    if (cluster->membership->size == 1)
        send_pause(cluster);
    else
        send_to_working(cluster->membership, MESSAGE_HOLD, NULL, 0);
}

void command_note_position(struct cluster *cluster, struct member *member, const struct exchange_round *begun)
{
    member->sent_position = true;
    if (round_is_after(begun, &cluster->furthest))
        cluster->furthest = *begun;
    bool all_sent = cluster->pausing == COMMAND_HOLDS;
    for (int rank = 0; all_sent && rank < cluster->membership->size; rank++)
        all_sent = cluster->membership->members[rank]->sent_position;
    if (all_sent)
        send_pause(cluster);
}

bool command_paused(const struct cluster *cluster)
{
    bool paused = false;
    for (int rank = 0; rank < cluster->membership->size; rank++)
        paused |= cluster->membership->members[rank]->reply.paused;
    return paused;
}

/* Counts the workers that have not replied, and have waited for halos for at least `stalled_seconds`. */
static int count_working(const struct membership *membership, double stalled_seconds)
{
    int count = 0;
    for (int rank = 0; rank < membership->size; rank++)
        count +=
            membership->members[rank]->working && membership->members[rank]->load.stalled_seconds >= stalled_seconds;
    return count;
}

bool command_wait(struct cluster *cluster, double seconds)
{
    const struct membership *membership = cluster->membership;
    bool was_busy = count_working(membership, 0) > count_working(membership, stall_seconds / 2);
    if (count_working(membership, 0) > 0)
        spin_wait_until(&cluster->wakeup, cluster->mutex, cluster->started_at, clock_seconds() + seconds);
    /* When a slow worker ends, the others have waited long for it, and need a moment to take its halos. */
    cluster->busy_at = was_busy ? clock_seconds() : cluster->busy_at;
    int working = count_working(membership, 0);
    if (working > 0 && cluster->aborted_at == 0 && count_working(membership, stall_seconds) == working &&
        clock_seconds() > cluster->busy_at + stall_seconds / 4) {
        cluster->abort_reason = status_error(
            STATUS_UNAVAILABLE, "no halo has come for %g s; check the network between the workers", stall_seconds);
        command_abort(cluster);
    }
    if (cluster->aborted_at > 0 &&
        clock_seconds() > cluster->aborted_at + (cluster->stopping ? stopping_abort_seconds : abort_seconds))
        for (int rank = 0; rank < membership->size; rank++)
            if (membership->members[rank]->working)
                shutdown(membership->members[rank]->fd, SHUT_RDWR);
    return working == 0;
}

/* The higher the number, the more likely this reply is the first cause: an abort always follows from another worker's
 * failure, and a broken link may. */
static int severity(const struct member *member)
{
    switch (member->reply.status.code) {
    case STATUS_OK:
        return 0;
    case STATUS_CANCELLED:
        return 1;
    case STATUS_UNAVAILABLE:
        return member->lost ? 3 : 2;
    default:
        return 4;
    }
}

struct status command_outcome(struct cluster *cluster)
{
    const struct member *cause = cluster->membership->members[0];
    for (int rank = 1; rank < cluster->membership->size; rank++)
        if (severity(cluster->membership->members[rank]) > severity(cause))
            cause = cluster->membership->members[rank];
    /* Messages may be left on the links, where the next command would take them for its own. */
    if (failed(cause->reply.status))
        cluster->linked = false;
    bool aborted = cause->reply.status.code == STATUS_CANCELLED;
    return aborted && failed(cluster->abort_reason) ? cluster->abort_reason : cause->reply.status;
}

double command_progress(const struct cluster *cluster)
{
    double sum = 0;
    for (int rank = 0; rank < cluster->membership->size; rank++) {
        const struct member *member = cluster->membership->members[rank];
        sum += member->working ? member->load.progress : member->reply.paused ? member->reply.progress : 1;
    }
    return sum / cluster->membership->size;
}
