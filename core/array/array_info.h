/* An array's shape, type, axis names and nodata: all but its cells and where they are. */
#ifndef HALOD_CORE_ARRAY_ARRAY_INFO_H
#define HALOD_CORE_ARRAY_ARRAY_INFO_H

#include "core/array/nodata.h"
#include "core/array/region.h"
#include "core/base/text.h"
#include "core/numerics/dtype.h"

enum { ARRAY_ID_SIZE = 129, DIM_NAME_SIZE = 64 };

#define MAX_ARRAY_BYTES (INT64_C(1) << 48)

struct array_info {
    struct shape shape;
    enum dtype dtype;
    char dims[MAX_AXES][DIM_NAME_SIZE]; /* By internal axis; all empty if the axes have no names. */
    struct nodata nodata;
};

struct status array_id_check(const char *id);

/* Refuses an array above MAX_ARRAY_BYTES. After it, no product of extents can overflow. */
struct status array_size_check(const struct shape *shape, enum dtype dtype);

static inline bool array_has_dims(const struct array_info *info)
{
    return info->dims[LAST_AXIS][0] != '\0';
}

/* Writes a shape as [3, 4]. */
struct short_text shape_text(const struct shape *shape);

/* `names` has one name for each axis, separated by commas. */
struct status array_set_dims(struct array_info *info, const char *names);

/* The internal number of the axis that the user gave by number, negative from the end, or by name. */
struct status array_axis_by_number(const struct array_info *info, int64_t number, int *axis);
struct status array_axis_by_text(const struct array_info *info, const char *text, int *axis);

/* Returns the internal axis with exactly that name, or -1. `name` may be NULL. */
int axis_named(const struct array_info *info, const char *name);

struct summary;

/* Finishes the `checksum` sink, by mixing the type and the shape into the hash of the cells. */
uint64_t array_checksum(const struct summary *summary, const struct shape *shape, enum dtype dtype);

#endif
