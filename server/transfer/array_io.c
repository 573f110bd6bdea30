#include "server/transfer/array_io.h"

#include "os/clock.h"
#include "os/thread.h"
#include "server/arrays/fallback.h"
#include "server/arrays/write_back.h"
#include "server/jobs/replay.h"

enum { MOST_TRIES = 4 };

static const double notice_seconds = 0.2;

static struct status await_cells(struct server *server, struct array *array)
{
    for (;;) {
        struct status status = array_check_available(&server->arrays, array);
        if (failed(status) || (array->placement && !placement_lost_member(array->placement)))
            return status;
        status = server_check_open(server);
        if (!failed(status))
            status = cluster_await_ready(&server->cluster, WORKER_WAIT_SECONDS);
        if (!failed(status))
            status = array_place(&server->arrays, array);
        if (!failed(status) && array_needs_replay(array) && !failed(status = replay_start(server, array, INT64_MAX)))
            condition_wait_until(&server->cluster.wakeup, &server->mutex, clock_seconds() + 1);
        if (failed(status))
            return status;
    }
}

static struct status connect_reader(struct array_reader *reader)
{
    data_connections_close(&reader->connections);
    struct status status = await_cells(reader->server, reader->array);
    return failed(status) ? status
                          : data_connections_prepare(&reader->connections, &reader->server->arrays.placements,
                                                     reader->array->placement);
}

struct status array_reader_open(struct array_reader *reader, struct server *server, struct array *array)
{
    *reader = (struct array_reader){.server = server, .array = array_share(array)};
    return connect_reader(reader);
}

void array_reader_close(struct array_reader *reader)
{
    data_connections_close(&reader->connections);
    if (reader->array) {
        array_renew(reader->array);
        array_release(&reader->server->arrays, reader->array);
    }
    reader->array = NULL;
}

struct status array_reader_read(struct array_reader *reader, const struct selection *selection, const struct view *into)
{
    struct server *server = reader->server;
    for (int tries = 1;; tries++) {
        struct status status = data_connections_read(&reader->connections, selection, into);
        if (status.code != STATUS_UNAVAILABLE && status.code != STATUS_DATA_LOSS)
            return status;
        if (tries == MOST_TRIES)
            return status_at(NULL, status);
        /* A data connection may fail before the control connection has shown that the worker is lost. */
        if (status.code == STATUS_UNAVAILABLE)
            clock_sleep(notice_seconds * tries);
        pthread_mutex_lock(&server->mutex);
        status = status.code == STATUS_DATA_LOSS ? array_recover_from_damage(&server->arrays, reader->array, status)
                                                 : status_ok();
        if (!failed(status))
            status = connect_reader(reader);
        pthread_mutex_unlock(&server->mutex);
        if (failed(status))
            return status;
    }
}

struct status array_writer_open(struct server *server, struct array *array, uint64_t buffer,
                                struct data_connections *connections)
{
    struct placements *placements = &server->arrays.placements;
    struct layout layout = {array->info.shape, array->info.dtype, array->split_axis, 0};
    pthread_mutex_lock(&server->mutex);
    struct status status = cluster_await_ready(&server->cluster, WORKER_WAIT_SECONDS);
    if (!failed(status))
        status = status_at("body", placements_check_room(placements, array_bytes(array), true));
    if (!failed(status))
        status = status_at("body", server_check_block_room(server, array));
    if (!failed(status))
        status = (array->placement = placement_new(placements, layout, array->durable))
                     ? data_connections_prepare(connections, placements, array->placement)
                     : status_no_memory();
    pthread_mutex_unlock(&server->mutex);
    connections->subject.buffer = buffer;
    return failed(status) ? status : data_connections_create_array(connections);
}

struct status array_writer_finish(struct server *server, struct array *array, struct data_connections *connections)
{
    struct status status = connections->subject.buffer ? status_ok() : data_connections_sync(connections);
    pthread_mutex_lock(&server->mutex);
    if (!failed(status) && array->durable)
        status = write_back_store_now(server, array, NULL);
    pthread_mutex_unlock(&server->mutex);
    return status;
}
