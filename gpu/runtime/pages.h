/* Memory for whole slabs: one stretch of addresses, into which pages of device memory are mapped as ranges of it are
 * taken. A page stays mapped when it is let go, so the next array of that size costs no call of the driver, and it
 * moves if it is needed elsewhere, so free memory never fragments. The caller does the locking. */
#ifndef HALOD_GPU_RUNTIME_PAGES_H
#define HALOD_GPU_RUNTIME_PAGES_H

#include "core/array/view.h"
#include "gpu/runtime/driver.h"

struct gpu;

struct page {
    CUmemGenericAllocationHandle memory;
    int64_t serial;     /* Rises whenever other memory is mapped here. */
    int32_t live_bytes; /* Those of its range that are still in use. */
    bool taken;         /* Its addresses belong to a range, even if none of its bytes are live. */
    bool mapped, accessible;
};

/* All zero is a device that cannot map memory. */
struct page_space {
    char *start;
    int64_t page_bytes, count;
    struct page *pages;
    int64_t mapped_bytes, live_bytes; /* In whole pages. */
    int64_t last_serial;
};

struct status pages_open(struct gpu *gpu, int64_t limit);
void pages_close(struct gpu *gpu);

static inline bool pages_hold(const struct page_space *space, const void *memory)
{
    return (uintptr_t)memory - (uintptr_t)space->start < (uintptr_t)(space->count * space->page_bytes);
}

struct status pages_take(struct gpu *gpu, int64_t size, void **memory);

/* Part of a range is no longer in use. No byte is vacated twice. */
void pages_vacate(struct page_space *space, const struct view *part);

void pages_give_back(struct page_space *space, void *memory, int64_t size);

/* Returns idle pages to the driver, until at least `bytes` have gone or none is left. */
void pages_trim(struct gpu *gpu, int64_t bytes);

#endif
