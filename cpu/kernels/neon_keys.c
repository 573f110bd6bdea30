#define KEY_KERNELS key_kernels_neon
#define LINE_BYTES 16

#include "cpu/kernels/keys.inc"
