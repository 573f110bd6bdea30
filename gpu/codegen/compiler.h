/* Compiles a kernel's source with NVRTC, which is loaded at run time. */
#ifndef HALOD_GPU_CODEGEN_COMPILER_H
#define HALOD_GPU_CODEGEN_COMPILER_H

#include <stddef.h>
#include <xxhash.h>

#include "core/base/status.h"

/* What the driver loads: machine code, or PTX for a GPU that is newer than the compiler. Free `bytes` with free. */
struct kernel_image {
    char *bytes;
    size_t size;
};

/* Loads the library, or says what to install. Call it before the rest, which any thread may then call. */
struct status compiler_load(void);

/* A hash of all that the image depends on: the source, the templates, the compiler and the GPU. */
XXH128_hash_t compiler_key(const char *source, int capability);

struct status compiler_run(const char *source, int capability, struct kernel_image *image);

#endif
