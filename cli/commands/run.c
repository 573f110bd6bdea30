/* halod run, and the running of one job, which halod smooth and halod map share with it. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "cli/backend_choice.h"
#include "cli/commands.h"
#include "cli/embedded.h"
#include "cli/terminal.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/meaning/attributes.h"
#include "core/ops/request_json.h"
#include "os/clock.h"
#include "os/error.h"
#include "os/files/file.h"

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

/* The file is already written, so a failure to print this line is not an error. */
static struct status print_summary(const json_t *job, const struct local_workers *workers, double seconds)
{
    struct status outcome = embedded_outcome(job);
    if (failed(outcome))
        return outcome;
    const json_t *steps = JSON_AT(job, "request", "steps");
    char name[PATH_MAX];
    text_copy(name, sizeof name, JSON_TEXT(json_array_get(steps, json_array_size(steps) - 1), "uri"));
    terminal_make_safe(name);
    printf("Wrote %s in %.*f s, on ", name, seconds < 10 ? 2 : 0, seconds);
    if (workers->on_gpus && workers->count > 1)
        printf("%d GPUs\n", workers->count);
    else
        puts(workers->on_gpus ? "the GPU" : "the CPU");
    return outcome;
}

static void print_axes(const json_t *job)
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
    double started = clock_seconds();
    struct arguments chosen = *arguments;
    chosen.settings.backend = backend_for_job(&arguments->settings, request);
    struct embedded embedded;
    struct status status = embedded_start(&chosen, &embedded);
    if (failed(status))
        return status;
    json_t *job = NULL;
    if (prepare)
        status = prepare(&embedded, request);
    if (!failed(status))
        status = embedded_run(&embedded, request, &job);
    embedded_stop(&embedded);
    print_axes(job);
    if (!failed(status))
        status =
            chosen.settings.json ? print_job(job) : print_summary(job, &embedded.workers, clock_seconds() - started);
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
        status = status_at(path, request_json_parse(text, size, &request));
    free(text);
    struct arguments printing = *arguments;
    printing.settings.json = true;
    if (!failed(status))
        status = run_embedded(&printing, request, NULL);
    json_decref(request);
    return status;
}
