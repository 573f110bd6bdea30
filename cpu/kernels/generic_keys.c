#define KEY_KERNELS key_kernels_generic
#define LINE_BYTES 1

#include "cpu/kernels/keys.inc"
