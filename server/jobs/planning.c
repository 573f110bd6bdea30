/* Plans a job's steps, estimates what the job will cost, and reserves its output. */
#include <stdlib.h>

#include "core/base/json.h"
#include "core/ops/variables.h"
#include "server/jobs/job.h"

enum {
    CELL_WORK = 8,        /* Moving a cell costs about as much as this many operations. */
    BRIEF_WORK = 1 << 27, /* A core does that in some tens of milliseconds. */
};

static double plan_work(const struct plan *plan)
{
    bool reads_a_part = !plan->import.path[0] && plan->stages.count > 0 && plan->stages.items->kind == STAGE_REMAP;
    double work = reads_a_part ? 0 : CELL_WORK * (double)shape_cells(&plan->source_shape);
    for (const struct loop *loop = plan->loops.items; loop < plan->loops.items + plan->loops.count; loop++) {
        double cost = 0;
        for (size_t s = 0; s < loop->stage_count; s++) {
            const struct stage *stage = &plan->stages.items[loop->first_stage + s];
            cost += (double)(stage->kind == STAGE_REMAP ? CELL_WORK * bins_shrinkage(&stage->bins) : stage_cost(stage));
        }
        work += cost * (double)loop->repeat * (double)shape_cells(&loop->shape);
    }
    return work;
}

static struct job_demand estimate_demand(const struct job *job, const struct job_array *arrays)
{
    double work = 0, read_bytes = 0, made_bytes = 0;
    bool is_benchmark = job->plan.benchmark.rows;
    for (size_t i = 0; i < job->arrays.count; i++)
        read_bytes += (double)shape_cells(&arrays[i].info.shape) * (double)dtype_size(arrays[i].info.dtype);
    for (const struct plan *plan = &job->plan; plan; plan = plan->next) {
        work += plan_work(plan);
        made_bytes = fmax(made_bytes, (double)plan_peak_bytes(plan, job->spec.output[0]));
    }
    bool brief = work <= BRIEF_WORK && !is_benchmark;
    /* The work bounds the bytes that are read, since a slice reads little of its input. */
    return (struct job_demand){.bytes = fmin(read_bytes, CELL_WORK * work) + made_bytes, .brief = brief};
}

static int64_t estimate_held_bytes(const struct job *job)
{
    int64_t bytes = json_held_bytes(job->request);
    /* The versions of a collection's files take about as much again as its manifest. */
    for (const struct plan *plan = &job->plan; plan; plan = plan->next)
        bytes += (int64_t)(plan->taps.count * sizeof(struct tap) + plan->nodes.capacity * sizeof(struct node) +
                           plan->stages.count * sizeof(struct stage) + 2 * plan->manifest.size);
    return bytes;
}

struct status job_plan(struct server *server, struct job *job, bool may_read_files)
{
    struct job_array *infos = calloc(job->arrays.count + 1, sizeof *infos);
    if (!infos)
        return status_no_memory();
    const json_t *attributes = job->spec.input[0] ? job->arrays.items[0]->attributes : NULL;
    if (attributes && !(job->plan.attributes = json_duplicate(attributes))) {
        free(infos);
        return status_no_memory();
    }
    for (size_t i = 0; i < job->arrays.count; i++)
        infos[i] = (struct job_array){job->arrays.items[i]->info, json_incref(job->arrays.items[i]->attributes)};
    struct file_access files = user_files_access(&server->files);
    if (job->spec.input[0])
        job->spec.split_axis = job->arrays.items[0]->split_axis;
    if (may_read_files)
        pthread_mutex_unlock(&server->mutex);
    struct status status = job_spec_plan_variables(job->request, &job->spec, infos, &files, &job->plan);
    job->held_bytes = estimate_held_bytes(job);
    if (!failed(status))
        job->demand = estimate_demand(job, infos);
    if (may_read_files)
        pthread_mutex_lock(&server->mutex);
    for (size_t i = 0; i < job->arrays.count; i++)
        json_decref(infos[i].attributes);
    free(infos);
    return status;
}

struct status job_reserve_output(struct server *server, struct job *job, bool overwrite)
{
    if (!job->spec.output[0])
        return status_ok();
    struct status status = array_reserve(&server->arrays, job->spec.output, overwrite, &job->output);
    if (failed(status))
        return status_at("output", status);
    job->output->info = job->plan.result;
    job->output->attributes = json_incref(job->plan.attributes);
    job->output->split_axis = job->spec.split_axis;
    job->output->producer = job->number;
    job->output->durable = job->spec.durable && server->block_dir[0];
    job->output->ttl = job->spec.ttl;
    const json_t *labels = json_object_get(job->request, "labels");
    return !json_is_object(labels) || (job->output->labels = json_duplicate(labels)) ? status : status_no_memory();
}
