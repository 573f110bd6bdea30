/* Starting and stopping the server. */
#include <stdlib.h>
#include <unistd.h>

#include "formats/io/scratch.h"
#include "os/clock.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "os/spin.h"
#include "os/thread.h"
#include "server/arrays/write_back.h"
#include "server/jobs/replay.h"
#include "server/jobs/runner.h"
#include "server/recovery.h"

static struct status open_data_dir(struct server *server, const struct server_options *options)
{
    const char *directory = options->data_dir;
    char path[PATH_MAX];
    struct status status = directory_make(directory);
    if (!failed(status))
        status = path_join(directory, "lock", path);
    if (!failed(status))
        status = file_lock(path, &server->lock_fd);
    if (status.code == STATUS_FAILED_PRECONDITION)
        status = status_error(status.code, "another halod is using \"%.300s\"; stop it, or choose another directory",
                              directory);
    if (!failed(status))
        status = path_join(directory, "catalog.db", path);
    if (!failed(status))
        status = catalog_open(path, options->job_retention, options->any_path, &server->catalog);
    return status_at("--data-dir", status);
}

static struct status start_cluster(struct server *server, const struct server_options *options)
{
    struct welcome welcome = {0};
    struct status status = status_ok();
    text_copy(welcome.catalog_id, sizeof welcome.catalog_id, catalog_id(server->catalog));
    /* Several servers may share a block directory, so each has a folder there. */
    if (options->block_dir && !failed(status = directory_make(options->block_dir)) &&
        !failed(status = path_resolve(options->block_dir, welcome.block_dir)))
        status = path_join(welcome.block_dir, welcome.catalog_id, server->block_dir);
    if (failed(status))
        return status_at("--block-dir", status);
    /* The draft of an export to a bucket must be where the workers of every host can write it. */
    if (server->block_dir[0])
        text_copy(server->files.staging, sizeof server->files.staging, server->block_dir);
    /* The mutex keeps workers from joining until recovery has finished. */
    pthread_mutex_lock(&server->mutex);
    status = cluster_start(&server->cluster, &server->mutex, options, &welcome, catalog_epoch(server->catalog));
    if (!failed(status))
        status = server_recover(server);
    server->cluster.stopping = failed(status);
    pthread_mutex_unlock(&server->mutex);
    return status;
}

struct status server_start(const struct server_options *options, struct server **out)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server)
        return status_no_memory();
    pthread_mutex_init(&server->mutex, NULL);
    condition_init(&server->write_back_due);
    server->lock_fd = server->spill_dir.lock_fd = -1;
    server->arrays.placements.cluster = &server->cluster;
    struct status status = user_files_open(&server->files, options);
    if (!failed(status))
        status = open_data_dir(server, options);
    server->arrays.catalog = server->catalog;
    if (!failed(status))
        status = spill_dir_open(options->spill_dir, &server->spill_dir);
    scratch_set_directory(server->spill_dir.path);
    if (!failed(status))
        status = start_cluster(server, options);
    if (!failed(status))
        status = thread_start(&server->write_back, "write-back", write_back_run, server);
    if (!failed(status))
        status = thread_start(&server->runner, "runner", runner_run, server);
    if (failed(status))
        server_stop(server);
    else
        *out = server;
    return status;
}

void server_interrupt(struct server *server)
{
    pthread_mutex_lock(&server->mutex);
    server->cluster.stopping = true;
    spin_broadcast(&server->cluster.wakeup);
    pthread_cond_signal(&server->write_back_due);
    for (size_t i = 0; i < server->jobs.count; i++)
        spin_broadcast(&server->jobs.items[i]->has_ended);
    pthread_mutex_unlock(&server->mutex);
}

bool server_is_stopping(struct server *server)
{
    pthread_mutex_lock(&server->mutex);
    bool stopping = failed(server_check_open(server));
    pthread_mutex_unlock(&server->mutex);
    return stopping;
}

static void join_threads(struct server *server)
{
    if (server->runner)
        pthread_join(server->runner, NULL);
    if (server->write_back)
        pthread_join(server->write_back, NULL);
    server->runner = server->write_back = 0;
}

void server_flush(struct server *server, double seconds)
{
    double deadline = clock_seconds() + seconds;
    join_threads(server);
    pthread_mutex_lock(&server->mutex);
    write_back_flush(server, deadline);
    pthread_mutex_unlock(&server->mutex);
}

void server_stop(struct server *server)
{
    if (server->cluster.mutex) {
        server_interrupt(server);
        join_threads(server);
        pthread_mutex_lock(&server->mutex);
        replays_prune(server, true);
        for (size_t i = 0; i < server->jobs.count; i++)
            job_release(server, server->jobs.items[i]);
        server->jobs.count = 0;
        while (server->removals.count > 0)
            pthread_cond_wait(&server->cluster.wakeup, &server->mutex);
        array_table_free(&server->arrays);
        pthread_mutex_unlock(&server->mutex);
        cluster_stop(&server->cluster);
    }
    if (server->catalog)
        catalog_close(server->catalog);
    if (server->lock_fd >= 0)
        close(server->lock_fd);
    if (server->spill_dir.lock_fd >= 0)
        spill_dir_close(&server->spill_dir);
    free(server->jobs.items);
    free(server->replays.items);
    free(server->removals.items);
    free(server);
}
