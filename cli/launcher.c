#include "cli/launcher.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/text.h"
#include "cpu/kernels.h"
#include "os/files/directory.h"
#include "os/log.h"
#include "os/process/process.h"

enum { LEAST_WORKER_MEMORY = 60000000, WORKERS_PER_CPU = 4 };

/* A command line or an environment. */
struct words {
    LIST(char *) list; /* With room for a NULL after them. */
    bool out_of_memory;
};

PRINTF_LIKE(2) static void add_word(struct words *words, const char *format, ...)
{
    char *word;
    va_list arguments;
    va_start(arguments, format);
    if (LIST_RESERVE(words->list, 2) && vasprintf(&word, format, arguments) >= 0) {
        words->list.items[words->list.count++] = word;
        words->list.items[words->list.count] = NULL;
    } else {
        words->out_of_memory = true;
    }
    va_end(arguments);
}

static void free_words(struct words *words)
{
    for (size_t i = 0; i < words->list.count; i++)
        free(words->list.items[i]);
    free(words->list.items);
}

static int count_sharers(const struct local_workers *workers, int slot)
{
    int sharers = 1;
    for (int other = 0; other < workers->count; other++)
        sharers += other != slot && strcmp(workers->choice.gpus[other].id, workers->choice.gpus[slot].id) == 0;
    return sharers;
}

static int64_t device_limit(const struct local_workers *workers, int slot)
{
    int64_t given = workers->arguments->settings.device_memory_limit, memory = workers->choice.gpus[slot].memory;
    return max64(given >= 0 ? given : memory / 10 * 8 / count_sharers(workers, slot), LEAST_WORKER_MEMORY);
}

/* A worker's own device comes first. It sees the other GPUs too, or NCCL and UCX could not reach them directly. */
static void place_on_gpu(const struct local_workers *workers, int slot, struct words *command, struct words *variables)
{
    const struct gpu_facts *gpus = workers->choice.gpus;
    char visible[MAX_GPUS * sizeof gpus->id];
    text_copy(visible, sizeof visible, gpus[slot].id);
    for (int other = 0; other < workers->count && gpus[slot].id[0] == 'G'; other++)
        if (gpus[other].id[0] == 'G' && !strstr(visible, gpus[other].id))
            text_append(visible, sizeof visible, ",%s", gpus[other].id);
    add_word(variables, "CUDA_VISIBLE_DEVICES=%s", visible);
    add_word(variables, CPUS_VARIABLE "=%s", workers->choice.localities[slot].cpus);
    add_word(variables, ADAPTER_VARIABLE "=%s", workers->choice.localities[slot].adapter);
    /* NCCL refuses two workers on one device, unless it takes them for different hosts. */
    if (workers->arguments->settings.transport == PREFER_NCCL && count_sharers(workers, slot) > 1)
        add_word(variables, "NCCL_HOSTID=%d-%s", slot, gpus[slot].id);
    add_word(command, "--devices=%s", gpus[slot].id);
    add_word(command, "--device-memory-limit=%" PRId64, device_limit(workers, slot));
}

static void add_default(struct words *variables, const char *name, const char *value)
{
    if (value && *value && !getenv(name))
        add_word(variables, "%s=%s", name, value);
}

