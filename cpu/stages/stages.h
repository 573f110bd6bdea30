/* What cpu/tile.c calls to run a source, a stage or a reduction on one tile. Those that return a bool return false if
 * the host is out of memory. */
#ifndef HALOD_CPU_STAGES_STAGES_H
#define HALOD_CPU_STAGES_STAGES_H

#include "core/device.h"
#include "cpu/workspace.h"

/* Makes `out.region` of the pass's source. Indices beyond the array wrap around. It uses scratch buffer A. */
bool source_fill(struct workspace *workspace, const struct task *task, const struct view *out);

/* As source_fill, for a source of bins. It uses the scratch buffers A to C. */
bool merge_bins(struct workspace *workspace, const struct bins *bins, const struct task *task, const struct view *out);

/* Fills the cells of `windows` that lie beyond the array, from the cells of `view` inside it. */
void extend_by_boundary(const struct stage *stage, const struct shape *shape, const struct view *view,
                        const struct region *windows);

/* `in` and `operands` hold all the windows, in the stage's type. */
bool run_map(struct workspace *workspace, const struct stage *stage, const struct view *in, const struct view *operands,
             const struct view *out);

/* Makes `out.region` cell by cell. `operand` is NULL, or holds cells of the stage's type. `out` may be `in`. */
void run_cellwise(struct workspace *workspace, const struct stage *stage, const struct view *in,
                  const struct view *operand, const struct view *out);

/* Makes `out.region` from a view that holds all its windows, by the stage's policy for missing cells. */
bool run_windowed(struct workspace *workspace, const struct stage *stage, const struct view *in,
                  const struct view *out);

/* Cells that are read where they lie, without being gathered or extended first. */
struct scattered_cells {
    const struct view *views;
    size_t count;
    const struct shape *shape;
    bool unwrapped; /* The views run past the ends of a wrapping axis, as a pass's inner levels do. */
};

bool run_mean3x3(struct workspace *workspace, const struct stage *stage, const struct scattered_cells *in,
                 const struct view *out);

/* Applies the 3 x 3 mean `steps` times, for results whose windows all lie inside the array. */
bool run_repeated_means(struct workspace *workspace, const struct stage *stage, int steps,
                        const struct scattered_cells *in, const struct view *out);

/* Takes `cells.region` into the workspace's summary. It uses scratch buffer A. */
bool reduce_cells(struct workspace *workspace, const struct view *cells);

#endif
