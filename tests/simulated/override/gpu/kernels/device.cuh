/* Stands in for the kernels' device.cuh, so that their sources compile for the host. */
#ifndef HALOD_GPU_KERNELS_DEVICE_CUH
#define HALOD_GPU_KERNELS_DEVICE_CUH

#include "gpu/kernels/launch.h"
#include "tests/simulated/threads.h"

#define DEVICE inline __attribute__((always_inline))
#define RARE static __attribute__((noinline, unused))
#define UNROLLED
#define ROLLED

#define KERNEL(name, threads, Arguments)                                                                     \
    static void name(const Arguments &args);                                                                 \
    __attribute__((constructor)) static void register_##name()                                               \
    {                                                                                                        \
        kernel_register(#name, sizeof(Arguments), [](const void *args) { name(*(const Arguments *)args); }); \
    }                                                                                                        \
    static void name(const Arguments &args)

#define threadIdx (running.thread_index)
#define blockIdx (running.block_index)
#define blockDim (running.block_size)

template <class T> DEVICE T load(const void *address)
{
    T value;
    global_access(const_cast<void *>(address), &value, sizeof value, ACCESS_LOAD);
    return value;
}

template <class T> DEVICE T load_fresh(const void *address)
{
    return load<T>(address);
}

template <class T> DEVICE void store(void *address, T value)
{
    global_access(address, &value, sizeof value, ACCESS_STORE);
}

template <class Change> DEVICE void update(void *address, Change change)
{
    if (is_shared_memory(address))
        *(uint64_t *)address = change(*(uint64_t *)address);
    else
        store(address, change(load_fresh<uint64_t>(address)));
}

DEVICE void atomic_add(void *address, uint64_t value)
{
    update(address, [&](uint64_t old) { return old + value; });
}

DEVICE void atomic_max(void *address, uint64_t value)
{
    update(address, [&](uint64_t old) { return old > value ? old : value; });
}

template <class T> DEVICE T *shared_memory()
{
    return (T *)running.shared_memory;
}

DEVICE void __syncthreads()
{
    block_barrier();
}

DEVICE void __syncwarp()
{
    warp_exchange(0xffffffffU, 0);
}

/* A lane that asks for one outside the warp gets its own value. */
template <class T> DEVICE T from_lane(unsigned mask, T value, int lane)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    const uint64_t *lanes = warp_exchange(mask, bits);
    if (lane >= 0 && lane < WARP)
        memcpy(&value, &lanes[lane], sizeof value);
    return value;
}

template <class T> DEVICE T __shfl_up_sync(unsigned mask, T value, int distance)
{
    return from_lane(mask, value, running.lane - distance);
}

template <class T> DEVICE T __shfl_down_sync(unsigned mask, T value, int distance)
{
    return from_lane(mask, value, running.lane + distance);
}

template <class T> DEVICE T __shfl_xor_sync(unsigned mask, T value, int bits)
{
    return from_lane(mask, value, running.lane ^ bits);
}

DEVICE bool __all_sync(unsigned mask, bool vote)
{
    const uint64_t *lanes = warp_exchange(mask, vote);
    uint64_t all = 1;
    for (int lane = 0; lane < WARP; lane++)
        all &= lanes[lane];
    return all;
}

#endif
