#include "worker/pass/pause.h"

void pause_reset(struct pause *pause)
{
    pthread_mutex_lock(&pause->mutex);
    pause->state = PAUSE_NONE;
    pause->begun = (struct exchange_round){0};
    pthread_mutex_unlock(&pause->mutex);
}

struct exchange_round pause_hold(struct pause *pause)
{
    pthread_mutex_lock(&pause->mutex);
    pause->state = PAUSE_HELD;
    struct exchange_round begun = pause->last = pause->begun;
    pthread_mutex_unlock(&pause->mutex);
    return begun;
}

void pause_after(struct pause *pause, struct exchange_round last)
{
    pthread_mutex_lock(&pause->mutex);
    pause->state = PAUSE_AGREED;
    pause->last = last;
    pthread_mutex_unlock(&pause->mutex);
}

bool pause_lets_begin(struct pause *pause, struct exchange_round round)
{
    pthread_mutex_lock(&pause->mutex);
    bool lets = pause->state == PAUSE_NONE || !round_is_after(&round, &pause->last);
    if (lets)
        pause->begun = round;
    pthread_mutex_unlock(&pause->mutex);
    return lets;
}

bool pause_comes_before(struct pause *pause, struct exchange_round round)
{
    pthread_mutex_lock(&pause->mutex);
    bool comes = pause->state == PAUSE_AGREED && round_is_after(&round, &pause->last);
    pthread_mutex_unlock(&pause->mutex);
    return comes;
}
