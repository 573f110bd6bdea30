/* What every call of the driver needs: the context, and a status for its result. */
#include "gpu/runtime/gpu.h"
#include "os/thread.h"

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

/* The driver does not call back after an error in the context. The worker's next poll sees that error. */
struct status gpu_wake_after(struct gpu *gpu, CUstream stream)
{
    return GPU_CALL(gpu, cuLaunchHostFunc, stream, wake_host, &gpu->device);
}

struct status gpu_query(struct gpu *gpu, CUevent event, bool *done)
{
    CUresult result = driver.cuEventQuery(event);
    *done = result != CUDA_ERROR_NOT_READY;
    return *done ? gpu_check_wait(gpu, "cuEventQuery", result) : status_ok();
}
