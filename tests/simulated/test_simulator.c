/* Shows that the simulated driver has teeth: each mistake is made once and caught, beside its twin without it.
 * Each runs in a process of its own, since some are fatal and some ruin the context. */
#include "tests/unit/unit.h"

#include <cuda.h>
#include <nccl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/simulated/simulator.h"
#include "tests/simulated/specimens.h"

enum { THREADS = 128, BYTES = THREADS * sizeof(int64_t) };
enum outcome { RIGHT, WRONG_ANSWER, REFUSED, STICKY_ERROR, CRASHED };

static CUmodule module;
static CUstream first, second;
static unsigned shared_bytes = BYTES;
static int64_t *host;
static struct specimen cells;

static void must(int result)
{
    if (result)
        _exit(100);
}

static void set_up(void)
{
    static const struct simulated_image own_kernels = {SIMULATED_IMAGE_MAGIC, 0};
    CUcontext context;
    must(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
         cuModuleLoadData(&module, &own_kernels));
    must(cuStreamCreateWithPriority(&first, CU_STREAM_NON_BLOCKING, 0) ||
         cuStreamCreateWithPriority(&second, CU_STREAM_NON_BLOCKING, 0));
    cells = (struct specimen){.threads_at_barrier = THREADS};
    must(cuMemAlloc((CUdeviceptr *)&cells.in, BYTES) || cuMemAlloc((CUdeviceptr *)&cells.out, BYTES) ||
         cuMemAllocHost((void **)&host, BYTES));
    for (int i = 0; i < THREADS; i++)
        host[i] = i;
    must(cuMemcpyHtoDAsync((CUdeviceptr)cells.in, host, BYTES, first));
}

static CUresult launch_sized(const char *name, CUstream stream, unsigned threads, size_t size)
{
    CUfunction kernel;
    must(cuModuleGetFunction(&kernel, module, name));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): cuda.h's markers.
    void *buffer[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &cells, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, shared_bytes, stream, NULL, buffer);
}

/* Runs a kernel, and compares result i with `start + i * step` for the first `checked`. */
static enum outcome run(const char *name, CUstream stream, unsigned threads, int start, int step, int checked)
{
    if (launch_sized(name, stream, threads, sizeof cells))
        return REFUSED;
    if (cuMemcpyDtoHAsync(host, (CUdeviceptr)cells.out, BYTES, stream) || cuStreamSynchronize(stream))
        return cuStreamQuery(second) == cuStreamQuery(first) && cuStreamQuery(first) != CUDA_SUCCESS ? STICKY_ERROR
                                                                                                     : REFUSED;
    for (int i = 0; i < checked; i++)
        if (host[i] != start + i * step)
            return WRONG_ANSWER;
    return RIGHT;
}

static enum outcome stream_wait(bool mistake)
{
    CUevent uploaded;
    must(cuEventCreate(&uploaded, 0) || cuEventRecord(uploaded, first) ||
         (!mistake && cuStreamWaitEvent(second, uploaded, 0)));
    return run("add_one", second, THREADS, 1, 1, THREADS);
}

static enum outcome barrier(bool mistake)
{
    cells.threads_at_barrier = mistake ? 0 : THREADS;
    return run("reverse_block", first, THREADS, THREADS - 1, -1, THREADS);
}

static enum outcome divergent_barrier(bool mistake)
{
    cells.threads_at_barrier = mistake ? THREADS / 2 : THREADS;
    return run("reverse_block", first, THREADS, THREADS - 1, -1, THREADS);
}

static enum outcome divergent_shuffle(bool mistake)
{
    cells.threads_at_barrier = mistake ? 31 : 32;
    return run("shift_warp", first, THREADS, 1, 1, 31);
}

static enum outcome host_read(bool mistake)
{
    signal(SIGSEGV, SIG_DFL);
    return *(volatile int64_t *)(mistake ? cells.in : host) == 0 ? RIGHT : WRONG_ANSWER;
}

static enum outcome bounds(bool mistake)
{
    return run("add_one", first, THREADS + mistake, 1, 1, THREADS);
}

static enum outcome shared_bounds(bool mistake)
{
    shared_bytes -= mistake;
    return run("reverse_block", first, THREADS, THREADS - 1, -1, THREADS);
}

