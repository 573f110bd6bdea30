/* The CUDA Driver API, through dlopen. cuda.h turns a name such as cuMemAlloc into that of its current version, and
 * both the field and the symbol that is looked up follow it. */
#ifndef HALOD_GPU_RUNTIME_DRIVER_H
#define HALOD_GPU_RUNTIME_DRIVER_H

#include <cuda.h>

#include "core/base/status.h"

#if CUDA_VERSION < 13000
#define cuDeviceGetUuid cuDeviceGetUuid_v2 /* The first version gives a MIG slice its GPU's UUID. */
#endif

#define DRIVER_FUNCTIONS(X)          \
    X(cuCtxGetStreamPriorityRange)   \
    X(cuCtxSetCurrent)               \
    X(cuDeviceGet)                   \
    X(cuDeviceGetAttribute)          \
    X(cuDeviceGetCount)              \
    X(cuDeviceGetName)               \
    X(cuDeviceGetPCIBusId)           \
    X(cuDeviceGetUuid)               \
    X(cuDevicePrimaryCtxRelease)     \
    X(cuDevicePrimaryCtxRetain)      \
    X(cuDeviceTotalMem)              \
    X(cuDriverGetVersion)            \
    X(cuEventCreate)                 \
    X(cuEventDestroy)                \
    X(cuEventQuery)                  \
    X(cuEventRecord)                 \
    X(cuEventSynchronize)            \
    X(cuFuncSetAttribute)            \
    X(cuGetErrorName)                \
    X(cuGetErrorString)              \
    X(cuInit)                        \
    X(cuLaunchHostFunc)              \
    X(cuLaunchKernel)                \
    X(cuMemAddressFree)              \
    X(cuMemAddressReserve)           \
    X(cuMemAlloc)                    \
    X(cuMemAllocHost)                \
    X(cuMemAllocManaged)             \
    X(cuMemcpyDtoHAsync)             \
    X(cuMemcpyHtoDAsync)             \
    X(cuMemCreate)                   \
    X(cuMemExportToShareableHandle)  \
    X(cuMemFree)                     \
    X(cuMemGetInfo)                  \
    X(cuMemFreeHost)                 \
    X(cuMemGetAllocationGranularity) \
    X(cuMemHostRegister)             \
    X(cuMemHostUnregister)           \
    X(cuMemMap)                      \
    X(cuMemRelease)                  \
    X(cuMemSetAccess)                \
    X(cuMemUnmap)                    \
    X(cuModuleGetFunction)           \
    X(cuModuleLoadData)              \
    X(cuModuleUnload)                \
    X(cuStreamCreateWithPriority)    \
    X(cuStreamQuery)                 \
    X(cuStreamSynchronize)           \
    X(cuStreamWaitEvent)

#define DRIVER_FIELD(name) __typeof__(name) *(name);

extern struct driver {
    DRIVER_FUNCTIONS(DRIVER_FIELD)
} driver;

/* Loads and starts the driver, or says why not and what to do. */
struct status driver_start(void);

/* Such as "cuInit failed with CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)". */
struct driver_failure {
    char text[220];
};

struct driver_failure driver_describe(const char *call, CUresult result);

/* Under unified addressing a device pointer is an address like any other. */
static inline void *device_address(CUdeviceptr pointer)
{
    return (void *)pointer; // NOLINT(performance-no-int-to-ptr)
}

#endif
