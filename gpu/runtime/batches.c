/* Runs a batch on the compute stream, and finds out when it is done. */
#include <stdlib.h>

#include "gpu/runtime/compiled_pass.h"
#include "os/clock.h"
#include "os/thread.h"

/* The driver's callback would hold up the stream, and wake the host later than a small job takes. So a batch is polled
 * for this long, and only then left to a callback. */
static const double polling_seconds = 0.05;

struct running_batch {
    struct summary *on_device, *pinned; /* NULL if the pass needs none. */
    CUevent done;
    double polled_until;
    bool calls_back;
};

static void end_batch(struct gpu *gpu, struct running_batch *running)
{
    if (running->pinned)
        memory_pool_give_back(&gpu->pinned, running->pinned, sizeof(struct summary));
    if (running->on_device)
        memory_pool_give_back(&gpu->own, running->on_device, sizeof(struct summary));
    if (running->done)
        driver.cuEventDestroy(running->done);
    free(running);
}

static struct status clear_summary(struct gpu *gpu, struct running_batch *running)
{
    struct status status = memory_pool_take(&gpu->pinned, sizeof(struct summary), (void **)&running->pinned);
    if (!failed(status))
        status = memory_pool_take(&gpu->own, sizeof(struct summary), (void **)&running->on_device);
    if (failed(status))
        return status;
    *running->pinned = (struct summary){0};
    return GPU_CALL(gpu, cuMemcpyHtoDAsync, (CUdeviceptr)running->on_device, running->pinned, sizeof(struct summary),
                    gpu->compute_stream);
}

/* Has later work on `next` wait for what is in `first` now. */
static struct status order_streams(struct gpu *gpu, CUstream first, CUstream next)
{
    struct status status = GPU_CALL(gpu, cuEventRecord, gpu->stream_order, first);
    return failed(status) ? status : GPU_CALL(gpu, cuStreamWaitEvent, next, gpu->stream_order, 0);
}

/* While one task computes, the next one's cells come over the bus and the last one's results go back. */
static struct status enqueue_tasks(struct gpu *gpu, const struct batch *batch, struct summary *summary)
{
    struct status status = status_ok();
    size_t fetched = 0;
    bool returns = false;
    for (const struct task *task = batch->tasks; task < batch->tasks + batch->task_count && !failed(status); task++) {
        if (task->fetch_count > 0 &&
            !failed(status = gpu_launch_copies(gpu, gpu->fetch_stream, batch->fetches + fetched, task->fetch_count)))
            status = order_streams(gpu, gpu->fetch_stream, gpu->compute_stream);
        fetched += task->fetch_count;
        if (!failed(status))
            status = gpu_run_task(gpu, batch->compiled, task, summary);
        if (!failed(status) && task->destination.data &&
            !failed(status = order_streams(gpu, gpu->compute_stream, gpu->return_stream)))
            status = gpu_launch_copies(gpu, gpu->return_stream, &(struct copy){task->destination, task->output}, 1);
        returns |= task->destination.data != NULL;
    }
    return failed(status) || !returns ? status : order_streams(gpu, gpu->return_stream, gpu->compute_stream);
}

static struct status enqueue(struct gpu *gpu, struct running_batch *running, const struct batch *batch)
{
    CUstream stream = gpu->compute_stream;
    struct status status = batch->compiled->needs_summary ? clear_summary(gpu, running) : status_ok();
    if (!failed(status))
        status = enqueue_tasks(gpu, batch, running->on_device);
    if (!failed(status) && running->pinned)
        status = GPU_CALL(gpu, cuMemcpyDtoHAsync, running->pinned, (CUdeviceptr)running->on_device,
                          sizeof(struct summary), stream);
    if (!failed(status))
        status = GPU_CALL(gpu, cuEventCreate, &running->done, CU_EVENT_DISABLE_TIMING);
    if (!failed(status))
        status = GPU_CALL(gpu, cuEventRecord, running->done, stream);
    CUstream used[] = {gpu->fetch_stream, stream, gpu->return_stream};
    for (size_t i = 0; i < COUNT_OF(used) && failed(status); i++)
        GPU_WAIT(gpu, cuStreamSynchronize, used[i]);
    return status;
}

struct status gpu_submit(struct device *device, struct batch *batch)
{
    struct gpu *gpu = gpu_of(device);
    struct status status = gpu_attach(device);
    if (failed(status))
        return status;
    struct running_batch *running = calloc(1, sizeof *running);
    if (!running)
        return status_no_memory();
    status = enqueue(gpu, running, batch);
    running->polled_until = clock_seconds() + polling_seconds;
    if (failed(status))
        end_batch(gpu, running);
    else
        batch->device_state = running;
    return status;
}

/* Makes sure that the caller's next wait ends by the time the batch does. */
static void arrange_wake(struct gpu *gpu, struct running_batch *running)
{
    if (!running->calls_back && clock_seconds() > running->polled_until)
        running->calls_back = !failed(gpu_wake_after(gpu, gpu->compute_stream));
    if (!running->calls_back) {
        sched_yield();
        event_signal(gpu->device.wake_fd);
    }
}

bool gpu_finished(struct device *device, struct batch *batch, struct status *outcome)
{
    struct gpu *gpu = gpu_of(device);
    struct running_batch *running = batch->device_state;
    bool done;
    *outcome = gpu_query(gpu, running->done, &done);
    if (!done) {
        arrange_wake(gpu, running);
        return false;
    }
    if (!failed(*outcome) && running->pinned)
        batch->summary = *running->pinned;
    end_batch(gpu, running);
    batch->device_state = NULL;
    return true;
}
