/* Builds a selection network: the comparators that find some ranks of several windows, one below another.
 *
 * The cells that all the windows share are sorted once, and those of them that can no longer have a wanted rank are
 * dropped. Each half of the windows then merges in what it shares, and so on down to single windows.
 *
 * gpu/codegen/network.h builds such networks too, for a box of windows, as source code. This one is run by a loop, so
 * it also assigns slots, and it leaves missing cells to its caller. */
#ifndef HALOD_CPU_RANK_NETWORK_H
#define HALOD_CPU_RANK_NETWORK_H

#include "cpu/kernels.h"

enum { MOST_NETWORK_WINDOWS = 16, MOST_NETWORK_BOX = 4096 };

struct network_spec {
    const struct stage *stage; /* The box around its window has at most MOST_NETWORK_BOX cells. */
    int axis, windows;         /* A power of two of them, each one cell further along the axis. */
    int32_t lowest, highest;   /* The wanted ranks. */
};

struct network {
    struct network *next; /* For its owner's list. */
    struct network_spec spec;
    struct tap *inputs; /* By their distance from the first window's result. Input i starts in slot i. */
    struct comparator *comparators;
    uint16_t *results; /* For each window, the slot of each wanted rank. */
    int32_t input_count, comparator_count, slot_count;
};

/* `taps` are the stage's own. NULL if the host is out of memory. */
struct network *network_new(const struct network_spec *spec, const struct tap *taps);

/* Frees a network, which may be NULL, and all that follow it. */
void networks_free(struct network *first);

#endif
