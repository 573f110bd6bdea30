#include "cli/terminal.h"

#include <stdio.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/clock.h"

enum { BAR_WIDTH = 30 };

void terminal_make_safe(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
}

struct progress_bar progress_bar_start(void)
{
    return (struct progress_bar){.on_terminal = isatty(STDERR_FILENO), .started = clock_seconds()};
}

void progress_bar_draw(struct progress_bar *bar, double progress)
{
    if (!bar->on_terminal)
        return;
    char line[128] = "\r[";
    double elapsed = clock_seconds() - bar->started;
    for (int i = 0; i < BAR_WIDTH; i++)
        text_append(line, sizeof line, "%c", i + 1 <= progress * BAR_WIDTH ? '#' : '-');
    text_append(line, sizeof line, "] %3d%%  %.1f s", (int)(progress * 100), elapsed);
    if (progress > 0 && elapsed > 1)
        text_append(line, sizeof line, ", about %.0f s left", elapsed * (1 - progress) / progress);
    fprintf(stderr, "%s\033[K", line);
    bar->drawn = true;
}

void progress_bar_clear(struct progress_bar *bar)
{
    if (bar->drawn)
        fputs("\r\033[K", stderr);
    bar->drawn = false;
}
