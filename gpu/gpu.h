/* What the parts of the CUDA back end share.
 *
 * There are four streams: batches run on one, halos are packed on a second and moved by NCCL on a third, both of high
 * priority, and uploads and downloads take the fourth. None waits for another: the executor hands memory from one to
 * the next only after the host has seen the work on it end. */
#ifndef HALOD_GPU_GPU_H
#define HALOD_GPU_GPU_H

#include <stdio.h>

#include "gpu/driver.h"
#include "gpu/gpu_device.h"
#include "gpu/kernels/launch.h"
#include "os/memory_pool.h"

#define KERNEL_NUMBER(name) KERNEL_##name,
enum kernel { ALL_KERNELS(KERNEL_NUMBER) KERNEL_COUNT };

/* A stream for copies, which one thread uses at a time. */
struct copier {
    pthread_mutex_t mutex;
    CUstream stream;
    CUevent events[2];
    char *buffers[2]; /* Pinned, and made when first needed. */
};

enum { SCRATCH_LANES = 4 };

struct gpu {
    struct device device;
    struct gpu_facts facts;
    CUdevice handle;
    CUcontext context;
    int multiprocessors;
    CUfunction kernels[KERNEL_COUNT];
    CUstream compute_stream;
    CUevent halos_moved;
    struct copier packer, mover;

    struct memory_pool cells, pinned;
    struct memory_pool own; /* Tables and scratch, which the limit does not count. */
    FILE *allocation_log;
    char *scratch[SCRATCH_LANES]; /* For what one launch leaves for the next; made when first needed. */
    int64_t lane_bytes;
};

static inline struct gpu *gpu_of(struct device *device)
{
    return (struct gpu *)device;
}

struct status gpu_facts_read(CUdevice device, struct gpu_facts *gpu);

/* The error names the call and the device. If it has ruined the context, the device is marked as broken. */
struct status gpu_check(struct gpu *gpu, const char *call, CUresult result);

/* For a wait. If that fails, nobody knows what the device still does to memory, so it is broken. */
struct status gpu_check_wait(struct gpu *gpu, const char *call, CUresult result);

#define GPU_CALL(gpu, function, ...) gpu_check(gpu, #function, driver.function(__VA_ARGS__))
#define GPU_WAIT(gpu, function, ...) gpu_check_wait(gpu, #function, driver.function(__VA_ARGS__))

/* Makes the context current. Each entry to the back end calls it, since any thread may be the caller. */
struct status gpu_attach(struct device *device);

/* Records `event`, and then has the device's `wake_fd` signalled. */
struct status gpu_mark(struct gpu *gpu, CUstream stream, CUevent event);

struct status gpu_query(struct gpu *gpu, CUevent event, bool *done);

struct geometry {
    unsigned blocks, pieces, threads_x, threads_y, shared_bytes;
};

struct status gpu_launch(struct gpu *gpu, CUstream stream, enum kernel kernel, struct geometry geometry,
                         void *arguments, size_t size);

/* memory.c */
struct status gpu_memory_open(struct gpu *gpu, const struct gpu_options *options);
void gpu_memory_close(struct gpu *gpu);
struct status gpu_allocate(struct device *device, enum memory_place place, size_t size, void **memory);
void gpu_release(struct device *device, enum memory_place place, void *memory, size_t size);

/* copies.c */
struct status copier_open(struct gpu *gpu, struct copier *copier, int priority);
struct status gpu_copy(struct device *device, enum copy_direction direction, const struct copy *copies, size_t count);

/* batches.c */
struct status gpu_submit(struct device *device, struct batch *batch);
bool gpu_finished(struct device *device, struct batch *batch, struct status *outcome);

#endif
