#include "server/arrays/write_back.h"

#include <stdlib.h>

#include "os/clock.h"
#include "os/log.h"
#include "os/thread.h"
#include "server/arrays/data_connections.h"
#include "server/arrays/fallback.h"
#include "server/arrays/recipe.h"
#include "server/arrays/record.h"
#include "store/copy.h"

/* Write-back waits a little, since many results are overwritten within moments, and it should not slow a new job. */
static const double poll_seconds = 0.25, least_age = 1, overdue_age = 15, retry_seconds = 10, maintenance_seconds = 1;

/* Files are removed only after the catalog has synced the change that made them unwanted. */
static void remove_unwanted(struct server *server)
{
    struct array_table *table = &server->arrays;
    if (table->unwanted.count > 0) {
        struct status status = catalog_begin(server->catalog);
        for (size_t i = 0; i < table->unwanted.count && !failed(status); i++)
            status = catalog_remove_array(server->catalog, table->unwanted.items[i].etag);
        /* A failure does no harm: the next start removes records that have no name. */
        catalog_end(server->catalog, status);
        table->unwanted.count = 0;
    }
    if (!table->unsynced && table->placements.unwanted.count == 0)
        return;
    struct placements taken = table->placements;
    table->placements.unwanted = (__typeof__(taken.unwanted)){0};
    table->unsynced = false;
    catalog_want_sync(server->catalog);
    pthread_mutex_unlock(&server->mutex);
    struct status status = catalog_sync(server->catalog);
    if (failed(status))
        log_event(LOG_ERROR, "%s", status.message);
    for (size_t i = 0; i < taken.unwanted.count; i++)
        copy_remove(server->block_dir, &taken.unwanted.items[i].files);
    pthread_mutex_lock(&server->mutex);
    for (size_t i = 0; i < taken.unwanted.count; i++)
        table->placements.unwanted_bytes -= copy_stored_bytes(&taken.unwanted.items[i]);
    free(taken.unwanted.items);
}

static struct status store_some(struct server *server, struct data_connections *connections, bool *done)
{
    pthread_mutex_unlock(&server->mutex);
    struct status status = data_connections_store(connections, done);
    pthread_mutex_lock(&server->mutex);
    return status;
}

static void adopt_copy(struct server *server, struct array *array)
{
    array->copy = array->placement->copy;
    array->copy->references++;
    placement_mark_stored(&server->arrays.placements, array->placement);
    server->totals.stored_bytes += array_bytes(array);
    recipe_unpin(&server->arrays, array);
    /* With the copy stored, a draining worker that holds the array can leave. */
    if (array->placement->membership != server->cluster.membership)
        server_reshard_soon(server);
}

struct status write_back_store_now(struct server *server, struct array *array, const struct status *stop)
{
    struct data_connections connections;
    struct status status = data_connections_prepare(&connections, &server->arrays.placements, array->placement);
    for (bool done = false; !done && !failed(status);) {
        status = store_some(server, &connections, &done);
        if (!done && !failed(status))
            status = stop && failed(*stop) ? *stop : server_check_open(server);
    }
    data_connections_close(&connections);
    if (!failed(status))
        adopt_copy(server, array);
    return status;
}

static double age_of(const struct array *array)
{
    return fabs((double)(clock_wall_micros() - array->create_time) / 1e6);
}

static struct status record_copy(struct server *server, struct array *array)
{
    array->copy = array->placement->copy;
    struct status status = array_record_write(&server->arrays, array);
    array->copy = NULL;
    if (!failed(status))
        adopt_copy(server, array);
    return status;
}

static bool has_placement(const struct array *array, uint64_t key)
{
    return array->placement && array->placement->key == key;
}

/* Without a `deadline`, this gives way to jobs until the array is overdue. */
static void store_in_background(struct server *server, struct array *array, double deadline)
{
    struct data_connections connections;
    struct status status = data_connections_prepare(&connections, &server->arrays.placements, array->placement);
    uint64_t key = array->placement->key;
    /* The placement is not held, so that deleting the array meanwhile frees its memory at once. */
    placement_release(&server->arrays.placements, &connections.placement);
    array->pinning_references++;
    connections.timeout = deadline > 0 ? fmax(deadline - clock_seconds(), 0.001) : connections.timeout;
    bool done = false;
    while (!done && !failed(status) && has_placement(array, key) &&
           (deadline > 0 ? clock_seconds() < deadline : !server->cluster.stopping)) {
        if (deadline == 0 && server->active && age_of(array) < overdue_age)
            break;
        status = store_some(server, &connections, &done);
        if (!done && !server->active)
            remove_unwanted(server);
    }
    array->pinning_references--;
    if (!has_placement(array, key))
        status = status_ok();
    else if (done)
        status = record_copy(server, array);
    if (failed(status)) {
        log_event(LOG_WARNING, "array \"%s\" is kept by its recipe alone for now: %s", array->id, status.message);
        array->store_after = clock_seconds() + (status.code == STATUS_UNAVAILABLE ? least_age : retry_seconds);
    }
    data_connections_close(&connections);
}

static void store_due(struct server *server, double deadline)
{
    struct array_table *table = &server->arrays;
    if (table->pinned_recipes == 0)
        return;
    for (struct array *array = NULL; (array = array_next_shared(table, array));) {
        bool due = deadline > 0 || (age_of(array) >= least_age && clock_seconds() >= array->store_after &&
                                    (!server->active || age_of(array) >= overdue_age));
        if (array->state == ARRAY_WHOLE && array->recipe.pinned && due &&
            !failed(array_check_available(table, array)) && array->placement)
            store_in_background(server, array, deadline);
    }
}

void *write_back_run(void *argument)
{
    struct server *server = argument;
    pthread_mutex_lock(&server->mutex);
    for (double maintain_at = 0, remove_by = 0; !server->cluster.stopping;) {
        if (clock_seconds() >= maintain_at)
            arrays_expire(&server->arrays);
        store_due(server, 0);
        /* Removing a large file takes a core, so it waits a moment for the active job to end. */
        if (!server->active || server->arrays.placements.unwanted.count == 0 ||
            (remove_by > 0 && clock_seconds() > remove_by)) {
            remove_unwanted(server);
            remove_by = 0;
        } else if (remove_by == 0) {
            remove_by = clock_seconds() + 2 * poll_seconds;
        }
        if (clock_seconds() >= maintain_at && catalog_maintain(server->catalog))
            maintain_at = clock_seconds() + maintenance_seconds;
        if (!server->cluster.stopping)
            condition_wait_until(&server->write_back_due, &server->mutex, clock_seconds() + poll_seconds);
    }
    pthread_mutex_unlock(&server->mutex);
    return NULL;
}

void write_back_flush(struct server *server, double deadline)
{
    store_due(server, deadline);
    remove_unwanted(server);
    catalog_maintain(server->catalog);
    if (server->arrays.pinned_recipes > 0)
        log_event(LOG_WARNING, "%lld arrays are left to their recipes, and will be computed again",
                  (long long)server->arrays.pinned_recipes);
}
