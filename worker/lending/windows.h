/* Pinned host memory that a client maps too. Cells pass through it between the client's own memory and a GPU, so that
 * the client needs no CUDA. Pinning is slow, so windows are kept for the next client. Any thread may call these. */
#ifndef HALOD_WORKER_LENDING_WINDOWS_H
#define HALOD_WORKER_LENDING_WINDOWS_H

#include "core/device.h"

enum { WINDOW_BYTES = 8 << 20 };

struct status window_take(struct device *device, void **window);

/* Takes NULL too. */
void window_give_back(void *window);

#endif
