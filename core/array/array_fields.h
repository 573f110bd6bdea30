/* Readers, as in core/base/fields.h, of the fields that depend on an array's type or axes. */
#ifndef HALOD_CORE_ARRAY_ARRAY_FIELDS_H
#define HALOD_CORE_ARRAY_ARRAY_FIELDS_H

#include "core/array/array_info.h"
#include "core/base/fields.h"

/* Reads "nodata" for cells of `dtype`, where null means none. False if the field is absent. */
bool field_nodata(struct fields *fields, enum dtype dtype, struct nodata *nodata);

/* The internal number of an axis given by number or name. */
int field_axis(struct field field, int fallback, const struct array_info *info);

#endif
