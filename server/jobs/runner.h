/* The runner is the one thread that gives the workers commands. It runs the jobs, pauses a pass when another job's turn
 * has come, and follows a change of workers between two commands. */
#ifndef HALOD_SERVER_JOBS_RUNNER_H
#define HALOD_SERVER_JOBS_RUNNER_H

/* The thread's function. Its argument is the server. */
void *runner_run(void *argument);

#endif
