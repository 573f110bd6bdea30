/* Runs a batch's program on the compute stream: its tables go up in one copy, and its summary comes down in another. */
#include <stdlib.h>

#include "gpu/program.h"

/* The tables lie in this order, in pinned memory and on the device: a summary, the pieces, the views, the taps. */
struct flight {
    char *pinned, *on_device;
    size_t size;
    CUevent done;
};

static void end_flight(struct gpu *gpu, struct flight *flight)
{
    if (flight->pinned)
        memory_pool_give_back(&gpu->pinned, flight->pinned, flight->size);
    if (flight->on_device)
        memory_pool_give_back(&gpu->own, flight->on_device, flight->size);
    if (flight->done)
        driver.cuEventDestroy(flight->done);
    free(flight);
}

static struct status enqueue(struct gpu *gpu, struct flight *flight, struct program *program, const struct pass *pass)
{
    size_t pieces_at = sizeof(struct summary), views_at = pieces_at + program->pieces.count * sizeof(struct piece);
    size_t taps_at = views_at + program->views.count * sizeof(struct view);
    flight->size = taps_at + (size_t)pass->tap_count * sizeof(struct tap);
    struct status status = memory_pool_take(&gpu->pinned, flight->size, (void **)&flight->pinned);
    if (!failed(status))
        status = memory_pool_take(&gpu->own, flight->size, (void **)&flight->on_device);
    if (!failed(status))
        status = GPU_CALL(gpu, cuEventCreate, &flight->done, CU_EVENT_DISABLE_TIMING);
    if (failed(status))
        return status;
    memset(flight->pinned, 0, pieces_at);
    memcpy(flight->pinned + pieces_at, program->pieces.items, views_at - pieces_at);
    memcpy(flight->pinned + views_at, program->views.items, taps_at - views_at);
    if (pass->tap_count > 0)
        memcpy(flight->pinned + taps_at, pass->taps, flight->size - taps_at);
    CUstream stream = gpu->compute_stream;
    status = GPU_CALL(gpu, cuMemcpyHtoDAsync, (CUdeviceptr)flight->on_device, flight->pinned, flight->size, stream);
    for (struct call *call = program->calls.items; call < program->calls.items + program->calls.count; call++) {
        call->arguments.summary = (struct summary *)flight->on_device;
        call->arguments.pieces = (struct piece *)(flight->on_device + pieces_at) + call->first_piece;
        call->arguments.views = (struct view *)(flight->on_device + views_at);
        call->arguments.taps = (struct tap *)(flight->on_device + taps_at);
        if (!failed(status) && call->geometry.pieces > 0)
            status = gpu_launch(gpu, stream, call->kernel, call->geometry, &call->arguments, sizeof call->arguments);
    }
    if (!failed(status))
        status = GPU_CALL(gpu, cuMemcpyDtoHAsync, flight->pinned, (CUdeviceptr)flight->on_device, pieces_at, stream);
    if (!failed(status))
        status = gpu_mark(gpu, stream, flight->done);
    if (failed(status))
        GPU_WAIT(gpu, cuStreamSynchronize, stream);
    return status;
}

struct status gpu_submit(struct device *device, struct batch *batch)
{
    struct gpu *gpu = gpu_of(device);
    struct status status = gpu_attach(device);
    if (failed(status))
        return status;
    struct flight *flight = calloc(1, sizeof *flight);
    if (!flight)
        return status_no_memory();
    struct program program;
    status = program_build(gpu, batch, &program);
    if (!failed(status))
        status = enqueue(gpu, flight, &program, batch->pass);
    program_free(&program);
    if (failed(status))
        end_flight(gpu, flight);
    else
        batch->device_state = flight;
    return status;
}

bool gpu_finished(struct device *device, struct batch *batch, struct status *outcome)
{
    struct gpu *gpu = gpu_of(device);
    struct flight *flight = batch->device_state;
    bool done;
    *outcome = gpu_query(gpu, flight->done, &done);
    if (!done)
        return false;
    if (!failed(*outcome))
        memcpy(&batch->summary, flight->pinned, sizeof batch->summary);
    end_flight(gpu, flight);
    batch->device_state = NULL;
    return true;
}
