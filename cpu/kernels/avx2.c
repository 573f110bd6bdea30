#include <immintrin.h>

#define KERNELS kernels_avx2
#define KERNELS_NAME "avx2"
#define KEY_KERNELS key_kernels_avx2
#define VECTOR_BYTES 32
/* alignr works within halves, so it needs the two halves that meet in the middle. */
#define MIDDLE(low, high) _mm256_permute2x128_si256((__m256i)(low), (__m256i)(high), 0x21)
#define SHIFT_BYTES(low, high, bytes)                                                     \
    ((bytes) == 16  ? MIDDLE(low, high)                                                   \
     : (bytes) < 16 ? _mm256_alignr_epi8(MIDDLE(low, high), (__m256i)(low), (bytes) % 16) \
                    : _mm256_alignr_epi8((__m256i)(high), MIDDLE(low, high), (bytes) % 16))
#define LOAD_HALVES(low, high) _mm256_loadu2_m128i((const __m128i_u *)(high), (const __m128i_u *)(low))
#define STREAM(address, vector) _mm256_stream_si256((__m256i *)(address), (__m256i)(vector))
#define STREAM_FENCE() _mm_sfence()
#define MULTIPLY_LOW_HALVES(a, b) _mm256_mul_epu32((__m256i)(a), (__m256i)(b))
#define FUSED_MULTIPLY_ADD_f32(a, b, c) _mm256_fmadd_ps(a, b, c)
#define FUSED_MULTIPLY_ADD_f64(a, b, c) _mm256_fmadd_pd(a, b, c)
#define FUSED_MULTIPLY_SUBTRACT(a, b, c) _mm256_fmsub_pd(a, b, c)
#define LESSER(a, b) _mm256_min_pd(a, b)
#define GREATER(a, b) _mm256_max_pd(a, b)

#include "cpu/kernels/vector.inc"
