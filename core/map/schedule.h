/* Puts the nodes that a result needs in the order in which back ends compute them. */
#ifndef HALOD_CORE_MAP_SCHEDULE_H
#define HALOD_CORE_MAP_SCHEDULE_H

#include "core/map/graph.h"

/* Fills `nodes`, which has room for the whole graph, and gives their number; or 0 if memory ran out. What depends on
 * parameters alone becomes one parameter. */
int32_t graph_schedule(const struct graph *graph, int32_t result, struct node *nodes);

#endif
