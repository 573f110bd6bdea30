/* The ways to run a stage that has a window. run_windowed picks among them. */
#ifndef HALOD_CPU_STAGES_WINDOWS_H
#define HALOD_CPU_STAGES_WINDOWS_H

#include "cpu/workspace.h"

/* Makes `out.region` from a view that holds all its windows. It may use the scratch buffers A to D. False if the host
 * is out of memory. */
typedef bool window_runner(struct workspace *workspace, const struct stage *stage, const struct view *in,
                           const struct view *out);

window_runner run_by_axis; /* For a separable stage. */

/* taps.c */

window_runner run_tap_filter;

/* Runs a kernel over `out.region` with `rows.count` taps. If `taps` is NULL, they have weight 1 and cover the window
 * along `axis`. The kernel's rows follow each other along that axis. The caller also sets the stage, the divisor and
 * `stream` in `rows`. */
bool run_taps(struct workspace *workspace, tap_kernel *kernel, struct tap_rows rows, const struct tap *taps, int axis,
              const struct view *in, const struct view *out);

/* The bytes from a cell of a view to one of its taps. */
int64_t tap_offset(const struct tap *tap, const struct view *view);

/* Whether a minimum or a rank is sure to meet no missing cell in this tile. */
bool has_no_missing_keys(const struct workspace *workspace, const struct stage *stage);

#endif