static enum outcome mapped_access(bool mistake)
{
    enum { PAGE = 2 << 20 };
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory = 0;
    CUdeviceptr *out = (CUdeviceptr *)&cells.out;
    must(cuMemAddressReserve(out, PAGE, 0, 0, 0) || cuMemCreate(&memory, PAGE, &kind, 0) ||
         cuMemMap(*out, PAGE, 0, memory, 0) || (!mistake && cuMemSetAccess(*out, PAGE, &access, 1)));
    must(launch_sized("add_one", first, THREADS, sizeof cells));
    return cuStreamSynchronize(first) ? STICKY_ERROR : RIGHT;
}

static enum outcome alignment(bool mistake)
{
    cells.in = (int64_t *)((char *)cells.in + (mistake ? 4 : 8));
    return run("add_one", first, THREADS / 2, 2, 1, THREADS / 2);
}

static enum outcome fresh_memory(bool mistake)
{
    if (mistake)
        must(cuMemAlloc((CUdeviceptr *)&cells.in, BYTES));
    return run("add_one", first, THREADS, 1, 1, 1);
}

static enum outcome launch_bounds(bool mistake)
{
    return run("add_one", first, mistake ? 257 : 1, 1, 1, 1);
}

static enum outcome parameter_size(bool mistake)
{
    return launch_sized("add_one", first, 1, sizeof cells - (mistake ? 8 : 0)) ? REFUSED : RIGHT;
}

static void *query_stream(void *result)
{
    *(CUresult *)result = cuStreamQuery(second);
    return NULL;
}

static enum outcome current_context(bool mistake)
{
    CUresult result = CUDA_SUCCESS;
    pthread_t thread;
    if (mistake)
        must(pthread_create(&thread, NULL, query_stream, &result) || pthread_join(thread, NULL));
    else
        query_stream(&result);
    return result ? REFUSED : RIGHT;
}

static void poll_until_done(ncclComm_t communicator)
{
    for (ncclResult_t state = ncclInProgress; state == ncclInProgress;)
        must(ncclCommGetAsyncError(communicator, &state));
}

static enum outcome polled_group(bool mistake)
{
    ncclUniqueId id;
    ncclComm_t communicator = NULL;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    must(ncclGetUniqueId(&id) || ncclCommInitRankConfig(&communicator, 1, id, 0, &config) != ncclInProgress);
    poll_until_done(communicator);
    must(ncclGroupStart() || ncclSend(cells.in, BYTES, ncclUint8, 0, communicator, first) ||
         ncclRecv(cells.out, BYTES, ncclUint8, 0, communicator, first) || ncclGroupEnd() != ncclInProgress);
    if (!mistake)
        poll_until_done(communicator);
    cells.in = cells.out;
    return run("add_one", first, THREADS, 1, 1, THREADS);
}

struct lesson {
    enum outcome (*scenario)(bool mistake);
    enum outcome caught_as;
};

static enum outcome in_child(const struct lesson *lesson, bool mistake)
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        set_up();
        _exit((int)lesson->scenario(mistake));
    }
    int result;
    assert_int_equal(waitpid(child, &result, 0), child);
    return WIFSIGNALED(result) && WTERMSIG(result) == SIGSEGV ? CRASHED : WIFEXITED(result) ? WEXITSTATUS(result) : -1;
}

static void is_caught(void **state)
{
    const struct lesson *lesson = *state;
    assert_int_equal(in_child(lesson, false), RIGHT);
    assert_int_equal(in_child(lesson, true), lesson->caught_as);
}

#define LESSON(name, scenario, caught_as)             \
    {                                                 \
        name, is_caught, NULL, NULL, &(struct lesson) \
        {                                             \
            scenario, caught_as                       \
        }                                             \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        LESSON("a missing stream wait", stream_wait, WRONG_ANSWER),
        LESSON("a missing __syncthreads", barrier, WRONG_ANSWER),
        LESSON("a barrier that some threads skip", divergent_barrier, STICKY_ERROR),
        LESSON("a shuffle that some lanes skip", divergent_shuffle, STICKY_ERROR),
        LESSON("a host read of device memory", host_read, CRASHED),
        LESSON("an access out of bounds", bounds, STICKY_ERROR),
        LESSON("an access beyond shared memory", shared_bounds, STICKY_ERROR),
        LESSON("mapped memory that was not made accessible", mapped_access, STICKY_ERROR),
        LESSON("an unaligned access", alignment, STICKY_ERROR),
        LESSON("a read of fresh memory", fresh_memory, WRONG_ANSWER),
        LESSON("more threads than the kernel's bound", launch_bounds, REFUSED),
        LESSON("a parameter of the wrong size", parameter_size, REFUSED),
        LESSON("a thread without the context", current_context, REFUSED),
        LESSON("work after an NCCL group that was not polled", polled_group, WRONG_ANSWER),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
