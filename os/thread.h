/* Threads, and the two ways in which they wake each other: conditions and events. */
#ifndef HALOD_OS_THREAD_H
#define HALOD_OS_THREAD_H

#include <pthread.h>

#include "core/base/status.h"

/* `name` shows in top and perf. If `thread` is NULL, the thread is detached. */
struct status thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

void condition_init(pthread_cond_t *condition);

/* False if clock_seconds has reached `deadline`. */
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline);

/* An event is a descriptor that is readable from when it is signalled until it is cleared. */
struct status event_open(int *fd);
void event_signal(int fd);
void event_clear(int fd);

/* Sleeps until one of at most four descriptors is readable, or the time is up (false). Negative ones are left out. */
bool wait_readable(const int *fds, int count, double seconds);

#endif
