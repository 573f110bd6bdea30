/* halod run, and the embedded server that halod smooth shares with it. */
#include <errno.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/local_workers.h"
#include "cli/progress.h"
#include "core/json_text.h"
#include "os/error.h"
#include "os/file.h"
#include "os/process.h"

static const struct patience redraw_interval = {0.1, -1};

static struct status follow(struct server *server, json_t *request, json_t **job)
{
    struct progress_bar bar = progress_bar_start();
    struct status status = server_submit(server, request, redraw_interval, job);
    while (!failed(status) && !json_is_true(json_object_get(*job, "done"))) {
        progress_bar_draw(&bar, json_number_value(json_object_get(*job, "progress")));
        json_t *earlier = *job;
        const char *id = json_string_value(json_object_get(earlier, "id"));
        *job = NULL;
        status = server_fault(server);
        if (!failed(status))
            status = process_await_stop_signal(0) ? server_cancel_job(server, id, job)
                                                  : server_get_job(server, id, redraw_interval, job);
        json_decref(earlier);
    }
    progress_bar_clear(&bar);
    return status;
}

static struct status print_job(const json_t *job)
{
    char *text = json_text_format(job);
    if (!text)
        return status_no_memory();
    bool printed = fputs(text, stdout) >= 0 && fflush(stdout) == 0;
    free(text);
    const json_t *error = json_object_get(job, "error");
    if (json_is_null(error))
        return printed ? status_ok() : status_from_errno(errno, "cannot print the job");
    /* Whatever its code, the job was valid and has failed. */
    return status_at(json_string_value(json_object_get(error, "field")),
                     status_error(STATUS_INTERNAL, "%s", json_string_value(json_object_get(error, "message"))));
}

struct status run_embedded(const struct arguments *arguments, json_t *request)
{
    if (arguments->settings.workers == 0)
        return status_invalid("--workers", "the value is 0, and a job needs at least 1");
    process_hold_stop_signals();
    char directory[PATH_MAX];
    struct local_workers workers;
    struct server_options options = {.data_dir = directory, .any_path = true};
    struct status status = local_workers_plan(arguments, &workers, &options);
    if (!failed(status))
        status = directory_make_temporary(directory);
    if (failed(status))
        return status;
    struct server *server;
    json_t *job = NULL;
    status = server_start(&options, &server);
    if (!failed(status)) {
        status = follow(server, request, &job);
        server_stop(server);
    }
    path_remove(directory);
    if (!failed(status))
        status = print_job(job);
    json_decref(job);
    return status;
}

struct status command_run(const struct arguments *arguments)
{
    char *text = NULL;
    size_t size;
    json_t *request = NULL;
    const char *path = arguments->operands.items[0];
    struct status status = file_read_all(path, MAX_JSON_BYTES, &text, &size);
    if (!failed(status))
        status = status_at(path, json_text_parse(text, size, &request));
    free(text);
    if (!failed(status))
        status = run_embedded(arguments, request);
    json_decref(request);
    return status;
}
