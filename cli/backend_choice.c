#include "cli/backend_choice.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

#include "core/base/json.h"
#include "core/meaning/attributes.h"
#include "core/numerics/portable.h"
#include "core/ops/variables.h"
#include "os/log.h"
#include "os/machine.h"
#include "os/process/process.h"
#include "protocol/links.h"
#include "server/files/patterns.h"

enum { SAMPLED_FILES = 2, RANDOM_OPERATIONS = 16, MOST_PASSES_WALKED = 4 * MAX_PASS_STAGES };

/* The time of one of pass_cost's operations, on cells of four bytes and one core with AVX2. It is fitted to
 * docs/performance.md. */
static const double operation_seconds = 0.07e-9;

/* A GPU's start is loading the driver, making a context and compiling a kernel. Cells from files cross the link to the
 * GPU at about half its best speed. */
static const double gpu_start_seconds = 1.5, link_bytes_per_second = 25e9;

/* If opening the files takes longer than this, a GPU's start is small by comparison, and the estimate is given up. */
static const double planning_seconds = 5;

/* What a job would cost, from its plan alone, before any worker has started. */
struct job_estimate {
    double cpu_seconds; /* Of arithmetic on one CPU. Decoding and encoding cost the same with a GPU. */
    double moved_bytes; /* Between the host and a GPU. */
    bool is_benchmark;
};

/* pass_cost is an upper bound for sizing batches. It overrates rank filters, whose neighbouring results share their
 * sorting. */
static double stage_operations(const struct stage *stage)
{
    enum { MOST_TAPS_IN_REGISTERS = 49 };
    double operations = (double)stage_cost(stage) * (double)dtype_size(stage->dtype) / 4;
    if (stage->kind == STAGE_MODE)
        return operations * 4;
    if (stage->kind != STAGE_RANK)
        return operations;
    if (stage->taps.count <= MOST_TAPS_IN_REGISTERS)
        return operations / 16;
    /* A large window slides over ranks, at a cost that grows with its edge. */
    return fmin(operations / 7, 64 * sqrt(stage->taps.count));
}

static double pass_seconds(const struct pass *pass)
{
    double operations = (double)pass_cost(pass) + (pass->source.kind == SOURCE_RANDOM ? RANDOM_OPERATIONS : 0);
    for (const struct stage *stage = pass->stages; stage < pass->stages + pass->stage_count; stage++)
        operations += stage_operations(stage) - (double)stage_cost(stage);
    return operations * (double)shape_cells(&pass->shape) * operation_seconds;
}

static double plan_seconds(const struct plan *plan)
{
    double seconds = 0;
    struct plan_cursor cursor = {0}, mark = {0};
    struct pass pass;
    for (double seconds_at_mark = 0; !plan_finished(plan, &cursor);) {
        int64_t times = plan_next_pass(plan, &cursor, INT64_MAX, &pass);
        seconds += (double)times * pass_seconds(&pass);
        bool in_same_loop = cursor.loop == mark.loop && cursor.loop < plan->loops.count;
        if (in_same_loop &&
            (cursor.passes_done - mark.passes_done < MOST_PASSES_WALKED || cursor.iteration == mark.iteration))
            continue;
        /* The rest of a long loop costs what its iterations have so far. */
        if (in_same_loop) {
            int64_t last = plan->loops.items[cursor.loop].repeat - 1;
            seconds += (seconds - seconds_at_mark) * (double)(last - cursor.iteration) /
                       (double)(cursor.iteration - mark.iteration);
            cursor.iteration = last;
        }
        mark = cursor;
        seconds_at_mark = seconds;
    }
    return seconds;
}

static double file_bytes(const struct file_ref *file, const struct shape *shape, enum dtype dtype)
{
    return file->path[0] ? (double)shape_cells(shape) * (double)dtype_size(dtype) : 0;
}

/* A command loads a step's other arrays only once its workers run. Until then an array of one cell, which broadcasts to
 * any shape, stands in for each. */
static struct job_array *placeholder_arrays(const json_t *request)
{
    struct step_operand operands[MOST_OPERANDS];
    size_t count = 1;
    for (size_t step = 0; step < json_array_size(json_object_get(request, "steps")); step++)
        count += job_step_operands(request, step, operands);
    struct job_array *arrays = calloc(count, sizeof *arrays);
    for (size_t i = 0; arrays && i < count; i++)
        arrays[i].info = (struct array_info){.shape = shape_make(1, (const int64_t[]){1}), .dtype = DTYPE_BOOL};
    return arrays;
}

