/* The CUDA back end. The driver is loaded when it is first needed, so one binary runs with and without a GPU. */
#ifndef HALOD_GPU_GPU_DEVICE_H
#define HALOD_GPU_GPU_DEVICE_H

#include "core/device.h"

enum { MAX_GPUS = 64 };

struct gpu_facts {
    char id[64];     /* GPU-... or MIG-..., as CUDA_VISIBLE_DEVICES takes it. */
    char bus_id[16]; /* Such as 0000:3b:00.0. */
    char name[96];
    int64_t memory;
    int capability; /* 80 for 8.0. */
};

struct gpu_inventory {
    int count;
    struct gpu_facts gpus[MAX_GPUS];
};

/* The devices that this process may use. FAILED_PRECONDITION, with the reason, if there are none or NVRTC is missing.
 * It starts the driver, but makes no context. */
struct status gpu_inventory_take(struct gpu_inventory *inventory);

/* Refuses a device that is too old. */
struct status gpu_check_supported(const struct gpu_facts *gpu);

struct gpu_options {
    int64_t memory_limit;
    int64_t pool_size; /* Taken at once. */
    bool managed;
    const char *allocation_log; /* A file, or NULL. */
    const char *kernel_cache;   /* A folder, or NULL. */
};

/* Opens the first visible device. */
struct status gpu_device_open(const struct gpu_options *options, struct device **out);

/* Call it before the process exits, which would pull NVRTC from under a compile whose job was cancelled. */
void gpu_device_await_compiles(struct device *device);

#endif
