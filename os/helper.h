/* A helper is this same program, run again to do work that may crash or never end. */
#ifndef HALOD_OS_HELPER_H
#define HALOD_OS_HELPER_H

#include <stdint.h>
#include <sys/types.h>

#include "core/base/status.h"

/* The helper's only descriptors: a socket to its parent, a file to work on, and memory that the two share. */
enum { HELPER_SOCKET = 3, HELPER_FILE, HELPER_MEMORY };

struct shared_memory {
    int fd;
    char *bytes;
    size_t size;
};

/* All zero is one that is not running. */
struct helper {
    pid_t pid;
    int socket;
    struct shared_memory memory;
};

/* `file` may be -1. */
struct status helper_start(struct helper *helper, const char *command, int file);

/* Ends it if it has not ended. Gives the signal that it died of by itself, or 0. */
int helper_stop(struct helper *helper);

/* For a helper that works on one file after another: the parent sends each, and the helper makes it HELPER_FILE. */
bool helper_send_file(const struct helper *helper, int file);
bool helper_receive_file(void);

/* In the helper: returns true in a child, which dies with it. Itself it waits for that child, and shares its fate
 * unless it ends with EXIT_SUCCESS. So each file gets a fresh process that has its libraries loaded already. */
bool helper_fork(void);

/* Maps at least `size` bytes, which may move them. */
struct status shared_memory_reserve(struct shared_memory *memory, size_t size);

/* In the helper: from now, SIGPROF ends it after this much CPU time, and it can allocate this much in all. */
void helper_limit_self(double seconds, int64_t bytes);

#endif
