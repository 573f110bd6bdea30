/* The filters that are one function of the cells in a window. A row makes the step, its kind of stage, and its entries
 * in both back ends' tables. Each back end has a kernel of the row's name. CONTRIBUTING.md shows how to add one. */
#ifndef HALOD_CORE_PLAN_WINDOW_FILTERS_H
#define HALOD_CORE_PLAN_WINDOW_FILTERS_H

/* These compute a float.
 * X(kind, name, roughly its operations for each tap, its effect on attributes, whether it sums float32 in float64) */
#define FLOAT_FILTERS(X) X(STAGE_STDDEV, stddev, 8, EFFECT_DERIVES, true)

/* These pick one of the window's keys. The pick must stay the same when every cell is repeated, because the planner
 * drops the repeats along an axis of one cell.
 * X(kind, name, roughly its operations for each tap, the most cells in its window) */
#define KEY_FILTERS(X) X(STAGE_MODE, mode, 10, MOST_MODE_CELLS)

#endif
