/* The fields that every filter has, and the lowering that filters share. */
#ifndef HALOD_CORE_OPS_FILTER_H
#define HALOD_CORE_OPS_FILTER_H

#include "core/ops/operation.h"

struct filter {
    struct fields *step;
    struct planner *planner;
    int axis_count;
    int axes[MAX_AXES];               /* In the request's order, and numbered as in a region. */
    enum boundary boundary[MAX_AXES]; /* By internal axis. */
    double cval;
    enum dtype dtype; /* Of the result. */
    enum missing_policy missing;
    /* The window, once it has been read. */
    int32_t before[MAX_AXES], after[MAX_AXES];
    struct tap_span taps; /* None for a whole box. */
};

/* Reads `axes`. If the step has none, this chooses them and writes them into the step. */
void filter_read_axes(struct filter *filter);

/* Reads the other fields that all filters have. */
void filter_read_options(struct filter *filter, enum dtype default_dtype);

/* Calls filter_read_axes and filter_read_options. */
struct filter filter_read(struct fields *step, struct planner *planner, enum dtype default_dtype);

/* As filter_read, for a filter whose result is a float unless it is told otherwise. */
struct filter filter_read_linear(struct fields *step, struct planner *planner);

/* The value of a field for the filter's axis number `index`: the field takes one value, or a list of one for each. */
struct field filter_item(const struct filter *filter, const char *name, int index);

/* Centres `size` cells along `axis`, as SciPy does. */
void filter_set_size(struct filter *filter, int axis, int64_t size);

/* Makes missing cells propagate, and refuses a `nan` that asks otherwise. A filter with negative weights cannot be
 * rescaled to leave cells out. */
void filter_must_propagate(struct filter *filter);

/* The type that a linear filter works in. */
enum dtype working_dtype(enum dtype input, enum dtype result);

/* A stage over the filter's whole window, on the array as it is after the stages so far. */
struct stage filter_stage(const struct filter *filter, enum stage_kind kind);

/* Whether any axis has that boundary. */
bool filter_has(const struct filter *filter, enum boundary boundary);

/* Gives a stage the filter's rim, if that is of `kind`: BOUNDARY_RIM or BOUNDARY_KEEP. */
void filter_set_rim(const struct filter *filter, struct stage *stage, enum boundary kind);

/* Adds a stage. A separable one whose window is too large for a tile becomes one stage for each axis. For a linear
 * stage, `gains` are the sums of the weights along each axis. */
void filter_add_stage(const struct filter *filter, struct stage stage, const double gains[MAX_AXES]);

/* Converts to the working type, for a linear filter that is about to make its stage. */
void filter_begin_linear(const struct filter *filter);

/* Adds the linear filter's stage, with its policy for missing cells, and converts to the result's type. `total_weight`
 * is as in struct stage. */
void filter_end_linear(const struct filter *filter, struct stage stage, const double gains[MAX_AXES],
                       double total_weight);

/* rank.c */

/* The unsigned type of the same size, in which rank filters compare cells: see core/numerics/keys.h. */
enum dtype key_dtype(enum dtype dtype);
struct keying keying_for(const struct array_info *array, bool reversed, bool missing_sorts_first);

/* windows.c */

/* A field's number of cells along `axis`, which it may give in the file's units, as "30m". */
double filter_cells(const struct filter *filter, struct field field, int axis, double fallback);

/* Reads `size` along the filter's axis number `index`. A size in units is rounded to whole cells, one or more. */
int64_t filter_read_size(const struct filter *filter, int index, int64_t fallback, int64_t most);

/* Fails at `field` if the window has too many cells to list. False after any error. */
bool filter_fits_taps(const struct filter *filter, struct field field);

/* Returns whichever of `footprint`, `radius` and `size` the step has. */
struct field filter_window_field(const struct filter *filter);

/* Reads `size`, `footprint` or `radius`. With `as_taps`, a box gets taps too. */
void filter_read_window(struct filter *filter, bool as_taps);

/* Reads `weights`, back to front for a convolution. */
void filter_read_weights(struct filter *filter, bool reversed);

/* Appends a tap to the plan's list and to `span`, which must end that list. A tap of weight zero is left out. */
void filter_add_tap(const struct filter *filter, struct tap_span *span, struct tap tap);

/* Reads a boundary's name. */
struct status boundary_parse(const char *name, enum boundary *boundary);

#endif
