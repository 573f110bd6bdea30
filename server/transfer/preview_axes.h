/* Chooses which of an array's axes a preview shows, in which direction, and which channels give its colours. */
#ifndef HALOD_SERVER_TRANSFER_PREVIEW_AXES_H
#define HALOD_SERVER_TRANSFER_PREVIEW_AXES_H

#include <jansson.h>

#include "core/array/array_info.h"
#include "core/array/selection.h"

enum { MOST_CHANNELS = 4 };

struct preview_axes {
    int down, across, channel; /* Internal axes, or -1. */
    int64_t colours[3];        /* Where red, green and blue are among the selected channels. */
};

/* Flips the selection so that north is up and east to the right, and narrows it to the channels that have colours.
 * `attributes` may be NULL. */
struct preview_axes preview_axes_choose(const struct array_info *info, const json_t *attributes,
                                        struct selection *selection);

#endif
