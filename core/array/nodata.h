/* An array's `nodata`, and how it passes from type to type. */
#ifndef HALOD_CORE_ARRAY_NODATA_H
#define HALOD_CORE_ARRAY_NODATA_H

#include <jansson.h>

#include "core/array/cell_text.h"
#include "core/base/status.h"
#include "core/numerics/missing.h"

/* All zero is none. */
struct nodata {
    bool set;
    struct marker marker; /* In the array's type. Not set where the holes are NaN. */
    /* The marker that the array's source had, which integer results and exported files get back. */
    struct marker origin;
    enum dtype origin_dtype;
};

/* From a number or "NaN", as text. Refuses a value that the type cannot hold. */
struct status nodata_parse(const char *text, enum dtype dtype, struct nodata *nodata);

/* The source's marker in `dtype`, if that holds it. */
struct marker nodata_origin_as(const struct nodata *nodata, enum dtype dtype);

/* Of a result of type `dtype`. */
struct nodata nodata_of_result(const struct nodata *nodata, enum dtype dtype);

/* Integers without a marker have no holes, so a marker that they are given declares those that equal it. */
struct conversion conversion_between(enum dtype from, struct marker from_marker, enum dtype to,
                                     struct marker to_marker);

bool conversion_changes_cells(const struct conversion *conversion);

/* For an integer type, only if it holds the value exactly; for a float, if it does not overflow. */
bool dtype_holds(enum dtype dtype, double value);

json_t *nodata_describe(const struct nodata *nodata, enum dtype dtype);

#endif
