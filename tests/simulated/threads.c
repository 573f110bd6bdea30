/* Runs one block. Each thread is a fibre that goes on until it ends or has to wait. Warps run in a seeded order, each
 * as far as it can get, and so do the lanes of a warp: whatever needs a barrier and lacks one reads poison. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "gpu/kernels/launch.h"
#include "tests/simulated/simulator.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define __sanitizer_start_switch_fiber(saved, bottom, size) ((void)(bottom), (void)(size))
#define __sanitizer_finish_switch_fiber(saved, bottom, size) ((void)(bottom), (void)(size))
#endif

enum { MOST_THREADS = 1024, STACK_BYTES = 128 << 10, SHARED_POISON = 0xf7 };

/* Saves the registers that a call keeps, and the stack pointer, and takes up the other stack's. swapcontext would make
 * two system calls for each shuffle. */
void switch_stacks(void **from, void *to);
#if defined(__x86_64__)
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
__asm__(".pushsection .text\n.hidden switch_stacks\nswitch_stacks:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n.popsection");
#else
#error "the simulated driver runs on x86-64 alone"
#endif

enum thread_state { RUNNABLE, AT_WARP, AT_BARRIER, ENDED };

struct thread {
    void *stack_pointer;
    char *stack;
    enum thread_state state;
    unsigned meetings;
    struct triple index;
};

struct running_thread running;

static struct thread threads[MOST_THREADS], *self;
static const struct block *block;
static CUresult failure;
/* Two sets, since a lane may bring its next value before the others have read the last. */
static uint64_t brought[MOST_THREADS / WARP][2][WARP];
static struct {
    void *stack_pointer;
    const void *bottom;
    size_t size;
} scheduler;

static void yield(enum thread_state state)
{
    self->state = state;
    __sanitizer_start_switch_fiber(NULL, scheduler.bottom, scheduler.size);
    switch_stacks(&self->stack_pointer, scheduler.stack_pointer);
    __sanitizer_finish_switch_fiber(NULL, &scheduler.bottom, &scheduler.size);
}

/* A fibre serves the same thread of one block after another. */
static void run_fibre(void)
{
    __sanitizer_finish_switch_fiber(NULL, &scheduler.bottom, &scheduler.size);
    for (;;) {
        block->run(block->arguments);
        yield(ENDED);
    }
}

void block_fail(CUresult result, const char *what)
{
    failure = simulated_complain(result, "%s, in thread %u, %u of block %u, %u of %s", what, running.thread_index.x,
                                 running.thread_index.y, block->index.x, block->index.y, block->name);
    yield(ENDED);
    abort();
}

void block_barrier(void)
{
    yield(AT_BARRIER);
}

void shared_memory_fault(void)
{
    block_fail(CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside shared memory, or unaligned");
}

const uint64_t *warp_shuffle(uint64_t value)
{
    uint64_t *values = brought[running.warp][self->meetings++ % 2];
    values[running.lane] = value;
    yield(AT_WARP);
    return values;
}

static void resume(int number)
{
    self = &threads[number];
    if (!self->stack) {
        self->stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(self->stack, 4096, PROT_NONE);
        /* Staggered, so that the tops of the stacks fall in different sets of the cache. */
        void **frame = (void **)(self->stack + STACK_BYTES - (size_t)number % 64 * 448) - FRAME_WORDS;
        void (*entry)(void) = run_fibre;
        memcpy(&frame[RETURN_WORD], &entry, sizeof entry);
        self->stack_pointer = frame;
    }
    running.thread_index = self->index;
    running.lane = number % WARP;
    running.warp = number / WARP;
    running.meetings = self->meetings;
    __sanitizer_start_switch_fiber(NULL, self->stack, STACK_BYTES);
    switch_stacks(&scheduler.stack_pointer, self->stack_pointer);
    __sanitizer_finish_switch_fiber(NULL, NULL, NULL);
}

/* Runs a warp until its lanes have ended or are at the block's barrier. Returns how many are there. */
static int run_warp(int first, int lanes)
{
    for (;;) {
        int counts[ENDED + 1] = {0};
        uint64_t order = simulated_random(), stride = order >> 8 | 1;
        for (uint64_t i = 0; i < WARP && !failure; i++) {
            int lane = (int)((order + i * stride) % WARP);
            if (lane >= lanes)
                continue;
            if (threads[first + lane].state != ENDED)
                resume(first + lane);
            counts[threads[first + lane].state]++;
        }
        if (!failure && counts[AT_WARP] % WARP != 0)
            failure = simulated_complain(CUDA_ERROR_LAUNCH_FAILED, "only some lanes of a warp met, in %s", block->name);
        if (failure || counts[AT_WARP] == 0)
            return counts[AT_BARRIER];
    }
}

CUresult block_run(const struct block *next)
{
    block = next;
    struct triple size = block->size;
    int count = (int)(size.x * size.y * size.z), warps = (count + WARP - 1) / WARP;
    char *shared = block->shared_bytes ? memset(malloc(block->shared_bytes), SHARED_POISON, block->shared_bytes) : NULL;
    running = (struct running_thread){.block_index = block->index,
                                      .block_size = size,
                                      .grid_size = block->grid,
                                      .shared_memory = shared,
                                      .shared_bytes = block->shared_bytes};
    for (unsigned i = 0; i < (unsigned)count; i++) {
        threads[i].state = RUNNABLE;
        threads[i].meetings = 0;
        threads[i].index = (struct triple){i % size.x, i / size.x % size.y, i / size.x / size.y};
    }
    for (int waiting = count; waiting > 0 && !failure;) {
        uint64_t order = simulated_random();
        waiting = 0;
        for (int i = 0; i < warps && !failure; i++) {
            int warp = (int)(((order >> 1) + (uint64_t)(order & 1 ? i : warps - 1 - i)) % (uint64_t)warps);
            waiting += run_warp(warp * WARP, (int)min64(WARP, count - warp * WARP));
        }
        if (!failure && waiting % count != 0)
            failure =
                simulated_complain(CUDA_ERROR_LAUNCH_FAILED, "only some threads came to a barrier, in %s", block->name);
    }
    free(shared);
    traffic_end_block();
    return failure;
}
