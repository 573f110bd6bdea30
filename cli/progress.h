/* A progress bar on stderr, if that is a terminal. */
#ifndef HALOD_CLI_PROGRESS_H
#define HALOD_CLI_PROGRESS_H

#include <stdbool.h>

struct progress_bar {
    bool on_terminal, drawn;
    double started;
};

struct progress_bar progress_bar_start(void);

/* `progress` is from 0 to 1. */
void progress_bar_draw(struct progress_bar *bar, double progress);

void progress_bar_clear(struct progress_bar *bar);

#endif
