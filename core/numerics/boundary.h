/* Which cell of an axis stands in for an index beyond its ends. */
#ifndef HALOD_CORE_NUMERICS_BOUNDARY_H
#define HALOD_CORE_NUMERICS_BOUNDARY_H

#include "core/numerics/portable.h"

enum boundary {
    BOUNDARY_REFLECT,  /* b a | a b c | c b */
    BOUNDARY_MIRROR,   /* c b | a b c | b a */
    BOUNDARY_NEAREST,  /* a a | a b c | c c */
    BOUNDARY_WRAP,     /* b c | a b c | a b */
    BOUNDARY_CONSTANT, /* k k | a b c | k k */
    BOUNDARY_RIM,      /* In requests only: a stage holds it as a constant boundary and a rim. */
    BOUNDARY_KEEP,     /* As BOUNDARY_RIM, but the rim keeps its values. */
};

/* The index in [0, extent) whose value `index` has, or -1 where it has the constant. */
PORTABLE int64_t boundary_index(enum boundary boundary, int64_t index, int64_t extent)
{
    if (index >= 0 && index < extent)
        return index;
    switch (boundary) {
    case BOUNDARY_REFLECT:
        index = floor_mod(index, 2 * extent);
        return index < extent ? index : 2 * extent - 1 - index;
    case BOUNDARY_MIRROR:
        index = floor_mod(index, max64(2 * extent - 2, 1));
        return index < extent ? index : 2 * extent - 2 - index;
    case BOUNDARY_NEAREST:
        return index < 0 ? 0 : extent - 1;
    case BOUNDARY_WRAP:
        return floor_mod(index, extent);
    default:
        return -1;
    }
}

#endif
