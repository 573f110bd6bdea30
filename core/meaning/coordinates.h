/* A coordinate is {"dims": [...], "dtype": "float64" or "str", "values": [...], "attrs": {}}. One of several axes, or a
 * very long one, has in place of "values" a "shape", and its cells' bytes as "hex", which takes a tenth of the memory.
 * Bounds have an axis that the array lacks. */
#ifndef HALOD_CORE_MEANING_COORDINATES_H
#define HALOD_CORE_MEANING_COORDINATES_H

#include "core/meaning/attributes.h"

/* A parsed coordinate, which points into the JSON. */
struct coordinate {
    int ndim;
    const char *dims[MAX_AXES];
    int64_t extent[MAX_AXES], count;
    bool is_text;
    enum dtype dtype;
    const json_t *values, *attrs;
    const char *hex;
};

/* False if the coordinate is absent or malformed, or if an axis that it shares with the array has another length. */
bool coordinate_parse(const json_t *json, const struct array_info *info, struct coordinate *coordinate);

/* Makes a coordinate without attrs, from `cells` and the form's `dims`, `extent` and `dtype`. */
json_t *coordinate_of_cells(const struct coordinate *form, const void *cells);

/* Adds a coordinate along `dim`, or a scalar one if `dim` is NULL. Takes over `values`. */
void coordinate_add(json_t *attributes, const char *name, const char *dim, const char *dtype, json_t *values);

/* These read a numeric coordinate, in C order. The caller frees the cells. */
void *coordinate_cells(const struct coordinate *coordinate);
double coordinate_number(const struct coordinate *coordinate, int64_t at);

/* A coordinate's value at an index along `dim`, or NULL. A scalar coordinate has its value at every index. */
const json_t *coordinate_item(const json_t *attributes, const char *name, const char *dim, int64_t index);

/* Slices every coordinate as its axes are sliced, and drops malformed ones. False if memory ran out. */
bool coordinates_cut(json_t *coordinates, const struct array_info *before, const struct axis_change *axis_changes);

json_t *hex_of_bytes(const void *bytes, size_t size);
void hex_to_bytes(const char *hex, void *bytes, size_t size);

#endif
