/* Copies of views with any strides. One kernel does them all, and reaches pinned memory over the bus by itself. Other
 * host memory goes through two pinned buffers: the host fills or drains one while the device works on the other. */
#include "core/array/grid.h"
#include "gpu/runtime/modules.h"

enum { BUFFER_BYTES = 4 << 20, LEAST_STAGED_BYTES = 256 << 10, MOST_COPY_CELLS = 1 << 28 };

struct status copier_open(struct gpu *gpu, struct copier *copier, int priority)
{
    pthread_mutex_init(&copier->mutex, NULL);
    struct status status = GPU_CALL(gpu, cuStreamCreateWithPriority, &copier->stream, CU_STREAM_NON_BLOCKING, priority);
    for (int i = 0; i < 2 && !failed(status); i++)
        status = GPU_CALL(gpu, cuEventCreate, &copier->events[i], CU_EVENT_DISABLE_TIMING);
    return status;
}

/* Merges the axes that follow each other in both views, and moves rows in the widest words that they are aligned to. */
static struct word_copy in_words(const struct copy *copy)
{
    struct row_walk walk;
    row_walk_begin(&walk, &copy->to, &copy->from, &copy->to.region);
    int64_t size = copy->to.cell_size;
    struct word_copy words = {.to = walk.to, .from = copy->from.data + walk.from_offset, .words = 1};
    if (walk.to_stride[LAST_AXIS] == size && walk.from_stride[LAST_AXIS] == size) {
        uint64_t bits = (uintptr_t)words.to | (uintptr_t)words.from | (uint64_t)(walk.length * size) | WORD_BYTES;
        for (int axis = 0; axis < LAST_AXIS; axis++)
            bits |= (uint64_t)(walk.to_stride[axis] | walk.from_stride[axis]);
        size = (int64_t)(bits & -bits);
        walk.extent[LAST_AXIS] = walk.length * copy->to.cell_size / size;
        walk.to_stride[LAST_AXIS] = walk.from_stride[LAST_AXIS] = size;
    }
    words.word_size = (uint32_t)size;
    FOR_EACH_AXIS (axis) {
        words.to_stride[axis] = walk.to_stride[axis];
        words.from_stride[axis] = walk.from_stride[axis];
        words.words *= words.extent[axis] = (uint32_t)walk.extent[axis];
    }
    return words;
}

static struct status launch_once(struct gpu *gpu, CUstream stream, const struct copy *copies, size_t count)
{
    struct copy_launch arguments = {0};
    struct geometry geometry = {{0, 0, 1}, BLOCK_THREADS, 0};
    for (size_t i = 0; i < count; i++) {
        if (region_empty(&copies[i].to.region))
            continue;
        const struct word_copy *words = &arguments.copies[geometry.blocks[1]];
        arguments.copies[geometry.blocks[1]++] = in_words(&copies[i]);
        geometry.blocks[0] = (unsigned)max64(geometry.blocks[0], ceil_div(words->words, COPY_BLOCK_WORDS));
    }
    return geometry.blocks[1] ? module_launch(gpu, gpu->copy_kernel, stream, geometry, &arguments, sizeof arguments)
                              : status_ok();
}

struct status gpu_launch_copies(struct gpu *gpu, CUstream stream, const struct copy *copies, size_t count)
{
    struct status status = status_ok();
    for (size_t done = 0; done < count && !failed(status); done += COPIES_IN_LAUNCH)
        status = launch_once(gpu, stream, copies + done, (size_t)min64((int64_t)(count - done), COPIES_IN_LAUNCH));
    return status;
}

/* The copies that go through one of the two buffers. */
struct staged {
    struct copy on_device[COPIES_IN_LAUNCH], on_host[COPIES_IN_LAUNCH];
    size_t count;
    int64_t bytes;
};

struct double_buffer {
    struct gpu *gpu;
    struct copier *copier;
    bool to_device;
    struct staged staged[2];
    int current;
};

static void copy_on_host(const struct staged *staged)
{
    for (size_t i = 0; i < staged->count; i++)
        view_copy(&staged->on_host[i].to, &staged->on_host[i].from, &staged->on_host[i].to.region);
}

