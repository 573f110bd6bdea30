/* What this process may use of its host, after affinity and control groups. */
#ifndef HALOD_OS_MACHINE_H
#define HALOD_OS_MACHINE_H

#include <stdint.h>

#include "core/base/status.h"

struct machine {
    int cpus, numa_nodes;
    int64_t memory;
};

struct status machine_inspect(struct machine *machine);

struct cpu_share {
    int threads;    /* As many as the share can keep busy. */
    char list[256]; /* Such as 0-15,32-47. */
};

/* Binds this process to share `index` of `count` equal shares of its CPUs, which follow NUMA nodes and caches. */
struct status machine_take_share(int index, int count, struct cpu_share *share);

/* The CPUs and the network adapter that are nearest a PCI device. */
struct locality {
    char cpus[256];
    char adapter[64]; /* An RDMA adapter, as UCX names it, or empty. */
};

/* Takes ids such as 0000:3b:00.0. Devices that are equally near several adapters share them out. */
struct status machine_locate(const char *const *bus_ids, int count, struct locality *localities);

/* Binds this process to a list of CPUs, and so its memory to their NUMA node. */
void machine_bind(const char *cpus);

/* Lowers `*cpus` and `*memory` to the least limits of the control groups from `group` up to `root`. A CPU quota counts
 * as that many CPUs. Reads cgroup v2, and v1 as a container sees it. */
void cgroup_limits(const char *root, const char *group, double *cpus, int64_t *memory);

#endif
