#include "server/arrays/data_connections.h"

#include <stdlib.h>
#include <unistd.h>

#include "protocol/channel.h"

/* The timeout is long because a disk may be slow. The loss of a worker ends a wait much sooner. */
static const double answer_seconds = 600;

struct status data_connections_prepare(struct data_connections *connections, struct placements *placements,
                                       struct placement *placement)
{
    *connections = (struct data_connections){placements,
                                             placement_share(placement),
                                             membership_share(placement->membership),
                                             {.array = placement_ref(placement)},
                                             answer_seconds,
                                             calloc((size_t)placement->membership->size, sizeof(int)),
                                             malloc(DATA_CHUNK_BYTES)};
    for (int rank = 0; connections->fds && rank < connections->membership->size; rank++)
        connections->fds[rank] = -1;
    return connections->fds && connections->packed ? status_ok() : status_no_memory();
}

void data_connections_close(struct data_connections *connections)
{
    for (int rank = 0; connections->fds && rank < connections->membership->size; rank++) {
        struct member *member = connections->membership->members[rank];
        for (size_t i = member->data_fds.count; i-- > 0;)
            if (member->data_fds.items[i] == connections->fds[rank])
                LIST_REMOVE(member->data_fds, i);
        if (connections->fds[rank] >= 0)
            close(connections->fds[rank]);
    }
    free(connections->fds);
    free(connections->packed);
    placement_release(connections->placements, &connections->placement);
    membership_release(connections->membership);
    *connections = (struct data_connections){0};
}

static struct status worker_error(const struct data_connections *connections, int rank, struct status status)
{
    if (!failed(status))
        return status;
    const struct worker_description *about = &connections->membership->members[rank]->description;
    return status_error(STATUS_UNAVAILABLE, "worker %d on %s does not answer (%.250s); try again", about->slot,
                        about->host, status.message);
}

static struct status connect_to(struct data_connections *connections, int rank)
{
    const struct cluster *cluster = connections->placements->cluster;
    struct member *member = connections->membership->members[rank];
    struct status status = channel_open(&member->description.data_endpoint, cluster->data_secret,
                                        fmin(connections->timeout, SILENCE_SECONDS), &connections->fds[rank]);
    if (failed(status))
        return status;
    pthread_mutex_lock(cluster->mutex);
    if (member->lost)
        status = status_error(STATUS_UNAVAILABLE, "it was lost");
    else if (!LIST_APPEND(member->data_fds, connections->fds[rank]))
        status = status_no_memory();
    pthread_mutex_unlock(cluster->mutex);
    socket_set_timeout(connections->fds[rank], connections->timeout);
    connections->subject.rank = rank;
    return failed(status) ? status
                          : channel_send(connections->fds[rank], MESSAGE_SUBJECT, &connections->subject,
                                         sizeof connections->subject, NULL, 0);
}

static struct status send_request(struct data_connections *connections, int rank, enum message_type type,
                                  const void *body, size_t size, const struct view *cells)
{
    struct status status = connections->fds[rank] < 0 ? connect_to(connections, rank) : status_ok();
    if (!failed(status))
        status = channel_send(connections->fds[rank], type, body, size, cells ? cells->data : NULL,
                              cells ? (size_t)view_bytes(cells) : 0);
    return worker_error(connections, rank, status);
}

static struct status receive_outcome(struct data_connections *connections, int rank, void *tail, size_t tail_size)
{
    struct message_header header;
    struct status outcome = status_ok();
    struct status status = channel_expect(connections->fds[rank], MESSAGE_OUTCOME, &header, &outcome, sizeof outcome);
    if (!failed(status) && !failed(outcome))
        status = channel_receive_part(connections->fds[rank], &header, tail, tail_size);
    return failed(status) ? worker_error(connections, rank, status) : outcome;
}

/* Sends a request to every worker that has a slab. It waits for all that it has asked, even after an error, so none is
 * still working on return. With `all_done`, each answer ends in a byte that says whether that worker is done. */
static struct status ask_all(struct data_connections *connections, enum message_type type, bool *all_done)
{
    struct status status = status_ok();
    int asked = 0;
    while (asked < connections->membership->size && !failed(status)) {
        struct region slab = layout_slab(&connections->subject.array.layout, asked);
        if (!region_empty(&slab))
            status = send_request(connections, asked, type, NULL, 0, NULL);
        asked += !failed(status);
    }
    for (int rank = 0; rank < asked; rank++) {
        char done = 1;
        struct status outcome =
            connections->fds[rank] >= 0 ? receive_outcome(connections, rank, &done, all_done != NULL) : status_ok();
        status = failed(status) ? status : outcome;
        if (all_done)
            *all_done &= done && !failed(status);
    }
    return status;
}

struct status data_connections_create_array(struct data_connections *connections)
{
    return ask_all(connections, MESSAGE_CREATE, NULL);
}

struct status data_connections_open_array(struct data_connections *connections)
{
    return ask_all(connections, MESSAGE_OPEN, NULL);
}

struct status data_connections_sync(struct data_connections *connections)
{
    return ask_all(connections, MESSAGE_SYNC, NULL);
}

struct status data_connections_store(struct data_connections *connections, bool *done)
{
    *done = true;
    struct status status = ask_all(connections, MESSAGE_STORE, done);
    *done &= !failed(status);
    return status;
}

/* A view of `region` without gaps, as messages carry it: in place if the cells are contiguous, else in `packed`. */
static struct view dense_view(const struct data_connections *connections, const struct view *cells,
                              const struct region *region)
{
    struct view dense = view_dense(view_at(cells, region->start), region, cells->cell_size);
    FOR_EACH_AXIS (axis)
        if (region_extent(region, axis) > 1 && cells->stride[axis] != dense.stride[axis])
            dense.data = connections->packed;
    return dense;
}

struct status data_connections_write(struct data_connections *connections, const struct view *cells)
{
    struct status status = status_ok();
    for (int rank = 0; rank < connections->membership->size && !failed(status); rank++) {
        struct region slab = layout_slab(&connections->subject.array.layout, rank);
        struct region part = region_intersect(&slab, &cells->region);
        if (region_empty(&part))
            continue;
        struct view sent = dense_view(connections, cells, &part);
        if (sent.data == connections->packed)
            view_copy(&sent, cells, &part);
        status = send_request(connections, rank, MESSAGE_WRITE, &part, sizeof part, &sent);
    }
    return status;
}

struct status data_connections_read(struct data_connections *connections, const struct selection *selection,
                                    const struct view *into)
{
    struct status status = status_ok();
    /* All requests go out before any answer is read, so that the workers gather their cells in parallel. */
    for (int receiving = 0; receiving < 2; receiving++) {
        for (int rank = 0; rank < connections->membership->size && !failed(status); rank++) {
            struct region slab = layout_slab(&connections->subject.array.layout, rank);
            struct selection request = *selection;
            request.cells = selection_within(selection, &slab);
            if (region_empty(&slab) || region_empty(&request.cells))
                continue;
            if (!receiving) {
                status = send_request(connections, rank, MESSAGE_READ, &request, sizeof request, NULL);
                continue;
            }
            struct view sent = dense_view(connections, into, &request.cells);
            status = receive_outcome(connections, rank, sent.data, (size_t)view_bytes(&sent));
            if (!failed(status) && sent.data == connections->packed)
                view_copy(into, &sent, &sent.region);
        }
    }
    return status;
}
