#define KEY_KERNELS key_kernels_avx2
#define LINE_BYTES 32

#include "cpu/kernels/keys.inc"
