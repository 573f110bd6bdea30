/* The vector kernels, written once in GCC's vector extensions. The includer defines what those cannot say:
 *
 *   KERNELS, KERNELS_NAME          the table's symbol and name
 *   KEY_KERNELS                    its kernels on keys
 *   VECTOR_BYTES
 *   SHIFT_BYTES(low, high, bytes)  the vector that starts `bytes` into the pair
 *   STREAM, STREAM_FENCE           an aligned store that bypasses the cache, and what makes such stores visible
 *   LOAD_HALVES(low, high)         optional: a vector of 32 bytes from two addresses
 *   MULTIPLY_LOW_HALVES            the 64-bit products of the lanes' low 32 bits
 *   FUSED_MULTIPLY_ADD_f32, FUSED_MULTIPLY_ADD_f64
 *   FUSED_MULTIPLY_SUBTRACT, LESSER, GREATER   on doubles
 *
 * Lanes run across cells, never across one cell's terms. */
#include "core/numerics/box.h"
#include "cpu/kernels.h"

#include "cpu/kernels/loops.inc"

typedef float floats __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));

enum { DOUBLE_LANES = VECTOR_BYTES / 8, CORRELATE_VECTORS = 8 };

#define real float
#define reals floats
#define PLAIN kernels_generic.f32
#define NAME(name) name##_f32
#include "cpu/kernels/vector_real.inc"

#define real double
#define reals doubles
#define PLAIN kernels_generic.f64
#define NAME(name) name##_f64
#include "cpu/kernels/vector_real.inc"

#define cell uint8_t
#define SIDE 16
#define NAME(name) name##_1
#include "cpu/kernels/vector_transpose.inc"

#define cell uint16_t
#define SIDE 8
#define NAME(name) name##_2
#include "cpu/kernels/vector_transpose.inc"

#define cell uint32_t
#define SIDE (VECTOR_BYTES / 4)
#define NAME(name) name##_4
#include "cpu/kernels/vector_transpose.inc"

#define cell uint64_t
#define SIDE (VECTOR_BYTES / 8)
#define NAME(name) name##_8
#include "cpu/kernels/vector_transpose.inc"

#include "cpu/kernels/vector_convert.inc"
#include "cpu/kernels/vector_random.inc"
#include "cpu/kernels/vector_summary.inc"

static void stream(void *out, const void *in, int64_t bytes)
{
    int64_t done = min64((int64_t)(-(uintptr_t)out % CACHE_LINE), bytes),
            stop = done + (bytes - done) / CACHE_LINE * CACHE_LINE;
    if (done > 0)
        memcpy(out, in, (size_t)done);
    for (; done < stop; done += VECTOR_BYTES) {
        words vector;
        memcpy(&vector, (const char *)in + done, sizeof vector);
        STREAM((char *)out + done, vector);
    }
    if (done < bytes)
        memcpy((char *)out + done, (const char *)in + done, (size_t)(bytes - done));
}

static void end_streaming(void)
{
    STREAM_FENCE();
}

const struct kernels KERNELS = {
    .name = KERNELS_NAME,
    .f32 = {box_segmented_f32, mean3x3_f32, means_f32, correlate_f32, filters_f32, arithmetic_f32, skip3x3_f32, map_f32,
            take_moments_f32},
    .f64 = {box_segmented_f64, mean3x3_f64, means_f64, correlate_f64, filters_f64, arithmetic_f64, skip3x3_f64, map_f64,
            take_moments_f64},
    .keys = KEY_KERNELS,
    .transpose = {transpose_1, transpose_2, transpose_4, transpose_8},
    .stream = stream,
    .end_streaming = end_streaming,
    .convert = convert,
    .random = random_cells,
    .checksum = checksum,
    .finish_moments = finish_moments,
    .summarize = summarize,
};
