/* Describes a job as the API shows it and the catalog keeps it. */
#include "core/base/json.h"
#include "core/base/label_set.h"
#include "os/clock.h"
#include "server/jobs/job.h"

const char *const job_state_names[] = {"queued", "running", "succeeded", "failed", "cancelled", NULL};

static json_t *describe_time(int64_t wall_micros)
{
    return wall_micros ? json_string(format_timestamp(wall_micros).text) : json_null();
}

/* More digits would be noise, and slow to print. */
static double to_microseconds(double seconds)
{
    return round(seconds * 1e6) / 1e6;
}

static json_t *describe_workers(const struct job *job)
{
    json_t *workers = json_array();
    for (const struct worker_metrics *worker = job->workers.items; worker < job->workers.items + job->workers.count;
         worker++)
        json_array_append_new(workers, json_pack("{ss sf sf sf}", "id", worker->id, "compute_seconds",
                                                 to_microseconds(worker->metrics.compute_seconds), "halo_seconds",
                                                 to_microseconds(worker->metrics.halo_seconds), "io_seconds",
                                                 to_microseconds(worker->metrics.io_seconds)));
    return workers;
}

static json_t *describe_metrics(const struct job *job)
{
    double run_seconds = job->start_time ? (job_done(job) ? job->ended : clock_seconds()) - job->started : 0;
    int64_t left_queue = job->start_time ? job->start_time : job->end_time ? job->end_time : clock_wall_micros();
    double cells = 0;
    for (const struct plan *plan = &job->plan; plan && job->state == JOB_SUCCEEDED; plan = plan->next)
        cells += (double)shape_cells(&plan->result.shape);
    return json_pack("{sf sf sf sf sf sI sI sf so}", "run_seconds", to_microseconds(run_seconds), "queue_seconds",
                     (double)max64(left_queue - job->create_time, 0) / 1e6, "compute_seconds",
                     to_microseconds(job->metrics.compute_seconds), "halo_seconds",
                     to_microseconds(job->metrics.halo_seconds), "io_seconds", to_microseconds(job->metrics.io_seconds),
                     "halo_bytes", (json_int_t)job->metrics.halo_bytes, "spilled_bytes",
                     (json_int_t)job->metrics.spilled_bytes, "cells_per_second",
                     run_seconds > 0 ? cells / run_seconds : 0.0, "workers", describe_workers(job));
}

/* A document is released outside the mutex, so it shares nothing with the job. */
json_t *job_describe(const struct server *server, const struct job *job)
{
    double progress = job->state == JOB_SUCCEEDED ? 1 : job->progress;
    if (job == server->running)
        progress = fmax(progress, job->progress_before + job->progress_of_pass * command_progress(&server->cluster));
    json_t *result = job->state == JOB_SUCCEEDED ? json_duplicate(job->result) : json_object();
    return json_pack("{ss ss sb sf so so so so so so so so}", "id", job_id(job->number).text, "state",
                     job_state_names[job->state], "done", job_done(job), "progress", fmin(progress, 1), "labels",
                     label_set_describe(json_object_get(job->request, "labels")), "request",
                     json_duplicate(job->request), "create_time", describe_time(job->create_time), "start_time",
                     describe_time(job->start_time), "end_time", describe_time(job->end_time), "result", result,
                     "error", failed(job->error) ? json_from_status(job->error) : json_null(), "metrics",
                     describe_metrics(job));
}

json_t *job_restart_notes(const struct job *job, enum export_step step)
{
    json_t *etags = json_array();
    bool listed = true;
    for (size_t i = 0; i < job->arrays.count; i++)
        listed &= json_array_append_new(etags, json_string(job->arrays.items[i]->etag)) == 0;
    const struct array *output = job->output;
    /* A path need not be UTF-8. */
    json_t *draft = job->draft ? json_from_path(job->draft) : json_null();
    return json_pack("{so ss sI so sO* sb}", "arrays", etags, "output",
                     !listed  ? NULL
                     : output ? output->etag
                              : "",
                     "order", (json_int_t)(output ? output->order : 0), "draft", draft, "result",
                     step == EXPORT_DRAFTING ? NULL : job->result, "published", step == EXPORT_PUBLISHED);
}

json_t *job_result(const struct plan *plan, const struct summary *summary)
{
    if (plan->reduction == REDUCTION_NONE)
        return json_pack("{sO*}", "axes", plan->axes);
    if (plan->reduction == REDUCTION_CHECKSUM) {
        uint64_t checksum = array_checksum(summary, &plan->result.shape, plan->result.dtype);
        return json_pack("{so}", "checksum", json_sprintf("%016" PRIx64, checksum));
    }
    struct statistics stats = summary_statistics(summary, plan->result.dtype);
    return json_pack("{sI sI so so so so so}", "count", (json_int_t)summary->count, "missing",
                     (json_int_t)summary->missing, "sum", json_from_double(stats.sum), "mean",
                     json_from_double(stats.mean), "stddev", json_from_double(stats.stddev), "min",
                     json_from_cell(stats.extreme_dtype, stats.least.u64), "max",
                     json_from_cell(stats.extreme_dtype, stats.greatest.u64));
}

static bool has_succeeded(const json_t *job)
{
    const char *state = json_string_value(json_object_get(job, "state"));
    return state && strcmp(state, job_state_names[JOB_SUCCEEDED]) == 0;
}

struct status job_sync_before_showing(struct server *server, struct status status, json_t **document)
{
    if (failed(status) || !(has_succeeded(*document) || json_object_get(*document, "jobs")))
        return status;
    if (failed(status = catalog_sync(server->catalog))) {
        json_decref(*document);
        *document = NULL;
    }
    return status;
}
