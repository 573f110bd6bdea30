/* The back end of a build without the CUDA toolkit. */
#include "gpu/gpu_device.h"

static struct status not_built(void)
{
    return status_error(STATUS_FAILED_PRECONDITION,
                        "this halod was built without CUDA; build it with nvcc on the PATH");
}

struct status gpu_inventory_take(struct gpu_inventory *inventory)
{
    inventory->count = 0;
    return not_built();
}

struct status gpu_check_supported(const struct gpu_facts *gpu)
{
    (void)gpu;
    return not_built();
}

struct status gpu_device_open(const struct gpu_options *options, struct device **out)
{
    (void)options, (void)out;
    return not_built();
}

void gpu_device_await_compiles(struct device *device)
{
    (void)device;
}
