/* What one compute thread keeps between tiles. */
#ifndef HALOD_CPU_WORKSPACE_H
#define HALOD_CPU_WORKSPACE_H

#include "core/view.h"
#include "cpu/kernels.h"

/* Stages pass their results through the two level buffers in turn. A stage may use the others as it likes. */
enum scratch { SCRATCH_EVEN_LEVEL, SCRATCH_ODD_LEVEL, SCRATCH_A, SCRATCH_B, SCRATCH_C, SCRATCH_D, SCRATCH_COUNT };

struct workspace {
    const struct kernels *kernels;
    struct summary summary;
    struct {
        void *memory;
        size_t size;
    } scratch[SCRATCH_COUNT];
};

/* Lays `region` out in a scratch buffer, whose contents are lost. False if the host is out of memory. */
bool workspace_view(struct workspace *workspace, enum scratch which, const struct region *region, int64_t cell_size,
                    struct view *view);

void workspace_free(struct workspace *workspace);

#endif
