/* Stopping long work on a file. A thread sets a cancel token, which its pools inherit, and loops and waits ask it. */
#ifndef HALOD_FORMATS_IO_CANCEL_TOKEN_H
#define HALOD_FORMATS_IO_CANCEL_TOKEN_H

#include "core/base/status.h"

struct cancel_token {
    struct status (*check)(
        struct cancel_token *cancel_token); /* From any thread. Fails, with the reason, once the work is to stop. */
};

/* Sets this thread's, which may be NULL, and gives the one before. */
struct cancel_token *cancel_token_swap(struct cancel_token *cancel_token);
struct cancel_token *cancel_token_current(void);

struct status cancel_token_check(void);

#endif
