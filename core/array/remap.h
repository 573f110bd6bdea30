/* An array seen through a slice or a transposition. Index i along the result's axis a is the input's
 * start + i * step along its axis `axis[a]`. */
#ifndef HALOD_CORE_ARRAY_REMAP_H
#define HALOD_CORE_ARRAY_REMAP_H

#include "core/array/selection.h"

/* All zero leaves an array as it is. */
struct remap {
    bool active;
    int8_t axis[MAX_AXES];                   /* A permutation. */
    int64_t start[MAX_AXES], step[MAX_AXES]; /* By the input's axis. */
};

/* The least region of the input that holds a region of the result. */
struct region remap_to_input(const struct remap *remap, const struct region *region);

/* The cells of `region`, in the result, that come from `input`. */
struct region remap_from_input(const struct remap *remap, const struct region *input, const struct region *region);

/* A region of the result, with its axes back in the input's order. Cells travel in that order, so only the kernel that
 * finally reads them has to transpose them. */
struct region remap_untransposed(const struct remap *remap, const struct region *region);

/* The cells of the input that make a region of the result, indexed as remap_untransposed has them. */
struct selection remap_selection(const struct remap *remap, const struct region *region);

/* Transposes a view of remap_selection's cells, so that it is indexed as the result is. */
struct view remap_transpose(const struct remap *remap, const struct view *untransposed);

#endif
