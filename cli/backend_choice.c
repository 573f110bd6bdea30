#include "cli/backend_choice.h"

#include <dlfcn.h>

#include "cli/job_estimate.h"
#include "core/numerics/portable.h"
#include "os/log.h"
#include "os/machine.h"
#include "os/process.h"
#include "protocol/links.h"

/* A GPU's start is loading the driver, making a context and compiling a kernel. Cells from files cross the link to the
 * GPU at about half its best speed. */
static const double gpu_start_seconds = 1.5, link_bytes_per_second = 25e9;

/* If opening the files takes longer than this, a GPU's start is small by comparison, and the estimate is given up. */
static const double planning_seconds = 5;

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
    probe->is_valid = probe->has_driver && !failed(job_estimate(request, &probe->estimate));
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
        !process_ask_child(probe_in_child, request, &probe, sizeof probe, planning_seconds) || !probe.has_driver ||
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
