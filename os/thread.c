#include "os/thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <time.h>

#include "os/clock.h"
#include "os/error.h"

struct status thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    pthread_t started;
    int error = pthread_create(&started, NULL, run, argument);
    if (error)
        return status_from_errno(error, "cannot start the %s thread", name);
    pthread_setname_np(started, name);
    if (thread)
        *thread = started;
    else
        pthread_detach(started);
    return status_ok();
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline)
{
    struct timespec until = clock_timespec(deadline);
    return pthread_cond_timedwait(condition, mutex, &until) != ETIMEDOUT;
}

struct status event_open(int *fd)
{
    *fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return *fd < 0 ? status_from_errno(errno, "cannot make an eventfd") : status_ok();
}

void event_signal(int fd)
{
    eventfd_write(fd, 1);
}

void event_clear(int fd)
{
    eventfd_t count;
    eventfd_read(fd, &count);
}

bool wait_readable(const int *fds, int count, double seconds)
{
    struct pollfd watched[4];
    for (int i = 0; i < count; i++)
        watched[i] = (struct pollfd){.fd = fds[i], .events = POLLIN};
    struct timespec most = clock_timespec(seconds);
    return ppoll(watched, (nfds_t)count, &most, NULL) > 0;
}
