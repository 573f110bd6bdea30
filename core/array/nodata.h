/* An array's `nodata`, and how it passes from type to type. */
#ifndef HALOD_CORE_ARRAY_NODATA_H
#define HALOD_CORE_ARRAY_NODATA_H

#include <jansson.h>

#include "core/array/cell_text.h"
#include "core/base/status.h"
#include "core/numerics/missing.h"

/* All zero means that the array has no nodata. */
struct nodata {
    bool set;
    struct marker marker; /* In the array's type. Not set where the holes are NaN. */
    /* The marker that the array's source had, which integer results and exported files get back. */
    struct marker origin;
    enum dtype origin_dtype;
};

/* Parses a number or "NaN". Refuses a value that the type cannot hold. */
struct status nodata_parse(const char *text, enum dtype dtype, struct nodata *nodata);

/* The source's marker in `dtype`, if that holds it. */
struct marker nodata_origin_as(const struct nodata *nodata, enum dtype dtype);

/* The nodata of a result of type `dtype` that is computed from an array with `nodata`. */
struct nodata nodata_of_result(const struct nodata *nodata, enum dtype dtype);

/* Integers without a marker have no holes. Giving them one turns the cells that equal it into holes. */
struct conversion conversion_between(enum dtype from, struct marker from_marker, enum dtype to,
                                     struct marker to_marker);

bool conversion_changes_cells(const struct conversion *conversion);

/* An integer type must hold the value exactly; a float type must only not overflow. */
bool dtype_holds(enum dtype dtype, double value);

json_t *nodata_describe(const struct nodata *nodata, enum dtype dtype);

#endif
