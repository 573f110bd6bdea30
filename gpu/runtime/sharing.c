/* Memory that others reach too: the device's pages for other processes, and the host's memory for the device. */
#include <sys/mman.h>

#include "gpu/runtime/gpu.h"

bool gpu_find_pages(struct device *device, enum memory_place place, void *memory, size_t size,
                    struct shared_pages *pages)
{
    struct gpu *gpu = gpu_of(device);
    const struct page_space *space = &gpu->space;
    (void)place;
    if (!device->page_bytes || !pages_hold(space, memory))
        return false;
    *pages = (struct shared_pages){memory, space->page_bytes, ceil_div((int64_t)size, space->page_bytes), 0};
    const struct page *first = &space->pages[(pages->start - space->start) / space->page_bytes];
    pthread_mutex_lock(&gpu->memory_mutex);
    for (const struct page *page = first; page < first + pages->count; page++)
        pages->version = max64(pages->version, page->serial);
    pthread_mutex_unlock(&gpu->memory_mutex);
    return true;
}

/* The driver has no read-only descriptor. A borrower maps the page read-only itself. */
struct status gpu_export_page(struct device *device, const char *page, bool writable, int *fd)
{
    struct gpu *gpu = gpu_of(device);
    (void)writable;
    CUmemGenericAllocationHandle memory = gpu->space.pages[(page - gpu->space.start) / gpu->space.page_bytes].memory;
    struct status status = gpu_attach(device);
    return failed(status)
               ? status
               : GPU_CALL(gpu, cuMemExportToShareableHandle, fd, memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
}

struct status gpu_pin(struct device *device, void *memory, size_t size)
{
    /* A fork would copy all pinned pages at once. */
    madvise(memory, size, MADV_DONTFORK);
    struct status status = gpu_attach(device);
    return failed(status) ? status
                          : GPU_CALL(gpu_of(device), cuMemHostRegister, memory, size, CU_MEMHOSTREGISTER_DEVICEMAP);
}

void gpu_unpin(struct device *device, void *memory)
{
    if (!failed(gpu_attach(device)))
        driver.cuMemHostUnregister(memory);
}
