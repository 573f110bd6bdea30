#include "cli/embedded.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/terminal.h"
#include "core/base/json.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "os/process/process.h"

static const struct wait_limit redraw_interval = {0.1, -1};

/* Whether this is the directory of an embedded server that was killed. A server takes its lock before it makes its
 * catalog, so a catalog with a free lock shows that. */
static bool was_killed(const char *directory, const char *name, void *unused)
{
    (void)unused;
    char path[PATH_MAX];
    struct stat about;
    int lock = -1;
    if (strncmp(name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) != 0 || lstat(directory, &about) != 0 ||
        !S_ISDIR(about.st_mode) || about.st_uid != geteuid() || failed(path_join(directory, "catalog.db", path)) ||
        !path_exists(path) || failed(path_join(directory, "lock", path)) || failed(file_lock(path, &lock)))
        return false;
    close(lock);
    return true;
}

struct status embedded_start(const struct arguments *arguments, struct embedded *embedded)
{
    if (arguments->settings.workers == 0)
        return status_invalid("--workers", "the value is 0, and a job needs at least 1");
    process_block_stop_signals();
    const struct settings *settings = &arguments->settings;
    embedded->options =
        (struct server_options){.data_dir = embedded->directory,
                                .any_path = true,
                                .allowed_buckets = settings->allowed_buckets,
                                .spill_dir = settings->spill_dir ? settings->spill_dir : embedded->directory};
    struct status status = local_workers_plan(arguments, &embedded->workers, &embedded->options);
    directory_prune(directory_for_temporaries(), was_killed, NULL);
    if (!failed(status))
        status = directory_make_temporary(embedded->directory);
    if (failed(status))
        return status;
    status = server_start(&embedded->options, &embedded->server);
    if (failed(status))
        path_remove(embedded->directory);
    return status;
}

void embedded_stop(struct embedded *embedded)
{
    server_stop(embedded->server);
    path_remove(embedded->directory);
}

struct status embedded_run(struct embedded *embedded, json_t *request, json_t **job)
{
    struct server *server = embedded->server;
    struct progress_bar bar = progress_bar_start();
    struct status status = server_submit(server, json_duplicate(request), redraw_interval, job);
    while (!failed(status) && !json_is_true(json_object_get(*job, "done"))) {
        progress_bar_draw(&bar, json_number_value(json_object_get(*job, "progress")));
        json_t *earlier = *job;
        const char *id = json_string_value(json_object_get(earlier, "id"));
        *job = NULL;
        status = server_start_error(server);
        if (!failed(status))
            status = process_await_stop_signal(0) ? server_cancel_job(server, id, job)
                                                  : server_get_job(server, id, redraw_interval, job);
        json_decref(earlier);
    }
    progress_bar_clear(&bar);
    return status;
}

struct status embedded_outcome(const json_t *job)
{
    const json_t *error = json_object_get(job, "error");
    if (json_is_null(error))
        return status_ok();
    /* The job was valid, so its error must not get the exit status for bad input, whatever its code. */
    return status_at(json_string_value(json_object_get(error, "field")),
                     status_error(STATUS_INTERNAL, "%s", json_string_value(json_object_get(error, "message"))));
}
