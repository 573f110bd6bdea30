/* Each stage on one tile. Those that return a bool give false if the host is out of memory. */
#ifndef HALOD_CPU_STAGES_H
#define HALOD_CPU_STAGES_H

#include "core/device.h"
#include "cpu/workspace.h"

/* Makes `out.region` of the pass's source. Indices beyond the array wrap around. */
void source_fill(const struct workspace *workspace, const struct pass *pass, const struct task *task,
                 const struct view *out);

/* Fills the cells of `windows` that lie beyond the array, from the cells of `view` inside it. */
void extend_by_boundary(const struct stage *stage, const struct shape *shape, const struct view *view,
                        const struct region *windows);

void paint_rim(const struct stage *stage, const struct shape *shape, const struct view *out);

/* These make `out.region` from a view that holds all its windows. */
bool stage_convert(struct workspace *workspace, const struct stage *stage, const struct view *in,
                   const struct view *out);
bool stage_box(struct workspace *workspace, const struct stage *stage, const struct view *in, const struct view *out);

/* Cells that are read where they lie, without being gathered or extended first. */
struct scattered_cells {
    const struct view *views;
    size_t count;
    const struct shape *shape;
    bool unwrapped; /* The views run past the ends of a wrapping axis, as a pass's inner levels do. */
};

bool stage_mean3x3(struct workspace *workspace, const struct stage *stage, const struct scattered_cells *in,
                   const struct view *out, bool stream);

/* Takes `cells.region` into the workspace's summary. */
void reduce_cells(struct workspace *workspace, const struct pass *pass, const struct view *cells);

#endif
