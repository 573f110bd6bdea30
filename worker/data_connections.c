#include "worker/data_connections.h"

#include <stdlib.h>

#include "os/log.h"
#include "os/net/acceptor.h"
#include "protocol/channel.h"
#include "store/copy.h"

/* Write-back goes in short steps, so that the server can interrupt it for a job. */
static const double store_step_seconds = 0.05;

struct connection {
    struct worker *worker;
    int fd;
    struct message_header header;
    struct data_subject about;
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
    struct worker *worker = connection->worker;
    const struct data_subject *about = &connection->about;
    struct shard *shard = NULL;
    struct status status = about->buffer
                               ? loan_adopt(&worker->lender.loans, about->buffer, &about->array, about->rank, &shard)
                               : shard_create(&worker->memory, &about->array, about->rank, &shard);
    if (shard && !about->buffer) {
        shard->slab.cold = about->cold;
        status = shard->slab.cold ? status : shard_expect_cells(shard);
    }
    if (!failed(status))
        status = shard_table_add(&worker->shards, shard);
    shard_release(shard);
    return send_outcome(connection, status, 0);
}

static struct status find_shard(struct connection *connection, struct shard **shard)
{
    struct worker *worker = connection->worker;
    return shard_table_find(&worker->shards, &worker->memory, &connection->about.array, connection->about.rank, shard);
}

static struct status open_shard(struct connection *connection)
{
    struct shard *shard = NULL;
    struct status status = find_shard(connection, &shard);
    shard_release(shard);
    return send_outcome(connection, status, 0);
}

/* Copies the selected cells between the shard and the connection's buffer. */
static struct status copy_cells(struct connection *connection, const struct selection *selection, bool writing,
                                size_t *bytes)
{
    struct shard *shard;
    struct status status = find_shard(connection, &shard);
    if (failed(status))
        return status;
    struct view buffer = view_dense(connection->cells, &selection->cells, dtype_size(shard->layout.dtype));
    struct region bounds = selection_bounds(selection);
    *bytes = (size_t)view_bytes(&buffer);
    if (*bytes > CHUNK_BYTES || !region_contains(&shard->slab.region, &bounds))
        status = status_error(STATUS_INTERNAL, "a region request does not fit the worker's slab");
    for (struct grid_walk walk = shard_walk(shard, &bounds); !failed(status) && grid_walk_next(&walk);) {
        struct selection part = *selection;
        part.cells = selection_within(selection, &walk.part);
        if (region_empty(&part.cells))
            continue;
        struct view host = view_part(&buffer, &part.cells);
        status = writing ? shard_fill(shard, &walk, &host)
                         : block_read(shard->memory, shard_block(shard, &walk), &part, &host, TIER_HOST);
    }
    shard_release(shard);
    return status;
}

static struct status write_region(struct connection *connection)
{
    struct region region;
    struct status status = channel_receive_part(connection->fd, &connection->header, &region, sizeof region);
    size_t bytes = connection->header.size;
    if (!failed(status))
        status = bytes > CHUNK_BYTES
                     ? channel_unexpected(&connection->header)
                     : channel_receive_part(connection->fd, &connection->header, connection->cells, bytes);
    if (failed(status) || failed(connection->write_failure))
        return status;
    struct selection selection = selection_of_region(&region);
    connection->write_failure = copy_cells(connection, &selection, true, &bytes);
    return status;
}

static struct status read_region(struct connection *connection)
{
    struct selection selection;
    struct status status = channel_receive_part(connection->fd, &connection->header, &selection, sizeof selection);
    if (failed(status))
        return status;
    size_t bytes = 0;
    status = copy_cells(connection, &selection, false, &bytes);
    return send_outcome(connection, status, bytes);
}

/* This holds no reference during the sync, which may be long, so a dropped shard frees its memory at once. */
static struct status sync_shard(struct connection *connection)
{
    const struct data_subject *about = &connection->about;
    struct status synced = copy_sync_slab(connection->worker->block_dir, &about->array.copy, about->rank);
    struct shard *shard;
    struct status status = find_shard(connection, &shard);
    if (failed(status))
        return status;
    if (atomic_fetch_or(&shard->sync_failed, failed(synced)) && !failed(synced))
        synced = status_error(STATUS_INTERNAL, "the disk failed to write this array before; compute it again");
    shard->stored = !failed(synced);
    shard_release(shard);
    return synced;
}

static struct status store_shard(struct connection *connection)
{
    struct shard *shard;
    bool whole = false, stored = false;
    struct status status = find_shard(connection, &shard);
    if (!failed(status)) {
        stored = shard->stored;
        status = stored ? status : shard_write_out(shard, store_step_seconds, &whole);
        shard_release(shard);
    }
    if (whole)
        stored = !failed(status = sync_shard(connection));
    connection->cells[0] = (char)stored;
    return send_outcome(connection, status, 1);
}

static struct status serve_request(struct connection *connection)
{
    struct status status = channel_receive_header(connection->fd, &connection->header);
    if (failed(status))
        return status;
    switch (connection->header.type) {
    case MESSAGE_CREATE:
        return create_shard(connection);
    case MESSAGE_OPEN:
        return open_shard(connection);
    case MESSAGE_WRITE:
        return write_region(connection);
    case MESSAGE_SYNC:
        return send_outcome(connection, connection->write_failure, 0);
    case MESSAGE_READ:
        return read_region(connection);
    case MESSAGE_STORE:
        return store_shard(connection);
    default:
        return channel_unexpected(&connection->header);
    }
}

static void serve_connection(void *worker, int fd)
{
    struct connection connection = {.worker = worker, .fd = fd};
    struct status status = channel_admit(fd, connection.worker->secret);
    if (!failed(status))
        status = channel_expect(fd, MESSAGE_SUBJECT, &connection.header, &connection.about, sizeof connection.about);
    if (failed(status))
        log_event(LOG_WARNING, "refused a data connection: %s", status.message);
    else
        connection.cells = malloc(CHUNK_BYTES);
    /* The server goes at its client's pace, and closes the connection when it gives that client up. */
    socket_set_timeout(fd, 0);
    socket_watch_peer(fd, 0);
    while (connection.cells && !failed(status))
        status = serve_request(&connection);
    free(connection.cells);
}

struct status data_connections_serve(struct worker *worker, int listener)
{
    return acceptor_start(listener, "data", serve_connection, worker);
}
