#include "cli/local_workers.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "cli/commands.h"
#include "core/text.h"
#include "cpu/cpu_device.h"
#include "cpu/kernels.h"
#include "executor/worker.h"
#include "os/log.h"
#include "os/machine.h"
#include "os/process.h"

#define SECRET_VARIABLE "HALOD_CLUSTER_SECRET"

enum { LEAST_WORKER_MEMORY = 60000000 };

static struct status launch(void *context, int slot, const struct endpoint *server, const char *secret, pid_t *pid)
{
    const struct local_workers *workers = context;
    const struct settings *settings = &workers->arguments->settings;
    char slot_text[16], count[32], memory[48], level[32], secret_variable[128];
    snprintf(slot_text, sizeof slot_text, "%d", slot);
    snprintf(count, sizeof count, "--workers=%d", workers->count);
    snprintf(memory, sizeof memory, "--memory-limit=%" PRId64, workers->memory_limit);
    snprintf(level, sizeof level, "--log-level=%s", log_level_names[settings->log_level]);
    /* Any user can read a command line, so the secret goes in the environment. */
    snprintf(secret_variable, sizeof secret_variable, SECRET_VARIABLE "=%s", secret);
    struct endpoint_text address = endpoint_format(server);
    char *words[] = {"halod", LOCAL_WORKER_COMMAND, slot_text, address.text, count, memory, level, NULL};

    size_t given = workers->arguments->variables.count;
    char **variables = calloc(given + 2, sizeof *variables);
    if (!variables)
        return status_no_memory();
    for (size_t i = 0; i < given; i++)
        variables[i] = workers->arguments->variables.items[i];
    variables[given] = secret_variable;
    struct status status = process_spawn_self(words, variables, pid);
    free(variables);
    return status;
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
    int64_t least = (int64_t)LEAST_WORKER_MEMORY * workers->count;
    if (workers->memory_limit < least) {
        log_event(LOG_WARNING, "--memory-limit is raised from %s to %s, the least that %d workers need",
                  format_size(workers->memory_limit).text, format_size(least).text, workers->count);
        workers->memory_limit = least;
    }
    options->workers = workers->count;
    options->launcher = (struct worker_launcher){launch, workers};
    return status;
}

struct status command_local_worker(const struct arguments *arguments)
{
    const struct settings *settings = &arguments->settings;
    struct worker_options options = {.secret = getenv(SECRET_VARIABLE)};
    int64_t slot;
    if (!options.secret || !parse_integer(arguments->operands.items[0], &slot) || slot < 0 ||
        slot >= settings->workers || !endpoint_parse(arguments->operands.items[1], &options.server))
        return status_invalid(NULL, "a server starts its local workers by itself; run halod serve");
    char name[24];
    snprintf(name, sizeof name, "w%d", (int)slot);
    log_configure(settings->log_level, settings->log_format, name);
    prctl(PR_SET_NAME, "halod-worker");
    /* Ctrl-C and service managers signal the whole group, and it is the server that ends its workers. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);

    struct cpu_share share;
    struct status status = machine_take_share((int)slot, (int)settings->workers, &share);
    if (failed(status))
        return status;
    struct cpu_options cpu = {.threads = settings->threads > 0 ? (int)settings->threads : share.threads,
                              .memory_limit = settings->memory_limit / settings->workers,
                              .isa = settings->isa};
    struct device *device;
    status = cpu_device_open(&cpu, &device);
    options.slot = (int)slot;
    options.cpus = share.list;
    return failed(status) ? status : worker_run(&options, device);
}
