/* Makes users' text safe to print on a terminal. */
#ifndef HALOD_CLI_TERMINAL_H
#define HALOD_CLI_TERMINAL_H

/* Replaces control characters, which a terminal would obey. A file's name or header may hold any. */
static inline void terminal_make_safe(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
}

#endif
