#include "cli/gpus.h"

#include <stdlib.h>
#include <strings.h>

#include "core/base/text.h"
#include "os/log.h"
#include "os/process/process.h"

#define VISIBLE_DEVICES "CUDA_VISIBLE_DEVICES"

static const double probe_seconds = 120;

struct probe {
    struct status status;
    struct gpu_inventory inventory;
};

static void probe_in_child(const void *visible, void *result)
{
    struct probe *probe = result;
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);
    if (visible)
        setenv(VISIBLE_DEVICES, visible, 1);
    else
        unsetenv(VISIBLE_DEVICES);
    probe->status = gpu_inventory_take(&probe->inventory);
}

/* What a process would see with CUDA_VISIBLE_DEVICES set to `visible`, or without it. */
static struct status probe_driver(const char *visible, struct probe *probe)
{
    *probe = (struct probe){0};
    if (process_run_in_child(probe_in_child, visible, probe, sizeof *probe, probe_seconds))
        return probe->status;
    return status_error(STATUS_FAILED_PRECONDITION,
                        "the NVIDIA driver crashed, or did not answer in %g s; check nvidia-smi", probe_seconds);
}

static struct status add_entry(const struct gpu_inventory *all, const char *entry, struct gpu_choice *choice)
{
    int64_t index = -1;
    int matches = 0;
    if (parse_integer(entry, &index))
        matches = index >= 0 && index < all->count;
    for (int i = 0; strncmp(entry, "GPU-", 4) == 0 && i < all->count; i++) {
        if (strncasecmp(all->gpus[i].id, entry, strlen(entry)) == 0) {
            index = i;
            matches++;
        }
    }
    /* A process sees few MIG slices unless it names one, so each gets a probe of its own. */
    struct probe slice;
    if (strncmp(entry, "MIG-", 4) == 0)
        matches = !failed(probe_driver(entry, &slice));
    if (matches != 1 || choice->count == MAX_GPUS)
        return status_error(
            STATUS_INVALID_ARGUMENT,
            "\"%.60s\" names %s device; give indices from 0 to %d, or UUIDs from nvidia-smi -L, %d at most", entry,
            matches ? "more than one" : "no", all->count - 1, MAX_GPUS);
    choice->gpus[choice->count] = index < 0 ? slice.inventory.gpus[0] : all->gpus[index];
    choice->indices[choice->count++] = (int)index;
    return status_ok();
}

static struct status add_listed(const struct gpu_inventory *all, const char *list, struct gpu_choice *choice)
{
    struct status status = status_ok();
    for (bool more = true; more && !failed(status); list++) {
        char entry[128] = "";
        list += strspn(list, " ");
        text_append(entry, sizeof entry, "%.*s", (int)strcspn(list, ", "), list);
        status = add_entry(all, entry, choice);
        list += strcspn(list, ", ");
        list += strspn(list, " ");
        more = *list;
        list -= more && *list != ',';
    }
    return status;
}

/* As CUDA reads its variable: the list ends at the first entry that names nothing. */
static struct status add_visible(const struct gpu_inventory *all, const char *list, struct gpu_choice *choice)
{
    struct status status = add_listed(all, list, choice);
    if (choice->count == 0)
        return status_error(STATUS_FAILED_PRECONDITION, VISIBLE_DEVICES " is \"%.100s\", which hides every device",
                            list);
    if (failed(status))
        log_event(LOG_WARNING, VISIBLE_DEVICES " is read up to a mistake: %s", status.message);
    return status_ok();
}

struct status gpus_choose(const struct settings *settings, struct gpu_choice *choice)
{
    struct probe all;
    const char *visible = getenv(VISIBLE_DEVICES), *bus_ids[MAX_GPUS];
    choice->count = 0;
    struct status status = probe_driver(NULL, &all);
    if (failed(status))
        return status;
    if (settings->devices)
        status = status_at("--devices", add_listed(&all.inventory, settings->devices, choice));
    else if (visible)
        status = add_visible(&all.inventory, visible, choice);
    for (; !settings->devices && !visible && choice->count < all.inventory.count; choice->count++) {
        choice->gpus[choice->count] = all.inventory.gpus[choice->count];
        choice->indices[choice->count] = choice->count;
    }
    for (int i = 0; i < choice->count && !failed(status); i++) {
        status = gpu_check_supported(&choice->gpus[i]);
        bus_ids[i] = choice->gpus[i].bus_id;
    }
    return failed(status) ? status : machine_locate(bus_ids, choice->count, choice->localities);
}