/* Gives the device the current buffer, and takes the other one back from it. */
static struct status swap_buffers(struct double_buffer *pair)
{
    struct copier *copier = pair->copier;
    struct staged *staged = &pair->staged[pair->current];
    if (pair->to_device)
        copy_on_host(staged);
    struct status status = gpu_launch_copies(pair->gpu, copier->stream, staged->on_device, staged->count);
    if (!failed(status) && staged->count > 0)
        status = GPU_CALL(pair->gpu, cuEventRecord, copier->events[pair->current], copier->stream);
    pair->current = !pair->current;
    staged = &pair->staged[pair->current];
    if (!failed(status) && staged->count > 0)
        status = GPU_WAIT(pair->gpu, cuEventSynchronize, copier->events[pair->current]);
    if (!failed(status) && !pair->to_device)
        copy_on_host(staged);
    staged->count = 0;
    staged->bytes = 0;
    return status;
}

static struct status stage_chunk(struct double_buffer *pair, const struct copy *copy, const struct region *chunk,
                                 int64_t staged_bytes)
{
    struct view pinned = view_dense(NULL, chunk, copy->to.cell_size);
    struct staged *staged = &pair->staged[pair->current];
    if (staged->count == COPIES_IN_LAUNCH || staged->bytes + view_bytes(&pinned) > staged_bytes) {
        struct status status = swap_buffers(pair);
        if (failed(status))
            return status;
        staged = &pair->staged[pair->current];
    }
    pinned.data = pair->copier->buffers[pair->current] + staged->bytes;
    staged->bytes += round_up(view_bytes(&pinned), WORD_BYTES);
    struct copy into_buffer = {pinned, copy->from}, out_of_buffer = {view_part(&copy->to, chunk), pinned};
    staged->on_host[staged->count] = pair->to_device ? into_buffer : out_of_buffer;
    staged->on_device[staged->count++] = pair->to_device ? out_of_buffer : into_buffer;
    return status_ok();
}

static struct status copy_through_buffers(struct double_buffer *pair, const struct copy *copies, size_t count)
{
    struct status status = status_ok();
    for (int i = 0; i < 2 && !failed(status); i++)
        if (!pair->copier->buffers[i])
            status = memory_pool_take(&pair->gpu->pinned, BUFFER_BYTES, (void **)&pair->copier->buffers[i]);
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += region_cells(&copies[i].to.region) * copies[i].to.cell_size;
    int64_t staged_bytes = max64(min64(bytes / 4, BUFFER_BYTES), LEAST_STAGED_BYTES);
    for (const struct copy *copy = copies; copy < copies + count; copy++) {
        struct grid chunks = grid_of_chunks(&copy->to.region, staged_bytes / copy->to.cell_size);
        for (struct grid_walk walk = grid_walk_over(&chunks, &chunks.whole); !failed(status) && grid_walk_next(&walk);)
            status = stage_chunk(pair, copy, &walk.part, staged_bytes);
    }
    for (int i = 0; i < 2 && !failed(status); i++)
        status = swap_buffers(pair);
    return status;
}

/* The kernel counts a copy's words in 31 bits, and a whole slab may have more. */
static struct status launch_in_chunks(struct gpu *gpu, CUstream stream, const struct copy *copy)
{
    struct grid chunks = grid_of_chunks(&copy->to.region, MOST_COPY_CELLS);
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&chunks, &chunks.whole); !failed(status) && grid_walk_next(&walk);)
        status = launch_once(gpu, stream, &(struct copy){view_part(&copy->to, &walk.part), copy->from}, 1);
    return status;
}

struct status gpu_copy(struct device *device, enum copy_direction direction, const struct copy *copies, size_t count)
{
    struct gpu *gpu = gpu_of(device);
    struct status status = count ? gpu_attach(device) : status_ok();
    if (count == 0 || failed(status))
        return status;
    struct copier *copier = direction == COPY_WITHIN_DEVICE ? &gpu->within_device : &gpu->with_host;
    pthread_mutex_lock(&copier->mutex);
    if (direction == COPY_WITHIN_DEVICE && count == 1 && region_cells(&copies->to.region) > MOST_COPY_CELLS)
        status = launch_in_chunks(gpu, copier->stream, copies);
    else if (direction == COPY_WITHIN_DEVICE)
        status = gpu_launch_copies(gpu, copier->stream, copies, count);
    else
        status = copy_through_buffers(&(struct double_buffer){gpu, copier, direction == COPY_TO_DEVICE, .current = 0},
                                      copies, count);
    /* Also after a failure: the caller will free what earlier launches may still be writing. */
    struct status waited = GPU_WAIT(gpu, cuStreamSynchronize, copier->stream);
    pthread_mutex_unlock(&copier->mutex);
    return failed(status) ? status : waited;
}
