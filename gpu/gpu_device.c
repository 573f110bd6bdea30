/* The context, its streams and kernels, and what becomes of the driver's errors. */
#include <stdlib.h>
#include <unistd.h>

#include "core/grid.h"
#include "gpu/gpu.h"
#include "os/thread.h"

/* One for each file of gpu/kernels, ended by NULL. The build makes the list. */
extern const char *const fat_binaries[];

#define KERNEL_NAME(name) #name,
static const char *const kernel_names[] = {ALL_KERNELS(KERNEL_NAME)};

static struct status describe(struct gpu *gpu, const char *call, CUresult result)
{
    bool full = result == CUDA_ERROR_OUT_OF_MEMORY;
    return status_error(gpu->device.broken ? STATUS_UNAVAILABLE
                        : full             ? STATUS_RESOURCE_EXHAUSTED
                                           : STATUS_INTERNAL,
                        "%s on %s (%s)%s", driver_describe(call, result).text, gpu->facts.name, gpu->facts.id,
                        full ? "; delete arrays, or stop the other programs that use it" : "");
}

struct status gpu_check(struct gpu *gpu, const char *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return status_ok();
    /* An error is sticky if every later call returns it too. */
    CUresult later = gpu->compute_stream ? driver.cuStreamQuery(gpu->compute_stream) : CUDA_SUCCESS;
    if (later != CUDA_SUCCESS && later != CUDA_ERROR_NOT_READY)
        gpu->device.broken = true;
    return describe(gpu, call, result);
}

struct status gpu_check_wait(struct gpu *gpu, const char *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return status_ok();
    gpu->device.broken = true;
    return describe(gpu, call, result);
}

struct status gpu_attach(struct device *device)
{
    return GPU_WAIT(gpu_of(device), cuCtxSetCurrent, gpu_of(device)->context);
}

static void wake_host(void *device)
{
    event_signal(((struct device *)device)->wake_fd);
}

/* The driver does not call back after an error in the context. The executor's next poll sees that error. */
struct status gpu_mark(struct gpu *gpu, CUstream stream, CUevent event)
{
    struct status status = GPU_CALL(gpu, cuEventRecord, event, stream);
    return failed(status) ? status : GPU_CALL(gpu, cuLaunchHostFunc, stream, wake_host, &gpu->device);
}

struct status gpu_query(struct gpu *gpu, CUevent event, bool *done)
{
    CUresult result = driver.cuEventQuery(event);
    *done = result != CUDA_ERROR_NOT_READY;
    return *done ? gpu_check_wait(gpu, "cuEventQuery", result) : status_ok();
}

struct status gpu_launch(struct gpu *gpu, CUstream stream, enum kernel kernel, struct geometry geometry,
                         void *arguments, size_t size)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): cuda.h's markers.
    void *buffer[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                      CU_LAUNCH_PARAM_END};
    CUresult result =
        driver.cuLaunchKernel(gpu->kernels[kernel], geometry.blocks, geometry.pieces, 1, geometry.threads_x,
                              geometry.threads_y, 1, geometry.shared_bytes, stream, NULL, buffer);
    char call[64] = "";
    if (result)
        snprintf(call, sizeof call, "cuLaunchKernel of %s", kernel_names[kernel]);
    return gpu_check(gpu, call, result);
}

static struct status mark_halos(struct device *device)
{
    return gpu_mark(gpu_of(device), device->halo_stream, gpu_of(device)->halos_moved);
}

static struct status halos_done(struct device *device, bool *done)
{
    return gpu_query(gpu_of(device), gpu_of(device)->halos_moved, done);
}

/* A launch cannot be recalled, so the executor keeps batches short. */
static void abandon(struct device *device)
{
    (void)device;
}

/* Streams, events and modules go with the context. */
static void close_device(struct device *device)
{
    struct gpu *gpu = gpu_of(device);
    gpu_memory_close(gpu);
    if (gpu->context)
        driver.cuDevicePrimaryCtxRelease(gpu->handle);
    if (device->wake_fd >= 0)
        close(device->wake_fd);
    free(gpu);
}

