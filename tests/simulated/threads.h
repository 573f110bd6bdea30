/* A block's threads, as fibres: what a kernel sees of the simulated device. */
#ifndef HALOD_TESTS_SIMULATED_THREADS_H
#define HALOD_TESTS_SIMULATED_THREADS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct triple {
    unsigned x, y, z;
};

extern struct running_thread {
    struct triple thread_index, block_index, block_size;
    int lane, warp;
    unsigned meetings; /* How often the thread has met its warp. */
    char *shared_memory;
    size_t shared_bytes;
} running;

void kernel_register(const char *name, size_t argument_bytes, void (*run)(const void *arguments));

enum access_kind { ACCESS_LOAD, ACCESS_STORE };

/* An address that is unaligned, or outside every allocation, ends the launch with a sticky error. */
void global_access(void *address, void *value, size_t size, enum access_kind kind);

static inline bool is_shared_memory(const void *address)
{
    return (uintptr_t)address - (uintptr_t)running.shared_memory < running.shared_bytes;
}

void block_barrier(void);

/* Waits for the whole warp, and gives what each of its lanes brought. */
const uint64_t *warp_exchange(unsigned mask, uint64_t value);

#ifdef __cplusplus
}
#endif

#endif