static void choose_network(const struct local_workers *workers, const struct endpoint *server, struct words *variables)
{
    const struct settings *settings = &workers->arguments->settings;
    const struct {
        enum preference preference;
        const char *transport;
    } switches[] = {{settings->tcp, "tcp"}, {settings->nvlink, "cuda_ipc"}, {settings->infiniband, "ib"}};
    char forbidden[64] = "";
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (switches[i].preference == UNWANTED)
            text_append(forbidden, sizeof forbidden, "%s%s", forbidden[0] ? "," : "^", switches[i].transport);
    add_default(variables, "UCX_TLS", forbidden);
    add_default(variables, "NCCL_P2P_DISABLE", settings->nvlink == UNWANTED ? "1" : NULL);
    add_default(variables, "NCCL_IB_DISABLE", settings->infiniband == UNWANTED ? "1" : NULL);
    static const char *const connection_managers[] = {[WANTED] = "rdmacm,tcp", [UNWANTED] = "tcp"};
    add_default(variables, "UCX_SOCKADDR_TLS_PRIORITY", connection_managers[settings->rdmacm]);
    if (settings->ucx_net_devices && strcmp(settings->ucx_net_devices, "auto") != 0)
        add_default(variables, "UCX_NET_DEVICES", settings->ucx_net_devices);
    /* By default NCCL would listen on the first network interface. */
    bool loopback = host_is_loopback(workers->joined_dir ? server->host : settings->listen.host);
    add_default(variables, "NCCL_SOCKET_IFNAME", settings->interface ? settings->interface : loopback ? "lo" : NULL);
}

static struct status launch(void *context, int slot, int count, const struct endpoint *server, const char *secret,
                            pid_t *pid)
{
    struct local_workers *workers = context;
    workers->count = count;
    const struct arguments *arguments = workers->arguments;
    struct words command = {0}, variables = {0};
    add_word(&command, "halod");
    add_word(&command, LOCAL_WORKER_COMMAND);
    add_word(&command, "%d", slot);
    add_word(&command, "%s", endpoint_format(server).text);
    add_word(&command, "--backend=%s", workers->on_gpus ? "cuda" : "cpu");
    add_word(&command, "--workers=%d", workers->count);
    add_word(&command, "--memory-limit=%" PRId64, max64(workers->memory_limit, (int64_t)LEAST_WORKER_MEMORY * count));
    add_word(&command, "--spill-dir=%s", workers->spill_dir);
    add_word(&command, "--log-level=%s", log_level_names[arguments->settings.log_level]);
    add_word(&variables, SECRET_VARIABLE "=%s", secret);
    for (size_t i = 0; i < arguments->variables.count; i++)
        add_word(&variables, "%s", arguments->variables.items[i]);
    if (workers->joined_dir)
        add_word(&variables, JOINED_VARIABLE "=%s/%d", workers->joined_dir, slot);
    choose_network(workers, server, &variables);
    if (workers->on_gpus)
        place_on_gpu(workers, slot, &command, &variables);
    /* A UCX with CUDA would start the driver, which the CPU back end may have been chosen to avoid. */
    add_default(&variables, "UCX_MODULES", workers->on_gpus ? NULL : "^cuda");
    struct status status = command.out_of_memory || variables.out_of_memory
                               ? status_no_memory()
                               : process_spawn_self(command.list.items, variables.list.items, pid);
    free_words(&command);
    free_words(&variables);
    return status;
}

static struct status plan_for_gpus(const struct settings *settings, struct local_workers *workers)
{
    int found = workers->choice.count;
    workers->count = settings->workers >= 0 ? (int)settings->workers : found;
    if (workers->count > found)
        return status_invalid("--workers",
                              "%d workers need as many devices, and there %s %d; ask for fewer, or list "
                              "a device twice in --devices",
                              workers->count, found == 1 ? "is" : "are", found);
    log_event(LOG_INFO, "the back end is CUDA, on %d of %d devices", workers->count, found);
    if (settings->device_memory_limit >= 0 && settings->device_memory_limit < LEAST_WORKER_MEMORY)
        log_event(LOG_WARNING, "--device-memory-limit is raised from %s to %s, the least that a worker needs",
                  format_size(settings->device_memory_limit).text, format_size(LEAST_WORKER_MEMORY).text);
    for (int slot = 0; slot < workers->count; slot++) {
        const struct gpu_facts *gpu = &workers->choice.gpus[slot];
        if (settings->device_memory_limit > gpu->memory && !settings->managed_memory)
            return status_invalid(
                "--device-memory-limit", "%s is more than the %s of %s; lower it, or add --managed-memory",
                format_size(settings->device_memory_limit).text, format_size(gpu->memory).text, gpu->name);
        if (settings->pool_size > device_limit(workers, slot))
            return status_invalid("--pool-size",
                                  "%s is more than a worker may use, which is %s; lower it, or raise "
                                  "--device-memory-limit",
                                  format_size(settings->pool_size).text, format_size(device_limit(workers, slot)).text);
    }
    return settings->allocation_log ? status_at("--allocation-log", directory_make(settings->allocation_log))
                                    : status_ok();
}

