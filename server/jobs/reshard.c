#include "server/jobs/reshard.h"

#include <stdlib.h>

#include "os/clock.h"
#include "os/log.h"
#include "server/arrays/data_connections.h"
#include "server/arrays/fallback.h"
#include "server/jobs/queue.h"
#include "server/jobs/replay.h"

static const double retry_seconds = 5;

/* Fails if the active job is to stop, or the server is. A move is long, so this also enforces the jobs' timeouts. */
static struct status check_stop(struct server *server)
{
    jobs_enforce_timeouts(server);
    return server->active && failed(server->active->stop) ? server->active->stop : server_check_open(server);
}

static struct status copy_block(struct data_connections *from, struct data_connections *to, const struct region *block,
                                char *buffer)
{
    int64_t cell_size = dtype_size(from->subject.array.layout.dtype);
    struct grid chunks = grid_of_chunks(block, DATA_CHUNK_BYTES / cell_size);
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&chunks, block); !failed(status) && grid_walk_next(&walk);) {
        struct selection selection = selection_of_region(&walk.part);
        struct view cells = view_dense(buffer, &walk.part, cell_size);
        status = data_connections_read(from, &selection, &cells);
        if (!failed(status))
            status = data_connections_write(to, &cells);
    }
    return status;
}

static struct status copy_cells(struct server *server, struct data_connections *from, struct data_connections *to)
{
    char *buffer = malloc(DATA_CHUNK_BYTES);
    struct grid blocks = layout_blocks(&from->subject.array.layout);
    pthread_mutex_unlock(&server->mutex);
    struct status status = buffer ? data_connections_create_array(to) : status_no_memory();
    for (struct grid_walk walk = grid_walk_over(&blocks, &blocks.whole); !failed(status) && grid_walk_next(&walk);) {
        status = copy_block(from, to, &walk.part, buffer);
        pthread_mutex_lock(&server->mutex);
        status = failed(status) ? status : check_stop(server);
        pthread_mutex_unlock(&server->mutex);
    }
    if (!failed(status))
        status = data_connections_sync(to);
    pthread_mutex_lock(&server->mutex);
    free(buffer);
    return status;
}

/* While new workers take over from old ones on the same host, each set may use all of the host's memory. If the arrays
 * are large, the new workers therefore write what they receive straight to the disk. */
static bool would_crowd_host(const struct server *server, const struct placement *placement)
{
    const struct worker_description *about = &placement->membership->members[0]->description;
    return server->cluster.launcher.shares_host && !about->remote && placement->membership->members[0]->draining &&
           server->arrays.placements.unstored_bytes > about->memory_limit / 4 * placement->membership->size;
}

/* Replaces `*slot` with a placement on the present membership, unless it was replaced or stored during the copy. */
static struct status move_placement(struct server *server, struct placement **slot)
{
    struct placements *placements = &server->arrays.placements;
    struct placement *old = *slot;
    if (!old || placement_adopt_membership(placements, old))
        return status_ok();
    struct data_connections from = {0}, to = {0};
    struct placement *fresh = placement_new(placements, old->layout, old->copy != NULL);
    struct status status = fresh ? data_connections_prepare(&from, placements, old) : status_no_memory();
    if (!failed(status))
        status = data_connections_prepare(&to, placements, fresh);
    to.subject.cold = would_crowd_host(server, old);
    if (!failed(status))
        status = copy_cells(server, &from, &to);
    if (!failed(status) && *slot == old && !(old->copy && old->copy->stored)) {
        placement_release(placements, slot);
        *slot = placement_share(fresh);
    }
    data_connections_close(&from);
    data_connections_close(&to);
    placement_release(placements, &fresh);
    return status;
}

struct status reshard_array(struct server *server, struct array *array)
{
    struct array_table *table = &server->arrays;
    struct status status = array_place(table, array);
    if (failed(status) || !array->placement || array->placement->membership == server->cluster.membership)
        return status;
    status = move_placement(server, &array->placement);
    if (status.code == STATUS_DATA_LOSS && failed(status = array_recover_from_damage(table, array, status))) {
        array->failure = status;
        placement_release(&table->placements, &array->placement);
    }
    return failed(status) ? status : array_place(table, array);
}

struct status reshard_job(struct server *server, struct job *job)
{
    struct status status = status_ok();
    for (int slot = -1; slot < KEPT_SLOTS && !failed(status); slot++) {
        struct placement **placement = slot < 0 ? &job->placement : &job->kept[slot];
        if (*placement && placement_lost_member(*placement))
            job_reset(server, job);
        status = move_placement(server, placement);
    }
    return status;
}

static void retry_if_failed(struct server *server, struct status status)
{
    if (!failed(status) || status.code == STATUS_DATA_LOSS || server->cluster.stopping)
        return;
    log_event(LOG_WARNING, "some cells stay where they are for now: %s", status.message);
    server->reshard_at = clock_seconds() + retry_seconds;
}

static void reshard_or_replay(struct server *server, struct array *array)
{
    struct array_table *table = &server->arrays;
    if (array->placement && array->copy && !placement_adopt_membership(&table->placements, array->placement))
        placement_release(&table->placements, &array->placement);
    struct status status = array_check_available(table, array);
    if (!failed(status) && array->placement && server->cluster.membership->size > 0)
        status = reshard_array(server, array);
    if (!failed(status) && array_needs_replay(array) && array_named(table, array->id) == array)
        status = replay_start(server, array, INT64_MIN);
    retry_if_failed(server, status);
}

void reshard_all(struct server *server)
{
    struct array_table *table = &server->arrays;
    server->reshard_at = 0;
    server->reshards++;
    for (struct array *array = NULL; (array = array_next_shared(table, array));)
        if (array->state == ARRAY_WHOLE && server->cluster.linked)
            reshard_or_replay(server, array);
    for (size_t at = 0; at < job_count(server) && server->cluster.membership->size > 0; at++) {
        struct job *job = job_at(server, at);
        if (job->has_thread || job->pass)
            continue;
        job->references++;
        retry_if_failed(server, reshard_job(server, job));
        job_release(server, job);
    }
}
