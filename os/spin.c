#include "os/spin.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>

#include "os/clock.h"
#include "os/machine.h"
#include "os/thread.h"

static atomic_int free_cpus;
static atomic_uint broadcasts;

static void count_cpus(void)
{
    struct machine machine;
    free_cpus += failed(machine_inspect(&machine)) ? 0 : machine.cpus / 4;
}

void spin_allow(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_cpus);
}

static bool take_cpu(double until)
{
    if (free_cpus <= 0 || clock_seconds() >= until)
        return false;
    if (free_cpus-- > 0)
        return true;
    free_cpus++;
    return false;
}

static bool goes_on(double until)
{
    sched_yield();
    return clock_seconds() < until;
}

bool spin_until_readable(int fd, double since)
{
    bool readable = false;
    if (!take_cpu(since + SPIN_SECONDS))
        return false;
    while (!(readable = wait_readable(&fd, 1, 0)) && goes_on(since + SPIN_SECONDS))
        continue;
    free_cpus++;
    return readable;
}

bool spin_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double since, double deadline)
{
    double until = fmin(since + SPIN_SECONDS, deadline);
    if (!take_cpu(until))
        return condition_wait_until(condition, mutex, deadline);
    unsigned seen = broadcasts;
    pthread_mutex_unlock(mutex);
    bool locked = false;
    while (!(locked = broadcasts != seen && pthread_mutex_trylock(mutex) == 0) && goes_on(until))
        continue;
    free_cpus++;
    if (!locked)
        pthread_mutex_lock(mutex);
    return true;
}

void spin_broadcast(pthread_cond_t *condition)
{
    broadcasts++;
    pthread_cond_broadcast(condition);
}
