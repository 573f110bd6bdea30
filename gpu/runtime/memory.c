/* The device's memory. Large slabs lie in pages (pages.h). All else comes from pools, whose chunks are cuMemAlloc's:
 * that is the kind that UCX can share between processes. */
#include <errno.h>

#include "core/base/text.h"
#include "gpu/runtime/gpu.h"
#include "os/clock.h"
#include "os/error.h"

enum {
    LEAST_SCRATCH_BYTES = 8 << 20,
    MOST_SCRATCH_BYTES = 1 << 30,
    TABLE_BYTES = 4 << 20,
    CHUNK_BYTES = 256 << 20,
    FEWEST_PAGES_IN_RANGE = 4, /* A smaller slab would waste too much of its last one. */
};

static struct status obtain_device(void *gpu, size_t size, void **chunk)
{
    CUdeviceptr pointer = 0;
    struct status status = GPU_CALL(gpu, cuMemAlloc, &pointer, size);
    *chunk = device_address(pointer);
    return status;
}

/* Cells can spill but scratch memory cannot, so on a device that other programs use too, cells leave room for scratch.
 */
static struct status free_for_cells(struct gpu *gpu, int64_t *bytes)
{
    size_t free_bytes = 0, total = 0;
    struct status status = GPU_CALL(gpu, cuMemGetInfo, &free_bytes, &total);
    *bytes =
        (int64_t)free_bytes - SCRATCH_BUFFERS * gpu->scratch_bytes * SCRATCH_STEP / (SCRATCH_STEP - 1) - TABLE_BYTES;
    gpu->room_for_cells = failed(status) ? 0 : *bytes + gpu->chunk_bytes + gpu->space.mapped_bytes;
    return status;
}

/* How much must go back to the driver before cells may have `size` more from it. */
static struct status find_excess(struct gpu *gpu, int64_t size, int64_t *excess, bool *device_is_full)
{
    int64_t free_bytes;
    struct status status = free_for_cells(gpu, &free_bytes);
    *device_is_full = size > free_bytes;
    *excess = size - min64(free_bytes, gpu->device.memory_limit - gpu->chunk_bytes - gpu->space.mapped_bytes);
    return status;
}

/* Pages and the pool both keep idle memory. When one of them needs more than is left, the other gives up its own. */
static struct status make_room(struct gpu *gpu, int64_t size, bool for_pages)
{
    int64_t excess;
    bool full;
    struct status status = find_excess(gpu, size, &excess, &full);
    if (failed(status) || excess <= 0)
        return status;
    if (for_pages)
        memory_pool_trim(&gpu->cells);
    else
        pages_trim(gpu, excess);
    status = find_excess(gpu, size, &excess, &full);
    return failed(status) || !full
               ? status
               : status_error(STATUS_RESOURCE_EXHAUSTED,
                              "%s has no room for %s more; stop what else uses it, or choose other --devices",
                              gpu->facts.name, format_size(size).text);
}

static struct status obtain_for_cells(void *context, size_t size, void **chunk)
{
    struct gpu *gpu = context;
    struct status status = make_room(gpu, (int64_t)size, false);
    if (!failed(status))
        status = obtain_device(gpu, size, chunk);
    gpu->chunk_bytes += failed(status) ? 0 : (int64_t)size;
    return status;
}

static struct status obtain_managed(void *gpu, size_t size, void **chunk)
{
    CUdeviceptr pointer = 0;
    struct status status = GPU_CALL(gpu, cuMemAllocManaged, &pointer, size, CU_MEM_ATTACH_GLOBAL);
    *chunk = device_address(pointer);
    return status;
}

static void give_up_device(void *gpu, void *chunk, size_t size)
{
    (void)gpu, (void)size;
    driver.cuMemFree((CUdeviceptr)chunk);
}

static void give_up_for_cells(void *gpu, void *chunk, size_t size)
{
    ((struct gpu *)gpu)->chunk_bytes -= (int64_t)size;
    give_up_device(gpu, chunk, size);
}

static struct status obtain_pinned(void *gpu, size_t size, void **chunk)
{
    return GPU_CALL(gpu, cuMemAllocHost, chunk, size);
}

static void give_up_pinned(void *gpu, void *chunk, size_t size)
{
    (void)gpu, (void)size;
    driver.cuMemFreeHost(chunk);
}

static struct status take_pages(struct gpu *gpu, int64_t size, void **memory)
{
    const struct page_space *space = &gpu->space;
    int64_t lacking = round_up(size, space->page_bytes) - (space->mapped_bytes - space->live_bytes);
    struct status status = lacking > 0 ? make_room(gpu, lacking, true) : status_ok();
    return failed(status) ? status : pages_take(gpu, size, memory);
}

/* Small arrays and halos get the first chunk, and large slabs the rest. */
static struct status take_at_start(struct gpu *gpu, int64_t size)
{
    int64_t chunk = gpu->space.count ? min64(size, CHUNK_BYTES) : size;
    void *pages = NULL;
    struct status status = memory_pool_grow(&gpu->cells, (size_t)chunk);
    if (!failed(status) && size > chunk)
        status = take_pages(gpu, size - chunk, &pages);
    if (pages)
        pages_give_back(&gpu->space, pages, size - chunk);
    return status;
}