/* All are looked up now: loading one lazily waits for the device, on which NCCL may by then be waiting for a peer. */
static struct status load_kernels(struct gpu *gpu)
{
    for (const char *const *image = fat_binaries; *image; image++) {
        CUmodule module;
        struct status status = GPU_CALL(gpu, cuModuleLoadData, &module, *image);
        for (int k = 0; k < KERNEL_COUNT && !failed(status); k++) {
            CUfunction function;
            CUresult result = driver.cuModuleGetFunction(&function, module, kernel_names[k]);
            if (result == CUDA_SUCCESS)
                gpu->kernels[k] = function;
            else if (result != CUDA_ERROR_NOT_FOUND)
                status = gpu_check(gpu, "cuModuleGetFunction", result);
        }
        if (failed(status))
            return status;
    }
    for (int k = 0; k < KERNEL_COUNT; k++)
        if (!gpu->kernels[k])
            return status_error(STATUS_INTERNAL, "this build lacks the kernel %s", kernel_names[k]);
    return status_ok();
}

static struct status open_streams(struct gpu *gpu)
{
    int lowest = 0, highest = 0;
    CUstream halo_stream = NULL;
    struct status status = GPU_CALL(gpu, cuCtxGetStreamPriorityRange, &lowest, &highest);
    if (!failed(status))
        status = GPU_CALL(gpu, cuStreamCreateWithPriority, &gpu->compute_stream, CU_STREAM_NON_BLOCKING, lowest);
    if (!failed(status))
        status = GPU_CALL(gpu, cuStreamCreateWithPriority, &halo_stream, CU_STREAM_NON_BLOCKING, highest);
    gpu->device.halo_stream = halo_stream;
    if (!failed(status))
        status = GPU_CALL(gpu, cuEventCreate, &gpu->halos_moved, CU_EVENT_DISABLE_TIMING);
    if (!failed(status))
        status = copier_open(gpu, &gpu->packer, highest);
    return failed(status) ? status : copier_open(gpu, &gpu->mover, (lowest + highest) / 2);
}

/* UCX and NCCL expect the primary context. */
static struct status open_context(struct gpu *gpu)
{
    struct status status = GPU_CALL(gpu, cuDeviceGet, &gpu->handle, 0);
    if (!failed(status))
        status = gpu_facts_read(gpu->handle, &gpu->facts);
    if (!failed(status))
        status = GPU_CALL(gpu, cuDeviceGetAttribute, &gpu->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                          gpu->handle);
    if (!failed(status))
        status = GPU_CALL(gpu, cuDevicePrimaryCtxRetain, &gpu->context, gpu->handle);
    return failed(status) ? status : gpu_attach(&gpu->device);
}

struct status gpu_device_open(const struct gpu_options *options, struct device **out)
{
    static const struct device_ops ops = {gpu_allocate, gpu_release,  gpu_copy,   gpu_submit, gpu_finished,
                                          abandon,      close_device, gpu_attach, mark_halos, halos_done};
    struct status status = driver_start();
    if (failed(status))
        return status;
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return status_no_memory();
    gpu->device =
        (struct device){.ops = &ops,
                        .memory_kind = options->managed ? MEMORY_CUDA_MANAGED : MEMORY_CUDA,
                        .batch_bytes = (size_t)max64(min64(options->memory_limit / 64, 256 << 20), BLOCK_BYTES),
                        .memory_limit = options->memory_limit,
                        .backend = "cuda"};
    status = event_open(&gpu->device.wake_fd);
    if (!failed(status))
        status = open_context(gpu);
    if (!failed(status))
        status = load_kernels(gpu);
    if (!failed(status))
        status = open_streams(gpu);
    if (!failed(status))
        status = gpu_memory_open(gpu, options);
    if (failed(status)) {
        close_device(&gpu->device);
        return status;
    }
    gpu->device.batch_work = (int64_t)gpu->multiprocessors << 28;
    snprintf(gpu->device.name, sizeof gpu->device.name, "%s", gpu->facts.name);
    *out = &gpu->device;
    return status;
}
