/* Output for a terminal: users' text made safe to print, and a progress bar. */
#ifndef HALOD_CLI_TERMINAL_H
#define HALOD_CLI_TERMINAL_H

#include <stdbool.h>

/* Replaces control characters, which a terminal would obey. A file's name or header may hold any. */
void terminal_make_safe(char *text);

/* It is drawn on stderr, and only if that is a terminal. */
struct progress_bar {
    bool on_terminal, drawn;
    double started;
};

struct progress_bar progress_bar_start(void);

/* `progress` is from 0 to 1. */
void progress_bar_draw(struct progress_bar *bar, double progress);

void progress_bar_clear(struct progress_bar *bar);

#endif
