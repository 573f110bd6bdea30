#include "server/jobs/draft_removal.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/json.h"
#include "formats/publish/publication.h"
#include "os/clock.h"
#include "os/spin.h"
#include "os/thread.h"
#include "server/files/export_draft.h"

static const double wait_seconds = 0.4;

static void remove_files(const struct draft_removal *removal)
{
    if (removal->publication)
        publication_discard(removal->publication);
    else
        export_discard(removal->draft);
    if (removal->lock >= 0)
        close(removal->lock);
}

static size_t position_of(const struct server *server, int64_t number)
{
    size_t at = 0;
    while (at < server->removals.count && server->removals.items[at]->number != number)
        at++;
    return at;
}

/* If the catalog's row cannot be removed, the next start just finds no files for it. */
static void forget(struct draft_removal *removal)
{
    if (removal->recorded)
        catalog_remove_draft(removal->server->catalog, removal->number);
    publication_free(removal->publication);
    free(removal->draft);
}

static void *run_removal(void *argument)
{
    struct draft_removal *removal = argument;
    struct server *server = removal->server;
    remove_files(removal);
    pthread_mutex_lock(&server->mutex);
    size_t at = position_of(server, removal->number);
    LIST_REMOVE(server->removals, at);
    forget(removal);
    free(removal);
    spin_broadcast(&server->cluster.wakeup);
    pthread_mutex_unlock(&server->mutex);
    return NULL;
}

int64_t draft_removal_start(struct server *server, struct job *job, struct publication *publication)
{
    struct draft_removal removal = {server, ++server->last_removal, job->draft, job->draft_lock, publication, false};
    job->draft = NULL;
    job->draft_lock = -1;
    json_t *record = json_pack("{so}", "draft", json_from_path(removal.draft));
    removal.recorded = !failed(catalog_add_draft(server->catalog, removal.number, record));
    json_decref(record);
    struct draft_removal *copy = LIST_RESERVE(server->removals, 1) ? malloc(sizeof *copy) : NULL;
    if (copy)
        *copy = removal;
    if (copy && !failed(thread_start(NULL, "removal", run_removal, copy))) {
        server->removals.items[server->removals.count++] = copy;
    } else {
        free(copy);
        remove_files(&removal);
        forget(&removal);
    }
    return removal.number;
}

/* If the catalog could not record the draft, this waits until it is gone: once the job ends, a restart would not find
 * it. */
void draft_removal_await(struct server *server, int64_t number)
{
    double deadline = clock_seconds() + wait_seconds;
    for (size_t at; (at = position_of(server, number)) < server->removals.count;) {
        bool recorded = server->removals.items[at]->recorded;
        if (recorded && clock_seconds() >= deadline)
            return;
        condition_wait_until(&server->cluster.wakeup, &server->mutex, recorded ? deadline : clock_seconds() + 1);
    }
}

struct status draft_removals_recover(struct server *server)
{
    for (;;) {
        json_t *record = NULL;
        struct status status = catalog_next_draft(server->catalog, &server->last_removal, &record);
        if (!record)
            return status;
        char *draft = json_to_path(json_object_get(record, "draft"));
        json_decref(record);
        if (!draft)
            continue;
        export_discard(draft);
        free(draft);
        catalog_remove_draft(server->catalog, server->last_removal);
    }
}