/* With `uri`, plans the job on those files in place of its own. */
static struct status estimate_on(const struct user_files *files, const json_t *request, json_t *uri,
                                 struct job_estimate *estimate)
{
    json_t *copy = json_duplicate(request);
    struct job_array *arrays = placeholder_arrays(request);
    struct file_access access = user_files_access(files);
    struct job_spec spec;
    struct plan first = {0};
    bool ready =
        copy && arrays && (!uri || json_object_set(json_array_get(json_object_get(copy, "steps"), 0), "uri", uri) == 0);
    struct status status = ready ? job_spec_read(copy, &spec) : status_no_memory();
    if (ready && !failed(status))
        status = job_spec_plan_variables(copy, &spec, arrays, &access, &first);
    *estimate = (struct job_estimate){.is_benchmark = first.benchmark.rows > 0};
    for (const struct plan *plan = &first; plan && !failed(status) && !estimate->is_benchmark; plan = plan->next) {
        estimate->cpu_seconds += plan_seconds(plan);
        estimate->moved_bytes += file_bytes(&plan->import, &plan->source_shape, plan->source.dtype) +
                                 file_bytes(&plan->export, &plan->result.shape, plan->result.dtype);
    }
    plan_free(&first);
    free(arrays);
    json_decref(copy);
    return status;
}

/* Opening each of many files takes seconds, and the server has to do it anyway. So a few stand for all. */
static bool estimate_by_sample(const struct user_files *files, const json_t *request, struct job_estimate *estimate)
{
    const json_t *uri = JSON_AT(json_array_get(json_object_get(request, "steps"), 0), "uri");
    struct file_list list = {0};
    bool is_text = json_is_string(uri) || json_array_size(uri) > 0;
    for (size_t i = 0; i < json_array_size(uri); i++)
        is_text &= json_is_string(json_array_get(uri, i));
    bool sampled = is_text && !failed(file_list_expand(files, uri, &list)) && list.files.count > SAMPLED_FILES;
    json_t *sample = json_array();
    for (size_t i = 0; sampled && i < SAMPLED_FILES; i++)
        sampled = json_array_append_new(sample, json_string(list.files.items[i].path)) == 0;
    sampled = sampled && !failed(estimate_on(files, request, sample, estimate));
    if (sampled) {
        estimate->cpu_seconds *= (double)list.files.count / SAMPLED_FILES;
        estimate->moved_bytes *= (double)list.files.count / SAMPLED_FILES;
    }
    json_decref(sample);
    file_list_free(&list);
    return sampled;
}

/* Reads the headers of the job's files. Fails as the job's submission would. */
static struct status estimate_job(const json_t *request, struct job_estimate *estimate)
{
    struct user_files files;
    struct status status = user_files_open(&files, &(struct server_options){.any_path = true});
    return failed(status) || estimate_by_sample(&files, request, estimate)
               ? status
               : estimate_on(&files, request, NULL, estimate);
}

struct probe {
    bool has_driver, is_valid;
    struct job_estimate estimate;
};

/* This runs in a child process: the server must never load the driver, and it must start no thread before gpus_choose
 * forks. */
static void probe_in_child(const void *request, void *result)
{
    struct probe *probe = result;
    /* Loading the library does not start the driver. Without it there is no choice to make, and no need to plan. */
    probe->has_driver = dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
    probe->is_valid = probe->has_driver && !failed(estimate_job(request, &probe->estimate));
}

static int64_t usable_cpus(const struct settings *settings, const struct machine *machine)
{
    int64_t workers = settings->workers > 0 ? settings->workers : machine->numa_nodes;
    return settings->threads > 0 ? min64(settings->threads * workers, machine->cpus) : machine->cpus;
}

enum backend backend_for_job(const struct settings *settings, const json_t *request)
{
    struct probe probe = {0};
    struct machine machine;
    if (settings->backend != BACKEND_AUTO || settings->devices || settings->transport == PREFER_NCCL ||
        !process_run_in_child(probe_in_child, request, &probe, sizeof probe, planning_seconds) || !probe.has_driver ||
        probe.estimate.is_benchmark)
        return settings->backend;
    /* An invalid job needs no GPU for the server to report its error. */
    if (!probe.is_valid || failed(machine_inspect(&machine)))
        return BACKEND_CPU;
    double on_cpus = probe.estimate.cpu_seconds / (double)usable_cpus(settings, &machine);
    double on_gpu = gpu_start_seconds + probe.estimate.moved_bytes / link_bytes_per_second;
    if (on_cpus > on_gpu)
        return BACKEND_AUTO;
    log_event(
        LOG_INFO,
        "the back end is the CPU, since its arithmetic should take %.2g s, and a GPU's start and transfers %.2g s",
        on_cpus, on_gpu);
    return BACKEND_CPU;
}
