/* Data connections: the server's uploads and downloads. Each has a thread, so they go on while a job runs. */
#include <stdlib.h>
#include <unistd.h>

#include "executor/executor.h"
#include "os/log.h"
#include "os/thread.h"
#include "protocol/channel.h"

struct connection {
    struct executor *executor;
    int fd;
    struct message_header header;
    char *cells;
    struct status write_failure;
};

/* Each handler returns an error only if the connection can go no further. */

static struct status send_outcome(struct connection *connection, struct status outcome, size_t cell_bytes)
{
    return channel_send(connection->fd, MESSAGE_OUTCOME, &outcome, sizeof outcome, connection->cells,
                        failed(outcome) ? 0 : cell_bytes);
}

static struct status create_shard(struct connection *connection)
{
    struct executor *executor = connection->executor;
    struct create_request request;
    struct status status = channel_receive_part(connection->fd, &connection->header, &request, sizeof request);
    if (failed(status))
        return status;
    struct shard *shard = NULL;
    status = shard_create(&executor->memory, &request.layout, executor->rank, &shard);
    if (!failed(status))
        status = shard_table_add(&executor->shards, request.key, shard);
    shard_release(shard);
    return send_outcome(connection, status, 0);
}

/* Copies the selected cells between a shard and the connection's buffer. */
static struct status copy_cells(struct connection *connection, uint64_t key, const struct selection *selection,
                                enum copy_direction direction, size_t *bytes)
{
    struct device *device = connection->executor->device;
    struct shard *shard;
    struct status status = shard_table_find(&connection->executor->shards, key, &shard);
    if (failed(status))
        return status;
    struct view buffer = view_dense(connection->cells, &selection->cells, dtype_size(shard->layout.dtype));
    struct region bounds = selection_bounds(selection);
    *bytes = (size_t)view_bytes(&buffer);
    if (*bytes > CHUNK_BYTES || !region_contains(&shard->slab, &bounds))
        status = status_error(STATUS_INTERNAL, "a region request does not fit the worker's slab");
    LIST(struct copy) copies = {0};
    struct grid_walk walk = shard_walk(shard, &bounds);
    while (!failed(status) && grid_walk_next(&walk)) {
        struct region selected = selection_within(selection, &walk.piece);
        if (region_empty(&selected))
            continue;
        struct view block = shard_piece(shard, &walk);
        struct view resident = selection_view(selection, &block), host = view_part(&buffer, &selected);
        struct copy copy = direction == COPY_TO_HOST ? (struct copy){host, resident} : (struct copy){resident, host};
        if (!LIST_APPEND(copies, copy))
            status = status_no_memory();
    }
    if (!failed(status))
        status = device->ops->copy(device, direction, copies.items, copies.count);
    free(copies.items);
    shard_release(shard);
    return status;
}

static struct status write_region(struct connection *connection)
{
    struct write_request request;
    struct status status = channel_receive_part(connection->fd, &connection->header, &request, sizeof request);
    size_t bytes = connection->header.size;
    if (!failed(status))
        status = bytes > CHUNK_BYTES
                     ? channel_unexpected(&connection->header)
                     : channel_receive_part(connection->fd, &connection->header, connection->cells, bytes);
    if (failed(status) || failed(connection->write_failure))
        return status;
    struct selection selection = {.step = {1, 1, 1, 1, 1}, .cells = request.region};
    connection->write_failure = copy_cells(connection, request.key, &selection, COPY_TO_DEVICE, &bytes);
    return status;
}

static struct status read_region(struct connection *connection)
{
    struct read_request request;
    struct status status = channel_receive_part(connection->fd, &connection->header, &request, sizeof request);
    if (failed(status))
        return status;
    size_t bytes = 0;
    status = copy_cells(connection, request.key, &request.selection, COPY_TO_HOST, &bytes);
    return send_outcome(connection, status, bytes);
}

static struct status serve_request(struct connection *connection)
{
    struct status status = channel_receive_header(connection->fd, &connection->header);
    if (failed(status))
        return status;
    switch (connection->header.type) {
    case MESSAGE_CREATE:
        return create_shard(connection);
    case MESSAGE_WRITE:
        return write_region(connection);
    case MESSAGE_SYNC:
        return send_outcome(connection, connection->write_failure, 0);
    case MESSAGE_READ:
        return read_region(connection);
    default:
        return channel_unexpected(&connection->header);
    }
}

static void *serve_connection(void *argument)
{
    struct connection *connection = argument;
    struct status status = channel_admit(connection->fd, connection->executor->secret);
    if (failed(status))
        log_event(LOG_WARNING, "refused a data connection: %s", status.message);
    else
        connection->cells = malloc(CHUNK_BYTES);
    /* The server goes at its client's pace, and closes the connection when it gives that client up. */
    socket_set_timeout(connection->fd, 0);
    while (connection->cells && !failed(status))
        status = serve_request(connection);
    close(connection->fd);
    free(connection->cells);
    free(connection);
    return NULL;
}

static void *accept_connections(void *argument)
{
    struct connection *listener = argument;
    for (int fd; !failed(socket_accept(listener->fd, &fd));) {
        struct connection *connection = calloc(1, sizeof *connection);
        if (connection)
            *connection = (struct connection){.executor = listener->executor, .fd = fd};
        if (!connection || failed(thread_start(NULL, "regions", serve_connection, connection))) {
            close(fd);
            free(connection);
        }
    }
    free(listener);
    return NULL;
}

struct status executor_serve_regions(struct executor *executor, int listener)
{
    struct connection *listening = calloc(1, sizeof *listening);
    if (!listening)
        return status_no_memory();
    *listening = (struct connection){.executor = executor, .fd = listener};
    struct status status = thread_start(NULL, "accept", accept_connections, listening);
    if (failed(status))
        free(listening);
    return status;
}
