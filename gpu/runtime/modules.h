/* Kernels on their way from source to the device: found in memory, read from the cache, or compiled on a thread of
 * their own. One thread at a time calls these. */
#ifndef HALOD_GPU_RUNTIME_MODULES_H
#define HALOD_GPU_RUNTIME_MODULES_H

#include "gpu/codegen/source.h"
#include "gpu/runtime/gpu.h"

/* Gives a reference to the kernel, which may not be ready yet. Frees the source's text. */
struct status module_request(struct gpu *gpu, struct kernel_source source, struct module **out);

/* False while it is compiled; the device's `wake_fd` is signalled when that ends. */
bool module_ready(struct gpu *gpu, struct module *module, struct status *outcome);

/* Takes NULL too. */
void module_release(struct module *module);

struct geometry {
    unsigned blocks[3], threads, shared_bytes;
};

struct status module_launch(struct gpu *gpu, const struct module *module, CUstream stream, struct geometry geometry,
                            void *arguments, size_t size);

/* Waits for the compiles that have begun, and frees every kernel. */
void modules_close(struct gpu *gpu);

#endif
