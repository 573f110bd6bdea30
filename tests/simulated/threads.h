/* A block's threads, as fibres: what a kernel sees of the simulated device. */
#ifndef HALOD_TESTS_SIMULATED_THREADS_H
#define HALOD_TESTS_SIMULATED_THREADS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct triple {
    unsigned x, y, z;
};

extern struct running_thread {
    struct triple thread_index, block_index, block_size, grid_size;
    int lane, warp;
    unsigned meetings; /* How often the thread has met its warp. */
    char *shared_memory;
    uint64_t shared_bytes;
} running;

/* What a module exports under a kernel's name. */
struct simulated_kernel {
    const char *name;
    uint64_t argument_bytes, most_threads;
    void (*run)(const void *arguments);
};

enum access_kind { ACCESS_LOAD, ACCESS_STORE };

/* An address that is unaligned, or outside every allocation, ends the launch with a sticky error. */
void global_access(void *address, void *value, uint64_t size, enum access_kind kind);

static inline bool is_shared_memory(const void *address)
{
    return (uint64_t)address - (uint64_t)running.shared_memory < running.shared_bytes;
}

/* The same for shared memory. */
__attribute__((noreturn)) void shared_memory_fault(void);

void block_barrier(void);

/* Waits for the whole warp, and gives what each of its lanes brought. */
const uint64_t *warp_shuffle(uint64_t value);

#ifdef __cplusplus
}
#endif

#endif
