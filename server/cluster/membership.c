#include <stdlib.h>
#include <sys/socket.h>

#include "os/clock.h"
#include "os/spin.h"
#include "server/cluster/cluster.h"

/* The workers of a host get neighbouring ranks, so that most halos stay on that host. A replacement gets the rank of
 * the worker that it replaces. */
static int compare_members(const struct member *a, const struct member *b)
{
    int by_host = strcmp(a->description.host, b->description.host);
    if (a->description.remote != b->description.remote)
        return a->description.remote ? 1 : -1;
    if (by_host == 0)
        by_host = strcmp(a->description.data_endpoint.host, b->description.data_endpoint.host);
    if (by_host != 0)
        return by_host;
    if (a->description.slot != b->description.slot)
        return a->description.slot < b->description.slot ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

bool member_ranks_before(const void *member, const void *other)
{
    return compare_members(member, other) < 0;
}

struct membership *membership_new(const struct cluster *cluster)
{
    struct membership *membership = calloc(1, sizeof *membership + cluster->members.count * sizeof(struct member *));
    if (!membership)
        return NULL;
    for (size_t i = 0; i < cluster->members.count; i++) {
        struct member *member = cluster->members.items[i];
        if (!member->draining) {
            member->references++;
            membership->members[membership->size++] = member;
        }
    }
    return membership_share(membership);
}

struct membership *membership_share(struct membership *membership)
{
    membership->references++;
    return membership;
}

void membership_release(struct membership *membership)
{
    if (!membership || --membership->references > 0)
        return;
    for (int rank = 0; rank < membership->size; rank++)
        member_release(membership->members[rank]);
    free(membership);
}

/* Disconnects a draining worker once only its connection refers to it. The worker then exits. */
static void dismiss_if_empty(const struct member *member)
{
    if (member->draining && !member->lost && member->references == 1)
        shutdown(member->fd, SHUT_RDWR);
}

void cluster_note_change(struct cluster *cluster)
{
    cluster->changed = true;
    cluster->changed_at = clock_seconds();
    cluster->linked = false;
    cluster->epoch++;
    spin_broadcast(&cluster->wakeup);
}

void member_drain(struct cluster *cluster, struct member *member)
{
    member->draining = true;
    cluster_note_change(cluster);
    dismiss_if_empty(member);
}

void member_release(struct member *member)
{
    if (--member->references > 0) {
        dismiss_if_empty(member);
        return;
    }
    free(member->reply_tail);
    free(member->residences);
    free(member->data_fds.items);
    free(member);
}
