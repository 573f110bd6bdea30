/* Modules and launches. A module is a library that nvrtc.c has compiled for the host. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/list.h"
#include "tests/simulated/simulator.h"

enum { MOST_ARGUMENT_BYTES = 4096 };

struct CUmod_st {
    void *library;
    int fd; /* Stays open, since the loader would take another library with the same path for this one. */
};

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    const struct simulated_image *head = image;
    CUresult refusal = simulated_enter("cuModuleLoadData");
    if (refusal || head->magic != SIMULATED_IMAGE_MAGIC)
        return refusal ? refusal : CUDA_ERROR_INVALID_IMAGE;
    char path[64];
    int fd = memfd_create("kernel", MFD_CLOEXEC);
    /* A debugger opens this path too, and would take "self" for its own process. */
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    void *library = write(fd, head + 1, head->size) < 0 ? NULL : dlopen(head->size ? path : NULL, RTLD_NOW);
    if (!library) {
        close(fd);
        return simulated_complain(CUDA_ERROR_INVALID_IMAGE, "%s", dlerror());
    }
    *module = malloc(sizeof **module);
    **module = (struct CUmod_st){library, fd};
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    simulated_drain();
    dlclose(module->library);
    close(module->fd);
    free(module);
    return simulated_enter("cuModuleUnload");
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    CUresult refusal = module ? simulated_enter("cuModuleGetFunction") : CUDA_ERROR_INVALID_HANDLE;
    return refusal ? refusal : (*function = dlsym(module->library, name)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

int simulated_shared_bytes(void)
{
    int64_t capability = (int64_t)simulated_setting("CAPABILITY", 80);
    return (capability < 80 ? 64 : capability == 80 ? 163 : capability == 90 || capability == 100 ? 227 : 99) << 10;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    bool valid =
        function && attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= simulated_shared_bytes();
    return valid ? simulated_enter("cuFuncSetAttribute") : CUDA_ERROR_INVALID_VALUE;
}

/* Blocks run in the order of i * stride + offset, modulo their number. */
struct launch_state {
    struct block block;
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
    uint64_t number = state->next = (state->next + state->stride) % state->blocks, row = number / state->block.grid.x;
    state->block.index = (struct triple){(unsigned)(number % state->block.grid.x),
                                         (unsigned)(row % state->block.grid.y), (unsigned)(row / state->block.grid.y)};
    CUresult result = block_run(&state->block);
    if (result)
        simulated_sticky_error = result;
    if (++state->done < state->blocks)
        return STEP_MORE;
    traffic_end_launch(state->block.name);
    const char *listing = getenv("HALOD_SIMULATED_LAUNCHES");
    FILE *list = listing ? fopen(listing, "ae") : NULL;
    if (list) {
        fprintf(list, "%s\n", state->block.name);
        fclose(list);
    }
    return STEP_DONE;
}

static bool within_limits(const struct simulated_kernel *kernel, struct triple grid, struct triple block,
                          unsigned shared_bytes)
{
    uint64_t threads = (uint64_t)block.x * block.y * block.z;
    return grid.x - 1 < INT32_MAX && grid.y - 1 < 65535 && grid.z - 1 < 65535 && block.z <= 64 && threads > 0 &&
           threads <= kernel->most_threads && shared_bytes <= (unsigned)simulated_shared_bytes();
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                        void **extra)
{
    const struct simulated_kernel *kernel = (const void *)function;
    struct triple grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    CUresult refusal = simulated_enter("cuLaunchKernel");
    if (refusal)
        return refusal;
    if (parameters || (uintptr_t)extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT ||
        (uintptr_t)extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT || extra[4] || !simulated_is_stream(stream))
        return simulated_complain(CUDA_ERROR_INVALID_VALUE, "%s needs a stream, and its parameter as a buffer",
                                  kernel->name);
    size_t size = *(size_t *)extra[3];
    if (size != kernel->argument_bytes || size > MOST_ARGUMENT_BYTES)
        return simulated_complain(CUDA_ERROR_INVALID_VALUE, "%s was given %zu bytes, and takes %zu", kernel->name, size,
                                  (size_t)kernel->argument_bytes);
    if (!within_limits(kernel, grid, block, shared_bytes))
        return simulated_complain(CUDA_ERROR_INVALID_VALUE,
                                  "%s was launched beyond the limits: %u x %u blocks of %u x %u", kernel->name, grid_x,
                                  grid_y, block_x, block_y);
    struct launch_state *state = malloc(sizeof *state + size);
    *state = (struct launch_state){
        .block = {kernel->run, state->arguments, kernel->name, {0, 0, 0}, block, grid, shared_bytes},
        .blocks = (uint64_t)grid_x * grid_y * grid_z};
    memcpy(state->arguments, extra[1], size);
    simulated_enqueue(stream, run_next_block, state);
    return CUDA_SUCCESS;
}
