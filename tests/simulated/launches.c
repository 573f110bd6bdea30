/* Modules and launches. A kernel runs from its source, compiled for the host, but its name, the size of its parameter
 * and its bound on threads are checked against the PTX that nvcc made of the same source. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/list.h"
#include "tests/simulated/simulator.h"

/* Ended by NULL. The build makes the list. */
extern const char *const ptx_texts[];

enum { MOST_KERNELS = 128, FAT_BINARY_MAGIC = 0xba55ed50, MOST_SHARED_BYTES = 48 << 10, MOST_ARGUMENT_BYTES = 4096 };

static struct CUfunc_st {
    const char *name;
    size_t argument_bytes;
    void (*run)(const void *arguments);
    long ptx_argument_bytes, ptx_most_threads;
} kernels[MOST_KERNELS];
static size_t kernel_count;

void kernel_register(const char *name, size_t argument_bytes, void (*run)(const void *arguments))
{
    if (kernel_count == MOST_KERNELS)
        abort();
    kernels[kernel_count++] = (struct CUfunc_st){name, argument_bytes, run, 0, 0};
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    CUresult refusal = simulated_enter("cuModuleLoadData");
    *module = (CUmodule)image;
    return refusal ? refusal : *(const uint32_t *)image == FAT_BINARY_MAGIC ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

/*  .visible .entry NAME(
 *      .param .align 8 .b8 NAME_param_0[456]
 *  )
 *  .maxntid 256, 1, 1 */
static bool read_ptx(CUfunction kernel)
{
    char entry[96];
    snprintf(entry, sizeof entry, ".entry %s(", kernel->name);
    for (const char *const *text = ptx_texts; *text && !kernel->ptx_most_threads; text++) {
        const char *found = strstr(*text, entry);
        if (found) {
            kernel->ptx_argument_bytes = strtol(strchr(found, '[') + 1, NULL, 10);
            kernel->ptx_most_threads = strtol(strstr(found, ".maxntid") + strlen(".maxntid"), NULL, 10);
        }
    }
    return kernel->ptx_most_threads > 0;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    CUresult refusal = module ? simulated_enter("cuModuleGetFunction") : CUDA_ERROR_INVALID_HANDLE;
    for (CUfunction kernel = kernels; kernel < kernels + kernel_count && !refusal; kernel++) {
        if (strcmp(kernel->name, name) == 0 && read_ptx(kernel)) {
            *function = kernel;
            return CUDA_SUCCESS;
        }
    }
    return refusal ? refusal : CUDA_ERROR_NOT_FOUND;
}

/* Blocks run in the order of i * stride + offset, modulo their number. */
struct launch_state {
    struct block block;
    struct triple grid;
    uint64_t blocks, done, stride, next;
    _Alignas(16) char arguments[];
};

static enum step run_next_block(void *argument)
{
    static const uint64_t primes[] = {2147483659, 2147483693, 4294967311};
    struct launch_state *state = argument;
    if (state->done == 0) {
        state->stride = primes[simulated_random() % COUNT_OF(primes)];
        state->next = simulated_random() % state->blocks;
    }
    uint64_t number = state->next = (state->next + state->stride) % state->blocks, row = number / state->grid.x;
    state->block.index = (struct triple){(unsigned)(number % state->grid.x), (unsigned)(row % state->grid.y),
                                         (unsigned)(row / state->grid.y)};
    CUresult result = block_run(&state->block);
    if (result)
        simulated_sticky_error = result;
    if (++state->done < state->blocks)
        return STEP_MORE;
    traffic_end_launch(state->block.name);
    return STEP_DONE;
}

static bool within_limits(CUfunction kernel, struct triple grid, struct triple block, unsigned shared_bytes)
{
    uint64_t threads = (uint64_t)block.x * block.y * block.z;
    return grid.x - 1 < INT32_MAX && grid.y - 1 < 65535 && grid.z - 1 < 65535 && block.z <= 64 && threads > 0 &&
           threads <= (uint64_t)kernel->ptx_most_threads && shared_bytes <= MOST_SHARED_BYTES;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                        void **extra)
{
    struct triple grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    CUresult refusal = simulated_enter("cuLaunchKernel");
    if (refusal)
        return refusal;
    if (parameters || (uintptr_t)extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT ||
        (uintptr_t)extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT || extra[4] || !simulated_is_stream(stream))
        return simulated_complain(CUDA_ERROR_INVALID_VALUE, "%s needs a stream, and its parameter as a buffer",
                                  kernel->name);
    size_t size = *(size_t *)extra[3];
    if (size != kernel->argument_bytes || size != (size_t)kernel->ptx_argument_bytes || size > MOST_ARGUMENT_BYTES)
        return simulated_complain(CUDA_ERROR_INVALID_VALUE, "%s was given %zu bytes, and its PTX takes %ld",
                                  kernel->name, size, kernel->ptx_argument_bytes);
    if (!within_limits(kernel, grid, block, shared_bytes))
        return simulated_complain(CUDA_ERROR_INVALID_VALUE,
                                  "%s was launched beyond the limits: %u x %u blocks of %u x %u", kernel->name, grid_x,
                                  grid_y, block_x, block_y);
    struct launch_state *state = malloc(sizeof *state + size);
    *state =
        (struct launch_state){.block = {kernel->run, state->arguments, kernel->name, {0, 0, 0}, block, shared_bytes},
                              .grid = grid,
                              .blocks = (uint64_t)grid_x * grid_y * grid_z};
    memcpy(state->arguments, extra[1], size);
    simulated_enqueue(stream, run_next_block, state);
    return CUDA_SUCCESS;
}
