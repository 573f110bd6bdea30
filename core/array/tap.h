/* A tap is one cell of a window: its weight, and its offset from the cell that is being computed. */
#ifndef HALOD_CORE_ARRAY_TAP_H
#define HALOD_CORE_ARRAY_TAP_H

#include "core/array/region.h"

struct tap {
    double weight;
    int16_t offset[MAX_AXES];
};

#endif
