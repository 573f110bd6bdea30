/* halod run, and the running of one job, which halod smooth and halod map share with it. */
#include <errno.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/embedded.h"
#include "core/json_text.h"
#include "os/error.h"
#include "os/file.h"

static struct status print_job(const json_t *job)
{
    char *text = json_text_format(job);
    if (!text)
        return status_no_memory();
    bool printed = fputs(text, stdout) >= 0 && fflush(stdout) == 0;
    free(text);
    struct status outcome = embedded_outcome(job);
    return printed || failed(outcome) ? outcome : status_from_errno(errno, "cannot print the job");
}

static void tell_axes(const json_t *job)
{
    const json_t *axes = json_object_get(json_object_get(job, "result"), "axes");
    char *taken = json_dumps(json_object_get(axes, "taken"), JSON_ENSURE_ASCII),
         *left = json_dumps(json_object_get(axes, "left"), JSON_ENSURE_ASCII);
    if (taken && left)
        fprintf(stderr, "halod: filtered along %s, and not along %s; axes chooses others\n", taken, left);
    free(taken);
    free(left);
}

struct status run_embedded(const struct arguments *arguments, json_t *request,
                           struct status (*prepare)(struct embedded *embedded, json_t *request))
{
    struct embedded embedded;
    struct status status = embedded_start(arguments, &embedded);
    if (failed(status))
        return status;
    json_t *job = NULL;
    if (prepare)
        status = prepare(&embedded, request);
    if (!failed(status))
        status = embedded_run(&embedded, request, &job);
    embedded_stop(&embedded);
    if (!failed(status))
        status = print_job(job);
    tell_axes(job);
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
        status = run_embedded(arguments, request, NULL);
    json_decref(request);
    return status;
}
