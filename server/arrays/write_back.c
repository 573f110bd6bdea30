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

/* Many results are overwritten within moments, and a copy should not slow a job that has just come. */
static const double round_seconds = 0.25, least_age = 1, overdue_age = 15, retry_seconds = 10, tidy_seconds = 1;

/* A file may go only once the change that made it unwanted is on the disk. */
static void remove_unwanted(struct server *server)
{
    struct array_table *table = &server->arrays;
    if (table->unwanted.count > 0) {
        struct status status = catalog_begin(server->catalog);
        for (size_t i = 0; i < table->unwanted.count && !failed(status); i++)
            status = catalog_remove_array(server->catalog, table->unwanted.items[i].etag);
        /* A record without a name goes at the next start anyway. */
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

static struct status store_a_moment(struct server *server, struct relay *relay, bool *done)
{
    pthread_mutex_unlock(&server->mutex);
    struct status status = relay_store(relay, done);
    pthread_mutex_lock(&server->mutex);
    return status;
}

static void take_copy(struct server *server, struct array *array)
{
    array->copy = array->cells->copy;
    array->copy->references++;
    placement_mark_stored(&server->arrays.placements, array->cells);
    server->totals.stored_bytes += array_bytes(array);
    recipe_unpin(&server->arrays, array);
    /* A draining worker may have been waiting for just this. */
    if (array->cells->membership != server->cluster.membership)
        server_settle_soon(server);
}

struct status write_back_store_now(struct server *server, struct array *array, const struct status *stop)
{
    struct relay relay;
    struct status status = relay_prepare(&relay, &server->arrays.placements, array->cells);
    for (bool done = false; !done && !failed(status);) {
        status = store_a_moment(server, &relay, &done);
        if (!done && !failed(status))
            status = stop && failed(*stop) ? *stop : server_check_open(server);
    }
    relay_close(&relay);
    if (!failed(status))
        take_copy(server, array);
    return status;
}

static double age_of(const struct array *array)
{
    return fabs((double)(clock_wall_micros() - array->create_time) / 1e6);
}

static struct status record_copy(struct server *server, struct array *array)
{
    array->copy = array->cells->copy;
    struct status status = array_record_write(&server->arrays, array);
    array->copy = NULL;
    if (!failed(status))
        take_copy(server, array);
    return status;
}

static bool has_cells(const struct array *array, uint64_t key)
{
    return array->cells && array->cells->key == key;
}

/* With a `deadline` it hurries; without one it gives way to jobs until the array is overdue. */
static void store_behind(struct server *server, struct array *array, double deadline)
{
    struct relay relay;
    struct status status = relay_prepare(&relay, &server->arrays.placements, array->cells);
    uint64_t key = array->cells->key;
    /* If the array is deleted meanwhile, the next job should have its memory at once. */
    placement_release(&server->arrays.placements, &relay.cells);
    array->pinning_references++;
    relay.timeout = deadline > 0 ? fmax(deadline - clock_seconds(), 0.001) : relay.timeout;
    bool done = false;
    while (!done && !failed(status) && has_cells(array, key) &&
           (deadline > 0 ? clock_seconds() < deadline : !server->cluster.stopping)) {
        if (deadline == 0 && server->active && age_of(array) < overdue_age)
            break;
        status = store_a_moment(server, &relay, &done);
        if (!done && !server->active)
            remove_unwanted(server);
    }
    array->pinning_references--;
    if (!has_cells(array, key))
        status = status_ok();
    else if (done)
        status = record_copy(server, array);
    if (failed(status)) {
        log_event(LOG_WARNING, "array \"%s\" is kept by its recipe alone for now: %s", array->id, status.message);
        array->store_after = clock_seconds() + (status.code == STATUS_UNAVAILABLE ? least_age : retry_seconds);
    }
    relay_close(&relay);
}

static void store_due(struct server *server, double deadline)
{
    struct array_table *table = &server->arrays;
    if (table->pinned_recipes == 0)
        return;
    for (struct array *array = NULL; (array = array_walk(table, array));) {
        bool due = deadline > 0 || (age_of(array) >= least_age && clock_seconds() >= array->store_after &&
                                    (!server->active || age_of(array) >= overdue_age));
        if (array->state == ARRAY_WHOLE && array->recipe.pinned && due && !failed(array_review(table, array)) &&
            array->cells)
            store_behind(server, array, deadline);
    }
}

void *write_back_run(void *argument)
{
    struct server *server = argument;
    pthread_mutex_lock(&server->mutex);
    for (double tidy_at = 0, remove_by = 0; !server->cluster.stopping;) {
        if (clock_seconds() >= tidy_at)
            arrays_expire(&server->arrays);
        store_due(server, 0);
        /* Removing a large file takes a core from a job that may be over in a moment. */
        if (!server->active || server->arrays.placements.unwanted.count == 0 ||
            (remove_by > 0 && clock_seconds() > remove_by)) {
            remove_unwanted(server);
            remove_by = 0;
        } else if (remove_by == 0) {
            remove_by = clock_seconds() + 2 * round_seconds;
        }
        if (clock_seconds() >= tidy_at && catalog_tidy(server->catalog))
            tidy_at = clock_seconds() + tidy_seconds;
        if (!server->cluster.stopping)
            condition_wait_until(&server->write_back_due, &server->mutex, clock_seconds() + round_seconds);
    }
    pthread_mutex_unlock(&server->mutex);
    return NULL;
}

void write_back_flush(struct server *server, double deadline)
{
    store_due(server, deadline);
    remove_unwanted(server);
    catalog_tidy(server->catalog);
    if (server->arrays.pinned_recipes > 0)
        log_event(LOG_WARNING, "%lld arrays are left to their recipes, and will be computed again",
                  (long long)server->arrays.pinned_recipes);
}
