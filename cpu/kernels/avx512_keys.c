#define KEY_KERNELS key_kernels_avx512
#define LINE_BYTES 64

#include "cpu/kernels/keys.inc"
