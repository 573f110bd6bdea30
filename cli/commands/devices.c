/* halod devices: lists the GPUs, the host and the transports. */
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/gpus.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "transport/transport.h"

struct findings {
    struct gpu_choice choice;
    struct status no_gpus;
    struct machine machine;
    char transports[256];
};

static struct status print_json(const struct findings *found)
{
    json_t *devices = json_array();
    for (int i = 0; i < found->choice.count; i++) {
        const struct gpu_facts *gpu = &found->choice.gpus[i];
        const struct locality *near = &found->choice.localities[i];
        int index = found->choice.indices[i];
        json_array_append_new(
            devices,
            json_pack("{so ss so sI so ss ss ss?}", "index", index < 0 ? json_null() : json_integer(index), "id",
                      gpu->id, "name", json_from_text(gpu->name), "memory", (json_int_t)gpu->memory,
                      "compute_capability", json_sprintf("%d.%d", gpu->capability / 10, gpu->capability % 10), "bus_id",
                      gpu->bus_id, "cpus", near->cpus, "adapter", *near->adapter ? near->adapter : NULL));
    }
    json_t *document = json_pack("{so so s{si si sI} so}", "devices", devices, "reason",
                                 failed(found->no_gpus) ? json_from_text(found->no_gpus.message) : json_null(), "host",
                                 "cpus", found->machine.cpus, "numa_nodes", found->machine.numa_nodes, "memory",
                                 (json_int_t)found->machine.memory, "transports", json_from_names(found->transports));
    char *text = json_text_format(document);
    json_decref(document);
    if (!text)
        return status_no_memory();
    fputs(text, stdout);
    free(text);
    return status_ok();
}

static void print_table(const struct findings *found)
{
    printf("Host: %d CPUs, %d NUMA node%s, %s\nUCX transports: %s\n", found->machine.cpus, found->machine.numa_nodes,
           found->machine.numa_nodes == 1 ? "" : "s", format_size(found->machine.memory).text, found->transports);
    if (failed(found->no_gpus))
        printf("No GPU: %s\n", found->no_gpus.message);
    else
        printf("\n%-6s%-42s%-9s%-16s%-11s%s\n", "index", "id", "memory", "CPUs", "adapter", "name");
    for (int i = 0; i < found->choice.count; i++) {
        const struct gpu_facts *gpu = &found->choice.gpus[i];
        const struct locality *near = &found->choice.localities[i];
        char index[16] = "-";
        if (found->choice.indices[i] >= 0)
            snprintf(index, sizeof index, "%d", found->choice.indices[i]);
        printf("%-6s%-42s%-8s %-15s %-10s %s\n", index, gpu->id, format_size(gpu->memory).text, near->cpus,
               *near->adapter ? near->adapter : "-", gpu->name);
    }
}

struct status command_devices(const struct arguments *arguments)
{
    static struct findings found;
    found.no_gpus = gpus_choose(&arguments->settings, &found.choice);
    if (found.no_gpus.code == STATUS_INVALID_ARGUMENT)
        return found.no_gpus;
    if (failed(found.no_gpus))
        found.choice.count = 0;
    struct status status = machine_inspect(&found.machine);
    if (!failed(status))
        status = ucx_list_transports(found.transports, sizeof found.transports);
    if (failed(status))
        return status;
    if (arguments->settings.json)
        return print_json(&found);
    print_table(&found);
    return status;
}
