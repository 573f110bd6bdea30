/* The CPU back end: a set of cores, and host memory. */
#ifndef HALOD_CPU_CPU_DEVICE_H
#define HALOD_CPU_CPU_DEVICE_H

#include "core/device.h"

struct cpu_options {
    int threads;
    int64_t memory_limit;
    const char *isa; /* NULL for the fastest. */
};

struct status cpu_device_open(const struct cpu_options *options, struct device **out);

#endif
