/* What fits in one kernel, and which template and constants serve it best. */
#ifndef HALOD_GPU_CODEGEN_SHAPES_H
#define HALOD_GPU_CODEGEN_SHAPES_H

#include "gpu/codegen/plan.h"

enum { MOST_SHARED_BYTES = 48 << 10 }; /* What every architecture gives a block without being asked. */

/* The cells of an op's window. */
int op_tap_count(const struct op *op);

/* Whether the source spells those out. Else the kernel reads the pass's table of taps, or scans segments. */
bool op_is_listed(const struct op *op);

/* The windows of some ops, one after another. */
struct halo {
    int windows;
    unsigned axes;
    int before[MAX_AXES], after[MAX_AXES];
    int reach[MAX_AXES]; /* With each window taken as far on both sides as on its longer one. */
    int64_t widest;      /* The largest cell that enters a window. */
};

struct halo kernel_halo(const struct kernel_plan *kernel);

static inline int kernel_window_count(const struct kernel_plan *kernel)
{
    return kernel_halo(kernel).windows;
}

/* Shared memory for each cell of a tile and its halo. */
static inline int64_t halo_shared_bytes(const struct halo *halo)
{
    return halo->widest * (halo->windows > 1 ? 2 : 1);
}

/* The most cells that a tile may have with its halo. */
static inline int64_t halo_most_cells(const struct halo *halo)
{
    return min64(MOST_SHARED_BYTES / halo_shared_bytes(halo), MOST_TILE_CELLS);
}

bool kernel_takes_cellwise(const struct kernel_plan *kernel, const struct op *op);
bool kernel_takes_windows(const struct kernel_plan *kernel, const struct shape *shape, const struct op *ops, int count);

/* Whether the cells of the kernel's input are adjacent along another axis than the last. */
bool kernel_transposes(const struct kernel_plan *kernel, const struct pass *pass);

/* Fills in the shape and its constants, once the kernel has all its ops. */
void kernel_choose_shape(struct kernel_plan *kernel, const struct pass *pass);

#endif
