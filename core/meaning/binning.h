/* Updates an array's description when `reduce` or `coarsen` merges its cells in bins. */
#ifndef HALOD_CORE_MEANING_BINNING_H
#define HALOD_CORE_MEANING_BINNING_H

#include "core/meaning/attributes.h"

/* `dropped` has a bit for each axis that the result lacks. `attributes` may be NULL. False if memory ran out. */
bool attributes_merge(json_t *attributes, const struct array_info *before, const int64_t sizes[MAX_AXES],
                      unsigned dropped);

#endif
