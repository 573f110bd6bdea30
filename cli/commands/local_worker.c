/* halod local-worker: the process that cli/launcher.c starts. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "cli/commands.h"
#include "cli/directories.h"
#include "cli/launcher.h"
#include "core/base/text.h"
#include "cpu/cpu_device.h"
#include "os/log.h"
#include "worker/worker.h"

static struct status run_on_cpu(const struct settings *settings, struct worker_options options)
{
    struct cpu_share share;
    struct status status = machine_take_share(options.slot, (int)settings->workers, &share);
    if (failed(status))
        return status;
    struct cpu_options cpu = {.threads = settings->threads > 0 ? (int)settings->threads : share.threads,
                              .memory_limit = settings->memory_limit / settings->workers,
                              .isa = settings->isa};
    struct device *device;
    status = cpu_device_open(&cpu, &device);
    options.cpus = share.list;
    options.threads = cpu.threads;
    return failed(status) ? status : worker_run(&options, device);
}

static struct status run_on_gpu(const struct settings *settings, struct worker_options options)
{
    const char *cpus = getenv(CPUS_VARIABLE), *adapter = getenv(ADAPTER_VARIABLE);
    options.cpus = cpus ? cpus : "";
    options.adapter = adapter ? adapter : "";
    options.device_id = settings->devices ? settings->devices : "";
    /* Before the driver starts, so that its threads and its pinned memory are near the device too. */
    machine_bind(options.cpus);
    char log[PATH_MAX] = "", kernels[PATH_MAX];
    if (settings->allocation_log)
        text_append(log, sizeof log, "%s/w%d.csv", settings->allocation_log, options.slot);
    struct gpu_options gpu = {settings->device_memory_limit, settings->pool_size, settings->managed_memory,
                              *log ? log : NULL, choose_kernel_cache(settings, kernels) ? kernels : NULL};
    struct device *device;
    struct status status = gpu_device_open(&gpu, &device);
    if (failed(status))
        return status;
    status = worker_run(&options, device);
    gpu_device_await_compiles(device);
    return status;
}

struct status command_local_worker(const struct arguments *arguments)
{
    const struct settings *settings = &arguments->settings;
    struct worker_options options = {.secret = getenv(SECRET_VARIABLE),
                                     .spill_dir = settings->spill_dir,
                                     .interface = settings->interface,
                                     .wants_tcp = settings->tcp == WANTED,
                                     .joined_file = getenv(JOINED_VARIABLE),
                                     .adapter = "",
                                     .device_id = ""};
    int64_t slot;
    if (!options.secret || !options.spill_dir || !parse_integer(arguments->operands.items[0], &slot) || slot < 0 ||
        slot >= settings->workers || !endpoint_parse(arguments->operands.items[1], &options.server))
        return status_invalid(NULL, "a server starts its local workers by itself; run halod serve");
    options.slot = (int)slot;
    options.host_limit = settings->memory_limit / settings->workers;
    options.remote = options.joined_file != NULL;
    options.block_dir = options.remote ? settings->block_dir : NULL;
    char name[24];
    snprintf(name, sizeof name, "w%d", options.slot);
    log_configure(settings->log_level, settings->log_format, name);
    prctl(PR_SET_NAME, "halod-worker");
    /* Ctrl-C and service managers signal the whole group, and it is the parent that ends its workers. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    /* A server's own workers exit when their connection closes. Those of halod worker would keep serving after their
     * parent died. */
    if (options.remote)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return (settings->backend == BACKEND_CUDA ? run_on_gpu : run_on_cpu)(settings, options);
}
