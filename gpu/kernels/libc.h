/* The part of the C library's headers that core/numerics needs. NVRTC has the functions, and none of the headers. */
#ifndef HALOD_GPU_KERNELS_LIBC_H
#define HALOD_GPU_KERNELS_LIBC_H

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t;

#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807L
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615UL

#define NAN __int_as_float(0x7fc00000)
#define INFINITY __int_as_float(0x7f800000)

#endif