static struct status choose_backend(const struct settings *settings, struct local_workers *workers)
{
    if (settings->backend == BACKEND_CPU)
        return status_ok();
    struct status status = gpus_choose(settings, &workers->choice);
    workers->on_gpus = !failed(status);
    if (workers->on_gpus)
        return plan_for_gpus(settings, workers);
    /* A server without workers of its own may share its settings with hosts that have GPUs. */
    if (settings->workers == 0)
        return status_ok();
    if (settings->backend == BACKEND_CUDA || settings->devices)
        return status_at(status.field[0] || settings->devices ? "--devices" : "--backend", status);
    log_event(LOG_INFO, "the back end is the CPU, since %s", status.message);
    return status_ok();
}

static struct status check_network(const struct settings *settings)
{
    char names[300], devices[300] = "";
    socket_interfaces(names, sizeof names);
    if (settings->interface && !comma_list_has(names, settings->interface))
        return status_invalid("--interface", "\"%.60s\" is not an interface of this host that is up; use one of %s",
                              settings->interface, names);
    if (settings->ucx_net_devices && find_name(NAMES("auto", "all"), settings->ucx_net_devices) < 0)
        text_copy(devices, sizeof devices, settings->ucx_net_devices);
    for (char *rest = devices, *device; (device = strsep(&rest, ","));) {
        char adapter[128] = "";
        text_append(adapter, sizeof adapter, "/sys/class/infiniband/%.*s", (int)strcspn(device, ":"), device);
        if (*device && !comma_list_has(names, device) && access(adapter, F_OK) != 0)
            return status_invalid(
                "--ucx-net-devices",
                "\"%.60s\" is not a device of this host; use an RDMA port, as in mlx5_0:1, or one of %s", device,
                names);
    }
    return status_ok();
}

struct status local_workers_plan(const struct arguments *arguments, struct local_workers *workers,
                                 struct server_options *options)
{
    const struct settings *settings = &arguments->settings;
    const struct kernels *kernels;
    struct machine machine;
    struct status status = kernels_choose(settings->isa, &kernels);
    if (!failed(status))
        status = check_network(settings);
    if (!failed(status))
        status = machine_inspect(&machine);
    if (failed(status))
        return status;
    *workers = (struct local_workers){
        .arguments = arguments,
        .spill_dir = options->spill_dir,
        .count = settings->workers >= 0 ? (int)settings->workers : (int)min64(machine.numa_nodes, machine.cpus),
        .memory_limit = settings->memory_limit >= 0 ? settings->memory_limit : machine.memory / 10 * 8};
    status = choose_backend(settings, workers);
    int64_t least = (int64_t)LEAST_WORKER_MEMORY * workers->count;
    if (!failed(status) && workers->memory_limit < least) {
        log_event(LOG_WARNING, "--memory-limit is raised from %s to %s, the least that %d workers need",
                  format_size(workers->memory_limit).text, format_size(least).text, workers->count);
        workers->memory_limit = least;
    }
    options->workers = workers->count;
    options->launcher = (struct worker_launcher){
        launch, workers, workers->on_gpus ? workers->choice.count : WORKERS_PER_CPU * machine.cpus, !workers->on_gpus};
    options->job_retention = settings->job_retention;
    options->transport = settings->transport;
    return status;
}
