#include "server/relay.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/text.h"
#include "protocol/channel.h"

struct status relay_prepare(struct relay *relay, const struct cluster *cluster, const struct holding *cells)
{
    *relay = (struct relay){.cells = *cells, .links = calloc((size_t)cells->layout.ranks, sizeof *relay->links)};
    text_copy(relay->secret, sizeof relay->secret, cluster->secret);
    for (int rank = 0; relay->links && rank < cells->layout.ranks; rank++)
        relay->links[rank] = (struct relay_link){cluster->members[rank].description.data_endpoint, -1};
    relay->packed = malloc(RELAY_BYTES);
    return relay->links && relay->packed ? status_ok() : status_no_memory();
}

void relay_close(struct relay *relay)
{
    for (int rank = 0; relay->links && rank < relay->cells.layout.ranks; rank++)
        if (relay->links[rank].fd >= 0)
            close(relay->links[rank].fd);
    free(relay->links);
    free(relay->packed);
    *relay = (struct relay){0};
}

static struct status blame_link(int rank, struct status status)
{
    if (!failed(status))
        return status;
    return status_error(STATUS_UNAVAILABLE, "worker w%d does not answer (%.300s); try again", rank, status.message);
}

static struct status send_request(struct relay *relay, int rank, enum message_type type, const void *body, size_t size,
                                  const struct view *cells)
{
    struct relay_link *link = &relay->links[rank];
    struct status status = link->fd < 0 ? channel_open(&link->endpoint, relay->secret, &link->fd) : status_ok();
    if (!failed(status))
        status =
            channel_send(link->fd, type, body, size, cells ? cells->data : NULL, cells ? (size_t)view_bytes(cells) : 0);
    return blame_link(rank, status);
}

static struct status receive_outcome(struct relay *relay, int rank, const struct view *cells)
{
    struct message_header header;
    struct status outcome = status_ok();
    int fd = relay->links[rank].fd;
    struct status status = channel_expect(fd, MESSAGE_OUTCOME, &header, &outcome, sizeof outcome);
    if (!failed(status) && !failed(outcome) && cells)
        status = channel_receive_part(fd, &header, cells->data, (size_t)view_bytes(cells));
    return failed(status) ? blame_link(rank, status) : outcome;
}

/* Asks every worker that has a slab. All that were asked are heard, so none is still at it on return. */
static struct status ask_all(struct relay *relay, enum message_type type, const void *body, size_t size)
{
    struct status status = status_ok();
    int asked = 0;
    while (asked < relay->cells.layout.ranks && !failed(status)) {
        struct region slab = layout_slab(&relay->cells.layout, asked);
        if (!region_empty(&slab))
            status = send_request(relay, asked, type, body, size, NULL);
        asked += !failed(status);
    }
    for (int rank = 0; rank < asked; rank++) {
        struct status outcome = relay->links[rank].fd >= 0 ? receive_outcome(relay, rank, NULL) : status_ok();
        status = failed(status) ? status : outcome;
    }
    return status;
}

struct status relay_create(struct relay *relay)
{
    struct create_request request = {relay->cells.key, relay->cells.layout};
    return ask_all(relay, MESSAGE_CREATE, &request, sizeof request);
}

struct status relay_sync(struct relay *relay)
{
    return ask_all(relay, MESSAGE_SYNC, NULL, 0);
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
    for (int rank = 0; rank < relay->cells.layout.ranks && !failed(status); rank++) {
        struct region slab = layout_slab(&relay->cells.layout, rank);
        struct write_request request = {relay->cells.key, region_intersect(&slab, &cells->region)};
        if (region_empty(&request.region))
            continue;
        struct view sent = as_sent(relay, cells, &request.region);
        if (sent.data == relay->packed)
            view_copy(&sent, cells, &request.region);
        status = send_request(relay, rank, MESSAGE_WRITE, &request, sizeof request, &sent);
    }
    return status;
}

struct status relay_read(struct relay *relay, const struct selection *selection, const struct view *into)
{
    struct status status = status_ok();
    /* All are asked before any is heard, so that they gather side by side. */
    for (int hearing = 0; hearing < 2; hearing++) {
        for (int rank = 0; rank < relay->cells.layout.ranks && !failed(status); rank++) {
            struct region slab = layout_slab(&relay->cells.layout, rank);
            struct read_request request = {relay->cells.key, *selection};
            request.selection.cells = selection_within(selection, &slab);
            if (region_empty(&slab) || region_empty(&request.selection.cells))
                continue;
            if (!hearing) {
                status = send_request(relay, rank, MESSAGE_READ, &request, sizeof request, NULL);
                continue;
            }
            struct view sent = as_sent(relay, into, &request.selection.cells);
            status = receive_outcome(relay, rank, &sent);
            if (!failed(status) && sent.data == relay->packed)
                view_copy(into, &sent, &sent.region);
        }
    }
    return status;
}
