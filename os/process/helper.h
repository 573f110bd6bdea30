/* A helper is this same program, run again to do work that may crash or never end. */
#ifndef HALOD_OS_PROCESS_HELPER_H
#define HALOD_OS_PROCESS_HELPER_H

#include <stdint.h>
#include <sys/types.h>

#include "core/base/status.h"

/* The helper's only descriptors: a socket to its parent, a file to work on, and memory that the two share. */
enum { HELPER_SOCKET = 3, HELPER_FILE, HELPER_MEMORY };

struct helper_memory {
    int fd;
    char *bytes;
    size_t size;
};

/* All zero is a helper that is not running. */
struct helper {
    pid_t pid;
    int socket;
    struct helper_memory memory;
};

/* `file` may be -1. */
struct status helper_start(struct helper *helper, const char *command, int file);

/* Kills the helper if it still runs. Returns the signal that it had died of by itself, or 0. */
int helper_stop(struct helper *helper);

/* For a helper that works on one file after another: the parent sends each, and the helper makes it HELPER_FILE. */
bool helper_send_file(const struct helper *helper, int file);
bool helper_receive_file(void);

/* Called in the helper, so that each file gets a fresh process whose libraries are loaded already. It returns true in
 * the child, which dies with the helper. The helper waits, and returns false if the child ends with EXIT_SUCCESS;
 * otherwise it dies as the child did. */
bool helper_fork(void);

/* Maps at least `size` bytes, which may change `memory->bytes`. */
struct status helper_memory_reserve(struct helper_memory *memory, size_t size);

/* Called in the helper: SIGPROF ends it after `seconds` more of CPU time, and it can allocate `bytes` in all. */
void helper_limit_self(double seconds, int64_t bytes);

#endif
