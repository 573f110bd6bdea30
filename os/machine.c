#include "os/machine.h"

#include <errno.h>
#include <hwloc.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/error.h"

/* Reads up to two numbers from a file's first line; "max" and absent ones are left as -1. */
static void read_numbers(const char *directory, const char *name, double numbers[2])
{
    char path[PATH_MAX + 64], line[64];
    numbers[0] = numbers[1] = -1;
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *at = fgets(line, sizeof line, file), *end;
    for (int i = 0; at && i < 2; i++, at = end) {
        double number = strtod(at, &end);
        if (end == at)
            break;
        numbers[i] = number;
    }
    fclose(file);
}

static void apply_group(const char *directory, double *cpus, int64_t *memory)
{
    double quota[2], period[2], bytes[2];
    read_numbers(directory, "cpu.max", quota);
    if (quota[0] < 0) {
        read_numbers(directory, "cpu/cpu.cfs_quota_us", quota);
        read_numbers(directory, "cpu/cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    if (quota[0] > 0 && quota[1] > 0)
        *cpus = fmin(*cpus, quota[0] / quota[1]);
    read_numbers(directory, "memory.max", bytes);
    if (bytes[0] < 0)
        read_numbers(directory, "memory/memory.limit_in_bytes", bytes);
    if (bytes[0] > 0 && bytes[0] < (double)*memory)
        *memory = (int64_t)bytes[0];
}

void cgroup_limits(const char *root, const char *group, double *cpus, int64_t *memory)
{
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s%s", root, group);
    for (;;) {
        apply_group(directory, cpus, memory);
        char *slash = strrchr(directory, '/');
        if (!slash || (size_t)(slash - directory) < strlen(root))
            return;
        *slash = '\0';
    }
}

static void own_cgroup_limits(double *cpus, int64_t *memory)
{
    char line[PATH_MAX], group[PATH_MAX] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, "0::", 3) == 0)
            text_copy(group, sizeof group, line + 3);
    }
    if (file)
        fclose(file);
    cgroup_limits("/sys/fs/cgroup", group, cpus, memory);
}

/* The topology of the CPUs that this process may run on. */
static struct status load_topology(hwloc_topology_t *topology, bool with_devices, struct machine *machine)
{
    if (hwloc_topology_init(topology) != 0)
        return status_no_memory();
    if (with_devices)
        hwloc_topology_set_io_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    /* sysfs tells all that is needed. These plugins would start GPU drivers, or connect to X displays. */
    for (const char *const *plugin = NAMES("pci", "opencl", "cuda", "nvml", "rsmi", "levelzero", "gl"); *plugin;
         plugin++)
        hwloc_topology_set_components(*topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, *plugin);
    hwloc_bitmap_t bound = hwloc_bitmap_alloc();
    if (!bound || hwloc_topology_load(*topology) != 0) {
        struct status status = status_from_errno(errno, "hwloc cannot read this host's topology");
        hwloc_bitmap_free(bound);
        hwloc_topology_destroy(*topology);
        return status;
    }
    if (hwloc_get_cpubind(*topology, bound, HWLOC_CPUBIND_PROCESS) == 0)
        hwloc_topology_restrict(*topology, bound, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS | HWLOC_RESTRICT_FLAG_ADAPT_IO);
    hwloc_bitmap_free(bound);

    double cpus = hwloc_get_nbobjs_by_type(*topology, HWLOC_OBJ_PU);
    machine->memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    own_cgroup_limits(&cpus, &machine->memory);
    machine->cpus = (int)ceil(cpus);
    machine->numa_nodes = hwloc_get_nbobjs_by_type(*topology, HWLOC_OBJ_NUMANODE);
    return status_ok();
}

struct status machine_inspect(struct machine *machine)
{
    hwloc_topology_t topology;
    struct status status = load_topology(&topology, false, machine);
    if (!failed(status))
        hwloc_topology_destroy(topology);
    return status;
}

