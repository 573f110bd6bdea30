/* What fits in one kernel, and which template and constants serve it best. */
#ifndef HALOD_GPU_CODEGEN_SHAPES_H
#define HALOD_GPU_CODEGEN_SHAPES_H

#include "gpu/codegen/plan.h"

enum { USUAL_SHARED_BYTES = 48 << 10 }; /* What every architecture gives a block without being asked. */

static inline struct ops kernel_ops(const struct kernel_plan *kernel)
{
    return (struct ops){kernel->ops.items, NULL, (int)kernel->ops.count, (int)kernel->ops.count};
}

static inline struct halo kernel_halo(const struct kernel_plan *kernel)
{
    struct ops ops = kernel_ops(kernel);
    return halo_of(&ops, 0);
}

static inline int kernel_window_count(const struct kernel_plan *kernel)
{
    return kernel_halo(kernel).windows;
}

/* The shared memory of a kernel with tiles. */
struct tile_room {
    int64_t for_cell, spare; /* In bytes. */
    int64_t most_cells;      /* Of a tile with its halo. */
};

/* `shared_bytes` is the device's limit. Only SHAPE_RANKS gains from more than USUAL_SHARED_BYTES. */
struct tile_room tile_room(enum kernel_shape shape, const struct halo *halo, int64_t shared_bytes);

bool kernel_takes_cellwise(const struct kernel_plan *kernel, const struct op *op);
bool kernel_takes_windows(const struct kernel_plan *kernel, const struct shape *shape, const struct op *ops, int count);

/* Whether the cells of the kernel's input are adjacent along another axis than the last. */
bool kernel_transposes(const struct kernel_plan *kernel, const struct pass *pass);

/* Fills in the shape and its constants, once the kernel has all its ops. */
void kernel_choose_shape(struct kernel_plan *kernel, const struct pass_plan *plan);

#endif
