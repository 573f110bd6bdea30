/* Compiled kernels on the disk. Any number of threads and processes may share the folder.
 *
 * An entry is named by its key, in hexadecimal. It holds the image and then 8 bytes of XXH3-64, seeded by the key. One
 * that fails that check counts as absent. When the folder is full, the least recently used entries are deleted. */
#ifndef HALOD_GPU_CODEGEN_CACHE_H
#define HALOD_GPU_CODEGEN_CACHE_H

#include "gpu/codegen/compiler.h"

struct kernel_cache {
    int folder; /* A descriptor, or -1 for a cache that keeps nothing. */
};

/* Makes the folder. A kernel can read every array, so a folder that another user could write to is refused. */
struct status kernel_cache_open(const char *path, struct kernel_cache *cache);
void kernel_cache_close(struct kernel_cache *cache);

bool kernel_cache_get(const struct kernel_cache *cache, XXH128_hash_t key, struct kernel_image *image);

/* A failure only costs a compile later. */
void kernel_cache_put(const struct kernel_cache *cache, XXH128_hash_t key, const struct kernel_image *image);

#endif
