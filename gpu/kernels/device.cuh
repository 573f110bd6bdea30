/* The kernels' only way to memory, and to the rest of CUDA's dialect. The tests' simulated driver compiles the same
 * kernels with its own version of this file, and any access that does not go through these faults there. */
#ifndef HALOD_GPU_KERNELS_DEVICE_CUH
#define HALOD_GPU_KERNELS_DEVICE_CUH

#include "gpu/kernels/launch.h"

#define DEVICE __device__ __forceinline__
#define OFTEN DEVICE /* For what one source calls in hundreds of places. The simulator does not inline it. */
#define RARE static __device__ __noinline__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define PARTLY_UNROLLED _Pragma("unroll 4")

/* Asking for one block on a multiprocessor, and no more, stops ptxas from spilling for the sake of occupancy. */
#define KERNEL(name, threads, Arguments) \
    extern "C" __global__ void __launch_bounds__(threads, 1) name(const __grid_constant__ Arguments args)

template <int size> struct WordOfSize;
template <> struct WordOfSize<1> {
    using type = unsigned char;
};
template <> struct WordOfSize<2> {
    using type = unsigned short;
};
template <> struct WordOfSize<4> {
    using type = unsigned;
};
template <> struct WordOfSize<8> {
    using type = uint2;
};
template <> struct WordOfSize<16> {
    using type = uint4;
};

/* Memory that no thread of this launch writes. */
template <class T> DEVICE T load(const void *address)
{
    auto word = __ldg(static_cast<const typename WordOfSize<sizeof(T)>::type *>(address));
    T value;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* Memory that this block has written, or that the host has. */
template <class T> DEVICE T load_fresh(const void *address)
{
    auto word = __ldcv(static_cast<const typename WordOfSize<sizeof(T)>::type *>(address));
    T value;
    memcpy(&value, &word, sizeof value);
    return value;
}

template <class T> DEVICE void store(void *address, T value)
{
    typename WordOfSize<sizeof(T)>::type word;
    memcpy(&word, &value, sizeof word);
    __stwb(static_cast<decltype(word) *>(address), word);
}

/* On global or shared memory. */
DEVICE void atomic_add(void *address, uint64_t value)
{
    atomicAdd(static_cast<unsigned long long *>(address), value);
}

DEVICE void atomic_max(void *address, uint64_t value)
{
    atomicMax(static_cast<unsigned long long *>(address), value);
}

/* Item `at` of the block's shared memory, counted from `first_byte`. */
template <class T> DEVICE T &shared(int at, int first_byte = 0)
{
    extern __shared__ uint4 shared_words[];
    return reinterpret_cast<T *>(reinterpret_cast<char *>(shared_words) + first_byte)[at];
}

/* These two give NaN if either cell is one, and put -0 below +0. */
DEVICE float lesser(float a, float b)
{
#if __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
    return a;
#else
    return isnan(a) || isnan(b) ? NAN : fminf(a, b);
#endif
}

DEVICE float greater(float a, float b)
{
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
    return a;
#else
    return isnan(a) || isnan(b) ? NAN : fmaxf(a, b);
#endif
}

/* The `value` of the lane that is `distance` above this one, or below; the lane's own if there is none. */
template <class T> DEVICE T from_lane(T value, int distance)
{
    return T(distance < 0 ? __shfl_up_sync(~0U, +value, -distance) : __shfl_down_sync(~0U, +value, distance));
}

#endif
