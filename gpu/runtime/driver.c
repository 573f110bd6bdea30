#include "gpu/runtime/driver.h"

#include <dlfcn.h>
#include <stdio.h>

#include "core/base/list.h"
#include "os/library.h"

struct driver driver;

#define DRIVER_SYMBOL(name) LIBRARY_SYMBOL(driver, name),

struct driver_failure driver_describe(const char *call, CUresult result)
{
    const char *name = NULL, *meaning = NULL;
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &meaning);
    struct driver_failure failure;
    snprintf(failure.text, sizeof failure.text, "%s failed with %s (%s)", call, name ? name : "an unknown error",
             meaning ? meaning : "?");
    return failure;
}

struct status driver_start(void)
{
    static const struct library_symbol symbols[] = {DRIVER_FUNCTIONS(DRIVER_SYMBOL)};
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "there is no NVIDIA driver (%.200s); install one, or give the container its GPUs",
                            dlerror());
    const char *missing = library_resolve(library, symbols, COUNT_OF(symbols));
    int version = 0;
    if (driver.cuDriverGetVersion)
        driver.cuDriverGetVersion(&version);
    /* Within a major version, any driver runs the machine code of any toolkit. */
    if (version / 1000 < CUDA_VERSION / 1000)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "the NVIDIA driver supports CUDA %d.%d and this halod was built with CUDA %d; upgrade the "
                            "driver (525 for CUDA 12, 580 for CUDA 13), or build halod with an older toolkit",
                            version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);
    if (missing)
        return status_error(STATUS_FAILED_PRECONDITION, "the NVIDIA driver has no %s; reinstall it", missing);
    CUresult result = driver.cuInit(0);
    if (result == CUDA_SUCCESS)
        return status_ok();
    return status_error(STATUS_FAILED_PRECONDITION, "%s; check nvidia-smi", driver_describe("cuInit", result).text);
}
