/* How the CPU lays out a batch whose array has thin axes, such as colours or a length of one.
 *
 * Vectors run along the last axis, so if that is short, the axes are rotated until a long one is last. An axis that is
 * not much longer than its window is *folded*: tiles have no halo along it, which would mostly repeat their cells. */
#ifndef HALOD_CPU_ARRANGEMENT_H
#define HALOD_CPU_ARRANGEMENT_H

#include "core/device.h"

struct arrangement {
    const struct batch *batch;
    const struct pass *pass; /* With its axes rotated, as are the tasks. */
    const struct task *tasks;
    /* `pass` with the halos that tiles really have. A folded axis has none, or one last layer for a constant
     * boundary. */
    const struct pass *folded;
    int rotation; /* How many of the last axes have become the first. */
    unsigned folded_axes;
    bool interleaved; /* The tasks' cells are not adjacent along the last axis. */
    void *memory[6];
};

/* False if the host is out of memory. Free the arrangement either way. */
bool arrange(const struct batch *batch, struct arrangement *arrangement);
void arrangement_free(struct arrangement *arrangement);

/* The number of one of the batch's axes after the rotation. */
static inline int arranged_axis(const struct arrangement *arrangement, int axis)
{
    return (axis + arrangement->rotation) % MAX_AXES;
}

/* Undoes the rotation of a view. */
struct view unarranged_view(const struct arrangement *arrangement, const struct view *view);

/* One of the stages of `pass`, as `folded` has it. */
static inline const struct stage *folded_stage(const struct arrangement *arrangement, const struct stage *stage)
{
    return arrangement->folded->stages + (stage - arrangement->pass->stages);
}

#endif
