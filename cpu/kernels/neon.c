#include <arm_neon.h>

#define KERNELS kernels_neon
#define KERNELS_NAME "neon"
#define KEY_KERNELS key_kernels_neon
#define VECTOR_BYTES 16
#define SHIFT_BYTES(low, high, bytes) vextq_u8((uint8x16_t)(low), (uint8x16_t)(high), bytes)
/* Arm's cores notice runs of whole-line stores by themselves, and stream them. */
#define STREAM(address, vector) vst1q_u8((uint8_t *)(address), (uint8x16_t)(vector))
#define STREAM_FENCE() ((void)0)
#define MULTIPLY_LOW_HALVES(a, b) vmull_u32(vmovn_u64((uint64x2_t)(a)), vmovn_u64((uint64x2_t)(b)))
#define FUSED_MULTIPLY_ADD_f32(a, b, c) vfmaq_f32(c, a, b)
#define FUSED_MULTIPLY_ADD_f64(a, b, c) vfmaq_f64(c, a, b)
#define FUSED_MULTIPLY_SUBTRACT(a, b, c) vfmaq_f64(vnegq_f64(c), a, b)
#define LESSER(a, b) vminq_f64(a, b)
#define GREATER(a, b) vmaxq_f64(a, b)

#include "cpu/kernels/vector.inc"
