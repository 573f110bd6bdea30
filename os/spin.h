/* Waits that spin for a moment before they sleep. A job passes through six threads, and waking each from sleep would
 * take longer than a GPU needs for a million cells. Unless spinning is allowed, and a CPU is free for it, they just
 * sleep. */
#ifndef HALOD_OS_SPIN_H
#define HALOD_OS_SPIN_H

#include <pthread.h>
#include <stdbool.h>

/* How long after its last work a thread spins. */
#define SPIN_SECONDS 0.02

/* Lets a quarter of the process's CPUs spin. Call it where the CPUs do not do the jobs' work. */
void spin_allow(void);

/* Returns once the descriptor is readable (true), or SPIN_SECONDS after `since`. */
bool spin_until_readable(int fd, double since);

/* As condition_wait_until, for a condition that spin_broadcast signals. It too may wake spuriously. */
bool spin_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double since, double deadline);

void spin_broadcast(pthread_cond_t *condition);

#endif
