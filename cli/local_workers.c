#include "cli/local_workers.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "core/text.h"
#include "cpu/kernels.h"
#include "os/file.h"
#include "os/log.h"
#include "os/process.h"

enum { LEAST_WORKER_MEMORY = 60000000 };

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

static int64_t device_limit(const struct local_workers *workers, int slot)
{
    const struct gpu_facts *gpus = workers->choice.gpus;
    int64_t given = workers->arguments->settings.device_memory_limit, sharers = 1;
    for (int other = 0; other < workers->count; other++)
        sharers += other != slot && strcmp(gpus[other].id, gpus[slot].id) == 0;
    return max64(given >= 0 ? given : gpus[slot].memory / 10 * 8 / sharers, LEAST_WORKER_MEMORY);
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
    /* NCCL would listen on the first network interface. */
    if (!getenv("NCCL_SOCKET_IFNAME"))
        add_word(variables, "NCCL_SOCKET_IFNAME=lo");
    add_word(command, "--devices=%s", gpus[slot].id);
    add_word(command, "--device-memory-limit=%" PRId64, device_limit(workers, slot));
}

static struct status launch(void *context, int slot, const struct endpoint *server, const char *secret, pid_t *pid)
{
    const struct local_workers *workers = context;
    const struct arguments *arguments = workers->arguments;
    struct words command = {0}, variables = {0};
    add_word(&command, "halod");
    add_word(&command, LOCAL_WORKER_COMMAND);
    add_word(&command, "%d", slot);
    add_word(&command, "%s", endpoint_format(server).text);
    add_word(&command, "--backend=%s", workers->on_gpus ? "cuda" : "cpu");
    add_word(&command, "--workers=%d", workers->count);
    add_word(&command, "--memory-limit=%" PRId64, workers->memory_limit);
    add_word(&command, "--log-level=%s", log_level_names[arguments->settings.log_level]);
    add_word(&variables, SECRET_VARIABLE "=%s", secret);
    for (size_t i = 0; i < arguments->variables.count; i++)
        add_word(&variables, "%s", arguments->variables.items[i]);
    if (workers->on_gpus)
        place_on_gpu(workers, slot, &command, &variables);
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
    if (settings->backend == BACKEND_CPU || settings->workers == 0)
        return status_ok();
    struct status status = gpus_choose(settings, &workers->choice);
    workers->on_gpus = !failed(status);
    if (workers->on_gpus)
        return plan_for_gpus(settings, workers);
    if (settings->backend == BACKEND_CUDA || settings->devices)
        return status_at(status.field[0] || settings->devices ? "--devices" : "--backend", status);
    log_event(LOG_INFO, "the back end is the CPU, since %s", status.message);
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
        status = machine_inspect(&machine);
    if (failed(status))
        return status;
    *workers = (struct local_workers){
        .arguments = arguments,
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
    options->launcher = (struct worker_launcher){launch, workers};
    options->transport = settings->transport;
    return status;
}
