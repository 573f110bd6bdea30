/* Each stage on one tile. Those that return a bool give false if the host is out of memory. */
#ifndef HALOD_CPU_STAGES_H
#define HALOD_CPU_STAGES_H

#include "core/device.h"
#include "cpu/workspace.h"

/* As view_copy, but at vector speed also where that transposes. */
void copy_cells(const struct kernels *kernels, struct prefetcher *prefetcher, const struct view *to,
                const struct view *from, const struct region *region);

/* Copies `to.region` around the cache. */
void stream_cells(const struct kernels *kernels, const struct view *to, const struct view *from);

/* Fills `out.region` from the views that hold its cells. */
void gather_cells(struct workspace *workspace, const struct view *views, size_t count, const struct view *out);

/* The same, where indices beyond the array wrap around. */
void gather_wrapped(struct workspace *workspace, const struct shape *shape, struct view_set from,
                    const struct view *out);

/* Makes `out.region` of the pass's source. Indices beyond the array wrap around. It uses scratch buffer A. */
bool source_fill(struct workspace *workspace, const struct task *task, const struct view *out);

/* The same for a source of bins. It uses the scratch buffers A to C. */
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

/* Whether a stage on keys is sure to meet no missing cell in this tile. */
bool is_complete(const struct workspace *workspace, const struct stage *stage);

/* What run_windowed calls. They may use the scratch buffers A to D. */
typedef bool windowed_stage(struct workspace *workspace, const struct stage *stage, const struct view *in,
                            const struct view *out);
windowed_stage stage_box, stage_separable, stage_least; /* by_axis.c */
windowed_stage stage_of_taps;                           /* taps.c */
windowed_stage stage_percentile;                        /* percentile.c, by stage_of_taps or the next two */
windowed_stage stage_ranking;                           /* ranking.c */
windowed_stage stage_by_network;                        /* by_network.c */

/* Roughly, the cycles that stage_by_network would take for each of the results. Negative if it cannot make them. */
int64_t network_cycles(struct workspace *workspace, const struct stage *stage, const struct region *results);

/* Runs a kernel over `out.region`. `rows` has all but the places of the cells. */
void run_tap_kernel(tap_kernel *kernel, struct tap_rows rows, const struct view *in, const struct view *out);

/* The same, with `rows.count` taps. With NULL for those, they are of weight 1 and cover the window along `axis`. The
 * kernel's rows follow each other along that axis. `rows` has the stage, the divisor and whether to stream. */
bool run_taps(struct workspace *workspace, tap_kernel *kernel, struct tap_rows rows, const struct tap *taps, int axis,
              const struct view *in, const struct view *out);

/* The bytes from a cell of a view to one of its taps. */
int64_t tap_offset(const struct tap *tap, const struct view *view);

/* Cells that are read where they lie, without being gathered or extended first. */
struct scattered_cells {
    const struct view *views;
    size_t count;
    const struct shape *shape;
    bool unwrapped; /* The views run past the ends of a wrapping axis, as a pass's inner levels do. */
};

bool stage_mean3x3(struct workspace *workspace, const struct stage *stage, const struct scattered_cells *in,
                   const struct view *out);

/* `steps` of them at once, for results whose windows all lie inside the array. */
bool stage_means(struct workspace *workspace, const struct stage *stage, int steps, const struct scattered_cells *in,
                 const struct view *out);

/* Takes `cells.region` into the workspace's summary. It uses scratch buffer A. */
bool reduce_cells(struct workspace *workspace, const struct view *cells);

#endif
