#include "server/arrays/data_connections.h"

#include <stdlib.h>
#include <unistd.h>

#include "protocol/channel.h"

/* A disk may be slow. The loss of a worker ends a wait much sooner. */
static const double answer_seconds = 600;

struct status relay_prepare(struct relay *relay, struct placements *placements, struct placement *cells)
{
    *relay = (struct relay){placements,
                            placement_share(cells),
                            membership_share(cells->membership),
                            {.array = placement_ref(cells)},
                            answer_seconds,
                            calloc((size_t)cells->membership->size, sizeof(int)),
                            malloc(RELAY_BYTES)};
    for (int rank = 0; relay->fds && rank < relay->membership->size; rank++)
        relay->fds[rank] = -1;
    return relay->fds && relay->packed ? status_ok() : status_no_memory();
}

void relay_close(struct relay *relay)
{
    for (int rank = 0; relay->fds && rank < relay->membership->size; rank++) {
        struct member *member = relay->membership->members[rank];
        for (size_t i = member->data_fds.count; i-- > 0;)
            if (member->data_fds.items[i] == relay->fds[rank])
                LIST_REMOVE(member->data_fds, i);
        if (relay->fds[rank] >= 0)
            close(relay->fds[rank]);
    }
    free(relay->fds);
    free(relay->packed);
    placement_release(relay->placements, &relay->cells);
    membership_release(relay->membership);
    *relay = (struct relay){0};
}

static struct status blame_link(const struct relay *relay, int rank, struct status status)
{
    if (!failed(status))
        return status;
    const struct worker_description *about = &relay->membership->members[rank]->description;
    return status_error(STATUS_UNAVAILABLE, "worker %d on %s does not answer (%.250s); try again", about->slot,
                        about->host, status.message);
}

static struct status connect_to(struct relay *relay, int rank)
{
    const struct cluster *cluster = relay->placements->cluster;
    struct member *member = relay->membership->members[rank];
    struct status status = channel_open(&member->description.data_endpoint, cluster->data_secret,
                                        fmin(relay->timeout, SILENCE_SECONDS), &relay->fds[rank]);
    if (failed(status))
        return status;
    pthread_mutex_lock(cluster->mutex);
    if (member->lost)
        status = status_error(STATUS_UNAVAILABLE, "it was lost");
    else if (!LIST_APPEND(member->data_fds, relay->fds[rank]))
        status = status_no_memory();
    pthread_mutex_unlock(cluster->mutex);
    socket_set_timeout(relay->fds[rank], relay->timeout);
    relay->about.rank = rank;
    return failed(status)
               ? status
               : channel_send(relay->fds[rank], MESSAGE_SUBJECT, &relay->about, sizeof relay->about, NULL, 0);
}

static struct status send_request(struct relay *relay, int rank, enum message_type type, const void *body, size_t size,
                                  const struct view *cells)
{
    struct status status = relay->fds[rank] < 0 ? connect_to(relay, rank) : status_ok();
    if (!failed(status))
        status = channel_send(relay->fds[rank], type, body, size, cells ? cells->data : NULL,
                              cells ? (size_t)view_bytes(cells) : 0);
    return blame_link(relay, rank, status);
}

static struct status receive_outcome(struct relay *relay, int rank, void *tail, size_t tail_size)
{
    struct message_header header;
    struct status outcome = status_ok();
    struct status status = channel_expect(relay->fds[rank], MESSAGE_OUTCOME, &header, &outcome, sizeof outcome);
    if (!failed(status) && !failed(outcome))
        status = channel_receive_part(relay->fds[rank], &header, tail, tail_size);
    return failed(status) ? blame_link(relay, rank, status) : outcome;
}

/* Asks every worker that has a slab. All that were asked are heard, so none is still at it on return. With `all_say`,
 * each answer ends in a yes or a no. */
static struct status ask_all(struct relay *relay, enum message_type type, bool *all_say)
{
    struct status status = status_ok();
    int asked = 0;
    while (asked < relay->membership->size && !failed(status)) {
        struct region slab = layout_slab(&relay->about.array.layout, asked);
        if (!region_empty(&slab))
            status = send_request(relay, asked, type, NULL, 0, NULL);
        asked += !failed(status);
    }
    for (int rank = 0; rank < asked; rank++) {
        char says = 1;
        struct status outcome =
            relay->fds[rank] >= 0 ? receive_outcome(relay, rank, &says, all_say != NULL) : status_ok();
        status = failed(status) ? status : outcome;
        if (all_say)
            *all_say &= says && !failed(status);
    }
    return status;
}

struct status relay_create(struct relay *relay)
{
    return ask_all(relay, MESSAGE_CREATE, NULL);
}

struct status relay_open(struct relay *relay)
{
    return ask_all(relay, MESSAGE_OPEN, NULL);
}

struct status relay_sync(struct relay *relay)
{
    return ask_all(relay, MESSAGE_SYNC, NULL);
}

struct status relay_store(struct relay *relay, bool *done)
{
    *done = true;
    struct status status = ask_all(relay, MESSAGE_STORE, done);
    *done &= !failed(status);
    return status;
}

/* `region` of a view as it travels, without gaps: where it lies if it has none there, else in the packing buffer. */
static struct view as_sent(const struct relay *relay, const struct view *cells, const struct region *region)
{
    struct view dense = view_dense(view_at(cells, region->start), region, cells->cell_size);
    FOR_EACH_AXIS (axis)
        if (region_extent(region, axis) > 1 && cells->stride[axis] != dense.stride[axis])
            dense.data = relay->packed;
    return dense;
}

struct status relay_write(struct relay *relay, const struct view *cells)
{
    struct status status = status_ok();
    for (int rank = 0; rank < relay->membership->size && !failed(status); rank++) {
        struct region slab = layout_slab(&relay->about.array.layout, rank);
        struct region part = region_intersect(&slab, &cells->region);
        if (region_empty(&part))
            continue;
        struct view sent = as_sent(relay, cells, &part);
        if (sent.data == relay->packed)
            view_copy(&sent, cells, &part);
        status = send_request(relay, rank, MESSAGE_WRITE, &part, sizeof part, &sent);
    }
    return status;
}

struct status relay_read(struct relay *relay, const struct selection *selection, const struct view *into)
{
    struct status status = status_ok();
    /* All are asked before any is heard, so that they gather side by side. */
    for (int hearing = 0; hearing < 2; hearing++) {
        for (int rank = 0; rank < relay->membership->size && !failed(status); rank++) {
            struct region slab = layout_slab(&relay->about.array.layout, rank);
            struct selection request = *selection;
            request.cells = selection_within(selection, &slab);
            if (region_empty(&slab) || region_empty(&request.cells))
                continue;
            if (!hearing) {
                status = send_request(relay, rank, MESSAGE_READ, &request, sizeof request, NULL);
                continue;
            }
            struct view sent = as_sent(relay, into, &request.cells);
            status = receive_outcome(relay, rank, sent.data, (size_t)view_bytes(&sent));
            if (!failed(status) && sent.data == relay->packed)
                view_copy(into, &sent, &sent.region);
        }
    }
    return status;
}
