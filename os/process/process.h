/* Starts and ends child processes that run this same program, and handles the signals that stop them. */
#ifndef HALOD_OS_PROCESS_PROCESS_H
#define HALOD_OS_PROCESS_PROCESS_H

#include <sys/types.h>

#include "core/base/status.h"

/* Both lists end with NULL. `variables`, as NAME=value, override this process's. The child shares stderr and the
 * process group, and no other descriptor. */
struct status process_spawn_self(char *const *arguments, char *const *variables, pid_t *pid);

struct process_end {
    int exit_status; /* -1 after a signal. */
    char how[64];    /* As in "was killed by signal 9". */
};

/* Reaps the child if it has ended. */
bool process_ended(pid_t pid, struct process_end *end);

/* Gives the child `grace` seconds to end by itself, then kills it, and reaps it. */
void process_finish(pid_t pid, double grace);

/* Has a child process fill `result`, for work that may hang or crash, or that must leave no trace in this one. False if
 * it did not within `seconds`. Call it before any thread starts. */
bool process_run_in_child(void (*fill)(const void *question, void *result), const void *question, void *result,
                          size_t size, double seconds);

/* Makes SIGINT, SIGTERM and SIGHUP wait for process_await_stop_signal. Call it before any thread starts. */
void process_block_stop_signals(void);

/* Waits for one of those signals. False once the time is up. */
bool process_await_stop_signal(double seconds);

/* Makes the end of standard input count as a stop signal. */
struct status process_stop_with_stdin(void);

/* A parent asks a worker to drain with SIGUSR1. The parent blocks that signal before any thread starts, and its
 * children inherit the block. */
void process_block_drain_signal(void);
void process_request_drain(pid_t pid);
bool process_drain_requested(void);

/* Lifts the soft limit on open files, which is often 1,024, to the hard one. */
void process_allow_many_files(void);

#endif
