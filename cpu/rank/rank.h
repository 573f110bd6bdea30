/* Medians and other percentiles of windows. */
#ifndef HALOD_CPU_RANK_RANK_H
#define HALOD_CPU_RANK_RANK_H

#include "cpu/stages/windows.h"

window_runner run_percentile; /* Picks the cheapest of a compiled network and the next two. */
window_runner run_by_network, run_by_ranking;

/* Roughly, the cycles that run_by_network would take for each of the results. Negative if it cannot make them. */
int64_t network_cycles(struct workspace *workspace, const struct stage *stage, const struct region *results);

#endif
