/* The fields that every filter has. */
#ifndef HALOD_CORE_OPS_FILTER_H
#define HALOD_CORE_OPS_FILTER_H

#include "core/ops/operation.h"

struct filter {
    int axis_count;
    int axes[MAX_AXES];               /* Internal numbers, in the request's order. */
    enum boundary boundary[MAX_AXES]; /* By internal axis. */
    double cval;
    enum dtype dtype; /* Of the result. */
};

/* Also writes the axes that it chose into the step. */
struct filter filter_read(struct fields *step, const struct array_info *input, enum dtype default_dtype);

/* The value of a field for the filter's axis number `index`: the field takes one value, or a list of one for each. */
struct field filter_item(const struct filter *filter, struct field field, int index);

/* The type that a linear filter adds up in. */
enum dtype filter_working_dtype(enum dtype input, enum dtype result);

/* Gives a stage a window of `size` cells along `axis`, centred as SciPy centres it, and the filter's boundary. */
void filter_set_window(const struct filter *filter, int axis, int64_t size, struct stage *stage);

/* Makes a stage paint the rim that a window of `size` cells leaves along `axis`, if its boundary is `rim`. */
void filter_set_rim(const struct filter *filter, int axis, int64_t size, struct stage *stage);

/* Reads a boundary's name. */
struct status boundary_parse(const char *name, enum boundary *boundary);

#endif
