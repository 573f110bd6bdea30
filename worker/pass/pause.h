/* Where the running command is to pause. The control thread sets that, and the command thread checks it.
 * protocol/messages.h explains how the workers agree on the place. */
#ifndef HALOD_WORKER_PASS_PAUSE_H
#define HALOD_WORKER_PASS_PAUSE_H

#include <pthread.h>

#include "protocol/messages.h"

struct pause {
    pthread_mutex_t mutex;
    enum { PAUSE_NONE, PAUSE_HELD, PAUSE_AGREED } state;
    struct exchange_round begun, last;
};

/* For a new command. */
void pause_reset(struct pause *pause);

/* Lets no further round begin until pause_after, and gives the last that has. */
struct exchange_round pause_hold(struct pause *pause);

void pause_after(struct pause *pause, struct exchange_round last);

/* Whether the round may begin. If so, it counts as begun. */
bool pause_lets_begin(struct pause *pause, struct exchange_round round);

/* Whether the workers have agreed to pause before this round. */
bool pause_comes_before(struct pause *pause, struct exchange_round round);

#endif
