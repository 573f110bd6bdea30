/* Opens and closes the device: its context, its streams, and its table of operations. */
#include <stdlib.h>
#include <unistd.h>

#include "core/array/grid.h"
#include "gpu/runtime/modules.h"
#include "os/log.h"
#include "os/thread.h"

enum { MOST_COMPILERS = 4 };

static struct status mark_halos(struct device *device)
{
    struct gpu *gpu = gpu_of(device);
    struct status status = GPU_CALL(gpu, cuEventRecord, gpu->halos_moved, device->halo_stream);
    return failed(status) ? status : gpu_wake_after(gpu, device->halo_stream);
}

static struct status halos_done(struct device *device, bool *done)
{
    return gpu_query(gpu_of(device), gpu_of(device)->halos_moved, done);
}

/* A launch cannot be recalled, so the worker keeps batches short. */
static void abandon(struct device *device, const struct pass *pass)
{
    (void)device;
    (void)pass;
}

/* Streams and events go with the context. */
static void close_device(struct device *device)
{
    struct gpu *gpu = gpu_of(device);
    modules_close(gpu);
    kernel_cache_close(&gpu->kernel_cache);
    gpu_memory_close(gpu);
    if (gpu->context)
        driver.cuDevicePrimaryCtxRelease(gpu->handle);
    if (device->wake_fd >= 0)
        close(device->wake_fd);
    free(gpu);
}

void gpu_device_await_compiles(struct device *device)
{
    for (int i = 0; i < MOST_COMPILERS; i++)
        while (sem_wait(&gpu_of(device)->compilers) != 0)
            continue;
}

/* Uploads and halos need the copying kernel, so it is made now. */
static struct status start_compiler(struct gpu *gpu, const char *cache)
{
    struct status status = cache ? kernel_cache_open(cache, &gpu->kernel_cache) : status_ok();
    if (failed(status))
        log_event(LOG_WARNING, "compiled kernels are not kept: %s; --kernel-cache names another folder",
                  status.message);
    status = compiler_load();
    if (!failed(status))
        status = module_request(gpu, copy_kernel_source(), &gpu->copy_kernel);
    while (!failed(status) && !module_ready(gpu, gpu->copy_kernel, &status)) {
        wait_readable(&gpu->device.wake_fd, 1, 1);
        event_clear(gpu->device.wake_fd);
    }
    return status;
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
        status = GPU_CALL(gpu, cuStreamCreateWithPriority, &gpu->fetch_stream, CU_STREAM_NON_BLOCKING, highest);
    if (!failed(status))
        status = GPU_CALL(gpu, cuStreamCreateWithPriority, &gpu->return_stream, CU_STREAM_NON_BLOCKING, highest);
    if (!failed(status))
        status = GPU_CALL(gpu, cuEventCreate, &gpu->stream_order, CU_EVENT_DISABLE_TIMING);
    if (!failed(status))
        status = copier_open(gpu, &gpu->within_device, highest);
    return failed(status) ? status : copier_open(gpu, &gpu->with_host, (lowest + highest) / 2);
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
        status = GPU_CALL(gpu, cuDeviceGetAttribute, &gpu->shared_bytes,
                          CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, gpu->handle);
    int can_pin = 0;
    if (!failed(status))
        status = GPU_CALL(gpu, cuDeviceGetAttribute, &can_pin,
                          CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, gpu->handle);
    gpu->device.can_pin = can_pin;
    if (!failed(status))
        status = GPU_CALL(gpu, cuDevicePrimaryCtxRetain, &gpu->context, gpu->handle);
    return failed(status) ? status : gpu_attach(&gpu->device);
}

struct status gpu_device_open(const struct gpu_options *options, struct device **out)
{
    static const struct device_ops ops = {.allocate = gpu_allocate,
                                          .release = gpu_release,
                                          .copy = gpu_copy,
                                          .find_pages = gpu_find_pages,
                                          .export_page = gpu_export_page,
                                          .submit = gpu_submit,
                                          .finished = gpu_finished,
                                          .abandon = abandon,
                                          .close = close_device,
                                          .attach = gpu_attach,
                                          .mark_halos = mark_halos,
                                          .halos_done = halos_done,
                                          .prepare = gpu_prepare,
                                          .prepared = gpu_prepared,
                                          .forget = gpu_forget,
                                          .vacate = gpu_vacate,
                                          .could_hold = gpu_could_hold,
                                          .pin = gpu_pin,
                                          .unpin = gpu_unpin};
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
    gpu->kernel_cache.folder = -1;
    sem_init(&gpu->compilers, 0, MOST_COMPILERS);
    status = event_open(&gpu->device.wake_fd);
    if (!failed(status))
        status = open_context(gpu);
    if (!failed(status))
        status = start_compiler(gpu, options->kernel_cache);
    if (!failed(status))
        status = open_streams(gpu);
    if (!failed(status))
        status = gpu_memory_open(gpu, options);
    if (failed(status)) {
        close_device(&gpu->device);
        return status;
    }
    gpu->device.batch_work = (int64_t)gpu->multiprocessors << 31;
    snprintf(gpu->device.name, sizeof gpu->device.name, "%s", gpu->facts.name);
    *out = &gpu->device;
    return status;
}
