#include <immintrin.h>

#define KERNELS kernels_avx512
#define KERNELS_NAME "avx512"
#define KEY_KERNELS key_kernels_avx512
#define VECTOR_BYTES 64
#define SHIFT_BYTES(low, high, bytes) _mm512_alignr_epi32((__m512i)(high), (__m512i)(low), (bytes) / 4)
#define STREAM(address, vector) _mm512_stream_si512((__m512i *)(address), (__m512i)(vector))
#define STREAM_FENCE() _mm_sfence()
#define MULTIPLY_LOW_HALVES(a, b) _mm512_mul_epu32((__m512i)(a), (__m512i)(b))
#define FUSED_MULTIPLY_ADD_f32(a, b, c) _mm512_fmadd_ps(a, b, c)
#define FUSED_MULTIPLY_ADD_f64(a, b, c) _mm512_fmadd_pd(a, b, c)
#define FUSED_MULTIPLY_SUBTRACT(a, b, c) _mm512_fmsub_pd(a, b, c)
#define LESSER(a, b) _mm512_min_pd(a, b)
#define GREATER(a, b) _mm512_max_pd(a, b)

#include "cpu/kernels/vector.inc"
