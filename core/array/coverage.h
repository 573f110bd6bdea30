/* Checks whether a set of boxes covers a region without a gap. */
#ifndef HALOD_CORE_ARRAY_COVERAGE_H
#define HALOD_CORE_ARRAY_COVERAGE_H

#include <stddef.h>

#include "core/array/region.h"

/* True if each cell of `region` is in one of the boxes, which may overlap. It reorders the boxes. */
bool boxes_cover(struct region *boxes, size_t count, const struct region *region);

#endif
