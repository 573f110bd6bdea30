/* What the parts of the CUDA back end share.
 *
 * Batches run on one stream, halos are packed on a second and moved by NCCL on a third, both of high priority, and
 * uploads and downloads take a fourth. None waits for another: the worker hands memory from one to the next only
 * after the host has seen the work on it end. Two more carry a batch's spilled cells, one in each direction. */
#ifndef HALOD_GPU_RUNTIME_GPU_H
#define HALOD_GPU_RUNTIME_GPU_H

#include <semaphore.h>
#include <stdio.h>

#include "gpu/codegen/cache.h"
#include "gpu/gpu_device.h"
#include "gpu/runtime/pages.h"
#include "os/memory_pool.h"

struct module;

/* A stream for copies, which one thread uses at a time. */
struct copier {
    pthread_mutex_t mutex;
    CUstream stream;
    CUevent events[2];
    char *buffers[2]; /* Pinned, and made when first needed. */
};

/* The most that a kernel needs at once: its input, its results, the cells that a filter puts back, and an operand. */
enum { SCRATCH_BUFFERS = 4 };

/* Each scratch buffer comes in several sizes, so that small jobs take little of a shared card. */
enum { SCRATCH_SIZES = 3, SCRATCH_STEP = 16 };

struct gpu {
    struct device device;
    struct gpu_facts facts;
    CUdevice handle;
    CUcontext context;
    int multiprocessors;
    int shared_bytes; /* The most that a block may ask for. */
    CUstream compute_stream, fetch_stream, return_stream;
    CUevent halos_moved, stream_order;
    struct copier within_device, with_host;

    struct kernel_cache kernel_cache;
    LIST(struct module *) modules;
    struct module *copy_kernel;
    sem_t compilers; /* How many more may run at once. */

    pthread_mutex_t memory_mutex; /* For `space`, and for taking from `cells`: the two share the limit. */
    struct page_space space;
    struct memory_pool cells, pinned;
    int64_t chunk_bytes;    /* What `cells` has from the driver. */
    int64_t room_for_cells; /* What cells could have in all, when the driver was last asked. */
    struct memory_pool own; /* Tables and scratch, which the limit does not count. */
    FILE *allocation_log;
    char
        *scratch[SCRATCH_BUFFERS][SCRATCH_SIZES]; /* For what one launch leaves for the next; made when first needed. */
    int64_t scratch_bytes;                        /* The largest size. */
};

static inline struct gpu *gpu_of(struct device *device)
{
    return (struct gpu *)device;
}

struct status gpu_facts_read(CUdevice device, struct gpu_facts *gpu);

/* calls.c */

/* The error names the call and the device. If it has ruined the context, the device is marked as broken. */
struct status gpu_check(struct gpu *gpu, const char *call, CUresult result);

/* For a wait. If that fails, nobody knows what the device still does to memory, so it is broken. */
struct status gpu_check_wait(struct gpu *gpu, const char *call, CUresult result);

#define GPU_CALL(gpu, function, ...) gpu_check(gpu, #function, driver.function(__VA_ARGS__))
#define GPU_WAIT(gpu, function, ...) gpu_check_wait(gpu, #function, driver.function(__VA_ARGS__))

/* Makes the context current. Each entry to the back end calls it, since any thread may be the caller. */
struct status gpu_attach(struct device *device);

/* Has the device's `wake_fd` signalled when the work that is in the stream now is done. */
struct status gpu_wake_after(struct gpu *gpu, CUstream stream);

struct status gpu_query(struct gpu *gpu, CUevent event, bool *done);

/* memory.c */
struct status gpu_memory_open(struct gpu *gpu, const struct gpu_options *options);
void gpu_memory_close(struct gpu *gpu);
struct status gpu_allocate(struct device *device, enum memory_place place, size_t size, void **memory);
void gpu_release(struct device *device, enum memory_place place, void *memory, size_t size);
void gpu_vacate(struct device *device, const struct view *part);
bool gpu_could_hold(struct device *device, int64_t bytes);

/* sharing.c */
bool gpu_find_pages(struct device *device, enum memory_place place, void *memory, size_t size,
                    struct shared_pages *pages);
struct status gpu_export_page(struct device *device, const char *page, bool writable, int *fd);
struct status gpu_pin(struct device *device, void *memory, size_t size);
void gpu_unpin(struct device *device, void *memory);

/* copies.c */
struct status copier_open(struct gpu *gpu, struct copier *copier, int priority);
struct status gpu_copy(struct device *device, enum copy_direction direction, const struct copy *copies, size_t count);

/* Does not wait. */
struct status gpu_launch_copies(struct gpu *gpu, CUstream stream, const struct copy *copies, size_t count);

/* compiled_pass.c */
struct status gpu_prepare(struct device *device, const struct pass *pass, bool stores, struct compiled_pass **out);
bool gpu_prepared(struct device *device, struct compiled_pass *compiled, struct status *outcome);
void gpu_forget(struct device *device, struct compiled_pass *compiled);

/* batches.c */
struct status gpu_submit(struct device *device, struct batch *batch);
bool gpu_finished(struct device *device, struct batch *batch, struct status *outcome);

#endif
