/* Copies of cells between views, with the vector kernels. */
#ifndef HALOD_CPU_COPY_H
#define HALOD_CPU_COPY_H

#include "core/device.h"
#include "cpu/workspace.h"

/* As view_copy, but it also transposes at vector speed. */
void copy_cells(const struct kernels *kernels, struct prefetcher *prefetcher, const struct view *to,
                const struct view *from, const struct region *region);

/* Copies `to.region` with stores that bypass the cache. */
void stream_cells(const struct kernels *kernels, const struct view *to, const struct view *from);

/* Fills `out.region` from the views that hold its cells. */
void gather_cells(struct workspace *workspace, const struct view *views, size_t count, const struct view *out);

/* As gather_cells, but indices beyond the array wrap around. */
void gather_wrapped(struct workspace *workspace, const struct shape *shape, struct view_set from,
                    const struct view *out);

/* The cells of `view` in the walk's present part, indexed by their place inside the array. */
struct view wrapped_part(const struct view *view, const struct wrap_walk *walk);

#endif
