#include <string.h>

#include "core/base/text.h"
#include "gpu/runtime/gpu.h"

enum { OLDEST_CAPABILITY = 75 };

struct status gpu_facts_read(CUdevice device, struct gpu_facts *gpu)
{
    CUuuid uuid;
    size_t memory = 0;
    int major = 0, minor = 0;
    *gpu = (struct gpu_facts){0};
    CUresult result = driver.cuDeviceGetName(gpu->name, sizeof gpu->name - 1, device);
    if (!result)
        result = driver.cuDeviceGetUuid(&uuid, device);
    if (!result)
        result = driver.cuDeviceGetPCIBusId(gpu->bus_id, sizeof gpu->bus_id - 1, device);
    if (!result)
        result = driver.cuDeviceTotalMem(&memory, device);
    if (!result)
        result = driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    if (!result)
        result = driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    if (result)
        return status_error(STATUS_FAILED_PRECONDITION, "%s; check nvidia-smi",
                            driver_describe("describing a device", result).text);
    gpu->memory = (int64_t)memory;
    gpu->capability = 10 * major + minor;
    /* The Driver API shows that a device is a slice only by its name, as in "NVIDIA A100-SXM4-40GB MIG 1g.5gb". */
    text_copy(gpu->id, sizeof gpu->id, strstr(gpu->name, " MIG ") ? "MIG" : "GPU");
    for (int i = 0; i < (int)sizeof uuid.bytes; i++)
        text_append(gpu->id, sizeof gpu->id, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
                    (unsigned char)uuid.bytes[i]);
    return status_ok();
}

struct status gpu_inventory_take(struct gpu_inventory *inventory)
{
    inventory->count = 0;
    struct status status = driver_start();
    int count = 0;
    if (!failed(status) && (driver.cuDeviceGetCount(&count) != CUDA_SUCCESS || count == 0))
        status = status_error(STATUS_FAILED_PRECONDITION, "the NVIDIA driver finds no device; check nvidia-smi");
    for (CUdevice device; !failed(status) && inventory->count < min64(count, MAX_GPUS); inventory->count++) {
        CUresult result = driver.cuDeviceGet(&device, inventory->count);
        status = result ? status_error(STATUS_FAILED_PRECONDITION, "%s", driver_describe("cuDeviceGet", result).text)
                        : gpu_facts_read(device, &inventory->gpus[inventory->count]);
    }
    return failed(status) ? status : compiler_load();
}

struct status gpu_check_supported(const struct gpu_facts *gpu)
{
    if (gpu->capability >= OLDEST_CAPABILITY)
        return status_ok();
    return status_error(STATUS_FAILED_PRECONDITION,
                        "%s has compute capability %d.%d and this halod needs %d.%d; leave it out with --devices",
                        gpu->name, gpu->capability / 10, gpu->capability % 10, OLDEST_CAPABILITY / 10,
                        OLDEST_CAPABILITY % 10);
}
