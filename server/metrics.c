#include "server/metrics.h"

#include <inttypes.h>

#include "core/meaning/attributes.h"
#include "server/jobs/job.h"

struct snapshot {
    struct totals totals;
    int64_t queued, running, arrays, array_bytes, unstored, workers_lost;
};

void metrics_declare(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP halod_%s %s\n# TYPE halod_%s %s\n", name, help, name, type);
}

void metrics_write_one(FILE *out, const char *name, const char *type, const char *help, int64_t value)
{
    metrics_declare(out, name, type, help);
    fprintf(out, "halod_%s %" PRId64 "\n", name, value);
}

void metrics_write_histogram(FILE *out, const char *name, const char *labels, const struct histogram *histogram)
{
    const char *comma = *labels ? "," : "", *opening = *labels ? "{" : "", *closing = *labels ? "}" : "";
    for (int i = 0; i < HISTOGRAM_BOUNDS; i++)
        fprintf(out, "halod_%s_bucket{%s%sle=\"%g\"} %" PRId64 "\n", name, labels, comma, histogram_bounds[i],
                histogram->at_most[i]);
    fprintf(out, "halod_%s_bucket{%s%sle=\"+Inf\"} %" PRId64 "\n", name, labels, comma, histogram->count);
    fprintf(out, "halod_%s_sum%s%s%s %.6f\n", name, opening, labels, closing, histogram->sum);
    fprintf(out, "halod_%s_count%s%s%s %" PRId64 "\n", name, opening, labels, closing, histogram->count);
}

static struct snapshot take_snapshot(struct server *server)
{
    pthread_mutex_lock(&server->mutex);
    struct snapshot now = {.totals = server->totals,
                           .arrays = (int64_t)server->arrays.named.count,
                           .unstored = server->arrays.pinned_recipes,
                           .workers_lost = server->cluster.workers_lost};
    /* Autoscalers read `queued` as the demand for workers, so of the jobs that take turns only one counts as
     * running. */
    bool workers_taken = false;
    for (size_t i = 0; i < server->jobs.count; i++) {
        const struct job *job = server->jobs.items[i];
        bool takes_turns = job->state == JOB_RUNNING && !job->has_thread && !job_is_committed(job);
        ++*(job->state == JOB_QUEUED || (takes_turns && workers_taken) ? &now.queued : &now.running);
        workers_taken |= takes_turns;
    }
    for (size_t i = 0; i < server->arrays.named.count; i++)
        now.array_bytes += array_bytes(server->arrays.named.items[i]);
    pthread_mutex_unlock(&server->mutex);
    return now;
}

static void write_by_state(FILE *out, const char *name, const char *state, int64_t value)
{
    fprintf(out, "halod_%s{state=\"%s\"} %" PRId64 "\n", name, state, value);
}

static void write_jobs(FILE *out, const struct snapshot *now)
{
    const struct totals *totals = &now->totals;
    metrics_declare(out, "jobs", "gauge", "Unfinished jobs.");
    write_by_state(out, "jobs", "queued", now->queued);
    write_by_state(out, "jobs", "running", now->running);
    metrics_declare(out, "jobs_ended_total", "counter", "Jobs that have ended.");
    write_by_state(out, "jobs_ended_total", "succeeded", totals->succeeded);
    write_by_state(out, "jobs_ended_total", "failed", totals->failed);
    write_by_state(out, "jobs_ended_total", "cancelled", totals->cancelled);
    metrics_declare(out, "job_queue_seconds", "histogram", "From a job's submission to its start.");
    metrics_write_histogram(out, "job_queue_seconds", "", &totals->queue_seconds);
    metrics_declare(out, "job_run_seconds", "histogram", "From a job's start to its end.");
    metrics_write_histogram(out, "job_run_seconds", "", &totals->run_seconds);
    metrics_write_one(out, "halo_bytes_total", "counter", "What workers sent each other, in ended jobs.",
                      totals->halo_bytes);
    metrics_write_one(out, "spilled_bytes_total", "counter", "What workers spilled, in ended jobs.",
                      totals->spilled_bytes);
}

static void write_arrays(FILE *out, const struct snapshot *now)
{
    metrics_write_one(out, "arrays", "gauge", "Arrays that have a name.", now->arrays);
    metrics_write_one(out, "array_bytes", "gauge", "The size of those arrays.", now->array_bytes);
    metrics_write_one(out, "unstored_arrays", "gauge", "Durable arrays that only their recipes keep so far.",
                      now->unstored);
    metrics_write_one(out, "stored_bytes_total", "counter", "What was written to make arrays durable.",
                      now->totals.stored_bytes);
    metrics_write_one(out, "array_replays_total", "counter", "Arrays that were computed again from their recipes.",
                      now->totals.replays);
}

static void write_memory(FILE *out, json_t *workers, const char *key, const char *name, const char *help)
{
    metrics_declare(out, name, "gauge", help);
    for (size_t i = 0; i < json_array_size(workers); i++) {
        json_t *worker = json_array_get(workers, i), *figures;
        const char *tier;
        json_object_foreach (json_object_get(worker, "memory"), tier, figures) {
            json_t *bytes = json_object_get(figures, key);
            if (json_is_integer(bytes))
                fprintf(out, "halod_%s{worker=\"%s\",tier=\"%s\"} %" PRId64 "\n", name, JSON_TEXT(worker, "id"), tier,
                        (int64_t)json_integer_value(bytes));
        }
    }
}

static void write_workers(FILE *out, json_t *workers)
{
    metrics_declare(out, "workers", "gauge", "Workers that have joined.");
    const char *const *states = NAMES("starting", "ready", "draining");
    for (; *states; states++) {
        int64_t count = 0;
        for (size_t i = 0; i < json_array_size(workers); i++)
            count += strcmp(JSON_TEXT(json_array_get(workers, i), "state"), *states) == 0;
        write_by_state(out, "workers", *states, count);
    }
    write_memory(out, workers, "used", "memory_used_bytes", "What a worker holds in a tier.");
    write_memory(out, workers, "limit", "memory_limit_bytes", "Past this, a worker spills to the next tier.");
    write_memory(out, workers, "free", "memory_free_bytes", "The room that is left on a worker's spill disk.");
}

void server_write_metrics(struct server *server, FILE *out)
{
    struct snapshot now = take_snapshot(server);
    json_t *cluster = server_describe_cluster(server);
    metrics_declare(out, "build_info", "gauge", "Always 1.");
    fputs("halod_build_info{version=\"" HALOD_VERSION "\"} 1\n", out);
    write_jobs(out, &now);
    write_arrays(out, &now);
    write_workers(out, json_object_get(cluster, "workers"));
    metrics_write_one(out, "worker_restarts_total", "counter", "Workers that were lost, and so had to start again.",
                      now.workers_lost);
    json_decref(cluster);
}
