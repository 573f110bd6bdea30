#include "cpu/cpu_device.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array/grid.h"
#include "cpu/compute_pool.h"
#include "cpu/copy.h"
#include "cpu/tile.h"
#include "os/memory_pool.h"
#include "os/shared_memory.h"
#include "os/thread.h"

struct cpu_device {
    struct device device;
    struct memory_pool pool;
    const struct kernels *kernels;
    struct compute_pool *threads;
    atomic_int_fast64_t last_version;
};

static struct cpu_device *cpu_of(struct device *device)
{
    return (struct cpu_device *)device;
}

static struct status allocate(struct device *device, enum memory_place place, size_t size, void **memory)
{
    struct memory_pool *pool = &cpu_of(device)->pool;
    if (place != IN_SHARED)
        return memory_pool_take(pool, size, memory);
    struct status status = memory_pool_reserve(pool, (int64_t)size);
    if (!failed(status) && failed(status = shared_memory_create(size, memory)))
        memory_pool_reserve(pool, -(int64_t)size);
    return status;
}

static void release(struct device *device, enum memory_place place, void *memory, size_t size)
{
    if (place != IN_SHARED) {
        memory_pool_give_back(&cpu_of(device)->pool, memory, size);
        return;
    }
    shared_memory_destroy(memory, size);
    memory_pool_reserve(&cpu_of(device)->pool, -(int64_t)size);
}

/* Shared memory on the host is one file, so it counts as one page. No two allocations have the same file. */
static bool find_pages(struct device *device, enum memory_place place, void *memory, size_t size,
                       struct shared_pages *pages)
{
    *pages = (struct shared_pages){memory, (int64_t)size, 1, ++cpu_of(device)->last_version};
    return place == IN_SHARED;
}

static struct status export_page(struct device *device, const char *page, bool writable, int *fd)
{
    (void)device;
    return shared_memory_export(page, writable, fd);
}

static struct status copy(struct device *device, enum copy_direction direction, const struct copy *copies, size_t count)
{
    (void)direction;
    for (size_t i = 0; i < count; i++)
        copy_cells(cpu_of(device)->kernels, NULL, &copies[i].to, &copies[i].from, &copies[i].to.region);
    return status_ok();
}

static struct status submit(struct device *device, struct batch *batch)
{
    return compute_pool_submit(cpu_of(device)->threads, batch);
}

static bool finished(struct device *device, struct batch *batch, struct status *outcome)
{
    return compute_pool_finished(cpu_of(device)->threads, batch, outcome);
}

static void abandon(struct device *device, const struct pass *pass)
{
    compute_pool_abandon(cpu_of(device)->threads, pass);
}

static void prefer(struct device *device, const struct pass *pass)
{
    compute_pool_prefer(cpu_of(device)->threads, pass);
}

static void close_device(struct device *device)
{
    struct cpu_device *cpu = cpu_of(device);
    if (cpu->threads)
        compute_pool_stop(cpu->threads);
    if (device->wake_fd >= 0)
        close(device->wake_fd);
    memory_pool_destroy(&cpu->pool);
    free(cpu);
}

struct status cpu_device_open(const struct cpu_options *options, struct device **out)
{
    static const struct device_ops ops = {allocate,         release,          copy,
                                          find_pages,       export_page,      submit,
                                          finished,         abandon,          .close = close_device,
                                          .prefer = prefer, .cost = tile_cost};
    const struct kernels *kernels;
    struct status status = kernels_choose(options->isa, &kernels);
    if (failed(status))
        return status;
    struct cpu_device *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return status_no_memory();
    cpu->device = (struct device){.ops = &ops,
                                  .memory_kind = MEMORY_HOST,
                                  .batch_bytes = (size_t)options->threads * BLOCK_BYTES,
                                  .batch_work = (int64_t)options->threads << 32,
                                  .memory_limit = options->memory_limit,
                                  .page_bytes = getpagesize(),
                                  .backend = "cpu"};
    cpu->kernels = kernels;
    snprintf(cpu->device.name, sizeof cpu->device.name, "%d CPU thread%s, %s", options->threads,
             options->threads == 1 ? "" : "s", kernels->name);
    memory_pool_init(&cpu->pool, &host_memory, options->memory_limit);
    status = event_open(&cpu->device.wake_fd);
    if (!failed(status))
        status = compute_pool_start(options->threads, kernels, cpu->device.wake_fd, &cpu->threads);
    if (failed(status))
        close_device(&cpu->device);
    else
        *out = &cpu->device;
    return status;
}