struct status machine_take_share(int index, int count, struct cpu_share *share)
{
    hwloc_topology_t topology;
    struct machine machine = {0};
    struct status status = load_topology(&topology, false, &machine);
    if (failed(status))
        return status;
    hwloc_obj_t root = hwloc_get_root_obj(topology);
    hwloc_cpuset_t *sets = calloc((size_t)count, sizeof(hwloc_cpuset_t));
    if (sets && hwloc_distrib(topology, &root, 1, sets, (unsigned)count, INT_MAX, 0) == 0 && sets[index]) {
        /* Binding only helps speed, so a system that forbids it is no reason to stop. */
        hwloc_set_cpubind(topology, sets[index], HWLOC_CPUBIND_PROCESS);
        hwloc_bitmap_list_snprintf(share->list, sizeof share->list, sets[index]);
        int in_set = hwloc_bitmap_weight(sets[index]), in_quota = (machine.cpus + count - 1) / count;
        share->threads = in_set < in_quota ? in_set : in_quota;
    } else {
        status = status_no_memory();
    }
    for (int i = 0; sets && i < count; i++)
        hwloc_bitmap_free(sets[i]);
    free(sets);
    hwloc_topology_destroy(topology);
    return status;
}

/* Counts the steps up from `device` to the first bridge, package or machine that `other` is under too. */
static int distance(hwloc_obj_t device, hwloc_obj_t other)
{
    int steps = 0;
    for (; device; device = device->parent, steps++)
        for (hwloc_obj_t above = other; above; above = above->parent)
            if (above == device)
                return steps;
    return steps;
}

static void choose_adapter(hwloc_topology_t topology, hwloc_obj_t device, struct locality *localities, int number)
{
    int best_distance = INT_MAX, best_users = 0;
    for (hwloc_obj_t adapter = NULL; (adapter = hwloc_get_next_osdev(topology, adapter));) {
        /* State 4 is an active port. Many hosts have adapters with no cable. */
        const char *state = hwloc_obj_get_info_by_name(adapter, "Port1State");
        if (adapter->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS || (state && strcmp(state, "4") != 0))
            continue;
        char name[sizeof localities->adapter];
        snprintf(name, sizeof name, "%s:1", adapter->name);
        int steps = distance(device, adapter), users = 0;
        for (int earlier = 0; earlier < number; earlier++)
            users += strcmp(localities[earlier].adapter, name) == 0;
        if (steps < best_distance || (steps == best_distance && users < best_users)) {
            best_distance = steps;
            best_users = users;
            text_copy(localities[number].adapter, sizeof name, name);
        }
    }
}

struct status machine_locate(const char *const *bus_ids, int count, struct locality *localities)
{
    hwloc_topology_t topology;
    struct machine machine;
    struct status status = load_topology(&topology, true, &machine);
    if (failed(status))
        return status;
    for (int i = 0; i < count; i++) {
        hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology, bus_ids[i]);
        hwloc_obj_t near = device ? hwloc_get_non_io_ancestor_obj(topology, device) : hwloc_get_root_obj(topology);
        while (near->parent && hwloc_bitmap_iszero(near->cpuset))
            near = near->parent;
        localities[i] = (struct locality){"", ""};
        hwloc_bitmap_list_snprintf(localities[i].cpus, sizeof localities[i].cpus, near->cpuset);
        if (device)
            choose_adapter(topology, device, localities, i);
    }
    hwloc_topology_destroy(topology);
    return status;
}

void machine_bind(const char *cpus)
{
    hwloc_topology_t topology;
    struct machine machine;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (set && hwloc_bitmap_list_sscanf(set, cpus) == 0 && !failed(load_topology(&topology, false, &machine))) {
        hwloc_set_cpubind(topology, set, HWLOC_CPUBIND_PROCESS);
        hwloc_topology_destroy(topology);
    }
    hwloc_bitmap_free(set);
}
