#include "worker/lending/windows.h"

#include <pthread.h>

#include "os/shared_memory.h"

enum { MOST_WINDOWS = 32 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *idle[MOST_WINDOWS];
static int idle_count, count;

static struct status make_window(struct device *device, void **window)
{
    if (!device->can_pin)
        return status_error(STATUS_FAILED_PRECONDITION, "%s has no use for a window; send the cells over HTTP",
                            device->name);
    if (count == MOST_WINDOWS)
        return status_error(STATUS_RESOURCE_EXHAUSTED, "all %d windows are in use; send the cells over HTTP", count);
    void *memory;
    struct status status = shared_memory_create(WINDOW_BYTES, &memory);
    if (failed(status))
        return status;
    if (failed(status = device->ops->pin(device, memory, WINDOW_BYTES))) {
        shared_memory_destroy(memory, WINDOW_BYTES);
        return status;
    }
    count++;
    *window = memory;
    return status;
}

struct status window_take(struct device *device, void **window)
{
    struct status status = status_ok();
    pthread_mutex_lock(&mutex);
    if (idle_count > 0)
        *window = idle[--idle_count];
    else
        status = make_window(device, window);
    pthread_mutex_unlock(&mutex);
    return status;
}

void window_give_back(void *window)
{
    pthread_mutex_lock(&mutex);
    if (window)
        idle[idle_count++] = window;
    pthread_mutex_unlock(&mutex);
}
