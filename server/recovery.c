#include "server/recovery.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/json.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "server/arrays/record.h"
#include "server/jobs/draft_removal.h"
#include "server/jobs/export.h"
#include "server/jobs/queue.h"
#include "store/copy.h"

struct copy_names {
    LIST(const char *) sorted;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool is_draft_name(const char *name)
{
    return strncmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0;
}

static bool is_unrecorded(const char *path, const char *file_name, void *context)
{
    (void)path;
    const struct copy_names *names = context;
    char name[COPY_NAME_SIZE];
    const char *key = name;
    /* The draft of an export to a bucket holds the journal that its job needs in order to finish. */
    if (is_draft_name(file_name))
        return false;
    return !copy_of_file(file_name, name) ||
           !bsearch(&key, names->sorted.items, names->sorted.count, sizeof key, compare_names);
}

/* A volume that is not mounted must not be taken for the loss of every array. */
static struct status open_block_dir(struct server *server)
{
    struct copy_names names = {0};
    bool listed = LIST_RESERVE(names.sorted, 1);
    for (const struct array *array = server->arrays.oldest; array; array = array->next)
        listed &= !array->copy || LIST_APPEND(names.sorted, array->copy->files.name);
    struct status status = listed ? status_ok() : status_no_memory();
    if (server->arrays.oldest && !server->block_dir[0])
        status = status_invalid(NULL, "the value is none, but the catalog has durable arrays; name their directory, or "
                                      "use another --data-dir");
    else if (names.sorted.count > 0 && access(server->block_dir, F_OK) != 0)
        status = status_invalid(NULL,
                                "the catalog's arrays are in \"%.250s\", which is missing; mount that volume, or "
                                "name the directory that the last server had",
                                server->block_dir);
    if (listed && !failed(status) && server->block_dir[0] && !failed(status = directory_make(server->block_dir))) {
        qsort(names.sorted.items, names.sorted.count, sizeof *names.sorted.items, compare_names);
        directory_prune(server->block_dir, is_unrecorded, &names);
    }
    free(names.sorted.items);
    return status_at("--block-dir", status);
}

static struct status rebind_arrays(struct server *server, struct job *job, const json_t *notes)
{
    const json_t *etags = json_object_get(notes, "arrays");
    size_t count = job->spec.input[0] != '\0';
    for (size_t step = 0; step < json_array_size(json_object_get(job->request, "steps")); step++)
        count += job_step_operands(job->request, step, (struct step_operand[MOST_OPERANDS]){0});
    for (size_t i = 0; i < count; i++) {
        struct array *array = array_with_etag(&server->arrays, json_string_value(json_array_get(etags, i)));
        if (!array)
            return status_at("input", status_error(STATUS_DATA_LOSS, "an array that the job reads was lost when the "
                                                                     "server stopped; upload or compute it again"));
        if (!LIST_APPEND(job->arrays, array))
            return status_no_memory();
        array_share(array);
    }
    return status_ok();
}

/* A durable output was recorded before the export's commit, so it is reserved again. Any other output is gone, and the
 * array that it was to replace is deleted too. */
static struct status resume_committed(struct server *server, struct job *job, const json_t *notes)
{
    struct array_table *table = &server->arrays;
    struct array *output = array_with_etag(table, json_string_value(json_object_get(notes, "output")));
    struct array *replaced = array_named(table, job->spec.output);
    if (!output)
        return replaced && replaced->order < json_integer_value(json_object_get(notes, "order"))
                   ? array_delete(table, replaced)
                   : status_ok();
    if (!LIST_RESERVE(table->named, table->reserved.count + 1) || !LIST_APPEND(table->reserved, output))
        return status_no_memory();
    output->state = ARRAY_RESERVED;
    job->output = array_share(output);
    return status_ok();
}

static struct status run_again(struct server *server, struct job *job, const json_t *notes)
{
    const char *etag = json_string_value(json_object_get(notes, "output"));
    struct array *earlier = array_with_etag(&server->arrays, etag);
    struct status status = rebind_arrays(server, job, notes);
    if (!failed(status))
        status = job_plan(server, job, false);
    if (!failed(status))
        status = job_reserve_output(server, job, true);
    if (job->output && etag) {
        text_copy(job->output->etag, sizeof job->output->etag, etag);
        job->output->order = json_integer_value(json_object_get(notes, "order"));
        server->arrays.last_order = max64(server->arrays.last_order, job->output->order);
    }
    /* A try that stopped just short of its commit has left a record, which is now this output's. */
    if (earlier && job->output) {
        job->output->recorded = true;
        earlier->recorded = false;
        earlier->etag[0] = '\0';
    }
    return status;
}

static struct status resume_job(struct server *server, const struct unfinished_job *record)
{
    struct job *job = job_new(json_duplicate(json_object_get(record->document, "request")));
    if (!job || !LIST_RESERVE(server->jobs, 1)) {
        job_release(server, job);
        return status_no_memory();
    }
    job->number = record->number;
    job->create_time = record->create_time;
    struct status outcome = job_spec_read(job->request, &job->spec), status = job_recover_export(job, record->notes);
    if (!failed(status) && job_is_committed(job))
        status = resume_committed(server, job, record->notes);
    else if (!failed(status) && !failed(outcome))
        outcome = run_again(server, job, record->notes);
    if (!failed(status))
        job_enqueue(server, job);
    if (!failed(status) && failed(outcome))
        job_finish(server, job, outcome);
    job_release(server, job);
    return status;
}

static struct status resume_jobs(struct server *server)
{
    struct status status;
    struct unfinished_job record = {0};
    do {
        status = catalog_next_unfinished(server->catalog, &record);
        if (!failed(status) && record.document)
            status = resume_job(server, &record);
        json_decref(record.document);
        json_decref(record.notes);
    } while (!failed(status) && record.document);
    return status;
}

static bool is_unclaimed_draft(const char *path, const char *name, void *context)
{
    (void)path;
    const struct server *server = context;
    for (size_t at = 0; at < server->jobs.count; at++) {
        const char *draft = server->jobs.items[at]->draft;
        if (draft && strcmp(strrchr(draft, '/') + 1, name) == 0)
            return false;
    }
    return is_draft_name(name);
}

struct status server_recover(struct server *server)
{
    struct array_table *table = &server->arrays;
    struct status status = array_records_load(table);
    struct array *last_loaded = table->newest;
    if (!failed(status))
        status = open_block_dir(server);
    if (!failed(status))
        status = draft_removals_recover(server);
    if (!failed(status))
        status = resume_jobs(server);
    if (!failed(status) && server->block_dir[0])
        directory_prune(server->block_dir, is_unclaimed_draft, server);
    for (struct array *array = last_loaded, *previous; array; array = previous) {
        previous = array->previous;
        array_release(table, array);
    }
    return status;
}