struct status gpu_memory_open(struct gpu *gpu, const struct gpu_options *options)
{
    struct memory_source cells = {options->managed ? obtain_managed : obtain_for_cells,
                                  options->managed ? give_up_device : give_up_for_cells, gpu, CHUNK_BYTES,
                                  "--device-memory-limit"};
    pthread_mutex_init(&gpu->memory_mutex, NULL);
    memory_pool_init(&gpu->cells, &cells, options->memory_limit);
    memory_pool_init(&gpu->own, &(struct memory_source){obtain_device, give_up_device, gpu, 2 << 20, ""}, INT64_MAX);
    memory_pool_init(&gpu->pinned, &(struct memory_source){obtain_pinned, give_up_pinned, gpu, 16 << 20, ""},
                     INT64_MAX);
    /* Together the scratch buffers take at most a third of what the default limit leaves free. */
    int64_t share = min64(gpu->facts.memory, options->memory_limit) / 16 / SCRATCH_BUFFERS;
    gpu->scratch_bytes = max64(min64(share, MOST_SCRATCH_BYTES), LEAST_SCRATCH_BYTES);
    if (options->allocation_log) {
        if (!(gpu->allocation_log = fopen(options->allocation_log, "ae")))
            return status_at("--allocation-log",
                             status_from_errno(errno, "cannot open \"%s\"", options->allocation_log));
        setvbuf(gpu->allocation_log, NULL, _IOLBF, 0);
        if (ftell(gpu->allocation_log) == 0)
            fputs("time,action,address,bytes\n", gpu->allocation_log);
    }
    struct status status = options->managed ? status_ok() : pages_open(gpu, options->memory_limit);
    return failed(status) || options->pool_size == 0 ? status
                                                     : status_at("--pool-size", take_at_start(gpu, options->pool_size));
}

void gpu_memory_close(struct gpu *gpu)
{
    struct memory_pool *pools[] = {&gpu->cells, &gpu->own, &gpu->pinned};
    for (size_t i = 0; i < COUNT_OF(pools) && gpu->cells.source.obtain; i++)
        memory_pool_destroy(pools[i]);
    pages_close(gpu);
    if (gpu->allocation_log)
        fclose(gpu->allocation_log);
}

static void log_allocation(struct gpu *gpu, enum memory_place place, const char *action, void *memory, size_t size)
{
    if (gpu->allocation_log && place != IN_PINNED)
        fprintf(gpu->allocation_log, "%s,%s,%#jx,%zu\n", format_timestamp(clock_wall_micros()).text, action,
                (uintmax_t)(uintptr_t)memory, size);
}

static struct status take_cells(struct gpu *gpu, enum memory_place place, int64_t size, void **memory)
{
    const struct page_space *space = &gpu->space;
    bool in_pages =
        place == IN_SHARED || (place == IN_RANGE && space->count && size >= FEWEST_PAGES_IN_RANGE * space->page_bytes);
    int64_t used = memory_pool_used(&gpu->cells) + space->live_bytes, limit = gpu->device.memory_limit;
    if (used + (in_pages ? round_up(size, space->page_bytes) : size) > limit)
        return memory_pool_refusal(&gpu->cells);
    return in_pages ? take_pages(gpu, size, memory) : memory_pool_take(&gpu->cells, (size_t)size, memory);
}

struct status gpu_allocate(struct device *device, enum memory_place place, size_t size, void **memory)
{
    struct gpu *gpu = gpu_of(device);
    *memory = NULL;
    struct status status = gpu_attach(device);
    if (failed(status))
        return status;
    if (place == IN_PINNED)
        return memory_pool_take(&gpu->pinned, size, memory);
    pthread_mutex_lock(&gpu->memory_mutex);
    status = take_cells(gpu, place, (int64_t)size, memory);
    pthread_mutex_unlock(&gpu->memory_mutex);
    log_allocation(gpu, place, failed(status) ? "refuse" : "allocate", *memory, size);
    return status;
}

void gpu_release(struct device *device, enum memory_place place, void *memory, size_t size)
{
    struct gpu *gpu = gpu_of(device);
    log_allocation(gpu, place, "free", memory, size);
    if (!pages_hold(&gpu->space, memory)) {
        memory_pool_give_back(place == IN_PINNED ? &gpu->pinned : &gpu->cells, memory, size);
        return;
    }
    pthread_mutex_lock(&gpu->memory_mutex);
    pages_give_back(&gpu->space, memory, (int64_t)size);
    pthread_mutex_unlock(&gpu->memory_mutex);
}

void gpu_vacate(struct device *device, const struct view *part)
{
    struct gpu *gpu = gpu_of(device);
    pthread_mutex_lock(&gpu->memory_mutex);
    if (pages_hold(&gpu->space, part->data))
        pages_vacate(&gpu->space, part);
    pthread_mutex_unlock(&gpu->memory_mutex);
}

/* Asking the driver takes as long as a small job, so its last answer serves while that is enough. */
bool gpu_could_hold(struct device *device, int64_t bytes)
{
    struct gpu *gpu = gpu_of(device);
    int64_t free_bytes;
    if (device->memory_kind == MEMORY_CUDA_MANAGED)
        return true;
    pthread_mutex_lock(&gpu->memory_mutex);
    if (bytes > gpu->room_for_cells && !failed(gpu_attach(device)))
        free_for_cells(gpu, &free_bytes);
    bool fits = bytes <= max64(gpu->room_for_cells, gpu->chunk_bytes + gpu->space.mapped_bytes);
    pthread_mutex_unlock(&gpu->memory_mutex);
    return fits;
}
