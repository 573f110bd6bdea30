/* Host memory that another process can map through a file descriptor. It lasts until the last of them lets go. */
#ifndef HALOD_OS_SHARED_MEMORY_H
#define HALOD_OS_SHARED_MEMORY_H

#include <stddef.h>

#include "core/base/status.h"

/* The memory is zero at first. */
struct status shared_memory_create(size_t size, void **memory);
void shared_memory_destroy(void *memory, size_t size);

/* Gives a new descriptor. After one that is not `writable`, no process can map the memory for writing any more. */
struct status shared_memory_export(const void *memory, bool writable, int *fd);

#endif
