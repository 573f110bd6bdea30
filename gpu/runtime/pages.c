#include <stdlib.h>

#include "gpu/runtime/gpu.h"

enum {
    LARGEST_PAGE = 64 << 20, /* The driver takes as long to map a small page as a large one. */
    FEWEST_PAGES = 1000,     /* Within the limit, so that rounding a range up to pages wastes little. */
    ADDRESSES_FOR_EACH_BYTE = 8,
};

static CUmemAllocationProp on_device(const struct gpu *gpu)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .requestedHandleTypes = gpu->device.page_bytes
                                                             ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                                             : CU_MEM_HANDLE_TYPE_NONE,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->handle}};
}

struct status pages_open(struct gpu *gpu, int64_t limit)
{
    struct page_space *space = &gpu->space;
    CUmemAllocationProp kind = on_device(gpu);
    CUdeviceptr start = 0;
    size_t page_bytes = 0;
    int can_map = 0, can_share = 0;
    struct status status = GPU_CALL(gpu, cuDeviceGetAttribute, &can_map,
                                    CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, gpu->handle);
    if (!failed(status) && can_map)
        status = GPU_CALL(gpu, cuMemGetAllocationGranularity, &page_bytes, &kind, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    if (!failed(status) && can_map)
        status = GPU_CALL(gpu, cuDeviceGetAttribute, &can_share,
                          CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, gpu->handle);
    if (failed(status) || !can_map)
        return status;
    while (2 * (int64_t)page_bytes <= min64(limit / FEWEST_PAGES, LARGEST_PAGE))
        page_bytes *= 2;
    int64_t count = ADDRESSES_FOR_EACH_BYTE * ceil_div(limit, (int64_t)page_bytes);
    if (!(space->pages = calloc((size_t)count, sizeof *space->pages)))
        return status_no_memory();
    status = GPU_CALL(gpu, cuMemAddressReserve, &start, (size_t)count * page_bytes, 0, 0, 0);
    if (!failed(status))
        *space = (struct page_space){device_address(start), (int64_t)page_bytes, count, space->pages, 0, 0, 0};
    gpu->device.page_bytes = can_share ? space->page_bytes : 0;
    return status;
}

static CUdeviceptr address_of(const struct page_space *space, int64_t page)
{
    return (CUdeviceptr)(space->start + page * space->page_bytes);
}

static bool is_idle(const struct page *page)
{
    return page->mapped && page->live_bytes == 0;
}

/* The caller gets the page's memory. */
static struct status unmap(struct gpu *gpu, int64_t number, CUmemGenericAllocationHandle *memory)
{
    struct page_space *space = &gpu->space;
    struct page *page = &space->pages[number];
    struct status status = GPU_CALL(gpu, cuMemUnmap, address_of(space, number), (size_t)space->page_bytes);
    if (failed(status))
        return status;
    *memory = page->memory;
    page->mapped = page->accessible = false;
    space->mapped_bytes -= space->page_bytes;
    return status;
}

void pages_trim(struct gpu *gpu, int64_t bytes)
{
    struct page_space *space = &gpu->space;
    CUmemGenericAllocationHandle memory;
    for (int64_t number = space->count - 1; number >= 0 && bytes > 0; number--) {
        if (is_idle(&space->pages[number]) && !failed(unmap(gpu, number, &memory))) {
            driver.cuMemRelease(memory);
            bytes -= space->page_bytes;
        }
    }
}

void pages_close(struct gpu *gpu)
{
    struct page_space *space = &gpu->space;
    pages_trim(gpu, INT64_MAX);
    if (space->start)
        driver.cuMemAddressFree(address_of(space, 0), (size_t)(space->count * space->page_bytes));
    free(space->pages);
}

/* The first of `count` free pages in a row, of which as many as can be are mapped; or -1. */
static int64_t find_free(const struct page_space *space, int64_t count)
{
    int64_t best = -1, most_mapped = -1, free_pages = 0, mapped = 0;
    for (int64_t last = 0; last < space->count && most_mapped < count; last++) {
        const struct page *page = &space->pages[last];
        free_pages = page->taken ? 0 : free_pages + 1;
        mapped = page->taken ? 0 : mapped + page->mapped - (free_pages > count && page[-count].mapped);
        if (free_pages >= count && mapped > most_mapped) {
            most_mapped = mapped;
            best = last - count + 1;
        }
    }
    return best;
}

/* Moves an idle page here, or else makes one. None is idle above `*donor`. */
static struct status map(struct gpu *gpu, int64_t number, int64_t *donor)
{
    struct page_space *space = &gpu->space;
    struct page *page = &space->pages[number];
    size_t size = (size_t)space->page_bytes;
    CUmemAllocationProp kind = on_device(gpu);
    while (*donor >= 0 && !is_idle(&space->pages[*donor]))
        --*donor;
    struct status status =
        *donor >= 0 ? unmap(gpu, *donor, &page->memory) : GPU_CALL(gpu, cuMemCreate, &page->memory, size, &kind, 0);
    if (failed(status))
        return status;
    status = GPU_CALL(gpu, cuMemMap, address_of(space, number), size, 0, page->memory, 0);
    if (failed(status)) {
        driver.cuMemRelease(page->memory);
        return status;
    }
    page->mapped = true;
    page->serial = ++space->last_serial;
    space->mapped_bytes += space->page_bytes;
    return status;
}

static struct status make_accessible(struct gpu *gpu, int64_t first, int64_t stop)
{
    struct page_space *space = &gpu->space;
    CUmemAccessDesc access = {on_device(gpu).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    struct status status = status_ok();
    for (int64_t end; first < stop && !failed(status); first = end + 1) {
        for (end = first; end < stop && !space->pages[end].accessible;)
            end++;
        if (end > first)
            status = GPU_CALL(gpu, cuMemSetAccess, address_of(space, first),
                              (size_t)((end - first) * space->page_bytes), &access, 1);
        for (int64_t number = first; number < end; number++)
            space->pages[number].accessible = !failed(status);
    }
    return status;
}

struct status pages_take(struct gpu *gpu, int64_t size, void **memory)
{
    struct page_space *space = &gpu->space;
    int64_t count = ceil_div(size, space->page_bytes), first = find_free(space, count), donor = space->count - 1;
    if (first < 0)
        return status_error(STATUS_RESOURCE_EXHAUSTED, "%s has no free addresses; delete arrays", gpu->facts.name);
    for (int64_t i = 0; i < count; i++) {
        space->pages[first + i].taken = true;
        space->pages[first + i].live_bytes = (int32_t)min64(space->page_bytes, size - i * space->page_bytes);
    }
    space->live_bytes += count * space->page_bytes;
    struct status status = status_ok();
    for (int64_t number = first; number < first + count && !failed(status); number++)
        status = space->pages[number].mapped ? status : map(gpu, number, &donor);
    if (!failed(status))
        status = make_accessible(gpu, first, first + count);
    char *start = space->start + first * space->page_bytes;
    if (failed(status))
        pages_give_back(space, start, size);
    else
        *memory = start;
    return status;
}

static void vacate_bytes(struct page_space *space, int64_t offset, int64_t size)
{
    for (int64_t bytes; size > 0; offset += bytes, size -= bytes) {
        struct page *page = &space->pages[offset / space->page_bytes];
        bytes = min64(size, space->page_bytes - offset % space->page_bytes);
        page->live_bytes -= (int32_t)bytes;
        space->live_bytes -= page->live_bytes == 0 ? space->page_bytes : 0;
    }
}

void pages_vacate(struct page_space *space, const struct view *part)
{
    struct row_walk walk;
    row_walk_begin(&walk, part, part, &part->region);
    do
        vacate_bytes(space, walk.to - space->start, walk.length * part->cell_size);
    while (row_walk_next(&walk));
}

void pages_give_back(struct page_space *space, void *memory, int64_t size)
{
    struct page *page = &space->pages[((char *)memory - space->start) / space->page_bytes];
    for (const struct page *stop = page + ceil_div(size, space->page_bytes); page < stop; page++) {
        space->live_bytes -= page->live_bytes > 0 ? space->page_bytes : 0;
        page->live_bytes = 0;
        page->taken = false;
    }
}
