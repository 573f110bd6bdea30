/* Cancels long work on a file. Each thread has a current token, which its I/O pools inherit. Loops and waits check
 * it. */
#ifndef HALOD_FORMATS_IO_CANCEL_TOKEN_H
#define HALOD_FORMATS_IO_CANCEL_TOKEN_H

#include "core/base/status.h"

struct cancel_token {
    /* Any thread may call it. It fails, with the reason, once the work should stop. */
    struct status (*check)(struct cancel_token *cancel_token);
};

/* Sets this thread's token, which may be NULL, and returns the previous one. */
struct cancel_token *cancel_token_swap(struct cancel_token *cancel_token);
struct cancel_token *cancel_token_current(void);

struct status cancel_token_check(void);

#endif
