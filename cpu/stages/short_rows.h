/* Rows that are shorter than a vector even after the axes have been rotated. They are laid end to end with their halos
 * and taken as one row, and the results that fall on the halos are thrown away. */
#ifndef HALOD_CPU_STAGES_SHORT_ROWS_H
#define HALOD_CPU_STAGES_SHORT_ROWS_H

#include "cpu/stages/windows.h"

struct joining {
    struct view in, out; /* The views to run the stage on. Unless `joined`, they are the caller's own. */
    bool joined;
};

bool has_short_rows(const struct view *view);

/* The region that a joining's `out` would have. */
struct region joined_rows(const struct stage *stage, const struct view *out);

/* It uses the scratch buffers C and D. False if the host is out of memory. */
bool join_rows(struct workspace *workspace, const struct stage *stage, const struct view *in, const struct view *out,
               struct joining *joining);

/* Puts the results in `out`. */
void split_rows(const struct joining *joining, const struct view *out);

/* Calls `run` between join_rows and split_rows. */
bool run_on_long_rows(window_runner *run, struct workspace *workspace, const struct stage *stage, const struct view *in,
                      const struct view *out);

#endif
