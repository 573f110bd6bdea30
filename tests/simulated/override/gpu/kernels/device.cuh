/* Stands in for the kernels' device.cuh, so that their sources compile for the host. Like NVRTC, it has no system
 * headers, which also keeps a compile short. */
#ifndef HALOD_GPU_KERNELS_DEVICE_CUH
#define HALOD_GPU_KERNELS_DEVICE_CUH

/* The build compiles specimens.cu with them. */
#if __has_include(<stddef.h>)
#include <math.h>
#else
#define memcpy __builtin_memcpy
#define isnan(x) __builtin_isnan(x)
#define fabs __builtin_fabs
#define floor(x) __builtin_floor(x)
#define fma __builtin_fma
#define fmaf __builtin_fmaf
#define rint __builtin_rint
#define sqrt(x) __builtin_sqrt(x)
#define ceil(x) __builtin_ceil(x)
#define ceilf __builtin_ceilf
#define copysign __builtin_copysign
#define copysignf __builtin_copysignf
#define fabsf __builtin_fabsf
#define floorf __builtin_floorf
#define fmaxf(a, b) ((a) > (b) ? (a) : (b))
#define fminf(a, b) ((a) < (b) ? (a) : (b))
#define fmod __builtin_fmod
#define fmodf __builtin_fmodf
#define rintf __builtin_rintf
#define sqrtf __builtin_sqrtf
#define __int_as_float(bits) __builtin_bit_cast(float, bits)
#endif

#include "gpu/kernels/launch.h"
#include "tests/simulated/threads.h"

#define DEVICE inline __attribute__((always_inline))
#define OFTEN __attribute__((noinline))
#define RARE static __attribute__((noinline, unused))
#define UNROLLED
#define ROLLED
#define PARTLY_UNROLLED

#define KERNEL(name, threads, Arguments)                                                                     \
    static void name##_body(const Arguments &args);                                                          \
    extern "C" __attribute__((visibility("default"))) const simulated_kernel name = {                        \
        #name, sizeof(Arguments), threads, [](const void *args) { name##_body(*(const Arguments *)args); }}; \
    static void name##_body(const Arguments &args)

#define threadIdx (running.thread_index)
#define blockIdx (running.block_index)
#define blockDim (running.block_size)
#define gridDim (running.grid_size)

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

template <class T> DEVICE T &shared(int at, int first_byte = 0)
{
    uint64_t offset = first_byte + at * sizeof(T);
    if (offset >= running.shared_bytes || offset + sizeof(T) > running.shared_bytes || offset % alignof(T) != 0)
        shared_memory_fault();
    return *(T *)(running.shared_memory + offset);
}

DEVICE void __syncthreads()
{
    block_barrier();
}

/* Not inline, since a selection network has thousands of these. */
RARE float lesser(float a, float b)
{
    return a != a || a < b || (a == b && __builtin_signbit(a)) ? a : b;
}

RARE float greater(float a, float b)
{
    return -lesser(-a, -b);
}

template <class T> DEVICE T from_lane(T value, int distance)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    const uint64_t *lanes = warp_shuffle(bits);
    int lane = running.lane + distance;
    if (lane >= 0 && lane < WARP)
        memcpy(&value, &lanes[lane], sizeof value);
    return value;
}

DEVICE int __popc(unsigned bits)
{
    return __builtin_popcount(bits);
}

DEVICE uint32_t __umulhi(uint32_t a, uint32_t b)
{
    return uint32_t(uint64_t(a) * b >> 32);
}

#endif
