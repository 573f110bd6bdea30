/* Users' text on its way to a terminal. */
#ifndef HALOD_CLI_TERMINAL_H
#define HALOD_CLI_TERMINAL_H

/* A file's name or header may hold anything, and a terminal would obey it. */
static inline void terminal_make_safe(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
}

#endif
