/* What one compute thread keeps between tiles. */
#ifndef HALOD_CPU_WORKSPACE_H
#define HALOD_CPU_WORKSPACE_H

#include "core/array/view.h"
#include "cpu/arrangement.h"
#include "cpu/kernels.h"
#include "cpu/rank/network.h"

enum scratch {
    SCRATCH_EVEN_LEVEL, /* Stages alternate between these two for their results. */
    SCRATCH_ODD_LEVEL,
    SCRATCH_PREPARED, /* For a filter that skips missing cells. */
    SCRATCH_WEIGHTS,
    SCRATCH_SUMS,
    SCRATCH_TAPS,
    SCRATCH_UNFOLDED,
    SCRATCH_A, /* A stage may use these as it likes. */
    SCRATCH_B,
    SCRATCH_C,
    SCRATCH_D,
    SCRATCH_OPERANDS, /* One for each. */
    SCRATCH_COUNT = SCRATCH_OPERANDS + MOST_OPERANDS,
};

struct workspace {
    const struct kernels *kernels;
    const struct arrangement *arrangement; /* Of the batch that the thread is working on. */
    const struct tap *taps;
    const struct node *nodes;
    struct network *networks; /* The selection networks that the thread has built for the batch. */
    struct prefetcher prefetcher;
    bool streaming;        /* The running stage's results will not be read soon, so they may bypass the cache. */
    bool saw_greatest_key; /* False only if the tile's keys are known not to include the greatest. */
    struct summary summary;
    struct {
        void *memory;
        size_t size;
    } scratch[SCRATCH_COUNT];
};

/* A scratch buffer, whose contents are lost. NULL if the host is out of memory. */
void *workspace_bytes(struct workspace *workspace, enum scratch which, int64_t bytes);

/* Lays `region` out in a scratch buffer, whose contents are lost. False if the host is out of memory. */
bool workspace_view(struct workspace *workspace, enum scratch which, const struct region *region, int64_t cell_size,
                    struct view *view);

void workspace_free(struct workspace *workspace);

#endif
